"""Yes-or-no metrics from counts of the rows above fixed thresholds, as EasyRec has them."""

import numpy as np

from shardrec.cluster.ranks import Ranks


def is_positive(labels: np.ndarray) -> np.ndarray:
    """EasyRec casts labels to integers first, so 0.9 is a negative and 3 a positive."""
    return np.abs(labels) >= 1


def missing_class(negatives: int, positives: int) -> str | None:
    if negatives and positives:
        return None
    return f"no evaluated row has a {'negative' if positives else 'positive'} label"


def _even_thresholds(count: int) -> np.ndarray:
    thresholds = np.arange(count) / (count - 1)
    thresholds[[0, -1]] = -1e-7, 1 + 1e-7
    return thresholds.astype(np.float32)


class _Counts:
    def __init__(self, thresholds: np.ndarray) -> None:
        self._thresholds = thresholds
        self._bins = np.zeros(2 * (len(thresholds) + 1), np.int64)

    def add(self, scores: np.ndarray, labels: np.ndarray, keys: np.ndarray | None) -> None:
        np.add.at(self._bins, 2 * self._thresholds.searchsorted(scores) + is_positive(labels), 1)

    def gather(self, ranks: Ranks) -> None:
        self._bins = ranks.sum(self._bins)

    def _counts(self) -> tuple[int, int, np.ndarray, np.ndarray]:
        """All negatives, all positives, and how many of each score above each threshold."""
        negatives, positives = self._bins.reshape(-1, 2)[::-1].cumsum(0)[::-1].T
        return negatives[0], positives[0], negatives[1:], positives[1:]


class ThresholdAuc(_Counts):
    """A trapezoid under the ROC curve, at even thresholds on the probability."""

    def __init__(self, thresholds: int) -> None:
        super().__init__(_even_thresholds(thresholds))

    def result(self) -> tuple[float, str | None]:
        negatives, positives, false, true = self._counts()
        # TensorFlow's epsilons make this 1 with no positives, and 0 with no negatives.
        recall = (true + 1e-6) / (positives + 1e-6)
        fallout = false / (negatives + 1e-6)
        return np.trapezoid(recall[::-1], fallout[::-1]), missing_class(negatives, positives)


class ThresholdMaxF1(_Counts):
    """The best F1 at 200 thresholds from 0 to 1. EasyRec puts them on the logits."""

    def __init__(self) -> None:
        super().__init__(_even_thresholds(200))

    def result(self) -> tuple[float, str | None]:
        negatives, positives, false, true = self._counts()
        if not positives:
            return 0.0, missing_class(negatives, positives)
        return (2 * true / (true + false + positives)).max(), None


class _AtOneHalf(_Counts):
    def __init__(self) -> None:
        super().__init__(np.array([0.5], np.float32))


class Precision(_AtOneHalf):
    def result(self) -> tuple[float, str | None]:
        _, _, (false,), (true,) = self._counts()
        if not true + false:
            return 0.0, "no row has a probability above 0.5"
        return true / (true + false), None


class Recall(_AtOneHalf):
    def result(self) -> tuple[float, str | None]:
        negatives, positives, _, (true,) = self._counts()
        return (true / positives, None) if positives else (0.0, missing_class(negatives, positives))
