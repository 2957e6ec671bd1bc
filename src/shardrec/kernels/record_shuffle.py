"""A keyed permutation that is computed entry by entry."""

import numba
import numpy as np

ROUNDS = 8
_LOW = 0xFFFFFFFF


@numba.njit(cache=True, nogil=True)
def _step(left: int, right: int, key: int, side: int) -> int:
    """Add a hash of `right` to `left`, modulo `side`. Products of 32 bits vectorise everywhere."""
    mixed = ((right ^ key) & _LOW) * 0x7FEB352D & _LOW
    mixed = (mixed ^ mixed >> 15) * 0x46CA68B5 & _LOW
    total = left + (mixed * (side & 0x7FFFFFFF) >> 32) - side
    return total + (side & total >> 63)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def permute(values: np.ndarray, size: int, side: int, keys: np.ndarray) -> None:
    """Replace each value in range(size) by its image, given size <= side**2 and side < 2**31.

    A Feistel network permutes the square. An image outside the range goes through it again
    (cycle walking), which keeps the map one to one.
    """
    lefts, rights = np.empty(512, np.int64), np.empty(512, np.int64)
    for first in range(0, len(values), 512):
        chunk = values[first : first + 512]
        for i in range(len(chunk)):
            lefts[i], rights[i] = divmod(np.uint64(chunk[i]), np.uint64(side))
        for turn in range(0, ROUNDS, 2):
            one, other = keys[turn], keys[turn + 1]
            for i in range(len(chunk)):
                lefts[i] = _step(lefts[i], rights[i], one, side)
                rights[i] = _step(rights[i], lefts[i], other, side)
        for i in range(len(chunk)):
            left, right = lefts[i], rights[i]
            while left * side + right >= size:
                for turn in range(0, ROUNDS, 2):
                    left = _step(left, right, keys[turn], side)
                    right = _step(right, left, keys[turn + 1], side)
            chunk[i] = left * side + right
