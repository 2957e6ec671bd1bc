"""A keyed permutation that is computed entry by entry."""

import numba
import numpy as np

from shardrec.kernels.record_memory import shift_right

ROUNDS = 6


@numba.njit(cache=True, nogil=True)
def _hash_below(value: int, key: int, limit: int) -> int:
    mixed = (value + key) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ shift_right(mixed, 32)) * 0x5851F42D4C957F2D
    return shift_right(shift_right(mixed, 32) * limit, 32)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def permute(values: np.ndarray, size: int, side: int, keys: np.ndarray) -> None:
    """Replace each value in range(size) by its image, given side * side >= size.

    A Feistel network permutes the square. An image outside the range goes through it again
    (cycle walking), which keeps the map one to one.
    """
    for i in range(len(values)):
        left, right = divmod(values[i], side)
        while True:
            for step in range(ROUNDS):
                total = left + _hash_below(right, keys[step], side) - side
                left, right = right, total + (side & (total >> 63))
            if left * side + right < size:
                break
        values[i] = left * side + right
