"""A run of WALS. A step is one sweep: all the users' vectors, and then all the items'."""

import logging
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from shardrec.artifacts.catalogue_file import read_catalogue, write_catalogue
from shardrec.artifacts.checkpoint import Checkpoint, TrainingState
from shardrec.artifacts.evaluations import Evaluations
from shardrec.artifacts.inputs import EXAMPLE_ROWS
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config.ledger import Ledger, View
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError, DataError
from shardrec.models.model import Model
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import UNKNOWN
from shardrec.retrieval.index import with_index
from shardrec.retrieval.interactions import Interactions
from shardrec.retrieval.metrics import measure_retrieval
from shardrec.retrieval.task import Task
from shardrec.retrieval.vectors import UserVectors
from shardrec.retrieval.wals import Factorization, Wals
from shardrec.sources import input_location
from shardrec.training.events import EventLog
from shardrec.training.fine_tuning import starting_checkpoint
from shardrec.training.interrupts import held_signals, stopped_and_saved
from shardrec.training.limits import Limits
from shardrec.training.progress import Clock, Display, describe, describe_device
from shardrec.training.statistics import training_statistics

logger = logging.getLogger("shardrec")


class WalsSettings:
    """Every field that a run honours. No file is opened."""

    def __init__(self, root: View) -> None:
        train, data = root.train_config, root.require("data_config")
        self.wals, self.model = Wals.from_config(root.model_config), Model(root)
        self.task = Task(root, self.model.layout)
        self.train_path = input_location(root, "train")
        self.eval_path = input_location(root, "eval")
        self.sweeps: int = min(filter(None, [train.num_steps, data.num_epochs]), default=0)
        if not self.sweeps:
            raise data.error("Set it to the number of sweeps, such as 15.", "num_epochs")
        self.save_steps: int = train.save_checkpoints_steps
        self.save_seconds: int = train.save_checkpoints_secs
        self.keep: int = train.keep_checkpoint_max
        self.start_from: str = train.fine_tune_checkpoint
        self.limits = Limits(root)
        root.model_dir  # noqa: B018  The caller has opened it.
        for name in ("batch_size", "shuffle", "shuffle_buffer_size", "label_fields"):
            data.dismiss("Each step of WALS takes all the rows, and needs no label.", name)
        for name in ("log_step_count_steps", "save_summary_steps"):
            train.dismiss("WALS reports every step.", name)

    def read(self, threads: int) -> Interactions:
        if not self.train_path:
            raise ConfigError("train_input_path\n  Set it to the files to train on.")
        return Interactions(self.task, self.train_path, self.eval_path, threads)


