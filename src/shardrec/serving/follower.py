"""`shardrec.Follower`: a predictor that keeps up with a trainer's incremental updates."""

import logging
import os
import threading
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shardrec.artifacts.bundle import Bundle
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import Stored, open_stored, version_of
from shardrec.artifacts.update import Header, decode, decode_header
from shardrec.artifacts.update_folder import Entry, FolderReader
from shardrec.artifacts.update_topic import SCHEME, Topic, TopicReader
from shardrec.artifacts.variables import restore_dense, table_shapes
from shardrec.config.ledger import Ledger
from shardrec.config.text_file import StrPath
from shardrec.embedding.patched import Patch, PatchedStore, patched
from shardrec.errors import DataError, InputError, RetryableError
from shardrec.models.model import Model
from shardrec.models.one_tower import cut_to, side_of, tables_of
from shardrec.runtime import use_threads
from shardrec.serving.predictor import Predictor
from shardrec.serving.retrieving import open_recommender

logger = logging.getLogger("shardrec")

_CHECKPOINTS_TO_RETURN_TO = 3


@dataclass(frozen=True)
class _Weights:
    attempt: str
    step: int
    dense: Mapping[str, np.ndarray]
    patches: tuple[Patch, ...]
    """One for each store."""


class Follower:
    """Take `predictor` once for each request. An update makes a new one, and changes no old one.

    `model` is as for `load`. `updates` is a folder or "kafka://HOST:PORT/TOPIC"; by default, where
    the model's trainer wrote them. `kafka_settings` are librdkafka's, such as a login.
    """

    def __init__(
        self,
        model: StrPath | Stored,
        updates: StrPath | None = None,
        *,
        kafka_settings: Mapping[str, str] | None = None,
        threads: int | None = None,
    ) -> None:
        self._stored = stored = model if isinstance(model, Stored) else open_stored(model)
        lineage = stored.lineage()
        if not (address := os.fspath(updates or lineage.address)):
            raise InputError(
                f"{model}: was trained with no incr_save_config. Say where its updates are."
            )
        if "://" in address and not address.startswith(SCHEME):
            raise InputError(f"{address}: updates come from a local folder or a Kafka topic.")
        self._base, self._threads = load_model(stored), use_threads(threads)
        self._precision = stored.manifest["precision"] if isinstance(stored, Bundle) else "fp32"
        patches = tuple(() for _ in self._base.tables.stores)
        self._first = self._weights = self._shown = _Weights(
            lineage.attempt, stored.step, {}, patches
        )
        self._checkpoints = deque[_Weights](maxlen=_CHECKPOINTS_TO_RETURN_TO)
        self._position = lineage.position if address == lineage.address else -1
        self._lock = threading.Lock()
        self._recommender = open_recommender(stored, self._base)
        self.predictor = self._predictor_of(self._base, version_of(stored))
        """The newest. After an update its `version` ends in "+STEP"."""
        self.problem: str | None = None
        """Why `predictor` is behind the trainer: a gap, damage, or a source that is down."""
        self._gap: str | None = None
        self._reader: FolderReader | TopicReader = FolderReader(Path(address))
        if address.startswith(SCHEME):
            self._reader = TopicReader(Topic.parse(address), kafka_settings or {})

    def poll(self) -> bool:
        """Apply the updates that have come, and say whether `predictor` is new.

        A fault of the updates is logged and kept in `problem`, and the last good model stays.
        """
        with self._lock:
            problem, gap = None, None
            try:
                for entry in self._reader.after(self._position):
                    try:
                        if self._apply(entry):
                            self._gap = gap = None
                    except DataError as error:
                        gap = gap or f"{error} The model stays at step {self._weights.step}."
            except RetryableError as error:
                problem = str(error)
            self._gap = self._gap or gap
            if (problem := problem or self._gap) and problem != self.problem:
                logger.warning("%s", problem)
            self.problem = problem
            if self._shown is self._weights:
                return False
            version = f"{version_of(self._stored)}+{self._weights.step}"
            self.predictor = self._predictor_of(self._model_of(self._weights), version)
            self._shown = self._weights
            return True

    def close(self) -> None:
        with self._lock:
            self._reader.close()

    def _start_for(self, header: Header) -> _Weights | None:
        """A resumed trainer goes on from a checkpoint, which may lie behind the last update."""
        known = self._weights, *reversed(self._checkpoints), self._first
        return next((it for it in known if header.applies_to(it.attempt, it.step)), None)

    def _apply(self, entry: Entry) -> bool:
        header, _ = decode_header(entry.name, entry.first_line)
        is_old = header.step <= self._weights.step
        start = self._start_for(header)
        if is_old and header.attempt == self._weights.attempt:
            return False
        if start is None:
            if header.step <= self._first.step:
                return False
            raise DataError(
                f"{entry.name}: there is a gap before this update to step {header.step}, or it is"
                " from another run. Restore what is missing, or load a newer export."
            )
        update = decode(entry.name, entry.read())
        if not update.fits(self._base):
            raise DataError(f"{entry.name}: is for a model of another shape.")
        used = tables_of(self._base)
        rows = {name: changed for name, changed in update.rows.items() if name in used}
        stores = zip(start.patches, self._base.tables.stores, strict=True)
        patches = tuple(patched(*store, rows, self._precision) for store in stores)
        if header.after_checkpoint and all(start is not kept for kept in self._checkpoints):
            self._checkpoints.append(start)
        self._weights = _Weights(header.attempt, header.step, update.dense, patches)
        self._position = entry.position
        return True

    def _model_of(self, weights: _Weights) -> Model:
        base, stored = self._base, self._stored
        model = Model(Ledger(base.root.raw).root, base.origin)
        model.layout = base.layout  # It holds the side tables.
        restore_dense(model, weights.dense, table_shapes(base), stored.path)
        stores = zip(base.tables.stores, weights.patches, strict=True)
        model.tables.use_stores([PatchedStore(*store) for store in stores])
        model.tables.step = weights.step
        return cut_to(model, side_of(base))

    def _predictor_of(self, model: Model, version: str) -> Predictor:
        """It recommends with the export's weights, since the catalogue was made from those."""
        return Predictor(model, self._threads, version, self._stored.examples(), self._recommender)
