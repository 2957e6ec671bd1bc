"""Timing rule tables against each other, and noticing when other work spoils it."""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shardrec.kernels.threads import Sharding
from shardrec.workbench.autotuning.jobs import Job

MIN_GAIN = 1.03
MIN_ROUNDS = 7
"""The fewest in which `is_gain` can be true."""
_TICK = 1 / os.sysconf("SC_CLK_TCK")


def race(
    jobs: Sequence[Job], rivals: Sequence[Sharding], min_rounds: int, until: float
) -> np.ndarray:
    """Seconds [round, job, rival]. Rivals take turns in a new order each round."""
    random, rounds = np.random.default_rng(0), list[np.ndarray]()
    while len(rounds) <= min_rounds or time.monotonic() < until:
        rounds.append(times := np.empty((len(jobs), len(rivals))))
        for own, job in zip(times, jobs, strict=True):
            for index in random.permutation(len(rivals)).tolist():
                with rivals[index].in_force():
                    start = time.perf_counter()
                    job()
                    own[index] = time.perf_counter() - start
    return np.array(rounds[1:])  # The first only warms up.


def speedups(times: np.ndarray) -> np.ndarray:
    """[job, rival]: how many times faster than the first rival, in the median round."""
    return np.median(times[..., :1] / times, axis=0)


def geometric_mean(values: np.ndarray) -> np.ndarray:
    return np.exp(np.log(values).mean(axis=0))


def is_gain(times: np.ndarray) -> bool:
    """Whether the second of two rivals is faster beyond noise, and on no job clearly slower."""
    gains, rounds = speedups(times)[:, 1], len(times)
    wins = np.sum(np.prod(times[..., 0] / times[..., 1], axis=1) > 1)
    is_steady = wins >= rounds / 2 + 1.3 * math.sqrt(rounds)  # Chance passes about once in 100.
    return bool(is_steady and geometric_mean(gains) >= MIN_GAIN and gains.min() > 1 / MIN_GAIN)


class Neighbours:
    """What other processes take, from now on, of the cores that this one may use."""

    def __init__(self) -> None:
        self._cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
        self._start, self._taken_before = time.monotonic(), self._taken()

    def _taken(self) -> float:
        rows = map(str.split, Path("/proc/stat").read_text().splitlines())
        # The columns are user, nice, system, and what a hypervisor stole.
        ticks = sum(int(row[at]) for row in rows if row[0] in self._cores for at in (1, 2, 3, 8))
        return ticks * _TICK - time.process_time()

    def leave_room_for(self, threads: int) -> bool:
        cores = len(self._cores)
        taken = self._taken() - self._taken_before - 2 * _TICK * cores  # The counts are coarse.
        return cores - taken / (time.monotonic() - self._start) >= 0.8 * min(threads, cores)
