"""Where a table's rows live: a hash map from (table, id) to a slot.

The map is an int64 array [cells, 2] with open addressing; `cells` is a power of two, and the
caller keeps it at most half full. A cell holds the id, then `(table + 1) << SLOT_BITS | slot`,
which is 0 while the cell is free.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from shardrec.kernels.lanes import prefetch
from shardrec.kernels.tasks import Task, hands_out, part_of, threaded

U64 = np.uint64
SLOT_BITS = 40
SLOT_MASK = (1 << SLOT_BITS) - 1
GOLDEN = U64(0x9E3779B97F4A7C15)


@numba.njit(cache=True)
def scramble(value: Any) -> Any:
    """SplitMix64's finaliser. Stored models depend on it, through the first values of rows."""
    value = (value ^ (value >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> U64(27))) * U64(0x94D049BB133111EB)
    return value ^ (value >> U64(31))


@numba.njit(cache=True, _nrt=False, forceinline=True)
def home_of(cells: np.ndarray, table: int, key: int) -> Any:
    """The cell at which the search for an id begins."""
    return np.int64(scramble(U64(key) + U64(table) * GOLDEN) >> U64(1)) & (len(cells) - 1)


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _look_ahead(cells: np.ndarray, tables: np.ndarray, ids: np.ndarray, i: int) -> None:
    later = min(i + 12, len(ids) - 1)
    prefetch(cells, 2 * home_of(cells, np.int64(tables[later]), ids[later]))


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _cell_of(cells: np.ndarray, table: int, key: int) -> Any:
    """The cell that holds the id, or the free one where it belongs."""
    mask, at = len(cells) - 1, home_of(cells, table, key)
    while cells[at, 1] != 0 and (cells[at, 0] != key or cells[at, 1] >> SLOT_BITS != table + 1):
        at = (at + 1) & mask
    return at


@numba.njit(cache=True, nogil=True, _nrt=False)
def find_slots(cells: np.ndarray, tables: np.ndarray, ids: np.ndarray, slots: np.ndarray) -> None:
    """Set slots[i] to the slot of ids[i] in tables[i], or to -1 where it has none."""
    for i in range(len(ids)):
        _look_ahead(cells, tables, ids, i)
        found = cells[_cell_of(cells, np.int64(tables[i]), ids[i]), 1]
        slots[i] = found & SLOT_MASK if found else -1


@numba.njit(cache=True, nogil=True, _nrt=False)
def set_slots(cells: np.ndarray, tables: np.ndarray, ids: np.ndarray, slots: np.ndarray) -> None:
    """Give these ids the given slots, in place of any that they had.

    Unlike `append_slots`, it fills the cells in the same way on every run, as a stored map needs.
    """
    for i in range(len(ids)):
        _look_ahead(cells, tables, ids, i)
        table = np.int64(tables[i])
        at = _cell_of(cells, table, ids[i])
        cells[at, 0] = ids[i]
        cells[at, 1] = (table + 1) << SLOT_BITS | slots[i]


@intrinsic
def _claim(_: Any, cells: Any, at: Any, place: Any) -> Any:
    """Set cells[at, 1] unless it is set, in one step, and say whether that was done."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data, number = context.make_array(cells)(context, builder, values[0]).data, values[1].type
        cell = builder.gep(data, [builder.add(builder.mul(values[1], number(2)), number(1))])
        return builder.extract_value(builder.cmpxchg(cell, number(0), values[2], "monotonic"), 1)

    return types.boolean(cells, types.int64, types.int64), generate


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _insert(cells: np.ndarray, key: int, place: int) -> None:
    """Threads may do this at once. Which cell an id gets then varies, but not its slot."""
    at = home_of(cells, (place >> SLOT_BITS) - 1, key)
    while cells[at, 1] != 0 or not _claim(cells, at, place):
        at = (at + 1) & (len(cells) - 1)
    cells[at, 0] = key


@threaded
def append_slots(
    task: Task, cells: np.ndarray, tables: np.ndarray, ids: np.ndarray, first_slot: int
) -> None:
    """Give the slots from `first_slot` on to distinct ids that the map does not hold yet."""
    if hands_out(task):
        return
    first, last = part_of(len(ids), task)
    for i in range(first, last):
        _look_ahead(cells, tables, ids, i)
        _insert(cells, ids[i], (np.int64(tables[i]) + 1) << SLOT_BITS | first_slot + i)


@threaded
def move_slots(task: Task, cells: np.ndarray, larger: np.ndarray) -> None:
    """Copy a map into an empty, larger one. Both are walked nearly in order."""
    if hands_out(task):
        return
    first, last = part_of(len(cells), task)
    for i in range(first, last):
        if cells[i, 1]:
            _insert(larger, cells[i, 0], cells[i, 1])


@numba.njit(cache=True, nogil=True, _nrt=False)
def remove_slots(cells: np.ndarray, tables: np.ndarray, ids: np.ndarray) -> None:
    """Forget ids that the map holds. Later cells shift back, so that no search stops short."""
    mask = len(cells) - 1
    for i in range(len(ids)):
        _look_ahead(cells, tables, ids, i)
        gap = _cell_of(cells, np.int64(tables[i]), ids[i])
        at = (gap + 1) & mask
        while cells[at, 1]:
            home = home_of(cells, (cells[at, 1] >> SLOT_BITS) - 1, cells[at, 0])
            if (at - home) & mask >= (at - gap) & mask:
                cells[gap, 0], cells[gap, 1] = cells[at, 0], cells[at, 1]
                gap = at
            at = (at + 1) & mask
        cells[gap, 0], cells[gap, 1] = 0, 0
