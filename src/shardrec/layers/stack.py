"""Dense layers in a row as one autograd function. `DenseBlock` has the plain twin."""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shardrec.kernels import stack
from shardrec.kernels.batch_norm import CONSTANTS
from shardrec.kernels.products import PANEL
from shardrec.kernels.sweeps import GRADIENTS, SWEEP, blocks_for, scratch_size, share_shape
from shardrec.kernels.tasks import TAPER, team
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


class _Room(NamedTuple):
    """The floats that a sweep needs to work in, as `kernels.sweeps` lists them."""

    panels: int
    sums: int
    share: int
    scratch: int


@lru_cache(256)
def _room_for(blocks: int, shapes: tuple[tuple[int, int, bool], ...]) -> _Room:
    """Enough for any of these sweeps, each a depth, a width, and whether it has a kernel."""
    rooms = []
    for depth, width, has_kernel in shapes:
        sums = 16 * blocks * -(-width // 4)
        panels = (depth + PANEL) * (width + PANEL) // 16 * 16
        share, scratch = math.prod(share_shape(depth, width)), scratch_size(depth, width)
        rooms.append(_Room(panels, sums, share, scratch) if has_kernel else _Room(0, sums, 0, 0))
    return _Room(*map(max, zip(*rooms, strict=True)))


class _Workspace(threading.local):
    """Kept from call to call. It starts as zeros, since its padding takes part in products."""

    space = torch.empty(0)

    def addresses(self, threads: int, room: _Room) -> tuple[int, ...]:
        """The `work` of `kernels.sweeps`. Each task has a share, and each thread has scratch."""
        sizes = room.panels, room.sums, TAPER * threads * room.share, threads * room.scratch
        *starts, size = accumulate(sizes, initial=0)
        if size > self.space.shape[0]:
            self.space = torch.zeros(size)
        first = self.space.data_ptr()
        return *(first + 4 * start for start in starts), room.scratch


_workspace = _Workspace()
_LAST_ACTIVATION = Layer()


def _addresses(*tensors: Tensor | None) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def _tasks(rows: int, depth: int, width: int, has_kernel: bool) -> int:
    if has_kernel:
        tasks = rows * max(depth, _THINNEST) * max(width, _THINNEST) // _MULTIPLICATIONS_PER_TASK
    else:
        tasks = current_sharding().tasks("batch_norm", rows * width, width)
    return max(min(tasks, blocks_for(rows)), 1)


class _Stack(torch.autograd.Function):
    """A sweep does one layer's product and the activation of the layer before, so one more sweep
    follows the last layer's. The kernels take addresses, and `held` keeps what those point to.
    """

    @staticmethod
    def forward(
        context: Any, layers: Sequence[Layer], counts: np.ndarray, x: Tensor, *given: Tensor | None
    ) -> Tensor:
        """`given` has each layer's first four fields again, for autograd to see."""
        x, weights = x.contiguous(), [own if own is None else own.contiguous() for own in given]
        context.save_for_backward(x, *weights)
        (rows, depth), addresses = x.shape, _addresses(*weights, *_LAST_ACTIVATION[:4])
        held: list[Tensor | None] = []
        table, shapes, context.changes, before = [], [], [], None
        for index, layer in enumerate([*layers, _LAST_ACTIVATION]):
            kernel, gamma, beta, addend = addresses[4 * index : 4 * index + 4]
            width = depth if layer.kernel is None else layer.kernel.shape[1]
            out = torch.empty(rows, width) if kernel or before is not None else x
            after = None if layer.is_bare else torch.empty(CONSTANTS, width)
            shapes.append(shape := (depth, width, bool(kernel)))
            places = x.data_ptr(), kernel, addend, *_addresses(out, before, after)
            norm = gamma, beta, *_addresses(*layer.moving)
            settings = -1 if layer.epsilon is None else layer.epsilon, 0 if layer.relu else -np.inf
            table.append((_tasks(rows, *shape), depth, width, *places, *norm, *settings))
            context.changes.append((depth, bool(kernel) or after is not None))
            held += x, after
            x, before, depth = out, after, width
        # A context that held its own output would never be freed.
        context.held = [own for own in held if own is not x]
        context.table, context.counts = np.array(table, SWEEP), counts
        context.room, threads = _room_for(blocks_for(rows), tuple(shapes)), team()
        work = _workspace.addresses(threads[0], context.room)
        stack.forward(threads, context.table, counts, work)
        return x

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Tensor | None, ...]:
        (_, *weights), (wants_x, *wanted) = context.saved_tensors, context.needs_input_grad[2:]
        found = [
            torch.empty_like(own) if it else None for own, it in zip(weights, wanted, strict=True)
        ]
        addresses = _addresses(*found, *_LAST_ACTIVATION[:4])
        held, table, rows = [gradient := gradient.contiguous()], [], len(context.counts)
        for index, (depth, is_changed) in reversed(list(enumerate(context.changes))):
            of_kernel, of_gamma, of_beta, of_addend = addresses[4 * index : 4 * index + 4]
            of_x = gradient
            if is_changed:
                held.append(of_x := torch.empty(rows, depth) if index or wants_x else None)
            table.append((*_addresses(gradient, of_x), of_kernel, of_addend, of_gamma, of_beta))
            gradient = of_x
        gradients, threads = np.array(table[::-1], GRADIENTS), team()
        work = _workspace.addresses(threads[0], context.room)
        stack.backward(threads, context.table, gradients, context.counts, work)
        return None, None, gradient if wants_x else None, *found
