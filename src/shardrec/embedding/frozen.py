"""Tables that no longer train: plain arrays, which processes can map from one file and share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from torch import Tensor

from shardrec.embedding.spec import Table
from shardrec.embedding.store import Store
from shardrec.kernels.packed_rows import read_bytes, read_halves
from shardrec.kernels.slots import SLOT_BITS, SLOT_MASK, find_slots, set_slots
from shardrec.kernels.threads import Sharding

PRECISIONS: dict[str, type[np.generic]] = {"fp32": np.float32, "fp16": np.float16, "int8": np.int8}
# These maps are at most two thirds full, so a block with no free cell has a chance below 1e-30.
_BLOCK = 1024
_CHUNK = 1 << 20


@cache
def _floats_of_halves() -> np.ndarray:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def map_shape(rows: int) -> tuple[int, int]:
    return 1 << (3 * rows // 2).bit_length(), 2


def packing(precision: str, width: int, parts: Iterable[np.ndarray]) -> type[np.generic]:
    """The type in which to keep all these float32 rows."""
    # With its scale, a byte for each of one or two numbers is larger than fp16, and coarser.
    if precision == "fp32" or (precision == "int8" and width > 2):
        return PRECISIONS[precision]
    fits = all(np.abs(rows).max(initial=0) <= np.finfo(np.float16).max for rows in parts)
    return np.float16 if fits else np.float32


def packed(rows: np.ndarray, kind: type[np.generic]) -> tuple[np.ndarray, np.ndarray]:
    """The `rows` and `scales` of `FrozenRows`."""
    if kind != np.int8:
        return rows.astype(kind, copy=False), np.empty(0, np.float32)
    scales = np.abs(rows).max(axis=1) / np.float32(127)
    rows = np.rint(rows / np.where(scales > 0, scales, 1)[:, None]).clip(-127, 127)
    return rows.astype(np.int8), scales


@dataclass(frozen=True)
class FrozenRows:
    """Rows of one width, from any number of tables."""

    cells: np.ndarray
    """The map of `kernels.slots`."""
    rows: np.ndarray
    """[slots, width], in one of the `PRECISIONS`."""
    scales: np.ndarray
    """float32 [slots] for int8 rows, and otherwise empty."""

    @classmethod
    def of(
        cls, tables: np.ndarray, ids: np.ndarray, rows: np.ndarray, precision: str = "fp32"
    ) -> "FrozenRows":
        """From distinct float32 rows, named as in `Store`."""
        cells = np.zeros(map_shape(len(ids)), np.int64)
        set_slots(cells, tables, ids, np.arange(len(ids)))
        return cls(cells, *packed(rows, packing(precision, rows.shape[1], [rows])))

    def fault(self, tables: int) -> str | None:
        """Why the kernels, which check nothing, could read out of bounds or search for long."""
        cells, rows, scales = self.cells, self.rows, self.scales
        if not all(a.flags.c_contiguous and a.flags.aligned for a in (cells, rows, scales)):
            return "an array is not laid out row by row"
        if rows.dtype not in PRECISIONS.values() or rows.ndim != 2:
            return "the rows have another type"
        if scales.dtype != np.float32 or scales.shape != (len(rows) * (rows.dtype == np.int8),):
            return "the scales do not fit the rows"
        if cells.dtype != np.int64 or cells.shape[1:] != (2,) or len(cells).bit_count() != 1:
            return "the index has another shape"
        for start in range(0, len(cells), _CHUNK):
            places = cells[start : start + _CHUNK, 1]
            is_used = places != 0
            if is_used.reshape(-1, min(_BLOCK, len(places))).all(axis=1).any():
                return "the index is too full"
            used = places[is_used]
            owners, slots = used >> SLOT_BITS, used & SLOT_MASK
            if ((slots >= len(rows)) | (owners < 1) | (owners > tables)).any():
                return "the index names a row that is not there"
        return None

    def names(self) -> tuple[np.ndarray, np.ndarray]:
        """The tables and ids of the rows, by slot."""
        ids, places = self.cells[np.flatnonzero(self.cells[:, 1])].T
        order = np.argsort(places & SLOT_MASK)
        return ((places[order] >> SLOT_BITS) - 1).astype(np.int32), ids[order]

    def find(self, tables: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The rows' slots, or -1."""
        slots = np.empty(len(ids), np.int64)
        find_slots(self.cells, tables, ids, slots)
        return slots

    def read_into(self, out: np.ndarray, tables: np.ndarray, ids: np.ndarray) -> None:
        """Replace those of the rows that are held here."""
        slots = self.find(tables, ids)
        if self.rows.dtype == np.int8:
            read_bytes(slots, self.rows, self.scales, out)
        elif self.rows.dtype == np.float16:
            read_halves(slots, self.rows.view(np.uint16), _floats_of_halves(), out)
        else:
            found = np.flatnonzero(slots >= 0)
            out[found] = self.rows[slots[found]]


class FrozenStore(Store):
    """Reads `frozen` in place, and gives first values for the rows that it lacks."""

    def __init__(
        self, tables: Sequence[Table], frozen: FrozenRows, seed: int, sharding: Sharding
    ) -> None:
        super().__init__(tables, None, seed, sharding)
        self.frozen = frozen
        self._is_packed = frozen.rows.dtype != np.float32
        if self._is_packed:
            self.records.values = np.empty((1, self.width), np.float32)
        else:
            self.map.cells, self.records.values = frozen.cells, frozen.rows

    def read(self, tables: np.ndarray, ids: np.ndarray, step: int) -> tuple[np.ndarray, Tensor]:
        slots, rows = super().read(tables, ids, step)
        if self._is_packed:
            self.frozen.read_into(rows.numpy(), tables, ids)
        return slots, rows

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        return self.frozen.names()
