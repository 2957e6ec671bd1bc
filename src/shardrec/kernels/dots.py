"""The dot products between each row's fields: their upper triangle alone, in one sweep each way.

`fields` is float32 [rows, fields, width], and `out` and `gradient` are [rows, pairs]. Field i meets
those from i + `gap` on, so with a gap of 0 it meets itself too. `scratch` starts as zeros:
for each task, fields + width rows, each as long as the fields in whole tiles.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import TILE, load_tile, store
from shardrec.kernels.small_products import tile_product
from shardrec.kernels.tasks import THREAD, Task, hands_out, part_of, threaded

_serial = numba.njit(cache=True, nogil=True, fastmath={"contract"})


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _copy(source: np.ndarray, start: int, target: np.ndarray, place: int, count: int) -> None:
    for at in range(0, count, TILE):
        store(target, place + at, count - at, load_tile(source, start + at, count - at))


@_serial
def _dots(fields: np.ndarray, gap: int, scratch: np.ndarray, out: np.ndarray) -> None:
    rows, count, width = fields.shape
    stride, flat = len(scratch) // (count + width), fields.reshape(-1)
    turned, square = scratch[: width * stride], scratch[width * stride :]
    for row in range(rows):
        start = row * count * width
        for k in range(width):
            for i in range(count):
                turned[numba.uint64(k * stride + i)] = fields[row, i, k]
        for at in range(0, count, TILE):
            left, above = (flat, start, width, 1), min(at + TILE, count)
            tile_product(
                left, (turned, at, stride), (square, at, stride), above, width, TILE, False
            )
        place = row * out.shape[1]
        for i in range(count):
            _copy(square, i * stride + i + gap, out, place, count - i - gap)
            place += count - i - gap


@_serial
def _of_fields(
    fields: np.ndarray, gap: int, gradient: np.ndarray, square: np.ndarray, out: np.ndarray
) -> None:
    rows, count, width = fields.shape
    for row in range(rows):
        place, start = row * gradient.shape[1], row * count * width
        for i in range(count):
            _copy(gradient, place, square, i * count + i + gap, count - i - gap)
            place += count - i - gap
        for i in range(count):
            square[i * count + i] *= np.float32(2)
            for j in range(i):
                square[numba.uint64(i * count + j)] = square[numba.uint64(j * count + i)]
        for at in range(0, width, TILE):
            right, into = (fields, start + at, width), (out, start + at, width)
            tile_product((square, 0, count, 1), right, into, count, count, width - at, False)


@threaded
def forward(task: Task, fields: np.ndarray, gap: int, scratch: np.ndarray, out: np.ndarray) -> None:
    if hands_out(task):
        return
    first, last = part_of(len(fields), task)
    _dots(fields[first:last], gap, scratch[task[THREAD]], out[first:last])


@threaded
def backward(
    task: Task,
    fields: np.ndarray,
    gap: int,
    gradient: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set `out` to the fields' gradient."""
    if hands_out(task):
        return
    first, last = part_of(len(fields), task)
    _of_fields(
        fields[first:last], gap, gradient[first:last], scratch[task[THREAD]], out[first:last]
    )
