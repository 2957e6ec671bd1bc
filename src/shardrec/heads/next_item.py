"""The head of a sequence model: each step's next item against negatives that the batch shares."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from shardrec.heads.base import Head, Metrics, Needs, Targets
from shardrec.heads.matching import BARRED, LOG_EXPECTED
from shardrec.heads.metrics.retrieval import SampleMeans

NEXT_ITEMS = "next_items"
"""In `Targets.draws`, int64 [steps]: the row of the items that follows each step."""


class Predictions(NamedTuple):
    items: Tensor
    """[rows, width]. In training the negatives come first."""
    steps: Tensor | None = None
    """[steps, width], if the batch has sequences."""


class SampledSoftmax(torch.autograd.Function):
    """The mean of -log(e^own / (e^own + sum of e^(steps . negatives - log_expected))).

    Written out because autograd would make and walk [steps, negatives] several times more.
    """

    @staticmethod
    def forward(
        ctx: Any, steps: Tensor, own: Tensor, negatives: Tensor, log_expected: Tensor, bar: Tensor
    ) -> Tensor:
        # A negative that is barred, by -1e4 and not -inf, leaves no NaN if all of a row's are.
        logits = torch.addmm(-log_expected, steps, negatives.T).masked_fill_(bar, -1e4)
        top = torch.maximum(logits.amax(1), own)
        # Lower than this, exp is slow and its result leads to denormal numbers.
        powers = logits.sub_(top.unsqueeze(1)).clamp_(min=-40).exp_()
        own_power = (own - top).exp()
        totals = powers.sum(1) + own_power
        ctx.save_for_backward(steps, negatives, powers, own_power, totals)
        return (totals.log() + top - own).mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        steps, negatives, powers, own_power, totals = ctx.saved_tensors
        factors = gradient / (len(steps) * totals)
        return (
            (powers @ negatives) * factors.unsqueeze(1),
            (own_power - totals) * factors,
            powers.T @ (steps * factors.unsqueeze(1)),
            None,
            None,
        )


class NextItemHead(Head):
    def __init__(self, temperature: float) -> None:
        super().__init__()
        self.temperature, self.needs = temperature, Needs()

    def outputs(self, raw: Predictions) -> dict[str, Tensor]:
        return {"item_tower_emb": raw.items}

    def losses(self, raw: Predictions, targets: Targets) -> dict[str, Tensor]:
        assert raw.steps is not None
        draws, steps = targets.draws, raw.steps / self.temperature
        own = (steps * raw.items.index_select(0, draws[NEXT_ITEMS])).sum(1)
        negatives = raw.items[: len(draws[LOG_EXPECTED])]
        loss = SampledSoftmax.apply(steps, own, negatives, draws[LOG_EXPECTED], draws[BARRED])
        return {"cross_entropy_loss": loss}

    def metrics(self) -> Metrics:
        """None of its own: it is judged by ranking the whole catalogue."""
        return SampleMeans(lambda raw, targets: ())
