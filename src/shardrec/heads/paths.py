"""PDN's head. Its network gives a rate r > 0, which stands for the probability 1 - exp(-r)."""

from typing import NamedTuple

import torch
from torch import Tensor

from shardrec.heads.base import Head, Metrics, Targets, Text
from shardrec.heads.losses.reductions import weighted_mean
from shardrec.heads.metrics.scoreboard import Scoreboard
from shardrec.heads.ranking import RankingHead
from shardrec.heads.readouts import Readout

_LEAST = 1e-8


class Paths(NamedTuple):
    rates: Tensor
    """[batch, 1]."""
    triggers: Tensor
    """[batch, steps, 1]: how much the user cares for each step of the history."""
    similarities: Tensor
    """[batch, steps, 1]: how close each step is to the item."""
    lengths: Tensor


def _probability(rates: Tensor) -> Tensor:
    return -torch.expm1(-rates[:, 0])


def _log_probability(rates: Tensor) -> Tensor:
    return _probability(rates).clamp(min=_LEAST).log()


# EasyRec's `logits` are the logarithms of the probabilities.
RATE = Readout(
    {"logits": _log_probability, "probs": _probability},
    {"probability": _probability, "logit": _log_probability},
)


def rate_cross_entropy(rates: Tensor, labels: Tensor, weights: Tensor | None) -> Tensor:
    log_probabilities = (-torch.expm1(-(rates + _LEAST))).log()
    return weighted_mean((1 - labels) * rates - labels * log_probabilities, weights)


class PathsHead(Head):
    def __init__(self, task: RankingHead) -> None:
        super().__init__()
        self.task, self.needs = task, task.needs

    def outputs(self, raw: Paths) -> dict[str, Tensor]:
        return self.task.outputs(raw.rates)

    def texts(self, raw: Paths) -> dict[str, Text]:
        steps = {"trigger_out": raw.triggers, "sim_out": raw.similarities}
        return {name: Text(values, ";,", raw.lengths, digits=4) for name, values in steps.items()}

    def losses(self, raw: Paths, targets: Targets) -> dict[str, Tensor]:
        return self.task.losses(raw.rates, targets)

    def metrics(self) -> Metrics:
        task = self.task
        return Scoreboard(task.measures, "", lambda raw, targets: task.scored(raw.rates, targets))
