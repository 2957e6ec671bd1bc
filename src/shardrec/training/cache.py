"""Parsed rows and their ids, kept across epochs, evaluations and a search's trials."""

import copy
import hashlib
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.artifacts.inputs import first_rows
from shardrec.config.inputs import Role
from shardrec.config.ledger import View
from shardrec.config.selection import messages_in
from shardrec.errors import DataError
from shardrec.features import Batch
from shardrec.models.model import Model
from shardrec.sources import Source, Window
from shardrec.sources.held import Held, hold
from shardrec.sources.stream import LiveSource

logger = logging.getLogger("shardrec")

_LEAST_PASSES = 1.5
_MOST_PARSED_BYTES = 1 << 30  # Whatever the cap: an Arrow text column holds 2 GB.
# Any other field might change the ids, so it is part of their key.
_NOT_OF_IDS = {
    *("model_dir", "train_config", "export_config"),
    *("batch_size", "num_epochs", "shuffle", "shuffle_buffer_size"),
    *("hidden_units", "dropout_ratio", "l2_regularization", "embedding_regularization"),
}


@dataclass(frozen=True)
class Transformed:
    """All of a source's rows, and a source of their numbers to stream in its place."""

    rows: Batch
    numbers: Source
    examples: list[dict[str, Any]]

    def take(self, window: Window) -> Batch:
        return self.rows.take(window.table.column(0).to_numpy()[window.order])


class _Key(NamedTuple):
    """All that the ids depend on."""

    parsing: object
    features: object


class _Entry(NamedTuple):
    key: object
    value: Any
    size: int


_SHARED: ContextVar[dict[tuple[str, str], _Entry]] = ContextVar("shared_cache")
"""By a role, and by "parsed" or "ids"."""


@contextmanager
def sharing_data() -> Iterator[None]:
    """Let the runs inside, one after another, take over each other's data."""
    before = _SHARED.set({})
    try:
        yield
    finally:
        _SHARED.reset(before)


class Cache:
    """For each role, one input: whole or not at all, so nothing is evicted to be read again."""

    def __init__(self, root: View) -> None:
        self._cap: int = root.data_config.cache_megabytes * 2**20
        self._is_shared, self._entries = _SHARED.get(None) is not None, _SHARED.get({})
        self._config, self._evaluations = root.raw, 0
        self._served: dict[str, Transformed | None] = {}

    def transformed(
        self, role: Role, model: Model, source: Source, threads: int
    ) -> Transformed | None:
        """For each pass. None if it is to read the files, as when one has a row to refuse."""
        if role not in self._served and self._is_of_use(role, model, source):
            columns, data = model.plan.columns(labelled=True), self._config.data_config
            parsing = source.fingerprint, source.stamps(), columns, _bearing_on_ids(data)
            key = _Key(parsing, _feature_settings(model))
            if self._find((role, "ids"), key) is None:
                self._entries[role, "ids"] = _Entry(key, None, 0)
                with suppress(DataError):
                    self._load(role, model, source, threads, key)
            self._served[role] = self._entries[role, "ids"].value
        return self._served.get(role)

    def _is_of_use(self, role: Role, model: Model, source: Source) -> bool:
        config, data = self._config, self._config.data_config
        if not self._cap or model.ranks.size > 1 or isinstance(source, LiveSource):
            return False
        if role == "eval":
            self._evaluations += 1
            return not config.eval_config.num_examples and (
                self._is_shared or self._evaluations > 1
            )
        if data.shuffle and source.is_dealt_by_seed:
            return False
        steps_left = (config.train_config.num_steps or math.inf) - model.tables.step
        passes = steps_left * data.batch_size / (source.estimated_rows() or 1)
        return self._is_shared or min(passes, data.num_epochs or math.inf) >= _LEAST_PASSES

    def _find(self, slot: tuple[str, str], key: object) -> _Entry | None:
        if slot in self._entries and self._entries[slot].key != key:
            del self._entries[slot]
        return self._entries.get(slot)

    def _room(self) -> int:
        return self._cap - sum(entry.size for entry in self._entries.values())

    def _load(self, role: str, model: Model, source: Source, threads: int, key: _Key) -> None:
        plan = model.plan

        def most_rows(sample: pa.RecordBatch) -> float:
            size = sample.nbytes + _size_of(plan.transform(sample, labelled=True))
            return len(sample) * min(self._room() / size, _MOST_PARSED_BYTES / sample.nbytes)

        # Which rows are skipped depends on the features too.
        parsing = key if source.layout.ignore_error else key.parsing
        found = self._find((role, "parsed"), parsing)
        held: Held | None = found.value if found else hold(source, plan.faults, most_rows, threads)
        if held is None:
            return
        rows = plan.transform(held.table, labelled=True, threads=threads)
        if (size := _size_of(rows)) > self._room():
            return
        whole = Transformed(rows, held.numbers, first_rows(model, held.table))
        self._entries[role, "ids"] = _Entry(key, whole, size)
        logger.info("%s: keeping %d rows in %.1f MB", source.name, rows.size, size / 2**20)
        if self._is_shared and held.table.nbytes <= self._room():  # For trials with other features.
            self._entries[role, "parsed"] = _Entry(parsing, held, held.table.nbytes)


def _size_of(rows: Batch) -> int:
    arrays = [*vars(rows.entries).values(), rows.weights]
    for named in (rows.lengths, rows.numbers, rows.labels, rows.keys, rows.flags):
        arrays += named.values()
    return 8 * rows.size + sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))


def _feature_settings(model: Model) -> object:
    ids, numbers = model.plan.requests()
    return (
        _bearing_on_ids(model.root.raw),
        tuple((feature.name, combiner) for feature, combiner in ids),
        tuple(tuple(feature.name for feature in run) for run in numbers),
        hashlib.sha256(repr(model.plan.vocabularies).encode()).digest(),
    )


def _bearing_on_ids(config: Any) -> bytes:
    """The config, less the settings that no id depends on."""
    config = copy.deepcopy(config)
    for _, part in list(messages_in(config, "")):
        for field, _ in part.ListFields():
            if field.name in _NOT_OF_IDS:
                part.ClearField(field.name)
            elif field.name == "embedding_dim":  # Only whether a number is embedded counts.
                part.embedding_dim = min(part.embedding_dim, 1)
    return config.SerializeToString(deterministic=True)
