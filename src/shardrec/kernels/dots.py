"""The dot products between each row's fields: their upper triangle alone, in one sweep each way.

A row's fields are its `first`, float32 [rows, width], and its `others`, [rows, fields - 1, width],
and the width is a whole number of LANES. `out` and `gradient` are [rows, pairs]. Field i meets
those from i + `gap` on, so with a gap of 0 it meets itself too. `scratch` starts as zeros, and is
[threads, 3, side, side], where `side_for` gives the side.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, address_of, floats_at, load, store
from shardrec.kernels.products import PANEL, TILE_ROWS, multiply
from shardrec.kernels.tasks import THREAD, Task, hands_out, part_of, threaded

_AHEAD = 2  # Rows between the one at hand and the one that is being fetched.


def side_for(fields: int, width: int) -> int:
    return (-(-max(fields + LANES, width) // LANES) | 1) * LANES


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _copy(source: int, target: int, count: int) -> None:
    _copy_over(source, target, count, count)


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _copy_over(source: int, target: int, count: int, room: int) -> None:
    """Whole vectors are faster, so it goes on past `count` for as far as both have `room`."""
    for at in range(0, count, LANES):
        store(target, at, room - at, load(source, at, room - at))


@threaded
def forward(
    task: Task,
    first: np.ndarray,
    others: np.ndarray,
    gap: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    if hands_out(task):
        return
    count, width, side = others.shape[1] + 1, first.shape[1], scratch.shape[2]
    zero, one, panel = np.int64(0), np.int64(1), np.int64(PANEL)
    own = scratch[task[THREAD]]
    fields, turned, square = address_of(own, 0), address_of(own, 1), address_of(own, 2)
    sizes = -(-count // TILE_ROWS) * TILE_ROWS, width, -(-count // LANES) * LANES
    start, stop = part_of(len(first), task)
    for row in range(start, stop):
        _copy(address_of(first, row), fields, width)
        _copy(address_of(others, row), fields + 4 * width, (count - 1) * width)
        for i in range(count):
            for k in range(width):
                own[1, numba.uint64(k), numba.uint64(i)] = floats_at(fields)[i * width + k]
        ahead = row + _AHEAD
        coming = address_of(others, ahead), count * width, address_of(out, ahead), out.shape[1]
        multiply(
            sizes, (fields, width, one), (turned, side, panel), (square, side, zero), zero, coming
        )
        target, room = address_of(out, row), out.shape[1]
        for i in range(count):
            size = count - i - gap
            _copy_over(square + 4 * (i * side + i + gap), target, size, room)
            target, room = target + 4 * size, room - size


@threaded
def backward(
    task: Task,
    first: np.ndarray,
    others: np.ndarray,
    gap: int,
    scratch: np.ndarray,
    gradient: np.ndarray,
    of_first: np.ndarray,
    of_others: np.ndarray,
) -> None:
    if hands_out(task):
        return
    count, width, side = others.shape[1] + 1, first.shape[1], scratch.shape[2]
    zero, one, panel = np.int64(0), np.int64(1), np.int64(PANEL)
    own = scratch[task[THREAD]]
    fields, found, square = address_of(own, 0), address_of(own, 1), address_of(own, 2)
    sizes = -(-count // TILE_ROWS) * TILE_ROWS, count, width
    start, stop = part_of(len(first), task)
    for row in range(start, stop):
        _copy(address_of(first, row), fields, width)
        _copy(address_of(others, row), fields + 4 * width, (count - 1) * width)
        source, room = address_of(gradient, row), gradient.shape[1]
        for i in range(count):
            size = count - i - gap
            _copy_over(source, square + 4 * (i * side + i + gap), size, room)
            source, room = source + 4 * size, room - size
        for i in range(count):
            own[2, i, i] *= np.float32(2)
            for j in range(i):
                own[2, numba.uint64(i), numba.uint64(j)] = floats_at(square)[j * side + i]
        ahead, size = row + _AHEAD, count * width
        coming = address_of(others, ahead), size, address_of(of_others, ahead), size
        multiply(
            sizes, (square, side, one), (fields, width, panel), (found, width, zero), zero, coming
        )
        _copy(found, address_of(of_first, row), width)
        _copy(found + 4 * width, address_of(of_others, row), size - width)
