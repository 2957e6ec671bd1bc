"""Dense layers in a row as one autograd function. `DenseBlock` has the plain twin."""

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shardrec.kernels import stack
from shardrec.kernels.batch_norm import CONSTANTS
from shardrec.kernels.products import PANEL
from shardrec.kernels.sweeps import BLOCK, GRADIENTS, SWEEP, scratch_size, share_shape
from shardrec.kernels.tasks import team
from shardrec.kernels.threads import current_sharding
from shardrec.layers.fused import can_fuse

# A larger kernel and its gradient would not stay in the cache, and go to PyTorch's product.
MAX_WEIGHTS = 1 << 17
_MULTIPLICATIONS_PER_TASK = 1 << 21
_THINNEST = 32  # A thinner product takes about as long as one of this width.


class Layer(NamedTuple):
    """relu(norm(x @ kernel + addend) * gamma + beta), of which any part may be left out."""

    kernel: Tensor | None = None
    gamma: Tensor | None = None
    beta: Tensor | None = None
    addend: Tensor | None = None
    """[rows, width]. It needs a kernel beside it."""
    epsilon: float | None = None
    """Set for a norm by the batch's own moments."""
    relu: bool = False
    moving: tuple[Tensor | None, ...] = (None, None, None)
    """A mean and a variance that follow those moments, and a shift that the mean is to include."""

    @property
    def is_bare(self) -> bool:
        return self.gamma is None and self.beta is None and self.epsilon is None and not self.relu


def through_stack(x: Tensor, layers: Sequence[Layer], counts: Tensor | None = None) -> Tensor:
    """For x [rows, width]. Only the first layer may lack a kernel.

    `counts` says how many like rows each row stands for.
    """
    _require_fit(x, layers, counts)
    copies = np.ones(len(x), np.float32) if counts is None else counts.numpy()
    return _Stack.apply(layers, copies, x, *(tensor for layer in layers for tensor in layer[:4]))


def _require_fit(x: Tensor, layers: Sequence[Layer], counts: Tensor | None) -> None:
    """The kernels check nothing, and a backbone's widths can change with its batch."""
    rows, width = x.shape
    wanted = [(x, (rows, width)), (counts, (rows,))]
    for kernel, gamma, beta, addend, _, _, moving in layers:
        depth, width = width, width if kernel is None else kernel.shape[1]
        wanted += [(kernel, (depth, width)), (addend, (rows, width))]
        wanted += [(own, (width,)) for own in (gamma, beta, *moving)]
    for tensor, shape in wanted:
        if tensor is not None and (tensor.shape != shape or tensor.dtype != torch.float32):
            found = f"{tensor.dtype} {tuple(tensor.shape)}"
            raise RuntimeError(f"A dense layer has {found} where its input needs float32 {shape}")


def can_stack(x: Tensor) -> bool:
    """Only training takes this way, so scoring need not wait for it to compile."""
    return torch.is_grad_enabled() and can_fuse(x) and not torch.is_autocast_enabled("cpu")


def product(x: Tensor, kernel: Tensor, addend: Tensor | None = None) -> Tensor:
    if can_stack(x) and x.ndim == 2 and 0 < kernel.numel() <= MAX_WEIGHTS:
        return through_stack(x, [Layer(kernel, addend=addend)])
    return x @ kernel if addend is None else addend.addmm(x, kernel)


class _Workspace(threading.local):
    """Kept from call to call. It starts as zeros, since its padding takes part in products."""

    space = torch.empty(0)

    def addresses(self, sizes: Sequence[int]) -> list[int]:
        if sum(sizes) > len(self.space):
            self.space = torch.zeros(sum(sizes))
        return [self.space.data_ptr() + 4 * sum(sizes[:part]) for part in range(len(sizes))]


_workspace = _Workspace()


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _work(threads: int, sizes: Sequence[int]) -> tuple[int, ...]:
    """As `kernels.sweeps` lists it. `sizes` are those of one task's or thread's parts."""
    panels, sums, share, scratch = sizes
    return *_workspace.addresses([panels, sums, threads * share, threads * scratch]), scratch


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, layers: Sequence[Layer], counts: np.ndarray, x: Tensor, *given: Tensor | None
    ) -> Tensor:
        """The kernels take addresses, so `held` keeps what those point to."""
        x, weights = x.contiguous(), [own if own is None else own.contiguous() for own in given]
        context.save_for_backward(x, *weights)
        rows, blocks = len(x), math.ceil(len(x) / BLOCK)
        held, table, before, context.shapes = [x], [], 0, []
        sizes: tuple[int, ...] = 0, 0, 0, 0
        for index, layer in enumerate([*layers, Layer()]):
            kernel, gamma, beta, addend = map(_address, weights[4 * index :][:4] or layer[:4])
            depth, after = x.shape[1], 0
            width = depth if layer.kernel is None else layer.kernel.shape[1]
            out = torch.empty(rows, width) if kernel or before else x
            if kernel:
                work = rows * max(depth, _THINNEST) * max(width, _THINNEST)
                tasks = work // _MULTIPLICATIONS_PER_TASK
                panels = (depth + PANEL) * (width + PANEL) // 16 * 16
                own = panels, 0, math.prod(share_shape(depth, width)), scratch_size(depth, width)
                sizes = tuple(map(max, sizes, own))
            else:
                tasks = current_sharding().tasks("batch_norm", rows * width, width)
            if not layer.is_bare:
                held.append(constants := torch.empty(CONSTANTS, width))
                after = constants.data_ptr()
                sizes = tuple(map(max, sizes, (0, 16 * blocks * -(-width // 4), 0, 0)))
            table.append(
                (
                    *(max(min(tasks, blocks), 1), depth, width),
                    *(x.data_ptr(), kernel, addend, out.data_ptr(), before, after),
                    *(gamma, beta, *map(_address, layer.moving)),
                    *(-1 if layer.epsilon is None else layer.epsilon, 0 if layer.relu else -np.inf),
                )
            )
            context.shapes.append((depth, bool(kernel or after)))
            x, before = out, after
            held.append(out)
        # A context that held its own output would never be freed.
        context.held = [own for own in held if own is not x]
        context.table, context.counts, context.sizes = np.array(table, SWEEP), counts, sizes
        stack.forward(threads := team(), context.table, counts, _work(threads[0], sizes))
        return x

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Tensor | None, ...]:
        (_, *weights), (wants_x, *wanted) = context.saved_tensors, context.needs_input_grad[2:]
        found = [
            torch.empty_like(own) if it else None for own, it in zip(weights, wanted, strict=True)
        ]
        held, table = [gradient := gradient.contiguous()], []
        for index, (depth, is_changed) in reversed(list(enumerate(context.shapes))):
            of_kernel, of_gamma, of_beta, of_addend = found[4 * index :][:4] or [None] * 4
            of_x = gradient
            if is_changed:
                held.append(of_x := torch.empty(len(gradient), depth) if index or wants_x else None)
            table.append(
                tuple(map(_address, (gradient, of_x, of_kernel, of_addend, of_gamma, of_beta)))
            )
            gradient = of_x
        given = context.table, np.array(table[::-1], GRADIENTS), context.counts
        stack.backward(threads := team(), *given, _work(threads[0], context.sizes))
        return None, None, gradient if wants_x else None, *found
