"""The factorization machine's sum over pairs of fields, in one sweep each way.

`fields` is float32 [rows, fields, width]; `totals`, `out` and `gradient` are [rows, width].
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, load, store


@numba.njit(cache=True, nogil=True, parallel=True)
def forward(tasks: int, fields: np.ndarray, totals: np.ndarray, out: np.ndarray) -> None:
    rows, count, width = fields.shape
    for task in numba.prange(tasks):
        for row in range(rows * np.int64(task) // tasks, rows * (np.int64(task) + 1) // tasks):
            for at in range(0, width, LANES):
                first, left = row * count * width + at, width - at
                total = load(fields, first, left)
                pairs = total * 0.0
                for field in range(1, count):
                    value = load(fields, first + field * width, left)
                    pairs = pairs + total * value
                    total = total + value
                store(totals, row * width + at, left, total)
                store(out, row * width + at, left, pairs)


@numba.njit(cache=True, nogil=True, parallel=True)
def backward(
    tasks: int, fields: np.ndarray, totals: np.ndarray, gradient: np.ndarray, out: np.ndarray
) -> None:
    """Set `out`, shaped like `fields`, to their gradient."""
    rows, count, width = fields.shape
    for task in numba.prange(tasks):
        for row in range(rows * np.int64(task) // tasks, rows * (np.int64(task) + 1) // tasks):
            for field in range(count):
                for at in range(0, width, LANES):
                    place, left = (row * count + field) * width + at, width - at
                    others = load(totals, row * width + at, left) - load(fields, place, left)
                    store(out, place, left, others * load(gradient, row * width + at, left))
