"""Dense layers in a row as one autograd function. `DenseBlock` has the plain twin."""

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shardrec.kernels import stack
from shardrec.kernels.batch_norm import (
    CONSTANTS,
    FLOOR,
    LEVEL,
    MEAN,
    OFFSET,
    SCALE,
    SLOPE,
    VARIANCE,
    fit,
)
from shardrec.kernels.lanes import LANES
from shardrec.kernels.products import PANEL, TILE_ROWS
from shardrec.kernels.tasks import threads_for
from shardrec.kernels.threads import current_sharding
from shardrec.layers.fused import array_of, can_fuse

# A larger kernel and its gradient would not stay in the cache, and go to PyTorch's product.
MAX_WEIGHTS = 1 << 17
_MULTIPLICATIONS_PER_TASK = 1 << 22
_NO_ROWS, _NO_BLOCKS = np.empty((0, 0), np.float32), np.empty((0, 0, 0), np.float32)


class Layer(NamedTuple):
    """relu(norm(x @ kernel) * gamma + beta), of which any part may be left out."""

    kernel: Tensor | None = None
    gamma: Tensor | None = None
    beta: Tensor | None = None
    epsilon: float | None = None
    """Set for a norm by the batch's own moments."""
    relu: bool = False

    @property
    def is_bare(self) -> bool:
        return self.gamma is None and self.beta is None and self.epsilon is None and not self.relu


def through_stack(
    x: Tensor, layers: Sequence[Layer], counts: Tensor | None = None
) -> tuple[Tensor, list[Tensor]]:
    """The output for x [rows, width], and each layer's [2, its width] mean and biased variance.

    Only the first layer may lack a kernel. `counts` says how many like rows each row stands for.
    """
    sweeps = _Sweeps(layers, np.ones(len(x), np.float32) if counts is None else counts.numpy())
    out = _Stack.apply(x, sweeps, *(tensor for layer in layers for tensor in layer[:3]))
    return out, [torch.from_numpy(own[MEAN : VARIANCE + 1]) for own in sweeps.constants[1:]]


def can_stack(x: Tensor) -> bool:
    """Only training takes this way, so scoring need not wait for it to compile."""
    return torch.is_grad_enabled() and can_fuse(x) and not torch.is_autocast_enabled("cpu")


def product(x: Tensor, kernel: Tensor) -> Tensor:
    if not (can_stack(x) and x.ndim == 2 and 0 < kernel.numel() <= MAX_WEIGHTS):
        return x @ kernel
    return through_stack(x, [Layer(kernel)])[0]


def _aligned(*shape: int) -> np.ndarray:
    return torch.empty(shape).numpy()


class _Scratch(threading.local):
    """Kept between sweeps. It starts as zeros, since its padding takes part in products."""

    space = np.empty((0, 0), np.float32)

    def take(self, tasks: int, kernel: np.ndarray) -> np.ndarray:
        shape = threads_for(tasks), stack.scratch_size(*kernel.shape)
        if shape[0] > len(self.space) or shape[1] > self.space.shape[1]:
            self.space = torch.zeros(*map(max, shape, self.space.shape)).numpy()
        return self.space


_scratch = _Scratch().take


def _packed(kernel: np.ndarray, turned: bool) -> np.ndarray:
    depth, width = kernel.shape[::-1] if turned else kernel.shape
    stack.pack(kernel, turned, panels := _aligned(math.ceil(width / PANEL), depth, PANEL))
    return panels


