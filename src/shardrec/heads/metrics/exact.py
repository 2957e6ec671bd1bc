"""Metrics that depend on the exact order of all rows, computed block by block."""

from collections.abc import Callable, Iterator

import numpy as np

from shardrec.cluster.ranks import Ranks
from shardrec.heads.metrics.tally import Tally, run_starts
from shardrec.heads.metrics.thresholds import is_positive, missing_class

GROUP_WEIGHTS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda negatives, positives: np.ones_like(positives),
    "mean_by_sample_num": lambda negatives, positives: negatives + positives,
    "mean_by_positive_num": lambda negatives, positives: positives,
}


class _Exact:
    def __init__(self) -> None:
        self._tally = Tally()

    def add(self, scores: np.ndarray, labels: np.ndarray, keys: np.ndarray | None) -> None:
        self._tally.add(scores, is_positive(labels), keys)

    def gather(self, ranks: Ranks) -> None:
        self._tally.gather(ranks)

    def _groups(self) -> Iterator[np.ndarray]:
        """Arrays [3, group] of negatives, positives and rightly ordered pairs (a tie is half)."""
        open_key, open_group = None, np.zeros(3)
        for block in self._tally.blocks():
            keys, negatives, positives = block["key"], block["negatives"], block["positives"]
            starts = run_starts(keys)
            below = negatives.cumsum() - negatives
            below -= np.repeat(below[starts], np.diff(starts, append=len(block)))
            columns = (negatives, positives, positives * (below + 0.5 * negatives))
            groups = np.stack([np.add.reduceat(column, starts) for column in columns])
            if keys[0] == open_key:
                groups[2, 0] += groups[1, 0] * open_group[0]
                groups[:, 0] += open_group
            else:
                yield open_group[:, None]
            yield groups[:, :-1]
            open_key, open_group = keys[-1], groups[:, -1]
        yield open_group[:, None]


class ExactAuc(_Exact):
    def result(self) -> tuple[float | None, str | None]:
        negatives, positives = self._tally.negatives, self._tally.positives
        if flaw := missing_class(negatives, positives):
            return None, flaw
        return sum(groups[2].sum() for groups in self._groups()) / (negatives * positives), None


class GroupedAuc(_Exact):
    """The mean of the exact AUC of each key that has both classes."""

    def __init__(self, reduction: str) -> None:
        super().__init__()
        self._weigh = GROUP_WEIGHTS[reduction]

    def result(self) -> tuple[float, str | None]:
        total = weight = 0.0
        for groups in self._groups():
            negatives, positives, ordered = groups[:, (groups[0] > 0) & (groups[1] > 0)]
            weights = self._weigh(negatives, positives)
            total += (weights * ordered / (negatives * positives)).sum()
            weight += weights.sum()
        if not weight:
            return 0.0, "no group has both a positive and a negative row"
        return total / weight, None


class ExactMaxF1(_Exact):
    """The best F1 over every threshold on the probability."""

    def result(self) -> tuple[float | None, str | None]:
        false, true = self._tally.negatives, self._tally.positives
        if not true:
            return None, missing_class(false, true)
        best = 0.0
        for block in self._tally.blocks():
            negatives, positives = block["negatives"], block["positives"]
            false_from = false - (negatives.cumsum() - negatives)
            true_from = true - (positives.cumsum() - positives)
            best = max(
                best, (2 * true_from / (true_from + false_from + self._tally.positives)).max()
            )
            false, true = false - negatives.sum(), true - positives.sum()
        return best, None
