"""DIN's attention (Zhou et al., 2018), and the shorter way that training takes to it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shardrec.kernels import keyed_steps
from shardrec.kernels.tasks import threads_for
from shardrec.kernels.threads import current_sharding
from shardrec.layers.dense import MLP
from shardrec.layers.fused import array_of, can_fuse, in_whole_lanes, spare_tiles, threads_worth
from shardrec.layers.group import Steps, Unformed
from shardrec.layers.normalization import counting_rows

Weigh = Callable[[Tensor, Tensor], Tensor]
"""Maps scores and the mask of real steps, both [batch, steps], to weights."""


def attend(
    score: MLP, weigh: Weigh, key: Tensor, history: Steps, transform: nn.Module | None = None
) -> tuple[Tensor, Tensor]:
    """The weights [batch, steps], and the steps pooled by them after their `transform`."""
    steps, mask = transform(history.values) if transform else history.values, history.mask()
    # Dropout would tell a row's padded steps apart.
    if score.training and can_fuse(history.values) and not any(b.dropout for b in score.blocks):
        weights = weigh(_packed_scores(score, key, steps, _steps_to_keep(history)), mask)
        return weights, (weights.unsqueeze(1) @ steps).squeeze(1)
    keys = key.unsqueeze(1).expand_as(steps)
    scores = score(torch.cat([keys, steps, keys - steps, keys * steps], dim=-1))
    weights = weigh(scores.squeeze(-1), mask)
    return weights, (weights.unsqueeze(-1) * steps).sum(-2)


def _steps_to_keep(history: Steps) -> np.ndarray:
    """Batch norm counts padded steps, but a row's are all alike, so one can stand for them."""
    kept = np.empty(len(history.lengths), np.int64)
    keyed_steps.count_kept(array_of(history.values), array_of(history.lengths.long()), kept)
    return kept


def _packed_scores(score: MLP, key: Tensor, steps: Tensor, kept: np.ndarray) -> Tensor:
    starts, most = np.concatenate([[0], kept.cumsum()]), steps.shape[1]
    counts = np.ones(starts[-1], np.float32)
    counts[starts[1:] - 1] = most - kept + 1

    def times(kernel: Tensor) -> Tensor:
        for_key, for_step, for_difference, for_product = kernel.chunk(4)
        kernels = torch.stack([for_step - for_difference, for_product]).mT
        padded = (in_whole_lanes(own.float()) for own in (key, steps, kernels))
        return _KeyedSteps.apply(*padded, (key @ (for_key + for_difference)).float(), starts)

    with counting_rows(torch.from_numpy(counts)):
        scores = score(Unformed(times)).squeeze(1)
    slots = np.minimum(starts[:-1, None] + np.arange(most), starts[1:, None] - 1)
    return scores.index_select(0, torch.from_numpy(slots.ravel())).view(-1, most)


class _KeyedSteps(torch.autograd.Function):
    """`kernels` is [2, units, width]."""

    @staticmethod
    def forward(
        context: Any, keys: Tensor, steps: Tensor, kernels: Tensor, base: Tensor, starts: np.ndarray
    ) -> Tensor:
        out, turned = torch.empty(starts[-1], base.shape[1]), in_whole_lanes(kernels.mT)
        tasks = current_sharding().tasks("pairwise", out.numel(), out.shape[1])
        scratch = torch.empty(threads := threads_for(tasks), *turned.shape[1:])
        context.given = array_of(keys), array_of(steps), starts
        context.save_for_backward(keys, steps, kernels)
        arrays = map(array_of, (turned, base, out, scratch))
        keyed_steps.forward(tasks, *context.given, *arrays, spare_tiles(threads))
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        keys, steps, kernels = context.saved_tensors
        tasks = threads_worth(gradient.numel() * keys.shape[1])
        of_keys, of_steps = torch.empty(keys.shape), torch.empty(steps.shape)
        of_kernels, scratch = (
            torch.zeros(tasks, *kernels.shape),
            torch.empty(tasks, *kernels.shape[1:]),
        )
        of_base = torch.empty(len(keys), gradient.shape[1])
        arrays = map(array_of, (kernels, gradient, of_keys, of_steps, of_kernels, of_base, scratch))
        keyed_steps.backward(tasks, *context.given, *arrays, spare_tiles(tasks))
        return of_keys, of_steps, of_kernels.sum(0), of_base, None
