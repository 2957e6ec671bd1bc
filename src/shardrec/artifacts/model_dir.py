"""A `model_dir`: a run's checkpoints, config, events and results."""

import copy
import fcntl
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from shardrec.artifacts.bundle import Bundle
from shardrec.artifacts.catalogue_file import read_indexed
from shardrec.artifacts.checkpoint import (
    CONFIG,
    MANIFEST,
    Checkpoint,
    DamagedCheckpointError,
    TrainingState,
)
from shardrec.artifacts.draft_checkpoint import Draft
from shardrec.artifacts.export_dir import TRAINING_EXPORTS, remove_version, versions
from shardrec.artifacts.mirror import POINTER, fetch, local_folder, publish, publishing
from shardrec.artifacts.side_table_files import map_side_table, side_file
from shardrec.cluster.ranks import ALONE, Ranks
from shardrec.config import save
from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.embedding.hardware import HOST, Hardware
from shardrec.errors import DataError, InputError, RetryableError
from shardrec.memory import memory_limit
from shardrec.models.model import Model
from shardrec.models.one_tower import cut_to
from shardrec.whole_files import remove_abandoned, writing

logger = logging.getLogger("shardrec")

_STEP = re.compile(r"step-(\d+)")
_WRITTEN = (
    "events.out.*",
    "eval_val/events.out.*",
    "eval_result.txt",
    "online_eval_result.txt-*",
    "incr_save/[0-9]*-step-[0-9]*.update",
)
_IMPORT = "Convert it into a new folder with `shardrec import-checkpoint`."


class MissingCheckpointError(DataError):
    """There is no model at a path."""


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("step-"))


class ModelDir:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._given, self.path = os.fspath(path), local_folder(path)
        self.eval_events = self.path / "eval_val"
        self._folder = self.path / "checkpoints"
        self.exports = self.path / "export"
        self.evaluations = self.path / "evaluations.json"
        self._config = self.path / "pipeline.config"
        self._lock = self.path / ".lock"

    def __str__(self) -> str:
        """As the user gave it, where `path` may be the mirror of an address."""
        return self._given

    @property
    def has_been_used(self) -> bool:
        return self._lock.exists() or bool(self.checkpoints())

    @property
    def best(self) -> "ModelDir":
        """Holds the checkpoints that improved on all before them, so its latest is the best."""
        return ModelDir(self.path / "best")

    def checkpoints(self) -> list[Path]:
        """From the oldest to the newest."""
        found = [path for path in self._folder.glob("step-*") if _STEP.fullmatch(path.name)]
        return sorted(found, key=step_of)

    def _names(self) -> list[str]:
        return [path.name for path in self.checkpoints()]

    def checkpoint_at(self, step: int) -> Path:
        return self._folder / f"step-{step:09}"

    def latest(self, ranks: Ranks = ALONE) -> Checkpoint | None:
        """The newest checkpoint that is whole."""
        names = ranks.from_leader(self._names)
        paths = [self._folder / name for name in names]
        for path in reversed(paths):
            try:
                fetch(path)
                return Checkpoint(path, ranks)
            except DamagedCheckpointError as error:
                if ranks.from_leader(self._names) != names:  # A run has moved on meanwhile.
                    return self.latest(ranks)
                if path == paths[0]:
                    raise
                logger.warning("%s Trying the one before it.", error)
        return None

    @property
    def is_from_tensorflow(self) -> bool:
        """Whether the path is such a model's folder, or a checkpoint's prefix or index file."""
        marks = [self.path / "checkpoint", self.path / "saved_model.pb"]
        marks += self.path.glob("model.ckpt*.index")
        marks.append(Path(str(self.path).removesuffix(".index") + ".index"))
        return any(mark.is_file() for mark in marks)

    def make(self) -> None:
        if self.is_from_tensorflow:
            raise InputError(f"{self.path}: holds a TensorFlow model. {_IMPORT}")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            cause = f"cannot be made a folder: {error.strerror}. Set another model_dir."
            raise InputError(f"{self.path}: {cause}") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system releases the lock when its process dies."""
        self.make()
        with writing(self.path):
            file = self._lock.open("a")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                cause = "another run is using it. Wait for that one, or set another model_dir."
                raise RetryableError(f"{self}: {cause}") from None
            with publishing(self.path):
                yield

    def remove_abandoned(self) -> None:
        """Delete what a run that was killed left half written. Call it with the lock held."""
        for folder in self._folder, self.best._folder:
            for hidden in (*folder.glob(".step-*.partial"), *folder.glob(".step-*.deleted")):
                shutil.rmtree(hidden, ignore_errors=True)
        for checkpoint in self.checkpoints():
            remove_abandoned(checkpoint)

    def clear(self) -> None:
        """Delete what a run wrote, and nothing else.

        The checkpoints go last, so that a folder that is half cleared still counts as a run's.
        """
        if self.best.checkpoints():
            self.best.clear()
        if not (checkpoints := self.checkpoints()):
            return
        if not self._config_is_the_users():
            self._config.unlink(missing_ok=True)
        for kind in TRAINING_EXPORTS:
            (self.exports / kind / POINTER).unlink(missing_ok=True)
            for version in versions(self.exports / kind):
                remove_version(version)
        self.evaluations.unlink(missing_ok=True)
        for pattern in _WRITTEN:
            for file in self.path.glob(pattern):
                file.unlink()
        for path in checkpoints:
            shutil.rmtree(_set_aside(path))
        publish(self.path)

    def save(self, model: Model, training: TrainingState, keep: int = 0) -> None:
        """Add a checkpoint, and wait for it."""
        draft = self.draft(model, training)
        sealed = model.ranks.gather(draft.seal())
        model.ranks.from_leader(lambda: self.commit(draft, sealed, keep))

    def draft(self, model: Model, training: TrainingState) -> Draft:
        return Draft(self.checkpoint_at(model.tables.step), model, training)

    def commit(self, draft: Draft, sealed: list[dict[str, int]], keep: int) -> None:
        """Put it in its place, and delete all but the newest `keep` if that is not 0."""
        keeps_config = self._config_is_the_users()
        # Any from this step on was found damaged or outdated when the run resumed. It may be the
        # only one, so it is deleted once the new one stands.
        stale = [other for other in self.checkpoints() if step_of(other) >= step_of(draft.path)]
        aside: list[Path] = []
        draft.commit(sealed, make_room=lambda: aside.extend(map(_set_aside, stale)))
        for hidden in aside:
            shutil.rmtree(hidden)
        if not keeps_config:
            with writing(self._config, "add --continue_train"):
                save(draft.config, self._config)
        for old in self.checkpoints()[:-keep]:
            shutil.rmtree(_set_aside(old))
        publish(self.path)

    def _config_is_the_users(self) -> bool:
        """Whether there is a pipeline.config that is not a copy of a checkpoint's."""
        if not self._config.exists():
            return False
        copies = (path / CONFIG for path in reversed(self.checkpoints()))
        return self._config.read_bytes() not in (c.read_bytes() for c in copies if c.exists())


