"""A task's own metrics, and beside them its log loss and how its mean score meets its labels'."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from shardrec.heads.losses.pointwise import EPSILON
from shardrec.heads.metrics.exact import ExactAuc
from shardrec.heads.metrics.means import Mean
from shardrec.heads.metrics.scoreboard import Measure
from shardrec.heads.metrics.thresholds import ThresholdAuc
from shardrec.heads.readouts import Score


def _binary_loss(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    chance, labels = probabilities.astype(np.float64).clip(EPSILON, 1 - EPSILON), labels.clip(0, 1)
    return -labels * np.log(chance) - (1 - labels) * np.log1p(-chance)


def _class_loss(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    own = np.take_along_axis(logits, labels.astype(np.int64)[:, None], 1)[:, 0]
    return np.logaddexp.reduce(logits, 1) - own


_ALWAYS = [
    Measure("auc", partial(ThresholdAuc, 200), "probability"),
    Measure("auc_exact", ExactAuc, "probability"),
    Measure("log_loss", partial(Mean, _binary_loss), "probability"),
    Measure("log_loss", partial(Mean, _class_loss), "classes"),
    Measure("predicted_rate", partial(Mean, lambda scores, _: scores), "probability"),
    Measure("observed_rate", partial(Mean, lambda _, labels: labels.clip(0, 1)), "probability"),
    Measure("predicted_mean", partial(Mean, lambda scores, _: scores), "value"),
    Measure("observed_mean", partial(Mean, lambda _, labels: labels), "value"),
]


def measures_of(declared: Sequence[Measure], kinds: Collection[Score]) -> list[Measure]:
    """Those that scores of these kinds allow. The first of a name wins."""
    by_name: dict[str, Measure] = {}
    for measure in (*declared, *_ALWAYS):
        if measure.reads in kinds:
            by_name.setdefault(measure.name, measure)
    return list(by_name.values())
