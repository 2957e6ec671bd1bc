"""Mixtures of experts, weighed by softmax gates."""

from collections.abc import Iterable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from shardrec.layers.dense import through_each
from shardrec.layers.group import Group


def mix(experts: Sequence[Tensor], gates: Sequence[Tensor]) -> list[Tensor]:
    """Weigh experts [batch, width] by each of the gates' logits [batch, experts] in turn."""
    shares = torch.stack(list(gates), dim=1).softmax(-1)
    return list((shares @ torch.stack(list(experts), dim=1)).unbind(1))


class MixtureOfExperts(nn.Module):
    """Shared experts and a gate for each task (Ma et al., 2018). Gives a tensor for each gate.

    With `always_inferring`, the experts use their moving statistics and no dropout in training too.
    """

    def __init__(
        self,
        experts: Iterable[nn.Module],
        gates: Iterable[nn.Module],
        always_inferring: bool = False,
    ) -> None:
        super().__init__()
        self.experts, self.gates = nn.ModuleList(experts), nn.ModuleList(gates)
        self.always_inferring = always_inferring

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.experts.train(mode and not self.always_inferring)
        return self

    def forward(self, x: Tensor | Group) -> list[Tensor]:
        results = through_each([*self.experts, *self.gates], x, self.training)
        return mix(results[: len(self.experts)], results[len(self.experts) :])
