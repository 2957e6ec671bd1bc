"""Read table rows as they stand now, without changing what is stored.

A *record* is one float32 row of the store: the weights, then the optimizer's vectors. Under Adam
two more cells follow the moments: the coasting left at the row's last update, and that update's
number as the bits of a uint32.
"""

from statistics import NormalDist

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, load, prefetch, sqrt, store
from shardrec.kernels.slots import GOLDEN, find_slots, scramble
from shardrec.kernels.tasks import Task, hands_out, part_of, threaded

TRUNCATED_NORMAL, NORMAL, CONSTANT = range(3)
INITIALIZER = np.dtype(
    [
        ("kind", "i8"),
        ("seed", "u8"),
        ("mean", "f4"),
        ("deviation", "f4"),
        ("first", "i8"),
        ("count", "i8"),
    ]
)
ADAM_EPSILON = 1e-8
LEVEL_BITS = 12


def normal_quantiles() -> np.ndarray:
    """Quantiles of the normal cut at two deviations, and of the whole one, to interpolate in."""
    normal, levels = NormalDist(), 1 << LEVEL_BITS
    shares = [np.linspace(tail, 1 - tail, levels + 1) for tail in (normal.cdf(-2), 0.25 / levels)]
    return np.array([list(map(normal.inv_cdf, row.tolist())) for row in shares], np.float32)


@numba.njit(cache=True, nogil=True, _nrt=False)
def _fill_new_rows(
    tables: np.ndarray,
    ids: np.ndarray,
    slots: np.ndarray,
    initializers: np.ndarray,
    quantiles: np.ndarray,
    constants: np.ndarray,
    out: np.ndarray,
) -> None:
    width = out.shape[1]
    for i in range(len(ids)):
        if slots[i] >= 0:
            continue
        how = initializers[tables[i]]
        if how.kind == CONSTANT:  # The values fill the table row by row, and the last one repeats.
            for at in range(width):
                place = min(min(ids[i], how.count) * width + at, how.count - 1)
                out[i, at] = constants[how.first + place]
            continue
        state = scramble(np.uint64(ids[i]) * GOLDEN ^ how.seed)
        for at in range(width):
            state += GOLDEN
            bits = scramble(state)
            level = bits >> np.uint64(64 - LEVEL_BITS)
            between = np.float32(bits & np.uint64(0xFFFF)) * np.float32(1 / 0x10000)
            low, high = quantiles[how.kind, level], quantiles[how.kind, level + np.uint64(1)]
            out[i, at] = how.mean + how.deviation * (low + between * (high - low))


@numba.njit(cache=True, nogil=True, _nrt=False)
def _copy_known_rows(
    slots: np.ndarray,
    records: np.ndarray,
    stamps: np.ndarray,
    step: int,
    coasting_left: np.ndarray,
    out: np.ndarray,
) -> None:
    width, size = out.shape[1], records.shape[1]
    for i in range(len(slots)):
        slot = slots[i]
        for at in range(0, size + 15, 16):
            prefetch(records, slots[min(i + 8, len(slots) - 1)] * size + at)
        if slot < 0:
            continue
        coasted = np.float32(0)
        if len(coasting_left):
            idle = step - int(stamps[slot, 3 * width + 1])
            coasted = records[slot, 3 * width] - coasting_left[min(idle, len(coasting_left) - 1)]
        for at in range(0, width, LANES):
            place, left = slot * size + at, width - at
            value = load(records, place, left)
            if coasted != 0:
                m, v = load(records, place + width, left), load(records, place + 2 * width, left)
                value = value - coasted * m / (sqrt(v) + ADAM_EPSILON)
            store(out, i * width + at, left, value)


@threaded
def read_rows(
    task: Task,
    cells: np.ndarray,
    tables: np.ndarray,
    ids: np.ndarray,
    records: np.ndarray,
    stamps: np.ndarray,
    step: int,
    coasting_left: np.ndarray,
    initializers: np.ndarray,
    quantiles: np.ndarray,
    constants: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set out[i] to row ids[i] of tables[i] after `step` updates, and slots[i] to its slot or -1.

    A row with no slot gets its first value, a function of its table's seed and its id. `stamps`
    is `records` viewed as uint32. coasting_left[n] is the coasting still ahead of a row that has
    been idle for n steps, and its last value holds from there on; it is empty where rows rest.
    """
    if hands_out(task):
        return
    first, last = part_of(len(ids), task)
    owners, keys, found = tables[first:last], ids[first:last], slots[first:last]
    find_slots(cells, owners, keys, found)
    _copy_known_rows(found, records, stamps, step, coasting_left, out[first:last])
    _fill_new_rows(owners, keys, found, initializers, quantiles, constants, out[first:last])


@threaded
def fill_records(task: Task, slots: np.ndarray, record: np.ndarray, records: np.ndarray) -> None:
    if hands_out(task):
        return
    (first, last), size = part_of(len(slots), task), len(record)
    for i in range(first, last):
        for at in range(0, size, LANES):
            store(records, slots[i] * size + at, size - at, load(record, at, size - at))