def _set_aside(checkpoint: Path) -> Path:
    """Give it a hidden name to be deleted under, so that no reader finds half of it."""
    hidden = checkpoint.with_name(f".{checkpoint.name}.deleted")
    shutil.rmtree(hidden, ignore_errors=True)
    return checkpoint.rename(hidden)


def find_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """A checkpoint by its own folder, or the latest one of a `model_dir`."""
    folder = ModelDir(path)
    is_numbered = _STEP.fullmatch(folder.path.name) and not folder.checkpoints()
    if (folder.path / MANIFEST).exists() or (is_numbered and folder.path.is_dir()):
        fetch(folder.path)
        return Checkpoint(folder.path)
    if checkpoint := folder.latest():
        return checkpoint
    if folder.is_from_tensorflow:
        raise DataError(f"{path}: holds a TensorFlow model. {_IMPORT}")
    cause = "holds no checkpoint" if folder.path.exists() else "does not exist"
    way_out = "Give the model_dir of a run of `shardrec train`, or an export."
    raise MissingCheckpointError(f"{path}: {cause}. {way_out}")


def _give_side_tables(stored: Checkpoint | Bundle, model: Model) -> None:
    """A table that the model's config declares otherwise than the stored one is read anew."""
    folder, joins = stored.data, model.layout.joins
    pairs = (it.data_config.side_tables for it in (model.root.raw, stored.config()))
    for number, (ours, theirs) in enumerate(zip(*pairs, strict=False)):
        if ours == theirs:
            table = joins.tables[number]
            table.keyed = map_side_table(folder / side_file(number), table.fields)
    if (indexed := read_indexed(folder)) is not None:
        model.layout = replace(model.layout, joins=joins.under(indexed.schema.names[0], indexed))


def _outgrows_memory(checkpoint: Checkpoint, ranks: Ranks) -> bool:
    """As one may that many machines wrote. A row takes 4 bytes a number, and up to 80 in a map."""
    shapes = checkpoint.table_shapes
    size = sum(rows * (4 * shapes[name][1] + 80) for name, rows in checkpoint.table_rows().items())
    return ranks.any(size / ranks.size > memory_limit() / 2)


def load_model(
    checkpoint: Checkpoint | Bundle,
    config: EasyRecConfig | None = None,
    hardware: Hardware = HOST,
    ranks: Ranks = ALONE,
) -> Model:
    """The model to score with, from the checkpoint's own config unless one is given."""
    config = config or checkpoint.config()
    if isinstance(checkpoint, Checkpoint) and _outgrows_memory(checkpoint, ranks):
        config = copy.deepcopy(config)
        config.model_config.table_dir = config.model_config.table_dir or tempfile.gettempdir()
    model = Model(Ledger(config).root, checkpoint.origin(), hardware=hardware, ranks=ranks)
    checkpoint.restore(model)
    if model.layout.joins.tables:
        _give_side_tables(checkpoint, model)
    return cut_to(model, checkpoint.tower if isinstance(checkpoint, Bundle) else None)
