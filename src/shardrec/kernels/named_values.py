"""Values that a record names one by one, sorted into columns.

A format's scanner lists the values of some records as rows of `items`, by their places in the
records' bytes. It goes on counting once `items` is full, so that it can be run again with room.
"""

import numba
import numpy as np

ROW, NAME_START, NAME_STOP, START, STOP, MARK = range(6)
ITEM_WIDTH = 6

# The bits of a mark: what a value's bytes are,
TEXT, INTEGER, DECIMAL, TRUTH, NESTED, FLOAT32, VARINT = (1 << bit for bit in range(7))
KINDS = 127
# and how it stands in its record. VOID holds the place of a null or an empty list.
FIRST, LISTED, VOID, TWICE = (1 << bit for bit in range(7, 11))


@numba.njit(cache=True, nogil=True, _nrt=False)
def put(
    items: np.ndarray, count: int, row: int, name: tuple[int, int], start: int, stop: int, mark: int
) -> int:
    if count < len(items):
        items[count, ROW] = row
        items[count, NAME_START], items[count, NAME_STOP] = name
        items[count, START], items[count, STOP] = start, stop
        items[count, MARK] = mark
    return count + 1


@numba.njit(cache=True, nogil=True, _nrt=False)
def number_names(
    data: np.ndarray, items: np.ndarray, slots: np.ndarray, firsts: np.ndarray, numbers: np.ndarray
) -> int:
    """Number each item's name, and give how many differ, or -1 if `firsts` has too little room.

    `firsts` gets each name's first item. `slots` is all -1, a power of two above it in length.
    """
    distinct, mask = 0, len(slots) - 1
    for item in range(len(items)):
        start, size = items[item, NAME_START], items[item, NAME_STOP] - items[item, NAME_START]
        if item and start == items[item - 1, NAME_START]:
            numbers[item] = numbers[item - 1]
            continue
        code = 0
        for at in range(size):
            code = (code ^ data[np.uint64(start + at)]) * 0x100000001B3
        slot = (code ^ code >> 32) & mask
        while slots[slot] >= 0:
            first = firsts[slots[slot]]
            other, same = items[first, NAME_START], 0
            if items[first, NAME_STOP] - other == size:
                while (
                    same < size and data[np.uint64(start + same)] == data[np.uint64(other + same)]
                ):
                    same += 1
                if same == size:
                    break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            if distinct == len(firsts):
                return -1
            slots[slot], firsts[distinct] = distinct, item
            distinct += 1
        numbers[item] = slots[slot]
    return distinct


@numba.njit(cache=True, nogil=True, _nrt=False)
def measure_columns(
    items: np.ndarray, columns: np.ndarray, counts: np.ndarray, marks: np.ndarray, sizes: np.ndarray
) -> None:
    """Add up each [column, row]'s values and marks, and each column's bytes. Column -1 is none."""
    for item in range(len(items)):
        column, row, mark = columns[item], items[item, ROW], items[item, MARK]
        if column >= 0:
            twice = TWICE if mark & FIRST and marks[column, row] else 0
            marks[column, row] |= mark | twice
            if not mark & VOID:
                counts[column, row] += 1
                sizes[column] += items[item, STOP] - items[item, START]


@numba.njit(cache=True, nogil=True, _nrt=False)
def fill_columns(
    data: np.ndarray,
    items: np.ndarray,
    columns: np.ndarray,
    cursors: np.ndarray,
    out_offsets: np.ndarray,
    out_data: np.ndarray,
) -> None:
    """Copy the values. `out_offsets[cursors[column]]` says where a column's next one goes."""
    for item in range(len(items)):
        column = columns[item]
        if column >= 0 and not items[item, MARK] & VOID:
            start, size = items[item, START], items[item, STOP] - items[item, START]
            target = out_offsets[cursors[column]]
            for at in range(size):
                out_data[np.uint64(target + at)] = data[np.uint64(start + at)]
            cursors[column] += 1
            out_offsets[cursors[column]] = target + size
