"""Rows that several ranks ask one rank for."""

import numba
import numpy as np

from shardrec.kernels.slots import GOLDEN, U64, scramble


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
        at = np.int64(scramble(U64(key) + U64(table) * GOLDEN) >> U64(1)) & (size - 1)
        while cells[at] >= 0 and (names[cells[at], 1] != key or names[cells[at], 0] != table):
            at = (at + 1) & (size - 1)
        if cells[at] < 0:
            cells[at], firsts[count], numbers[i] = i, i, count
            count += 1
        else:
            numbers[i] = numbers[cells[at]]
    return count
