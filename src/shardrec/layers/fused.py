"""Numba kernels as autograd functions. Each caller has a plain twin for other devices and types."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shardrec.kernels import dots, pairwise, unit_rows
from shardrec.kernels.lanes import LANES
from shardrec.kernels.products import PANEL, TILE_ROWS
from shardrec.kernels.tasks import threads_for
from shardrec.kernels.threads import current_sharding


def can_fuse(x: Tensor) -> bool:
    """Under `no_grad` nothing is fused, so that a model to be traced is plain PyTorch."""
    is_wanted = torch.is_grad_enabled() or torch.is_inference_mode_enabled()
    return is_wanted and x.is_cpu and x.dtype == torch.float32 and x.numel() > 0


def array_of(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def in_whole_lanes(x: Tensor) -> Tensor:
    """The last axis, padded with zeros to whole vectors."""
    return torch.nn.functional.pad(x, (0, missing)) if (missing := -x.shape[-1] % LANES) else x


def threads_worth(multiplications: int) -> int:
    """The tasks for a kernel whose sums they round, and which no rule table may therefore cut."""
    return threads_for(max(multiplications >> 22, 1))


def spare_tiles(threads: int) -> np.ndarray:
    """The `spare` of `products.multiply`, for each thread."""
    return torch.empty(threads, TILE_ROWS * PANEL).numpy()


class FusedUnitLength(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        unit_rows.forward(rows := array_of(x), out := np.empty_like(rows))
        context.save_for_backward(x)
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        rows = array_of(*context.saved_tensors)
        unit_rows.backward(rows, array_of(gradient), out := np.empty_like(rows))
        return torch.from_numpy(out)


class FusedPairwiseSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, fields: Tensor) -> Tensor:
        fields = fields.contiguous()
        rows, _, width = fields.shape
        totals, out = torch.empty(rows, width), torch.empty(rows, width)
        context.tasks = current_sharding().tasks("pairwise", fields.numel(), width)
        pairwise.forward(context.tasks, array_of(fields), totals.numpy(), out.numpy())
        context.save_for_backward(fields, totals)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        fields, totals = context.saved_tensors
        out = torch.empty_like(fields)
        pairwise.backward(
            context.tasks, array_of(fields), totals.numpy(), array_of(gradient), out.numpy()
        )
        return out


class FusedPairwiseDots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, first: Tensor, others: Tensor, with_self: bool) -> Tensor:
        rows, count, width = others.shape
        tasks = current_sharding().tasks("pairwise", others.numel(), width)
        side = dots.side_for(count + 1, width)
        context.space = threads_for(tasks), 3, side, side
        context.given = tasks, array_of(first), array_of(others), int(not with_self)
        context.save_for_backward(first, others)
        out = torch.empty(rows, math.comb(count + 1 + with_self, 2))
        dots.forward(*context.given, torch.zeros(context.space).numpy(), out.numpy())
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        found = [torch.empty(own.shape) for own in context.saved_tensors]
        arrays = map(array_of, (torch.zeros(context.space), gradient, *found))
        dots.backward(*context.given, *arrays)
        return *found, None
