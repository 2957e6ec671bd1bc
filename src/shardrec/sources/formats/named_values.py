"""Records that name each of their values, as columns: JSON, TFRecord and RTP's pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError
from shardrec.kernels import named_values as kernels
from shardrec.sources.cells import Faults
from shardrec.sources.names import fold
from shardrec.sources.reader import Locate

MAX_NAMES = 1 << 14
_MAX_CELLS = 1 << 26
_BYTES_PER_ITEM = 8  # A guess at the least, to size the first scan.


def list_items(size: int, scan: Callable[[np.ndarray], int]) -> np.ndarray:
    """Run a scanner over `size` bytes, and again if it needed more room."""
    items = np.empty((size // _BYTES_PER_ITEM, kernels.ITEM_WIDTH), np.int32)
    if (count := scan(items)) > len(items):
        items = np.empty((count, kernels.ITEM_WIDTH), np.int32)
        scan(items)
    return items[:count]


@dataclass(frozen=True)
class Cells:
    """One name's values as bytes, and for each row their count and their marks."""

    values: pa.Array
    counts: np.ndarray
    marks: np.ndarray

    @cached_property
    def mark(self) -> int:
        """Of all the rows together."""
        return int(np.bitwise_or.reduce(self.marks))

    @cached_property
    def offsets(self) -> np.ndarray:
        offsets = np.zeros(len(self.counts) + 1, np.int32)
        np.cumsum(self.counts, out=offsets[1:])
        return offsets

    def as_lists(self, values: pa.Array) -> pa.Array:
        """`values` stands in for the bytes, one for one."""
        return pa.ListArray.from_arrays(self.offsets, values)

    def as_single(self, values: pa.Array) -> pa.Array:
        """Each row's first value, or null."""
        if len(values) == len(self.counts) and self.counts.all():
            return values
        return values.take(pa.array(self.offsets[:-1], mask=self.counts == 0))


@dataclass(frozen=True)
class Scan:
    """What a scanner found in a piece of a file."""

    data: np.ndarray
    items: np.ndarray
    rows: int
    faults: Faults
    locate: Locate

    @cached_property
    def _numbered(self) -> tuple[list[str], np.ndarray]:
        slots, firsts = np.full(2 * MAX_NAMES, -1, np.int32), np.empty(MAX_NAMES, np.int32)
        numbers = np.empty(len(self.items), np.int32)
        count = kernels.number_names(self.data, self.items, slots, firsts, numbers)
        if count < 0:
            raise self._too_many_names(MAX_NAMES)
        spans = self.items[firsts[:count], kernels.NAME_START : kernels.NAME_STOP + 1].tolist()
        return [str(self.data[a:b].data, "utf-8", "replace") for a, b in spans], numbers

    def _too_many_names(self, count: int) -> DataError:
        return DataError(
            f"{self.locate(0)}: the {self.rows:,} rows from here on use {count:,} different names "
            "or more, which is too many. Put ids in the values, and not in the names."
        )

    @property
    def names(self) -> list[str]:
        return self._numbered[0]

    def cells(self, wanted: Sequence[str]) -> list[Cells]:
        """The cells under each name, which is matched exactly or else but for case and spaces."""
        names, numbers = self._numbered
        exact = {name: column for column, name in enumerate(wanted)}
        present = set(names)
        folded = {fold(name): column for name, column in exact.items()}
        columns = [exact.get(name, folded.get(fold(name), -1)) for name in names]
        for number, column in enumerate(columns):
            if column >= 0 and names[number] != wanted[column] in present:
                columns[number] = self._unless_beside(number, names.index(wanted[column]), column)
        return self._gathered(np.array(columns, np.int32).take(numbers), len(wanted))

    def _unless_beside(self, number: int, other: int, column: int) -> int:
        """Two spellings in one row are two columns. In different rows they are one."""
        rows, numbers = self.items[:, kernels.ROW], self._numbered[1]
        return -1 if np.isin(rows[numbers == number], rows[numbers == other]).any() else column

    def _gathered(self, columns: np.ndarray, width: int) -> list[Cells]:
        if width * self.rows > _MAX_CELLS:
            raise self._too_many_names(width)
        counts, marks = np.zeros((2, width, self.rows), np.int32)
        sizes = np.zeros(width, np.int64)
        kernels.measure_columns(self.items, columns, counts, marks, sizes)
        lengths = counts.sum(axis=1) + 1
        firsts, starts = np.cumsum(lengths) - lengths, np.cumsum(sizes) - sizes
        offsets, data = np.empty(lengths.sum(), np.int32), np.empty(sizes.sum(), np.uint8)
        offsets[firsts] = starts
        kernels.fill_columns(self.data, self.items, columns, firsts.copy(), offsets, data)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        values = [
            pa.Array.from_buffers(pa.binary(), length - 1, buffers, 0, first)
            for length, first in zip(lengths.tolist(), firsts.tolist(), strict=True)
        ]
        return list(map(Cells, values, counts, marks))


def blame(rows: np.ndarray, cause: str, faults: Faults) -> None:
    """Give each marked row this fault, unless it has one."""
    for row in np.flatnonzero(rows).tolist():
        faults.setdefault(row, cause)
