"""A trained model under study, samples of its rows, and how well it scores them."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import open_stored
from shardrec.config.inputs import Role
from shardrec.errors import ConfigError, DataError, InputError
from shardrec.features import Batch
from shardrec.features.survey import used_features
from shardrec.heads.metrics.exact import ExactAuc
from shardrec.heads.readouts import Score
from shardrec.models.model import Model, targets_of
from shardrec.runtime import use_threads
from shardrec.sources import Location, input_location, open_source, windows
from shardrec.sources.reader import PIECE_BYTES
from shardrec.sources.sample import Reservoir, Spread, without
from shardrec.sources.source import no_rows
from shardrec.sources.stream import LiveSource
from shardrec.workbench.comparison.scored_rows import BATCH_SIZE, scoreboards
from shardrec.workbench.insight.against import statistics_of

SKILLS = {"probability": "AUC", "value": "R²", "classes": "pseudo-R²"}
_SAMPLED_BYTES = 32 * PIECE_BYTES


class Sample(NamedTuple):
    table: pa.RecordBatch
    batch: Batch


@dataclass(frozen=True)
class Scores:
    """One task's. Of "classes", `values` are probabilities [rows, class]."""

    kind: Score
    label: str
    values: np.ndarray
    labels: np.ndarray
    rows: np.ndarray
    """Those of the batch that the task counts."""

    def skill(self) -> float | None:
        """The kind's entry in `SKILLS`, where 1 is perfect. None if the labels never vary."""
        values, labels = self.values.astype(np.float64), self.labels
        if not len(labels) or labels.min() == labels.max():
            return None
        if self.kind == "probability":
            (auc := ExactAuc()).add(self.values, labels, None)
            return auc.result()[0]
        if self.kind == "value":
            return 1 - float(np.mean((values - labels) ** 2) / labels.var(dtype=np.float64))
        # McFadden's: the share of the log loss of the classes' own rates that is done away with.
        classes = labels.astype(np.int64)
        own = values[np.arange(len(classes)), classes].clip(1e-12)
        return 1 - float(np.log(own).sum() / np.log(np.bincount(classes)[classes] / len(own)).sum())


class Subject:
    def __init__(
        self,
        path: str | os.PathLike[str],
        eval_input_path: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.path, self.threads = os.fspath(path), use_threads(threads)
        self.stored = open_stored(path)
        self.model = model = load_model(self.stored)
        self.statistics = statistics_of(self.stored)
        self.features = used_features(model.plan)
        self.train_path = _location(model, "train")
        self.eval_path = eval_input_path or _location(model, "eval")
        self.was_given_rows = bool(eval_input_path)
        self.boards = scoreboards(model)

    def require_tasks(self, what: str) -> None:
        if not self.boards:
            raise InputError(
                f"{self.path}: {what} needs a model that scores each row against a label, and this"
                " one retrieves items.\n  `shardrec eval` and `shardrec health` work for it."
            )

    def require_eval_path(self) -> Location:
        if not self.eval_path:
            lack = "its config names no evaluation files. Give --eval_input_path."
            raise InputError(f"{self.path}: {lack}")
        return self.eval_path

    def sample(self, location: Location, size: int, labelled: bool = True) -> Sample:
        """Up to `size` rows from all over the input, in random order."""
        plan, layout = self.model.plan, self.model.layout
        source = open_source(layout, location, plan.columns(labelled=labelled))
        if isinstance(source, LiveSource):
            raise InputError(f"{source.name}: a topic cannot be sampled. Give files.")
        reservoir, spread = Reservoir(size), Spread(source, _SAMPLED_BYTES)
        for table in spread:
            reservoir.add(table)
        if spread.first_fault:
            raise DataError(spread.first_fault)
        if not spread.rows:
            raise no_rows(source.name)
        table = source.joined(reservoir.rows()[0])
        if layout.ignore_error and labelled:
            table = without(table, list(plan.faults(table)))
        try:
            return Sample(table, plan.transform(table, labelled=labelled, threads=self.threads))
        except DataError:  # Only a stream knows the row's line.
            for window in windows(source, batch_size=BATCH_SIZE):
                plan.transform(window.table, labelled=labelled, locate=window.locate)
            raise

    @torch.inference_mode()
    def scores(self, batch: Batch) -> dict[str, Scores]:
        """By task: the tower's name, or the label's if there is one task."""
        parts: dict[str, list[Scores]] = {}
        for start in range(0, batch.size, BATCH_SIZE):
            rows = batch.slice(start, start + BATCH_SIZE)
            raw, targets = self.model.forward(rows).raw, targets_of(rows)
            for board in self.boards:
                scored = board.scored(raw, targets)
                kind = next(it for it in self._kinds(scored.label) if it in scored.kinds)
                values = scored.score(kind).softmax(1) if kind == "classes" else scored.score(kind)
                if not values.isfinite().all():
                    raise DataError(
                        f"{self.path}: gives scores that are not finite numbers.\n"
                        "  Scale large numbers with min_val and max_val."
                    )
                places = np.arange(start, start + rows.size)
                places = places if scored.rows is None else places[scored.rows.numpy()]
                own = Scores(kind, scored.label, values.numpy(), scored.labels.numpy(), places)
                parts.setdefault(board.suffix[1:] or scored.label, []).append(own)
        return {name: _joined(own) for name, own in parts.items()}

    def _kinds(self, label: str) -> tuple[Score, ...]:
        """A task with several losses may give both a probability and a number."""
        is_binary = self.model.network.head.needs.labels.get(label) == 2
        return ("probability", "value") if is_binary else ("value", "probability", "classes")


def _joined(parts: list[Scores]) -> Scores:
    arrays = zip(*((it.values, it.labels, it.rows) for it in parts), strict=True)
    return Scores(parts[0].kind, parts[0].label, *map(np.concatenate, arrays))


def _location(model: Model, role: Role) -> Location:
    """An imported model's config may name a vendor's table, which is as good as none."""
    try:
        return input_location(model.root, role)
    except ConfigError:
        return ""
