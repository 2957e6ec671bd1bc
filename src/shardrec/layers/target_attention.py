"""DIN's attention (Zhou et al., 2018), and the shorter way that training takes to it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from shardrec.layers.dense import MLP
from shardrec.layers.fused import can_fuse
from shardrec.layers.group import Steps, Unformed
from shardrec.layers.normalization import counting_rows

Weigh = Callable[[Tensor, Tensor], Tensor]
"""Maps scores and the mask of real steps, both [batch, steps], to weights."""


def attend(
    score: MLP, weigh: Weigh, key: Tensor, history: Steps, transform: nn.Module | None = None
) -> tuple[Tensor, Tensor]:
    """The weights [batch, steps], and the steps pooled by them after their `transform`."""
    # Dropout would tell a row's padded steps apart.
    if score.training and can_fuse(history.values) and not any(b.dropout for b in score.blocks):
        return _attend_packed(score, weigh, key, history, transform)
    steps = transform(history.values) if transform else history.values
    keys = key.unsqueeze(1).expand_as(steps)
    scores = score(torch.cat([keys, steps, keys - steps, keys * steps], dim=-1))
    weights = weigh(scores.squeeze(-1), history.mask())
    return weights, (weights.unsqueeze(-1) * steps).sum(-2)


def _attend_packed(
    score: MLP, weigh: Weigh, key: Tensor, history: Steps, transform: nn.Module | None
) -> tuple[Tensor, Tensor]:
    """Batch norm counts padded steps, but a row's are all alike, so one can stand for them."""
    mask, values = history.mask(), history.values
    # A length is that of the first feature, which another may outrun.
    is_padding = ~mask & (torch.linalg.vector_norm(values.detach(), dim=2) == 0)
    is_kept = ~is_padding | (is_padding.cumsum(1) == 1)
    own_slots = is_kept.flatten().cumsum(0).view_as(mask) - 1
    stand_ins = (own_slots * (is_kept & is_padding)).sum(1, keepdim=True)
    slots = torch.where(is_kept, own_slots, stand_ins).flatten()
    places, counts = is_kept.flatten().nonzero().squeeze(1), slots.bincount().float()
    owners = places // mask.shape[1]
    steps = _Pack.apply(values.flatten(0, 1), places, slots, counts)
    steps = transform(steps) if transform else steps

    def times(kernel: Tensor) -> Tensor:
        for_key, for_step, for_difference, for_product = kernel.chunk(4)
        total = (key @ (for_key + for_difference)).index_select(0, owners)
        varying = torch.cat([steps, key.index_select(0, owners) * steps], dim=1)
        rest = torch.cat([for_step - for_difference, for_product])
        return total.addmm_(varying.to(total.dtype), rest.to(total.dtype))

    with counting_rows(counts):
        scores = score(Unformed(times)).squeeze(1)
    weights = weigh(scores.index_select(0, slots).view_as(mask), mask)
    terms = steps * (weights.flatten().index_select(0, places) * counts).unsqueeze(1)
    return weights, terms.new_zeros(len(mask), terms.shape[1]).index_add(0, owners, terms)


class _Pack(torch.autograd.Function):
    """The rows at `places`. Row i is like packed row slots[i], and shares its gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor, places: Tensor, slots: Tensor, counts: Tensor) -> Tensor:
        context.save_for_backward(slots, counts)
        return x.index_select(0, places)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        slots, counts = context.saved_tensors
        return (gradient / counts.unsqueeze(1)).index_select(0, slots), None, None, None
