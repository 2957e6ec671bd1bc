"""Numba kernels as autograd functions. Each caller has a plain twin for other devices and types."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shardrec.kernels import dots, pairwise
from shardrec.kernels.lanes import TILE
from shardrec.kernels.tasks import threads_for
from shardrec.kernels.threads import current_sharding


def can_fuse(x: Tensor) -> bool:
    """Under `no_grad` nothing is fused, so that a model to be traced is plain PyTorch."""
    is_wanted = torch.is_grad_enabled() or torch.is_inference_mode_enabled()
    return is_wanted and x.is_cpu and x.dtype == torch.float32 and x.numel() > 0


def array_of(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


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
    def forward(context: Any, fields: Tensor, with_self: bool) -> Tensor:
        fields, context.gap = fields.contiguous(), int(not with_self)
        rows, count, width = fields.shape
        tasks = current_sharding().tasks("pairwise", fields.numel(), width)
        context.tasks = tasks
        context.space = threads_for(tasks), (count + width) * math.ceil(count / TILE) * TILE
        out, scratch = (
            torch.empty(rows, math.comb(count + with_self, 2)),
            torch.zeros(context.space),
        )
        dots.forward(tasks, array_of(fields), context.gap, scratch.numpy(), out.numpy())
        context.save_for_backward(fields)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (fields,) = context.saved_tensors
        out, scratch = torch.empty_like(fields), torch.zeros(context.space)
        dots.backward(
            context.tasks,
            array_of(fields),
            context.gap,
            array_of(gradient),
            scratch.numpy(),
            out.numpy(),
        )
        return out, None
