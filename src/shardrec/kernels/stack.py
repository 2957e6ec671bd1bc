"""All the sweeps of a stack of dense layers in one call, with the serial work between them."""

from typing import Any

import numba
import numpy as np

from shardrec.kernels import batch_norm, sweeps
from shardrec.kernels.lanes import LANES, floats_at, load, store
from shardrec.kernels.products import PANEL
from shardrec.kernels.sweeps import PANELS, SHARES, SUMS, blocks_for
from shardrec.kernels.tasks import first_call, summing_tasks

_ADDED_ALONE = 1 << 15  # One thread adds up so many numbers before another has started.

_serial = numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")


@_serial
def _pack(matrix: int, depth: int, columns: int, turned: bool, panels: int) -> None:
    """Lay [depth, columns] out as [panels, depth, PANEL]. If `turned`, it is stored transposed."""
    for first in range(0, columns, PANEL):
        width = min(columns - first, PANEL)
        for step in range(depth):
            place = first * depth + step * PANEL
            for at in range(0, PANEL, LANES):
                value = load(matrix, step * columns + first + at, 0 if turned else width - at)
                store(panels, place + at, LANES, value)
            for at in range(width if turned else 0):
                floats_at(panels)[place + at] = floats_at(matrix)[(first + at) * depth + step]


@_serial
def _clear(address: int, size: int) -> None:
    for at in range(0, size, LANES):
        store(address, at, size - at, 0.0)


@_serial
def forward(team: tuple[int, int], table: np.ndarray, counts: np.ndarray, work: Any) -> None:
    """`table` has a `SWEEP` for each layer, and one more for the last activation."""
    blocks = blocks_for(len(counts))
    for index in range(len(table)):
        sweep = table[index]
        if sweep.kernel:
            _pack(sweep.kernel, sweep.depth, sweep.width, np.bool_(False), work[PANELS])
        if sweep.epsilon >= 0:
            _clear(work[SUMS], blocks * 4 * sweep.width)
        if sweep.out != sweep.x or sweep.epsilon >= 0:
            sweeps.forward(first_call(team, sweep.tasks), sweep, counts, work)
        if sweep.after:
            batch_norm.fit(sweep, work[SUMS], blocks)


@_serial
def backward(
    team: tuple[int, int], table: np.ndarray, gradients: np.ndarray, counts: np.ndarray, work: Any
) -> None:
    blocks, total = blocks_for(len(counts)), 0.0
    for row in range(len(counts)):
        total += counts[row]
    for index in range(len(table) - 1, -1, -1):
        sweep, of = table[index], gradients[index]
        # A kernel's gradient is rounded by its tasks' shares, so no rule table may set those.
        threads = min(sweep.tasks, team[0])
        tasks = summing_tasks(threads, blocks) if sweep.kernel else sweep.tasks
        if sweep.kernel and of.x:
            _pack(sweep.kernel, sweep.width, sweep.depth, np.bool_(True), work[PANELS])
        if sweep.before:
            _clear(work[SUMS], blocks * 2 * sweep.depth)
        if sweep.kernel or sweep.before or (sweep.after and of.x):
            sweeps.backward(first_call((threads, team[1]), tasks), sweep, of, counts, work, threads)
        if of.kernel:
            adders = threads if tasks * sweep.depth * sweep.width > _ADDED_ALONE else 1
            sweeps.add_shares(first_call(team, adders), sweep, work[SHARES], tasks, of.kernel)
        if sweep.before:
            batch_norm.finish(table[index - 1], gradients[index - 1], work[SUMS], blocks, total)
