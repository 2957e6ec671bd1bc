"""Which rows exist: from a table and an id to a slot, and back. Slots have no gaps."""

import numpy as np
from numpy.typing import DTypeLike

from shardrec.embedding.array_file import zeros
from shardrec.kernels.slots import append_slots, find_slots, move_slots, remove_slots, set_slots
from shardrec.kernels.threads import current_sharding

_FIRST_CELLS = 4096


def _cells_for(rows: int) -> int:
    return max(2 << (rows - 1).bit_length(), _FIRST_CELLS)


def _tasks(rows: int) -> int:
    return current_sharding().tasks("update", rows, 1)


def map_bytes(rows: int, added_columns: int) -> int:
    return 16 * _cells_for(rows) + rows * (12 + 8 * added_columns)


class RowMap:
    """`map["table"]` and `map["id"]` are arrays by slot. Large ones go to files in `folder`."""

    def __init__(self, folder: str = "") -> None:
        self.folder, self.size = folder, 0
        self.cells = np.zeros((_FIRST_CELLS, 2), np.int64)
        self._columns: dict[str, np.ndarray] = {}
        self.add_column("table", np.int32)
        self.add_column("id", np.int64)

    def __getitem__(self, column: str) -> np.ndarray:
        return self._columns[column][: self.size]

    def add_column(self, name: str, dtype: DTypeLike) -> None:
        """A number for each row, which follows it from slot to slot. The caller sets it."""
        folder = self.folder if len(self.cells) > _FIRST_CELLS else ""
        self._columns[name] = zeros((len(self.cells) // 2,), dtype, folder)

    def find(self, tables: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The rows' slots, or -1."""
        slots = np.empty(len(ids), np.int64)
        find_slots(self.cells, tables, ids, slots)
        return slots

    def add(self, tables: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Give the next slots to distinct new rows."""
        first, last = self.size, self.size + len(ids)
        if 2 * last > len(self.cells):
            self._grow(_cells_for(last))
        append_slots(_tasks(len(ids)), self.cells, tables, ids, first)
        self._columns["table"][first:last], self._columns["id"][first:last] = tables, ids
        self.size = last
        return np.arange(first, last)

    def remove(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last rows fill the gaps. Returns the slots that they left and those they took."""
        remove_slots(self.cells, self["table"][slots], self["id"][slots])
        self.size -= len(slots)
        is_gap, stays = slots < self.size, np.ones(len(slots), bool)
        stays[slots[~is_gap] - self.size] = False
        left, taken = self.size + np.flatnonzero(stays), slots[is_gap]
        for column in self._columns.values():
            column[taken] = column[left]
        set_slots(self.cells, self["table"][taken], self["id"][taken], taken)
        return left, taken

    def _grow(self, count: int) -> None:
        cells = zeros((count, 2), np.int64, self.folder)
        move_slots(_tasks(self.size), self.cells, cells)
        self.cells = cells
        for name, column in self._columns.items():
            self.add_column(name, column.dtype)
            self[name][:] = column[: self.size]
