"""Finding the fastest fraction for each bucket of each kernel's sizes, within a budget of time."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np
import torch

from shardrec.errors import RetryableError
from shardrec.kernels.threads import DEFAULT_RULES, Sharding
from shardrec.runtime import keep_freed_memory
from shardrec.sharding import RuleTable
from shardrec.workbench.autotuning.cells import Cell, cells_of, table_with
from shardrec.workbench.autotuning.jobs import KERNELS, Case, Job
from shardrec.workbench.autotuning.timing import (
    MIN_ROUNDS,
    Neighbours,
    geometric_mean,
    is_gain,
    race,
    speedups,
)

_HEAT_ROUNDS = 3
_BUSY = (
    "This machine is too busy to measure: other processes are using its cores. Nothing was stored."
    "\n  Run it when the machine is idle, or add --force to tune for the machine as it is now."
)
logger = logging.getLogger("shardrec")


@dataclass
class Outcome:
    """For one kernel."""

    kernel: str
    buckets: int
    measured: int = 0
    disturbed: int = 0
    """Buckets whose timings were dropped, since other processes took the cores."""
    fractions: dict[Cell, float] = field(default_factory=dict)
    """Those that beat the default."""
    gains: list[float] = field(default_factory=list)

    @property
    def table(self) -> RuleTable:
        return table_with(self.kernel, self.fractions)


def task_counts(threads: int) -> list[int]:
    """Fewer than the threads, which leaves some idle, or a whole number for each."""
    fewer = {max(threads // share, 1) for share in (threads, 4, 2)}
    return sorted(fewer | {threads * each for each in (1, 4, 16, 64)})


def jobs_for(kernel: str, size: int, second: int, seed: int) -> list[Job]:
    """On even data and then, where the data matters, on skewed."""
    own, random = KERNELS[kernel], np.random.default_rng(seed)
    return [own.job(Case(size, second, skewed, random)) for skewed in own.skews]


def _winner(cell: Cell, threads: int, until: float) -> tuple[float, float] | None:
    """A fraction that beats the default, and its gain."""
    kernel, default = cell.kernel, Sharding(DEFAULT_RULES)
    present = default.tasks(kernel, cell.size, cell.second)
    fractions = [1 / count for count in task_counts(threads) if count != present]
    rivals = [Sharding(DEFAULT_RULES | {kernel: table_with(kernel, {cell: f})}) for f in fractions]
    jobs = jobs_for(kernel, cell.size, cell.second, seed=0)
    heat = race(jobs, [default, *rivals], _HEAT_ROUNDS, (time.monotonic() + until) / 2)
    gains = geometric_mean(speedups(heat))[1:]
    if gains[best := gains.argmax()] <= 1:
        return None
    # The best of several is partly lucky, so it is judged on new timings alone.
    final = race(jobs, [default, rivals[best]], MIN_ROUNDS, until)
    return (fractions[best], float(geometric_mean(speedups(final))[1])) if is_gain(final) else None


@torch.enable_grad()
def autotune(kernels: Sequence[str], seconds: float, force: bool) -> list[Outcome]:
    """For the threads that the process has. `force` takes the timings of a busy machine too."""
    threads, neighbours = torch.get_num_threads(), Neighbours()
    if not force:
        time.sleep(0.5)
        if not neighbours.leave_room_for(threads):
            raise RetryableError(_BUSY)
    keep_freed_memory()
    cells = {kernel: cells_of(kernel) for kernel in kernels}
    logger.info("Loading the kernels, and then measuring for about %g s.", seconds)
    for *_, least in cells.values():  # Compiling is no part of the budget.
        for job in jobs_for(least.kernel, least.size, least.second, seed=0):
            job()
    outcomes = {kernel: Outcome(kernel, len(own)) for kernel, own in cells.items()}
    # The kernels take turns, so that a short budget reaches the largest sizes of each.
    queue = list(filter(None, chain(*zip_longest(*cells.values()))))
    end = time.monotonic() + seconds
    while queue and (now := time.monotonic()) < end:
        until, cell, neighbours = now + (end - now) / len(queue), queue.pop(0), Neighbours()
        found, outcome = _winner(cell, threads, until), outcomes[cell.kernel]
        if not (force or neighbours.leave_room_for(threads)):
            outcome.disturbed += 1
            continue
        outcome.measured += 1
        if found:
            outcome.fractions[cell] = found[0]
            outcome.gains.append(found[1])
    disturbed = sum(own.disturbed for own in outcomes.values())
    if disturbed > sum(own.measured for own in outcomes.values()):
        raise RetryableError(_BUSY)
    if disturbed:
        logger.warning("The machine was busy during %d buckets, which keep the default.", disturbed)
    if queue:
        logger.warning("Time ran out with %d buckets left. Raise --seconds.", len(queue))
    return list(outcomes.values())
