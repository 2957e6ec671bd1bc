"""The dot products between each row's fields: their upper triangle alone, in one sweep each way.

`fields` is float32 [rows, fields, width], and `out` and `gradient` are [rows, pairs]. Field i meets
those from i + `gap` on, so with a gap of 0 it meets itself too. Fields are taken four at a time,
which keeps four sums in flight.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, load, store

_serial = numba.njit(cache=True, nogil=True, _nrt=False, fastmath={"contract"})


@numba.njit(cache=True, _nrt=False, fastmath={"contract"}, forceinline=True)
def _product(
    left: np.ndarray, first: int, right: np.ndarray, start: int, at: int, out: np.ndarray
) -> None:
    """Set out[first : first + 4, at : at + LANES] to that block of left @ right.

    `right` has rows like those of `out`, from its flat position `start` on.
    """
    width = out.shape[1]
    count = width - at
    a = b = c = d = load(right, start, 0)
    for k in range(left.shape[1]):
        lanes = load(right, start + k * width + at, count)
        a, b = a + lanes * left[first, k], b + lanes * left[first + 1, k]
        c, d = c + lanes * left[first + 2, k], d + lanes * left[first + 3, k]
    store(out, first * width + at, count, a)
    store(out, (first + 1) * width + at, count, b)
    store(out, (first + 2) * width + at, count, c)
    store(out, (first + 3) * width + at, count, d)


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _copy(source: np.ndarray, start: int, target: np.ndarray, place: int, count: int) -> None:
    for at in range(0, count, LANES):
        store(target, place + at, count - at, load(source, start + at, count - at))


@_serial
def _dots(
    fields: np.ndarray,
    gap: int,
    own: np.ndarray,
    turned: np.ndarray,
    square: np.ndarray,
    out: np.ndarray,
) -> None:
    rows, count, width = fields.shape
    for row in range(rows):
        _copy(fields, row * count * width, own, 0, count * width)
        for k in range(width):
            for i in range(count):
                turned[k, i] = own[i, k]
        for i in range(0, count, 4):
            for at in range(i - i % LANES, count, LANES):
                _product(own, i, turned, 0, at, square)
        place = row * out.shape[1]
        for i in range(count):
            _copy(square, i * len(square) + i + gap, out, place, count - i - gap)
            place += count - i - gap


@_serial
def _of_fields(
    fields: np.ndarray,
    gap: int,
    gradient: np.ndarray,
    square: np.ndarray,
    own: np.ndarray,
    out: np.ndarray,
) -> None:
    rows, count, width = fields.shape
    for row in range(rows):
        place = row * gradient.shape[1]
        for i in range(count):
            _copy(gradient, place, square, i * count + i + gap, count - i - gap)
            place += count - i - gap
            square[i, i] *= np.float32(2)
            for j in range(i):
                square[i, j] = square[j, i]
        for i in range(0, count, 4):
            for at in range(0, width, LANES):
                _product(square, i, fields, row * count * width, at, own)
        _copy(own, 0, out, row * count * width, count * width)


@numba.njit(cache=True, nogil=True, parallel=True)
def forward(
    fields: np.ndarray,
    gap: int,
    own: np.ndarray,
    turned: np.ndarray,
    square: np.ndarray,
    out: np.ndarray,
) -> None:
    """With n as the fields rounded up to whole lanes, the scratch spaces start as zeros.

    They are [tasks, n, width], [tasks, width, n] and [tasks, n, n].
    """
    rows, tasks = len(fields), len(own)
    for task in numba.prange(tasks):
        first, last = rows * np.int64(task) // tasks, rows * (np.int64(task) + 1) // tasks
        _dots(fields[first:last], gap, own[task], turned[task], square[task], out[first:last])


@numba.njit(cache=True, nogil=True, parallel=True)
def backward(
    fields: np.ndarray,
    gap: int,
    gradient: np.ndarray,
    square: np.ndarray,
    own: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set `out` to the fields' gradient. `square` is zeros [tasks, n, fields]."""
    rows, tasks = len(fields), len(own)
    for task in numba.prange(tasks):
        first, last = rows * np.int64(task) // tasks, rows * (np.int64(task) + 1) // tasks
        part = slice(first, last)
        _of_fields(fields[part], gap, gradient[part], square[task], own[task], out[part])
