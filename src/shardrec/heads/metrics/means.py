"""Metrics that are a mean of one number per row."""

import math
from collections.abc import Callable

import numpy as np

from shardrec.cluster.ranks import Ranks
from shardrec.heads.metrics.thresholds import is_positive


class Mean:
    def __init__(
        self, per_row: Callable[[np.ndarray, np.ndarray], np.ndarray], root: bool = False
    ) -> None:
        self._per_row = per_row
        self._root = root
        self._total = 0.0
        self._rows = 0

    def add(self, scores: np.ndarray, labels: np.ndarray, keys: np.ndarray | None) -> None:
        self._total += self._per_row(scores, labels).sum(dtype=np.float64)
        self._rows += len(labels)

    def gather(self, ranks: Ranks) -> None:
        self._total, self._rows = float(ranks.sum(self._total)), int(ranks.sum(self._rows))

    def result(self) -> tuple[float, str | None]:
        if not self._rows:
            return 0.0, "no row was evaluated"
        mean = self._total / self._rows
        return math.sqrt(mean) if self._root else mean, None


def absolute_error(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.abs(values.astype(np.float64) - labels)


def squared_error(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.square(values.astype(np.float64) - labels)


def on_the_right_side(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (probabilities > 0.5) == is_positive(labels)


def in_top(logits: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Whether the label is among the k classes with the largest logits; the lower wins a tie."""
    label = labels.astype(np.int64)[:, None]
    own = np.take_along_axis(logits, label, 1)
    ahead = (logits > own) | ((logits == own) & (np.arange(logits.shape[1]) < label))
    return ahead.sum(1) < k
