"""A softmax of users times items and both its gradients, in blocks of rows that stay in the cache.

User i's own item is item i. Vectors are float32 and a whole number of LANES wide.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, address_of, exp, if_less, load, store
from shardrec.kernels.products import PANEL, TILE_ROWS, multiply
from shardrec.kernels.tasks import NUMBER, THREAD, Task, hands_out, summing_part_of, threaded

BLOCK = 8 * TILE_ROWS
_LEAST_LOGIT = -60.0  # Below the greatest. Smaller shares would slow the products with denormals.


@numba.njit(cache=True, nogil=True, _nrt=False)
def turn(items: np.ndarray, turned: np.ndarray) -> None:
    for first in range(0, turned.shape[1], LANES):
        for k in range(len(turned)):
            for item in range(numba.uint64(first), numba.uint64(first + LANES)):
                turned[k, item] = items[item, k] if item < len(items) else 0


@numba.njit(cache=True, nogil=True, _nrt=False)
def _exponentiate(row: np.ndarray, spare: np.ndarray) -> float:
    """Replace each logit by a multiple of its share, and give their sum."""
    tops, totals = load(row, 0, LANES), load(row, 0, 0)
    for at in range(0, len(row), LANES):
        value = load(row, at, LANES)
        tops = if_less(tops, value, value, tops)
    store(spare, 0, LANES, tops)
    top, total = spare[0], 0.0
    for at in range(LANES):
        top = max(top, spare[at])
    for at in range(0, len(row), LANES):
        value = load(row, at, LANES) - top
        value = if_less(value, _LEAST_LOGIT, 0.0, exp(value))
        totals = totals + value
        store(row, at, LANES, value)
    store(spare, 0, LANES, totals)
    for at in range(LANES):
        total += spare[at]
    return total


@threaded
def forward_and_back(
    task: Task,
    users: np.ndarray,
    items: np.ndarray,
    turned: np.ndarray,
    shifts: np.ndarray,
    barred: np.ndarray,
    keys: np.ndarray,
    shares: np.ndarray,
    floor: float,
    losses: np.ndarray,
    of_users: np.ndarray,
    of_items: np.ndarray,
    logits: np.ndarray,
    spares: np.ndarray,
) -> None:
    """Each user's loss, -log(its own item's chance + floor) * its share, and their gradients.

    `turned` is the items' transpose, padded to whole vectors, and `shifts` are added to a row of
    that length, with -inf in the padding. An item is no rival where `barred` is set, or where its
    row has the user's key; either may have no columns. Each task sums into its part of `of_items`.
    `logits` is [threads, BLOCK, that length].
    """
    if hands_out(task):
        return
    count, width, stride = len(items), items.shape[1], len(shifts)
    zero, one, panel = np.int64(0), np.int64(1), np.int64(PANEL)
    block, spare = address_of(logits, task[THREAD]), address_of(spares, task[THREAD])
    nothing = zero, zero, zero, zero
    first, last = summing_part_of(len(users), task, len(logits))
    for start in range(first, last, BLOCK):
        rows = min(BLOCK, last - start)
        left, right = (
            (address_of(users, start), width, one),
            (address_of(turned, 0), stride, panel),
        )
        multiply((rows, width, stride), left, right, (block, stride, zero), spare, nothing)
        for user in range(start, start + rows):
            row = logits[task[THREAD], user - start]
            own = row[user]
            for at in range(0, stride, LANES):
                store(row, at, LANES, load(row, at, LANES) + load(shifts, at, LANES))
            for at in range(barred.shape[1]):
                row[at] = np.float32(-np.inf) if barred[user, at] else row[at]
            key = keys[user] if len(keys) else 0
            for at in range(len(keys)):
                row[at] = np.float32(-np.inf) if keys[at] == key else row[at]
            row[user] = own
            total = _exponentiate(row, spares[task[THREAD]])
            chance = row[user] / total
            losses[user] = -np.log(chance + floor) * shares[user]
            row[user] -= total
            scale = shares[user] * chance / (chance + floor) / total
            for at in range(0, stride, LANES):
                store(row, at, LANES, load(row, at, LANES) * scale)
        right, into = (address_of(items, 0), width, panel), address_of(of_users, start)
        multiply(
            (rows, count, width), (block, stride, one), right, (into, width, zero), spare, nothing
        )
        right, into = (left[0], width, panel), address_of(of_items, task[NUMBER])
        multiply(
            (count, rows, width),
            (block, one, stride),
            right,
            (into, width, np.int64(start > first)),
            spare,
            nothing,
        )
