"""Rows that several ranks ask one rank for."""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, load, store
from shardrec.kernels.slots import home_of


@numba.njit(cache=True, nogil=True)
def number_distinct(names: np.ndarray, numbers: np.ndarray, firsts: np.ndarray) -> int:
    """Number the distinct rows of int64 `names` [n, 2] as they come, and return how many there are.

    numbers[i] is that of row i, and firsts[k] the first row that has number k.
    """
    size = 2
    while size < 2 * len(names):
        size *= 2
    cells, count = np.full(size, -1, np.int32), 0
    for i in range(len(names)):
        table, key = names[i, 0], names[i, 1]
        at = home_of(cells, table, key)
        while cells[at] >= 0 and (names[cells[at], 1] != key or names[cells[at], 0] != table):
            at = (at + 1) & (size - 1)
        if cells[at] < 0:
            cells[at], firsts[count], numbers[i] = i, i, count
            count += 1
        else:
            numbers[i] = numbers[cells[at]]
    return count


@numba.njit(cache=True, nogil=True, _nrt=False)
def add_rows(rows: np.ndarray, places: np.ndarray, sums: np.ndarray) -> None:
    """Add rows[i] to sums[places[i]], several times as fast as PyTorch does for narrow rows."""
    width = rows.shape[1]
    for i in range(len(rows)):
        if width == 1:
            sums[places[i], 0] += rows[i, 0]
            continue
        for at in range(0, width, LANES):
            left, place = width - at, places[i] * width + at
            store(sums, place, left, load(sums, place, left) + load(rows, i * width + at, left))
