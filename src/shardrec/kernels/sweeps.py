"""From one dense layer's sums to the next one's, in one sweep over the batch each way.

A sweep takes a block of rows through three steps while it is in the cache: the activation of the
layer before, the product with a kernel, and the moments that the next batch norm needs. Only the
sums are ever stored, and going back works the rest out again.
"""

from typing import Any

import numba
import numpy as np

from shardrec.kernels import batch_norm
from shardrec.kernels.lanes import LANES, load, store
from shardrec.kernels.products import PANEL, TILE_ROWS, multiply, padded
from shardrec.kernels.tasks import NUMBER, THREAD, Task, hands_out, part_of, summing_part_of

BLOCK = 16 * TILE_ROWS
_SPARE = TILE_ROWS * PANEL

# But for the sizes and settings, each is the address of float32 values, or 0 to leave a step out.
SWEEP = np.dtype(
    [
        *((name, "i8") for name in ("tasks", "depth", "width")),
        # out [rows, width] = activation(x [rows, depth]) @ kernel + addend. It may be x itself.
        *((name, "i8") for name in ("x", "kernel", "addend", "out")),
        # The constants of `batch_norm` for the activations of x and of out.
        *((name, "i8") for name in ("before", "after")),
        # What `after` is made from. The moments are the batch's unless epsilon is negative.
        *((name, "i8") for name in ("gamma", "beta", "moving_mean", "moving_variance", "shift")),
        *((name, "f8") for name in ("epsilon", "floor")),
    ]
)
# The gradients: that given for out's activation, and those wanted. x's is that of its activation.
GRADIENTS = np.dtype([(n, "i8") for n in ("given", "x", "kernel", "addend", "gamma", "beta")])
# Addresses that are aligned to a cache line: the packed kernel, each block's sums, each task's
# share of the kernel's gradient, and each thread's scratch, with the floats from one to the next.
PANELS, SUMS, SHARES, SCRATCH, SCRATCH_SIZE = range(5)

_sweep = numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")
_inlined = numba.njit(cache=True, _nrt=False, forceinline=True)


