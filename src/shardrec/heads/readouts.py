"""The ways to read logits [batch, width]: as a probability, as classes, or as a number."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from shardrec.heads.losses.pointwise import lognormal_sigma

Score = Literal["probability", "logit", "value", "classes"]
"""What a metric can measure. `classes` is [batch, class]; the others are [batch]."""

Reader = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Readout:
    """Functions of the logits. In an output's name, `{}` stands for the tower's suffix."""

    outputs: dict[str, Reader]
    scores: dict[Score, Reader]

    def __or__(self, other: "Readout") -> "Readout":
        return Readout(self.outputs | other.outputs, self.scores | other.scores)


def _first(logits: Tensor) -> Tensor:
    return logits[:, 0]


def _second(logits: Tensor) -> Tensor:
    return logits[:, 1]


def _whole(logits: Tensor) -> Tensor:
    return logits


def _sigmoid(logits: Tensor) -> Tensor:
    return logits[:, 0].sigmoid()


def _second_share(logits: Tensor) -> Tensor:
    return logits.softmax(1)[:, 1]


BINARY = Readout(
    {"logits{}": _first, "probs{}": _sigmoid}, {"probability": _sigmoid, "logit": _first}
)
REGRESSION = Readout({"y{}": _first}, {"value": _first})
SIGMOID_REGRESSION = Readout({"y{}": _sigmoid}, {"value": _sigmoid})
TWO_LOGITS = Readout(
    {"pos_logits{}": _second, "probs{}": _second_share},
    {"probability": _second_share, "logit": _second, "classes": _whole},
)


def multi_class(classes: int) -> Readout:
    outputs: dict[str, Reader] = {
        "logits{}": _whole,
        "logits{}_1": _second,
        "logits{}_y": lambda logits: logits.amax(1),
        "probs{}": lambda logits: logits.softmax(1),
        "probs{}_1": _second_share,
        "probs{}_y": lambda logits: logits.softmax(1).amax(1),
        "y{}": lambda logits: logits.argmax(1),
    }
    return Readout(outputs, TWO_LOGITS.scores if classes == 2 else {"classes": _whole})


def zero_inflated_lognormal(max_sigma: float, max_log: float, as_log: bool) -> Readout:
    """Reads (is it positive, mu, sigma) as the expected value, or as its logarithm."""

    def mean(logits: Tensor) -> Tensor:
        positive, mu, spread = logits.unbind(1)
        log_mean = functional.logsigmoid(positive) + mu
        log_mean = log_mean + 0.5 * lognormal_sigma(spread, max_sigma).square()
        return log_mean if as_log else torch.exp(log_mean.clamp(-100.0, max_log))

    # EasyRec leaves these two outputs as columns, unlike those of its other losses.
    outputs: dict[str, Reader] = {
        "logits{}": _whole,
        "probs{}": lambda logits: logits[:, :1].sigmoid(),
        "y{}": lambda logits: mean(logits).unsqueeze(1),
    }
    return Readout(outputs, BINARY.scores | {"value": mean})
