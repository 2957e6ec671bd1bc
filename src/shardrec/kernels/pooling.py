"""From a batch's ids to pooled embeddings, and from their gradients back to distinct rows.

A *column* is one feature read from one table into one place of one output tensor. The kernels
take all the columns of one width as the rows of an int64 matrix, sorted by table, with the
fields below. A column's *entries* are its ids in the batch, in order of rows.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, floats_at, load, prefetch, store
from shardrec.kernels.slots import GOLDEN
from shardrec.kernels.tasks import NUMBER, Task, hands_out, part_of, threaded

# Where the feature starts in the batch's flat arrays. -1 means: each weight is 1; each row has one
# entry; each entry of a sequence is a step of its own.
IDS, WEIGHTS, OFFSETS, STEPS, ROWS = range(5)
# The addresses of the output and its gradient, float32 [rows, LENGTH, STRIDE]. LENGTH is 0 for an
# output that has no axis of steps. `pool` and `merge` pass over a column whose address is 0.
VALUES, GRADIENT, LENGTH, STRIDE = range(5, 9)
# Where the column starts along the output's last axis, and in the `inverse` array.
PLACE, INVERSE = range(9, 11)
# 0, or the address of factors laid out like the gradient, from which factor * value is taken away.
CROSS = 11
FIELDS = 12


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _entry(offsets: np.ndarray, base: int, row: int) -> int:
    """The number of a row's first entry."""
    return row if base < 0 else offsets[base + row]