@numba.extending.register_jitable
def blocks_for(rows: int) -> int:
    """Of up to BLOCK rows. A large batch has a multiple of 4, which threads can share evenly."""
    blocks = -(-rows // BLOCK)
    return blocks if blocks < 4 else -(-blocks // 4) * 4


@_inlined
def _rows_of(block: int, rows: int) -> tuple[int, int]:
    """Where a block starts and stops. All have whole tiles, and about as many."""
    tiles, blocks = -(-rows // TILE_ROWS), blocks_for(rows)
    start, stop = tiles * block // blocks, tiles * (block + 1) // blocks
    return start * TILE_ROWS, min(stop * TILE_ROWS, rows)


def scratch_size(depth: int, width: int) -> int:
    return _SPARE + BLOCK * (padded(depth) + padded(width))


@numba.extending.register_jitable
def share_shape(depth: int, width: int) -> tuple[int, int]:
    """Of a task's share of a kernel's gradient: whole tiles."""
    return -(-depth // TILE_ROWS) * TILE_ROWS, -(-width // 16) * 16


@_inlined
def _from_row(address: int, width: int, row: int) -> tuple[int, int]:
    return address + 4 * row * width, width


@_inlined
def _and(matrix: tuple[int, int], third: int) -> tuple[int, int, int]:
    return matrix[0], matrix[1], third


@_sweep
def forward(task: Task, sweep: Any, counts: np.ndarray, work: Any) -> None:
    if hands_out(task):
        return
    first, last = part_of(blocks_for(len(counts)), task)
    spare, depth, width = (
        work[SCRATCH] + 4 * task[THREAD] * work[SCRATCH_SIZE],
        sweep.depth,
        sweep.width,
    )
    active, nothing = (spare + 4 * _SPARE, padded(depth)), np.int64(0)
    for block in range(first, last):
        start, stop = _rows_of(block, len(counts))
        count = stop - start
        source, target = _from_row(sweep.x, depth, start), _from_row(sweep.out, width, start)
        if sweep.before or sweep.kernel:
            into = active if sweep.kernel else target
            batch_norm.activate((count, depth), source, sweep.before, into)
        if sweep.addend:
            addend = _from_row(sweep.addend, width, start)
            batch_norm.activate((count, width), addend, nothing, target)
        if sweep.kernel:
            following = _from_row(sweep.x, depth, stop)[0], _from_row(sweep.out, width, stop)[0]
            coming = following[0], BLOCK * depth, following[1], BLOCK * width
            left, right = _and(active, np.int64(1)), (work[PANELS], np.int64(PANEL), depth * PANEL)
            out = _and(target, np.int64(sweep.addend != 0))
            multiply((count, depth, width), left, right, out, spare, coming)
        if sweep.epsilon >= 0:
            sums = _from_row(work[SUMS], 4 * width, block)[0]
            batch_norm.moments((count, width), target, counts[start:], sums)


@_sweep
def backward(task: Task, sweep: Any, of: Any, counts: np.ndarray, work: Any, threads: int) -> None:
    """PANELS has the kernel's transpose. No task may be without a block."""
    if hands_out(task):
        return
    first, last = summing_part_of(blocks_for(len(counts)), task, threads)
    spare, depth, width = (
        work[SCRATCH] + 4 * task[THREAD] * work[SCRATCH_SIZE],
        sweep.depth,
        sweep.width,
    )
    active, zero, one = (spare + 4 * _SPARE, padded(depth)), np.int64(0), np.int64(1)
    of_sums, shape = (active[0] + 4 * BLOCK * active[1], padded(width)), share_shape(depth, width)
    share = _from_row(work[SHARES], shape[1], task[NUMBER] * shape[0])
    for block in range(first, last):
        start, stop = _rows_of(block, len(counts))
        count, source = stop - start, _from_row(sweep.x, depth, start)
        given, target = _from_row(of.given, width, start), _from_row(of.x, depth, start)
        if sweep.after:
            own, into = _from_row(sweep.out, width, start), of_sums if sweep.kernel else target
            batch_norm.input_gradient((count, width), own, counts[start:], sweep.after, given, into)
        elif sweep.kernel:
            batch_norm.activate((count, width), given, zero, of_sums)
        if of.addend:
            batch_norm.activate((count, width), of_sums, zero, _from_row(of.addend, width, start))
        if sweep.kernel:
            batch_norm.activate((count, depth), source, sweep.before, active)
            coming = _from_row(sweep.out, width, stop)[0], BLOCK * width, target[0], BLOCK * depth
            left, right = (active[0], one, active[1]), _and(of_sums, np.int64(PANEL))
            out = _and(share, np.int64(block > first))
            multiply((shape[0], count, shape[1]), left, right, out, spare, coming)
        if sweep.kernel and of.x:
            following = _from_row(sweep.x, depth, stop)[0], _from_row(of.given, width, stop)[0]
            coming = following[0], BLOCK * depth, following[1], BLOCK * width
            left, right = _and(of_sums, one), (work[PANELS], np.int64(PANEL), width * PANEL)
            multiply((count, width, depth), left, right, _and(target, zero), spare, coming)
        if sweep.before:
            passed, sums = (
                target if sweep.kernel else given,
                _from_row(work[SUMS], 2 * depth, block),
            )
            batch_norm.gradient_sums((count, depth), source, sweep.before, passed, sums[0])


@_sweep
def add_shares(task: Task, sweep: Any, shares: int, count: int, total: int) -> None:
    """Set the kernel's gradient, `total`, from so many tasks' shares."""
    if hands_out(task):
        return
    (first, last), (rows, stride) = (
        part_of(sweep.depth, task),
        share_shape(sweep.depth, sweep.width),
    )
    for row in range(first, last):
        for at in range(0, sweep.width, LANES):
            value = load(shares, row * stride + at, LANES)
            for share in range(1, count):
                value = value + load(shares, (share * rows + row) * stride + at, LANES)
            store(total, row * sweep.width + at, sweep.width - at, value)