class _Sweeps:
    """Sweep i takes sums[i], through constants[i] and kernels[i], to sums[i + 1]."""

    def __init__(self, layers: Sequence[Layer], counts: np.ndarray) -> None:
        self.layers, self.counts = layers, counts
        self.blocks, self.sharding = math.ceil(len(counts) / stack.BLOCK), current_sharding()
        self.kernels = [_NO_ROWS if own.kernel is None else array_of(own.kernel) for own in layers]
        self.kernels.append(_NO_ROWS)
        self.constants = [_NO_ROWS]

    def _tasks(self, x: np.ndarray, kernel: np.ndarray) -> int:
        if kernel.size:
            return max(min(len(x) * kernel.size // _MULTIPLICATIONS_PER_TASK, self.blocks), 1)
        return min(self.sharding.tasks("batch_norm", x.size, x.shape[1]), self.blocks)

    def forward(self, x: np.ndarray) -> list[np.ndarray]:
        """x, each layer's sums, and the output."""
        sums = [x]
        for layer, kernel in zip([*self.layers, Layer()], self.kernels, strict=True):
            x, before, width = sums[-1], self.constants[-1], kernel.shape[1] or sums[-1].shape[1]
            sums.append(out := _aligned(len(x), width) if kernel.size or before.size else x)
            is_normed = layer.epsilon is not None
            moments = np.zeros((self.blocks * is_normed, 4, width), np.float32)
            if out is not x or is_normed:
                panels = _packed(kernel, False) if kernel.size else _NO_BLOCKS
                scratch = _scratch(tasks := self._tasks(x, kernel), kernel)
                stack.forward(tasks, x, self.counts, before, panels, out, moments, scratch)
            self.constants.append(_NO_ROWS if layer.is_bare else _constants(layer, moments))
        self.constants.pop()
        return sums

    def backward(
        self, sums: Sequence[np.ndarray], gradient: np.ndarray, wants_input: bool
    ) -> list[np.ndarray | None]:
        """The gradients of x, and then of each layer's kernel, gamma and beta."""
        found: list[np.ndarray | None] = []
        for index in reversed(range(len(self.kernels))):
            x, before, kernel = sums[index], self.constants[index], self.kernels[index]
            after = self.constants[index + 1] if index < len(self.layers) else _NO_ROWS
            out, tasks = sums[min(index + 1, len(sums) - 1)], self._tasks(x, kernel)
            # A kernel's gradient is rounded by its tasks' shares, so no rule table may set those.
            tasks = threads_for(tasks) if kernel.size else tasks
            depth, width = kernel.shape
            padded = -(-depth // TILE_ROWS) * TILE_ROWS, -(-width // LANES) * LANES
            of_kernel = _aligned(tasks, *padded)
            passes_on = bool(kernel.size and (index or wants_input))
            of_x = _aligned(*x.shape) if kernel.size or after.size else gradient
            totals = np.zeros((self.blocks * bool(before.size), 2, x.shape[1]), np.float32)
            if kernel.size or before.size or after.size:
                panels = _packed(kernel, True) if passes_on else _NO_BLOCKS
                given = x, self.counts, before, panels, out, after, gradient
                stack.backward(tasks, *given, of_kernel, of_x, totals, _scratch(tasks, kernel))
            gradient = of_x
            if index < len(self.layers):
                found.append(of_kernel[:, :depth, :width].sum(0) if kernel.size else None)
            if index:
                found += self._of_beta_and_gamma(self.layers[index - 1], before, totals.sum(0))
        return [gradient if wants_input else None, *reversed(found)]

    def _of_beta_and_gamma(
        self, layer: Layer, constants: np.ndarray, totals: np.ndarray
    ) -> list[np.ndarray | None]:
        """It also completes the constants, for the next sweep."""
        of_beta, of_gamma = totals
        if layer.epsilon is not None:
            count, deviation = self.counts.sum(), np.sqrt(constants[VARIANCE] + layer.epsilon)
            of_gamma = of_gamma / deviation
            constants[LEVEL], constants[SLOPE] = of_beta / count, of_gamma / deviation / count
        return [None if layer.beta is None else of_beta, None if layer.gamma is None else of_gamma]


def _constants(layer: Layer, moments: np.ndarray) -> np.ndarray:
    constants = np.zeros((CONSTANTS, moments.shape[2]), np.float32)
    constants[SCALE] = 1 if layer.gamma is None else array_of(layer.gamma)
    constants[OFFSET] = 0 if layer.beta is None else array_of(layer.beta)
    constants[FLOOR] = 0 if layer.relu else -np.inf
    if layer.epsilon is not None:
        fit(moments, layer.epsilon, constants)
    return constants


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, sweeps: _Sweeps, *_: Tensor | None) -> Tensor:
        *sums, out = sweeps.forward(array_of(x))
        context.sweeps, context.sums = sweeps, sums
        context.save_for_backward(x)  # So that autograd notices if it is changed in place.
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        context.saved_tensors  # noqa: B018
        arrays = context.sweeps.backward(
            context.sums, array_of(gradient), context.needs_input_grad[0]
        )
        of_x, *others = (None if own is None else torch.from_numpy(own) for own in arrays)
        return of_x, None, *others