@numba.njit(cache=True, nogil=True, _nrt=False)
def place_entries(columns: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> None:
    """Lay the columns' entries end to end: fill in `starts`, one longer, and each INVERSE."""
    starts[0] = 0
    for c in range(len(columns)):
        first = _entry(offsets, columns[c, OFFSETS], np.int64(0))
        columns[c, INVERSE] = starts[c] - first
        starts[c + 1] = starts[c] + _entry(offsets, columns[c, OFFSETS], columns[c, ROWS]) - first


@numba.njit(cache=True, nogil=True, _nrt=True)
def _dedupe_table(
    columns: np.ndarray, starts: np.ndarray, ids: np.ndarray, inverse: np.ndarray, out: np.ndarray
) -> int:
    bits = 1
    while 1 << bits < 2 * (starts[-1] - starts[0]):
        bits += 1
    seen = np.zeros(1 << bits, np.int32)  # One more than the id's number among the distinct ones.
    mask, shift, count = (1 << bits) - 1, np.uint64(64 - bits), 0
    for c in range(len(columns)):
        source = columns[c, IDS] - columns[c, INVERSE]
        for i in range(starts[c], starts[c + 1]):
            key = ids[source + i]
            if key < 0:
                inverse[i] = -1
                continue
            at = np.int64((np.uint64(key) * GOLDEN) >> shift)
            while seen[at] and out[seen[at] - 1] != key:
                at = (at + 1) & mask
            if not seen[at]:
                out[count] = key
                count += 1
                seen[at] = count
            inverse[i] = seen[at] - 1
    return count


@threaded
def dedupe(
    task: Task,
    cuts: np.ndarray,
    table_columns: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    ids: np.ndarray,
    inverse: np.ndarray,
    distinct: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Number each table's distinct ids in order of arrival; a task takes the tables between cuts.

    Table t has the columns table_columns[t]:table_columns[t + 1]. Its counts[t] distinct ids go to
    `distinct`, from the place of its first entry. `inverse` gets each entry's number among them,
    or -1 for a negative id, which means no row.
    """
    if hands_out(task):
        return
    for t in range(cuts[task[NUMBER]], cuts[task[NUMBER] + 1]):
        first, last = table_columns[t], table_columns[t + 1]
        counts[t] = _dedupe_table(
            columns[first:last],
            starts[first : last + 1],
            ids,
            inverse,
            distinct[starts[first] :],
        )


@numba.njit(cache=True, nogil=True, _nrt=False)
def pack_distinct(
    sources: np.ndarray, bounds: np.ndarray, distinct: np.ndarray, tables: np.ndarray
) -> None:
    """Move table t's ids down from sources[t] to bounds[t]:bounds[t + 1], and note their table."""
    for t in range(len(sources)):
        for i in range(bounds[t], bounds[t + 1]):
            distinct[i] = distinct[sources[t] + i - bounds[t]]
            tables[i] = t


@numba.njit(cache=True, nogil=True, _nrt=False)
def _pool_column(
    column: np.ndarray,
    first_row: int,
    last_row: int,
    weights: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
    inverse: np.ndarray,
    rows: np.ndarray,
) -> None:
    width, stride, length = rows.shape[1], column[STRIDE], column[LENGTH]
    weight_base, offset_base, step_base = column[WEIGHTS], column[OFFSETS], column[STEPS]
    inverse_base, place, span = column[INVERSE], column[PLACE], max(length, 1) * stride
    out = column[VALUES]
    if offset_base < 0:  # One id per row, the commonest case, needs no sum.
        for row in range(first_row, last_row):
            found = inverse[inverse_base + row]
            weight = np.float32(1) if weight_base < 0 else weights[weight_base + row]
            for at in range(0, width, LANES):
                value = load(rows, found * width + at, width - at if found >= 0 else 0)
                store(out, row * span + place + at, width - at, value * weight)
        return
    for row in range(first_row, last_row):
        for step in range(max(length, 1)):
            for at in range(0, width, LANES):
                store(out, row * span + step * stride + place + at, width - at, 0.0)
        first = offsets[offset_base + row]
        for entry in range(first, offsets[offset_base + row + 1]):
            step = (
                0 if length == 0 else entry - first if step_base < 0 else steps[step_base + entry]
            )
            found = inverse[inverse_base + entry]
            if found < 0 or step >= max(length, 1):
                continue
            weight = np.float32(1) if weight_base < 0 else weights[weight_base + entry]
            target = row * span + step * stride + place
            for at in range(0, width, LANES):
                value = load(rows, found * width + at, width - at) * weight
                store(out, target + at, width - at, load(out, target + at, width - at) + value)


@threaded
def pool(
    task: Task,
    table_columns: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
    inverse: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Fill each column's place with its weighted sums; a task takes a share of the batch's rows.

    Table t's distinct rows are rows[bounds[t]:bounds[t + 1]]. Steps past LENGTH are left out.
    """
    if hands_out(task):
        return
    for t in range(len(bounds) - 1):
        for c in range(table_columns[t], table_columns[t + 1]):
            first, last = part_of(columns[c, ROWS], task)
            if columns[c, VALUES]:
                own = rows[bounds[t] :]
                _pool_column(columns[c], first, last, weights, offsets, steps, inverse, own)


@threaded
def add_fields(
    task: Task,
    columns: np.ndarray,
    firsts: np.ndarray,
    weights: np.ndarray,
    inverse: np.ndarray,
    rows: np.ndarray,
    totals: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Add columns of one id per row to `totals`, and their pairs' products to `pairs`.

    Column c's distinct rows begin at rows[firsts[c]].
    """
    if hands_out(task):
        return
    width, (first_row, last_row) = rows.shape[1], part_of(len(totals), task)
    for start in range(first_row, last_row, 64):  # The sums of so few rows stay in the cache.
        for c in range(len(columns)):
            weight_base, inverse_base, first = columns[c, WEIGHTS], columns[c, INVERSE], firsts[c]
            for row in range(start, min(start + 64, last_row)):
                found = inverse[inverse_base + row]
                if found < 0:
                    continue
                weight = np.float32(1) if weight_base < 0 else weights[weight_base + row]
                if width == 1:
                    number = rows[first + found, 0] * weight
                    pairs[row, 0] += totals[row, 0] * number
                    totals[row, 0] += number
                    continue
                for at in range(0, width, LANES):
                    left, place = width - at, row * width + at
                    value = load(rows, (first + found) * width + at, left) * weight
                    total = load(totals, place, left)
                    store(pairs, place, left, load(pairs, place, left) + total * value)
                    store(totals, place, left, total + value)


@numba.njit(cache=True, nogil=True, _nrt=False)
def _merge_column(
    column: np.ndarray,
    penalty: float,
    weights: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
    inverse: np.ndarray,
    rows: np.ndarray,
    merged: np.ndarray,
) -> None:
    width, stride, length = rows.shape[1], column[STRIDE], column[LENGTH]
    weight_base, offset_base, step_base = column[WEIGHTS], column[OFFSETS], column[STEPS]
    inverse_base, place, span = column[INVERSE], column[PLACE], max(length, 1) * stride
    values, gradient, cross = column[VALUES], column[GRADIENT], column[CROSS]
    if offset_base < 0:  # One id per row, the commonest case.
        for row in range(column[ROWS]):
            found, source = inverse[inverse_base + row], row * span + place
            weight = np.float32(1) if weight_base < 0 else weights[weight_base + row]
            prefetch(gradient, source + 16 * span)  # Rows lie too far apart for the hardware.
            if found >= 0 and width == 1 and not cross:  # Masked vectors would stall one another.
                given = floats_at(gradient)[source]
                merged[found, 0] += (given + rows[found, 0] * weight * penalty) * weight
                continue
            for at in range(0, width if found >= 0 else 0, LANES):
                left, target = width - at, found * width + at
                factor = penalty - load(cross or gradient, source + at, left if cross else 0)
                value = load(rows, target, left) * weight
                total = (load(gradient, source + at, left) + value * factor) * weight
                store(merged, target, left, load(merged, target, left) + total)
        return
    # An output made of one entry is its row again, which is in the cache while the output is not.
    alone = length > 0 and step_base < 0
    for row in range(column[ROWS]):
        prefetch(gradient, (row + 16) * span + place)
        first = offsets[offset_base + row]
        for entry in range(first, offsets[offset_base + row + 1]):
            step = (
                0 if length == 0 else entry - first if step_base < 0 else steps[step_base + entry]
            )
            found = inverse[inverse_base + entry]
            if found < 0 or step >= max(length, 1):
                continue
            weight = np.float32(1) if weight_base < 0 else weights[weight_base + entry]
            source, target = row * span + step * stride + place, found * width
            for at in range(0, width, LANES):
                left = width - at
                if alone:
                    value = load(rows, target + at, left) * weight
                else:
                    value = load(values, source + at, left)
                total = (load(gradient, source + at, left) + value * penalty) * weight
                store(merged, target + at, left, load(merged, target + at, left) + total)


@threaded
def merge(
    task: Task,
    cuts: np.ndarray,
    table_columns: np.ndarray,
    columns: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
    inverse: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    merged: np.ndarray,
) -> None:
    """Add the outputs' gradients, and those of penalty * output**2 / 2, to their distinct rows.

    A task takes the tables between two cuts, so no two tasks write to one row.
    """
    if hands_out(task):
        return
    for t in range(cuts[task[NUMBER]], cuts[task[NUMBER] + 1]):
        for c in range(table_columns[t], table_columns[t + 1]):
            if columns[c, GRADIENT]:
                own, into, penalty = rows[bounds[t] :], merged[bounds[t] :], penalties[c]
                _merge_column(columns[c], penalty, weights, offsets, steps, inverse, own, into)
