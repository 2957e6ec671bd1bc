"""Tuned rule tables beside the defaults and the best single fixed fraction.

Every bucket is timed at other sizes, and with another seed, than those that it was tuned on. The
fixed fraction is the one that turns out best over all of them.
"""

import argparse
import logging
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from shardrec.artifacts.rule_tables import Machine, processor, read_tables
from shardrec.kernels.threads import DEFAULT_RULES, Sharding
from shardrec.runtime import keep_freed_memory, use_threads
from shardrec.sharding import RuleTable
from shardrec.workbench.autotuning.cells import cells_of
from shardrec.workbench.autotuning.search import autotune, jobs_for, task_counts
from shardrec.workbench.autotuning.timing import Neighbours, geometric_mean, race, speedups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="judge this file's tables, and do not tune")
    parser.add_argument("--tune_seconds", type=float, default=20)
    parser.add_argument("--seconds", type=float, default=8, help="for the comparison")
    parser.add_argument("--kernels", nargs="+", choices=DEFAULT_RULES, default=list(DEFAULT_RULES))
    parser.add_argument("--threads", type=int)
    flags = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    machine = Machine(processor(), use_threads(flags.threads, tuned=False))
    keep_freed_memory()
    neighbours = Neighbours()
    if flags.tables:
        if (tuned := read_tables(flags.tables).get(machine)) is None:
            parser.error(f"{flags.tables} has no tables for {machine}")
    else:
        outcomes = autotune(flags.kernels, flags.tune_seconds, force=True)
        tuned = {own.kernel: own.table for own in outcomes if own.fractions}

    counts = task_counts(machine.threads)
    rivals = [Sharding(tuned), Sharding(DEFAULT_RULES)]
    rivals += [Sharding(dict.fromkeys(DEFAULT_RULES, RuleTable(1 / count))) for count in counts]
    cells = [cell for kernel in flags.kernels for cell in cells_of(kernel)]
    random, gains = np.random.default_rng(1), defaultdict(list)
    for cell in cells:
        size = int(cell.size * random.choice([0.7, 1.4]))
        jobs = jobs_for(cell.kernel, size, cell.second * 3 // 4, seed=1)
        times = race(jobs, rivals, 3, time.monotonic() + flags.seconds / len(cells))
        for data, own in zip(("even", "skewed"), 1 / speedups(times), strict=False):
            gains[cell.kernel, data].append(own)
    means = {key: geometric_mean(np.array(own)) for key, own in gains.items()}
    best = 2 + int(geometric_mean(np.array(list(means.values())))[2:].argmin())
    for data in ("even", "skewed"):
        if of_kernels := [mean for (_, kind), mean in means.items() if kind == data]:
            means["all", data] = geometric_mean(np.array(of_kernels))
    print(f"Speed of the tuned tables, on {machine}\n")
    print(f"| kernel | data | over 1/{counts[best - 2]}, the best fraction | over the defaults |")
    print("|---|---|---|---|")
    for (kernel, data), mean in means.items():
        print(f"| {kernel} | {data} | {mean[best]:.2f} | {mean[1]:.2f} |")
    if not neighbours.leave_room_for(machine.threads):
        print("\nThe machine was busy, so these figures mean little.")


if __name__ == "__main__":
    main()
