"""Feeds each batch of an evaluation to the metrics that a head reports."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from shardrec.cluster.ranks import Ranks
from shardrec.heads.base import Metrics, Targets
from shardrec.heads.readouts import Score

log = logging.getLogger("shardrec")


class Metric(Protocol):
    def add(self, scores: np.ndarray, labels: np.ndarray, keys: np.ndarray | None) -> None: ...

    def gather(self, ranks: Ranks) -> None: ...

    def result(self) -> tuple[float | None, str | None]:
        """The value, or None to report nothing; and, where it is undefined, the reason."""


@dataclass(frozen=True)
class Measure:
    """A metric to report: its name, what it measures, and the column that groups its rows."""

    name: str
    start: Callable[[], Metric]
    reads: Score
    key: str | None = None


@dataclass(frozen=True)
class Scored:
    """One batch as the metrics see it. A score is computed only if one of them reads it."""

    score: Callable[[Score], Tensor]
    labels: Tensor
    keys: Mapping[str, Tensor]
    kinds: Collection[Score]
    label: str
    """What the labels are: their column, or how they follow from several."""
    rows: Tensor | None = None
    """bool [batch]: the rows that count, if not all do."""


class Scoreboard:
    """The metrics of one task."""

    def __init__(
        self, measures: Sequence[Measure], suffix: str, scored: Callable[[Any, Targets], Scored]
    ) -> None:
        self._running = [(measure, measure.start()) for measure in measures]
        self.measures, self.suffix, self.scored = measures, suffix, scored
        self._reads = {measure.reads for measure in measures}
        self._not_finite: set[Score] = set()

    @torch.no_grad()
    def update(self, raw: Any, targets: Targets) -> None:
        rows = self.scored(raw, targets)
        labels = rows.labels.numpy(force=True)
        scores = {kind: rows.score(kind).numpy(force=True) for kind in self._reads}
        self._not_finite |= {kind for kind in scores if not np.isfinite(scores[kind]).all()}
        for measure, metric in self._running:
            if measure.reads not in self._not_finite:
                keys = rows.keys[measure.key].numpy(force=True) if measure.key else None
                metric.add(scores[measure.reads], labels, keys)

    def gather(self, ranks: Ranks) -> None:
        self._not_finite = {kind for own in ranks.gather(list(self._not_finite)) for kind in own}
        for _, metric in self._running:
            metric.gather(ranks)

    def result(self) -> dict[str, float]:
        values = {}
        for measure, metric in self._running:
            name = measure.name + self.suffix
            value, flaw = metric.result()
            if measure.reads in self._not_finite:
                value, flaw = None, "the model gave a score that is not a finite number"
            if flaw:
                outcome = "It is left out" if value is None else f"It is reported as {value:.4g}"
                log.warning("%s is undefined: %s. %s.", name, flaw, outcome)
            if value is not None:
                values[name] = float(value)
        return values


class Scoreboards:
    """The metrics of several tasks."""

    def __init__(self, boards: Sequence[Metrics]) -> None:
        self.boards = boards

    def update(self, raw: Any, targets: Targets) -> None:
        for board in self.boards:
            board.update(raw, targets)

    def gather(self, ranks: Ranks) -> None:
        for board in self.boards:
            board.gather(ranks)

    def result(self) -> dict[str, float]:
        return {name: value for board in self.boards for name, value in board.result().items()}
