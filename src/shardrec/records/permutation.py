"""A seeded order of any number of rows, which takes no memory."""

import math
import operator
from hashlib import blake2b
from typing import Any

import numpy as np

from shardrec.errors import InputError


class Permutation:
    """A shuffle of range(size): `order[a:b]` or `order[array]` gives int64 entries.

    An entry depends only on its place, the size, the seed and the epoch, on every machine and in
    every release. So a run can resume anywhere, and processes can share an order unspoken.
    """

    def __init__(self, size: int, seed: int = 0, epoch: int = 0) -> None:
        self._size = operator.index(size)
        if not 0 <= self._size <= 1 << 60:
            raise InputError(f"A permutation has 0 to 2**60 entries, not {size}.")
        digest = blake2b(b"%d %d" % (operator.index(seed), operator.index(epoch))).digest()
        self._keys = np.frombuffer(digest, np.int64).copy()
        self._side = max(16, math.isqrt(self._size) + 1)  # A smaller square would mix unevenly.

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, places: Any) -> Any:
        from shardrec.kernels.record_shuffle import permute

        if isinstance(places, slice):
            values = np.arange(*places.indices(self._size), dtype=np.int64)
        elif np.ndim(places) == 0:
            return int(self[[range(self._size)[places]]][0])
        else:
            values = as_positions(places, self._size).copy()
        permute(values, self._size, self._side, self._keys)
        return values


class PositionError(InputError, IndexError):
    """A row number that is out of range."""


def as_positions(values: Any, size: int) -> np.ndarray:
    """Row numbers as the kernels take them, checked to lie in range(size)."""
    positions = np.asarray(values)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise InputError(
            f"Row numbers must be a flat list of integers, not {positions.dtype} of shape "
            f"{list(positions.shape)}."
        )
    if positions.size and not 0 <= positions.min() <= positions.max() < size:
        wrong = positions[(positions < 0) | (positions >= size)][0]
        raise PositionError(f"There is no row {wrong}: there are {size:,}, numbered from 0.")
    return np.require(positions, np.int64, ["C", "A", "W"])
