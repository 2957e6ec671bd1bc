"""From one dense layer's sums to the next one's, in one sweep over the batch each way.

A sweep takes a block of rows through three steps while it is in the cache: the activation of the
layer `before`, the product with a kernel, and the moments that the next batch norm needs. An empty
array leaves its step out. Only the sums are ever stored, and going back works the rest out again.
`scratch` is float32 [threads, `scratch_size`], aligned to a cache line, and so is `panels`.
"""

import numba
import numpy as np

from shardrec.kernels import batch_norm
from shardrec.kernels.lanes import LANES, load, store
from shardrec.kernels.products import PANEL, TILE_ROWS, multiply
from shardrec.kernels.tasks import NUMBER, THREAD, Task, hands_out, part_of, threaded

BLOCK = 16 * TILE_ROWS
_SPARE = TILE_ROWS * PANEL


@numba.extending.register_jitable
def padded(width: int) -> int:
    """An odd number of cache lines, so that a block's rows do not compete for a few cache sets."""
    return (-(-width // 16) | 1) * 16


def scratch_size(in_width: int, width: int) -> int:
    return _SPARE + BLOCK * (padded(in_width) + padded(width))


@numba.njit(cache=True, nogil=True, _nrt=False)
def pack(matrix: np.ndarray, turned: bool, panels: np.ndarray) -> None:
    """Lay a matrix, or its transpose, out as float32 [panels, depth, PANEL]."""
    depth, columns = panels.shape[1], matrix.shape[0] if turned else matrix.shape[1]
    for panel in range(len(panels)):
        first = panel * PANEL
        for step in range(depth):
            for at in range(0, PANEL, LANES):
                value = load(
                    matrix, step * columns + first + at, 0 if turned else columns - first - at
                )
                store(panels, (panel * depth + step) * PANEL + at, LANES, value)
            for at in range(min(columns - first, PANEL) if turned else 0):
                panels[panel, step, at] = matrix[first + at, step]


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _from_row(matrix: np.ndarray, row: int) -> tuple[int, int]:
    return np.int64(matrix.ctypes.data) + row * matrix.strides[0], matrix.shape[1]


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _and(matrix: tuple[int, int], third: int) -> tuple[int, int, int]:
    return matrix[0], matrix[1], third


@threaded
def forward(
    task: Task,
    x: np.ndarray,
    counts: np.ndarray,
    before: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """`panels` is the packed kernel. With neither it nor `before`, `out` must be x itself."""
    if hands_out(task):
        return
    first, last = part_of(-(-len(x) // BLOCK), task)
    spare = _from_row(scratch, task[THREAD])[0]
    depth, width = x.shape[1], out.shape[1]
    active = spare + 4 * _SPARE, padded(depth)
    for block in range(first, last):
        start = block * BLOCK
        count, source, target = (
            min(BLOCK, len(x) - start),
            _from_row(x, start),
            _from_row(out, start),
        )
        if len(before) or len(panels):
            batch_norm.activate((count, depth), source, before, active if len(panels) else target)
        if len(panels):
            following = _from_row(x, start + BLOCK)[0], _from_row(out, start + BLOCK)[0]
            coming = following[0], BLOCK * depth, following[1], BLOCK * width
            right = np.int64(panels.ctypes.data), np.int64(PANEL), depth * PANEL
            left, into = _and(active, np.int64(1)), _and(target, np.int64(0))
            multiply((count, depth, width), left, right, into, spare, coming)
        if len(sums):
            batch_norm.moments((count, width), target, counts[start:], sums[block])


@threaded
def backward(
    task: Task,
    x: np.ndarray,
    counts: np.ndarray,
    before: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
    after: np.ndarray,
    gradient: np.ndarray,
    of_kernels: np.ndarray,
    of_x: np.ndarray,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """`gradient` is that of the activation of `out`, whose constants are `after`, or else of `out`.

    It gives `of_x`, the gradient of x's activation, from the kernel's packed transpose, and the
    `gradient_sums` of that. Each task sums the kernel's gradient into its own part of `of_kernels`,
    which may be padded by less than a cache line along both axes. No task may be without a block.
    """
    if hands_out(task):
        return
    first, last = part_of(-(-len(x) // BLOCK), task)
    spare = _from_row(scratch, task[THREAD])[0]
    of_kernel = of_kernels[task[NUMBER]]
    depth, width, zero, one = x.shape[1], gradient.shape[1], np.int64(0), np.int64(1)
    active = spare + 4 * _SPARE, padded(depth)
    of_sums = active[0] + 4 * BLOCK * active[1], padded(width)
    for block in range(first, last):
        start, stop = block * BLOCK, (block + 1) * BLOCK
        count, source = min(BLOCK, len(x) - start), _from_row(x, start)
        given, target = _from_row(gradient, start), _from_row(of_x, start)
        if len(after):
            own, into = _from_row(out, start), of_sums if len(of_kernel) else target
            batch_norm.input_gradient((count, width), own, counts[start:], after, given, into)
        elif len(of_kernel):
            batch_norm.activate((count, width), given, after, of_sums)
        if len(of_kernel):
            batch_norm.activate((count, depth), source, before, active)
            coming = _from_row(out, stop)[0], out.size // len(x) * BLOCK, target[0], BLOCK * depth
            left, right = (active[0], one, active[1]), _and(of_sums, np.int64(PANEL))
            into_kernel = _and(_from_row(of_kernel, zero), np.int64(block > first))
            multiply(
                (len(of_kernel), count, of_kernel.shape[1]), left, right, into_kernel, spare, coming
            )
        if len(panels):
            coming = (
                _from_row(x, stop)[0],
                BLOCK * depth,
                _from_row(gradient, stop)[0],
                BLOCK * width,
            )
            right = np.int64(panels.ctypes.data), np.int64(PANEL), width * PANEL
            multiply(
                (count, width, depth), _and(of_sums, one), right, _and(target, zero), spare, coming
            )
        if len(before):
            passed = target if len(of_kernel) else given
            batch_norm.gradient_sums((count, depth), source, before, passed, sums[block])
