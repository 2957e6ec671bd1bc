"""base + step @ plain + (key * step) @ keyed, for the first few steps of each row, end to end.

A row's key is folded into one kernel for all its steps, which halves the multiplications, and
their products with the key are never formed. `keys` is float32 [rows, width], `steps` is
[rows, most steps, width], and row r has the results from starts[r] to starts[r + 1]. `kernels` is
the plain one and the keyed one. The last axis of each of these is a whole number of LANES.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, address_of, load, store
from shardrec.kernels.products import PANEL, multiply
from shardrec.kernels.tasks import NUMBER, THREAD, Task, hands_out, part_of, threaded


@numba.njit(cache=True, nogil=True, _nrt=False)
def count_kept(steps: np.ndarray, lengths: np.ndarray, kept: np.ndarray) -> None:
    """Each row's steps up to its first of padding. Another feature may outrun the `lengths`."""
    most = steps.shape[1]
    for row in range(len(steps)):
        end = lengths[row]
        for step in range(end, most):
            is_used = False
            for k in range(steps.shape[2]):
                is_used |= steps[row, step, k] != 0
            end = step + 1 if is_used else end
        kept[row] = min(end + 1, most)


@threaded
def forward(
    task: Task,
    keys: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    kernels: np.ndarray,
    base: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
    spares: np.ndarray,
) -> None:
    """`kernels` is [2, width, units], and `scratch` has one of that shape for each thread."""
    if hands_out(task):
        return
    width, units, stride = keys.shape[1], out.shape[1], kernels.shape[2]
    one, panel, spare = np.int64(1), np.int64(PANEL), address_of(spares, task[THREAD])
    folded, keyed = address_of(scratch, task[THREAD]), address_of(kernels, 1)
    first, last = part_of(len(keys), task)
    for row in range(first, last):
        count, target = starts[row + 1] - starts[row], address_of(out, starts[row])
        for k in range(width):
            key = keys[row, k]
            for at in range(k * stride, (k + 1) * stride, LANES):
                store(folded, at, LANES, load(kernels, at, LANES) + load(keyed, at, LANES) * key)
        for step in range(count):
            for at in range(0, units, LANES):
                store(
                    target, step * units + at, units - at, load(base, row * units + at, units - at)
                )
        following = starts[min(row + 2, last)] - starts[row + 1]
        coming = (
            address_of(steps, row + 1),
            following * width,
            target + 4 * count * units,
            following * units,
        )
        left = address_of(steps, row), width, one
        multiply(
            (count, width, units),
            left,
            (folded, stride, panel),
            (target, units, one),
            spare,
            coming,
        )


@threaded
def backward(
    task: Task,
    keys: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    kernels: np.ndarray,
    gradient: np.ndarray,
    of_keys: np.ndarray,
    of_steps: np.ndarray,
    of_kernels: np.ndarray,
    of_base: np.ndarray,
    scratch: np.ndarray,
    spares: np.ndarray,
) -> None:
    """Here `kernels` is [2, units, width], and each task adds to its own part of `of_kernels`.

    A row's last result stands for all its further steps, and they share its gradient.
    """
    if hands_out(task):
        return
    most, width, units = steps.shape[1], keys.shape[1], gradient.shape[1]
    zero, one, panel = np.int64(0), np.int64(1), np.int64(PANEL)
    folded, spare = address_of(scratch, task[THREAD]), address_of(spares, task[THREAD])
    keyed, of_plain = address_of(kernels, 1), address_of(of_kernels, task[NUMBER])
    of_keyed = of_plain + 4 * units * width
    first, last = part_of(len(keys), task)
    for row in range(first, last):
        count, given = starts[row + 1] - starts[row], address_of(gradient, starts[row])
        following, target = starts[min(row + 2, last)] - starts[row + 1], address_of(of_steps, row)
        coming = given + 4 * count * units, following * units, target, most * width
        right, into = (address_of(steps, row), width, panel), (folded, width, zero)
        multiply((units, count, width), (given, one, units), right, into, spare, coming)
        # The folded kernel takes the place of its gradient.
        for column in range(0, width, LANES):
            key, of_key = load(keys, row * width + column, LANES), load(keys, 0, 0)
            for at in range(column, units * width, width):
                found, factor = load(folded, at, LANES), load(keyed, at, LANES)
                of_key = of_key + found * factor
                store(of_plain, at, LANES, load(of_plain, at, LANES) + found)
                store(of_keyed, at, LANES, load(of_keyed, at, LANES) + found * key)
                store(folded, at, LANES, load(kernels, at, LANES) + factor * key)
            store(of_keys, row * width + column, LANES, of_key)
        coming = address_of(steps, row + 1), following * width, zero, zero
        right, into = (folded, width, panel), (target, width, zero)
        multiply((count, units, width), (given, units, one), right, into, spare, coming)
        for column in range(0, width, LANES):
            share = load(target, (count - 1) * width + column, LANES) / (most - count + 1)
            for step in range(count - 1, most):
                store(target, step * width + column, LANES, share)
        for at in range(0, units, LANES):
            total = load(keys, 0, 0)
            for step in range(count):
                total = total + load(given, step * units + at, units - at)
            store(of_base, row * units + at, units - at, total)
