"""Numba kernels as autograd functions. Each caller has a plain twin for other devices and types."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shardrec.kernels import batch_norm, dots, pairwise
from shardrec.kernels.lanes import TILE
from shardrec.kernels.threads import current_sharding


def can_fuse(x: Tensor) -> bool:
    """Under `no_grad` nothing is fused, so that a model to be traced is plain PyTorch."""
    is_wanted = torch.is_grad_enabled() or torch.is_inference_mode_enabled()
    return is_wanted and x.is_cpu and x.dtype == torch.float32 and x.numel() > 0


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class FusedBatchNorm(torch.autograd.Function):
    """Maps x [rows, width] to the output, and the batch's mean and biased variance."""

    @staticmethod
    def forward(
        context: Any,
        x: Tensor,
        gamma: Tensor,
        beta: Tensor,
        epsilon: float,
        relu: bool,
        counts: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        x = x.contiguous()
        rows, width = x.shape
        out, variance = torch.empty_like(x), torch.empty(width)
        context.tasks = current_sharding().tasks("batch_norm", x.numel(), width)
        copies = np.ones(rows, np.float32) if counts is None else _array(counts)
        context.counts = copies, copies.sum(dtype=np.float64)
        context.floor = np.float32(0 if relu else -np.inf)
        context.partial = np.empty((math.ceil(rows / batch_norm.BLOCK), 2, width), np.float32)
        context.constants = np.empty((4, width), np.float32)
        batch_norm.forward(
            context.tasks,
            _array(x),
            *context.counts,
            _array(gamma),
            _array(beta),
            epsilon,
            context.floor,
            context.partial,
            context.constants,
            variance.numpy(),
            out.numpy(),
        )
        mean = torch.from_numpy(context.constants[batch_norm.MEAN])
        context.save_for_backward(x)
        context.mark_non_differentiable(mean, variance)
        context.set_materialize_grads(False)
        return out, mean, variance

    @staticmethod
    def backward(context: Any, gradient: Tensor, *_: None) -> tuple[Tensor | None, ...]:
        (x,) = context.saved_tensors
        of_x, of_gamma, of_beta = (
            torch.empty_like(x),
            torch.empty(x.shape[1]),
            torch.empty(x.shape[1]),
        )
        batch_norm.backward(
            context.tasks,
            _array(x),
            *context.counts,
            _array(gradient),
            context.constants,
            context.floor,
            context.partial,
            of_gamma.numpy(),
            of_beta.numpy(),
            of_x.numpy(),
        )
        return of_x, of_gamma, of_beta, None, None, None


class FusedPairwiseSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, fields: Tensor) -> Tensor:
        fields = fields.contiguous()
        rows, _, width = fields.shape
        totals, out = torch.empty(rows, width), torch.empty(rows, width)
        context.tasks = current_sharding().tasks("pairwise", fields.numel(), width)
        pairwise.forward(context.tasks, _array(fields), totals.numpy(), out.numpy())
        context.save_for_backward(fields, totals)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        fields, totals = context.saved_tensors
        out = torch.empty_like(fields)
        pairwise.backward(
            context.tasks, _array(fields), totals.numpy(), _array(gradient), out.numpy()
        )
        return out


class FusedPairwiseDots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, fields: Tensor, with_self: bool) -> Tensor:
        fields, context.gap = fields.contiguous(), int(not with_self)
        rows, count, width = fields.shape
        tasks = current_sharding().tasks("pairwise", fields.numel(), width)
        context.space = tasks, (count + width) * math.ceil(count / TILE) * TILE
        out, scratch = (
            torch.empty(rows, math.comb(count + with_self, 2)),
            torch.zeros(context.space),
        )
        dots.forward(_array(fields), context.gap, scratch.numpy(), out.numpy())
        context.save_for_backward(fields)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (fields,) = context.saved_tensors
        out, scratch = torch.empty_like(fields), torch.zeros(context.space)
        dots.backward(_array(fields), context.gap, _array(gradient), scratch.numpy(), out.numpy())
        return out, None
