"""Exact ids: raw ids numbered from 0, and lists of such numbers."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import InputError

UNKNOWN = -1
_FEW = 256


def as_ids(column: pa.Array) -> pa.Array:
    """Ids are held as int64 or as large strings."""
    return column.cast(pa.int64() if pa.types.is_integer(column.type) else pa.large_string())


class Vocabulary:
    """Distinct raw ids in ascending order. An id's number is its place."""

    def __init__(self, ids: pa.Array) -> None:
        self.ids = ids

    @classmethod
    def of(cls, column: pa.Array) -> "Vocabulary":
        return cls(as_ids(pc.unique(column)).sort())

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_numeric(self) -> bool:
        return pa.types.is_integer(self.ids.type)

    def numbers(self, column: pa.Array) -> np.ndarray:
        """The int32 number of each id, or UNKNOWN, for a column of the ids' own kind."""
        if len(column) <= _FEW:  # Arrow would hash the whole vocabulary on each call.
            return self.find(column.to_pylist())
        return pc.index_in(as_ids(column), self.ids).fill_null(UNKNOWN).to_numpy().copy()

    def find(self, ids: Iterable[Any]) -> np.ndarray:
        """As `numbers`, for Python values. 7 and "7" are the same id."""
        return np.array([self._place(self._key(one)) for one in ids], np.int32)

    def _place(self, key: int | str | None) -> int:
        if key is None:
            return UNKNOWN
        place = bisect_left(self._sorted, key)
        return place if place < len(self._sorted) and self._sorted[place] == key else UNKNOWN

    @cached_property
    def _sorted(self) -> Any:
        """Arrow sorts text by its UTF-8 bytes, which is Python's order too."""
        return self.ids.to_numpy().data if self.is_numeric else self.ids.to_pylist()

    def _key(self, raw: Any) -> int | str | None:
        if isinstance(raw, float) and raw.is_integer():
            raw = int(raw)
        if isinstance(raw, bool) or not isinstance(raw, str | int | np.integer):
            raise InputError(f"{raw!r:.60} is not an id. Give text or a whole number.")
        if self.is_numeric and isinstance(raw, str) and "_" in raw:  # Python reads 1_0 as 10.
            return None
        try:
            return int(raw) if self.is_numeric else str(raw)
        except ValueError:
            return None


class Lists(NamedTuple):
    """List `n` is `values[offsets[n]:offsets[n + 1]]`. Offsets are int64, and values int32."""

    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, lists: Sequence[np.ndarray]) -> "Lists":
        offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        return cls(offsets, np.concatenate([np.empty(0, np.int32), *lists], dtype=np.int32))

    @classmethod
    def empty(cls, size: int) -> "Lists":
        return cls(np.zeros(size + 1, np.int64), np.empty(0, np.int32))

    @classmethod
    def grouped(cls, owners: np.ndarray, values: np.ndarray, size: int) -> "Lists":
        """From values that are in the order of their lists already."""
        offsets = np.zeros(size + 1, np.int64)
        np.cumsum(np.bincount(owners, minlength=size), out=offsets[1:])
        return cls(offsets, values.astype(np.int32, copy=False))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def owners(self) -> np.ndarray:
        """The list that each value is in."""
        return np.repeat(np.arange(self.size, dtype=np.int32), self.lengths)

    def at(self, number: int) -> np.ndarray:
        return self.values[self.offsets[number] : self.offsets[number + 1]]

    def places(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offsets of `take(numbers)`, and where its values are in this one's."""
        starts = self.offsets[numbers]
        lengths = np.where(numbers == UNKNOWN, 0, self.offsets[numbers + 1] - starts)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        return offsets, np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])

    def take(self, numbers: np.ndarray) -> "Lists":
        """Some of the lists. UNKNOWN gives an empty one."""
        offsets, places = self.places(numbers)
        return Lists(offsets, self.values[places])

    def followed_by(self, other: "Lists") -> "Lists":
        """Each list, and then the other's of the same number."""
        order = np.argsort(np.concatenate([self.owners(), other.owners()]), kind="stable")
        values = np.concatenate([self.values, other.values])[order]
        return Lists(self.offsets + other.offsets, values)