class WalsRun:
    """Making one reads the data, and changes nothing in the folder."""

    def __init__(self, settings: WalsSettings, folder: ModelDir, threads: int) -> None:
        self._settings, self._folder, self._threads = settings, folder, threads
        self.clock, self.evaluations = Clock(), Evaluations(folder.evaluations)
        self.steps, self._saved_step = 0, -1
        self._saved_path, self._has_index = folder.path, False
        model = settings.model
        with self.clock.timing("input"):
            self._seen = seen = settings.read(threads)
            matrix = seen.history, seen.weights, len(seen.items)
            self._factors = Factorization(
                *matrix, settings.wals, model.origin.seed, model.tables.sharding
            )
        self._statistics = training_statistics(model)
        self.evaluates = seen.held_out is not None
        self.metrics: dict[str, float] = {}

    def resume(self, checkpoint: Checkpoint) -> None:
        stored, seen = self._vectors_of(checkpoint), self._seen
        ours, theirs = ((*it.history, it.weights, it.available) for it in (seen, stored))
        same_ids = stored.users.ids.equals(seen.users.ids) and stored.items.ids.equals(
            seen.items.ids
        )
        if not (same_ids and all(map(np.array_equal, ours, theirs))):
            raise DataError(
                f"{self._settings.train_path}: these are not the rows that the run trained on.\n"
                "  Restore those, or start a new model_dir with --fine_tune_checkpoint."
            )
        self._factors.users[:] = stored.user_vectors.vectors
        self._factors.items[:] = stored.item_vectors
        self.steps = self._saved_step = checkpoint.step
        self._saved_path, self._has_index = checkpoint.path, stored.index is not None
        self.evaluations.resume(checkpoint.step)
        logger.info("Resuming from %s", checkpoint.path)

    def fine_tune(self, may_be_missing: bool) -> None:
        """Users and items that an earlier model knows start at its vectors."""
        train = self._settings.model.root.train_config
        if not (source := starting_checkpoint(train, may_be_missing)):
            return
        stored = self._vectors_of(source)
        for theirs, ours, old, new in (
            (stored.users, self._seen.users, stored.user_vectors.vectors, self._factors.users),
            (stored.items, self._seen.items, stored.item_vectors, self._factors.items),
        ):
            if theirs.is_numeric != ours.is_numeric:
                cause = "has ids of another type. Declare them as its config does."
                raise DataError(f"{self._settings.start_from}: {cause}")
            numbers = theirs.numbers(ours.ids)
            new[numbers != UNKNOWN] = old[numbers[numbers != UNKNOWN]]

    def to_end(self, bar: bool) -> None:
        device = describe_device(self._settings.model, self._threads)
        with (
            ThreadPoolExecutor(self._threads, "shardrec-wals") as pool,
            Display(device, self.clock, self.steps, self._settings.sweeps, bar) as display,
            held_signals() as signals,
        ):
            self._sweep(pool, display, signals)
            display.finish(self.steps)
            self._save(indexed=not signals)
        if signals:
            raise stopped_and_saved(self.steps, signals[0])
        self._evaluate()

    def _sweep(self, pool: ThreadPoolExecutor, display: Display, signals: list[int]) -> None:
        settings, saved_at = self._settings, time.monotonic()
        with closing(EventLog(self._folder.path)) as events:
            while self.steps < settings.sweeps and not signals:
                if self.steps and (limit := settings.limits.reached()):
                    logger.warning("Stopping at step %d: %s", self.steps, limit)
                    return
                with self.clock.timing("steps"):
                    self._factors.sweep(pool)
                    loss = self._factors.loss(pool)
                self.steps += 1
                if not math.isfinite(loss):
                    raise DataError(
                        f"The loss is not finite at step {self.steps}. Scale the weights down, set"
                        " confidence: LOG, or raise regularization."
                    )
                self.clock.samples += len(self._seen.rows)
                events.scalars(self.steps, {"loss": loss, "samples_per_second": self.clock.rate})
                display.advance(self.steps)
                display.report(self.steps, {"total_loss": loss})
                is_due = settings.save_steps and self.steps % settings.save_steps == 0
                is_due = is_due or 0 < settings.save_seconds <= time.monotonic() - saved_at
                if is_due and self.steps < settings.sweeps:
                    self._save(indexed=False)
                    self._evaluate()
                    saved_at = time.monotonic()

    def _vectors_of(self, checkpoint: Checkpoint) -> Catalogue:
        stored, width = read_catalogue(checkpoint.path), self._settings.wals.embedding_dim
        if stored.user_vectors.vectors.shape[1:] != (width,):
            raise DataError(
                f"{checkpoint.path}: its vectors are {stored.item_vectors.shape[1]} wide, and the"
                f" config's {width}. Restore embedding_dim, or start afresh."
            )
        return stored

    def _catalogue(self) -> Catalogue:
        return Catalogue.of(self._seen, UserVectors(self._factors.users), self._factors.items)

    def _save(self, indexed: bool) -> None:
        """An index takes long to build, so only the last checkpoint gets one."""
        if self._saved_step == self.steps and self._has_index:
            return
        catalogue = with_index(self._catalogue()) if indexed else self._catalogue()
        if self._saved_step == self.steps:
            if catalogue.index is not None:
                write_catalogue(self._saved_path, catalogue)
            return
        seen, task, model = self._seen, self._settings.task, self._settings.model
        users = np.arange(min(len(seen.users), EXAMPLE_ROWS))
        items = seen.items.ids.take(seen.history.values[seen.history.offsets[users]])
        pairs = zip(seen.users.ids.take(users).to_pylist(), items.to_pylist(), strict=True)
        examples = [{task.user: user, task.item: item} for user, item in pairs]
        notes = {"examples": examples, "statistics": self._statistics}
        model.tables.step = self._saved_step = self.steps
        self._folder.save(model, TrainingState({}, notes, catalogue), self._settings.keep)
        self._saved_path, self._has_index = self._folder.checkpoints()[-1], False

    def _evaluate(self) -> None:
        if held_out := self._seen.held_out:
            self.metrics = measure_retrieval(self._catalogue(), held_out, self._settings.task)
            self.evaluations.add(self.steps, self.metrics)
            with closing(EventLog(self._folder.eval_events)) as events:
                events.scalars(self.steps, self.metrics)
            logger.info("Evaluation at step %d: %s", self.steps, describe(self.metrics))


def start_wals(
    config: EasyRecConfig,
    folder: ModelDir,
    threads: int,
    checkpoint: Checkpoint | None,
    ignore_missing_start: bool,
) -> WalsRun:
    """A run that goes on from the checkpoint, or else from the config's fine_tune_checkpoint."""
    ledger = Ledger(config)
    settings = WalsSettings(ledger.root)
    ledger.enforce()
    run = WalsRun(settings, folder, threads)
    if checkpoint:
        run.resume(checkpoint)
    elif settings.start_from:
        run.fine_tune(ignore_missing_start)
    return run
