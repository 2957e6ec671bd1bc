"""The buckets of a kernel's two sizes, and the rule table that their winners make."""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from shardrec.kernels.threads import DEFAULT_RULES
from shardrec.sharding import RuleTable, power_bucket
from shardrec.workbench.autotuning.jobs import BASE, KERNELS

Span = tuple[int, float]
"""From the first up to, but without, the second."""


class Cell(NamedTuple):
    """A pair of buckets, and the sizes at which it is measured."""

    kernel: str
    size: int
    second: int
    sizes: Span
    seconds: Span

    def holds(self, size: float, second: float) -> bool:
        return self.sizes[0] <= size < self.sizes[1] and self.seconds[0] <= second < self.seconds[1]


def cells_of(kernel: str) -> list[Cell]:
    """The largest first. A second size's result also serves the buckets up to the next one's."""
    own = KERNELS[kernel]
    starts = [0, *map(own.bucket, own.seconds[1:])]
    seconds = list(zip(own.seconds, starts, [*starts[1:], math.inf], strict=True))
    sizes = [2 * BASE**power for power in own.powers]
    spans = {size: (power_bucket(size, BASE), power_bucket(size * BASE, BASE)) for size in sizes}
    return [
        Cell(kernel, size, second, spans[size], (start, stop))
        for size, (second, start, stop) in product(sizes[::-1], seconds[::-1])
    ]


def table_with(kernel: str, fractions: Mapping[Cell, float]) -> RuleTable:
    """These fractions in their cells, and exactly the default table everywhere else."""
    default = DEFAULT_RULES[kernel]
    firsts, seconds = {0.0}, {0.0}
    for row in default.rules if isinstance(default.rules, list) else ():
        firsts.add(row[0])
        seconds.update(row[1:-1])
    for cell in fractions:
        firsts.update(cell.sizes)
        seconds.update(set(cell.seconds) - {math.inf})
    wanted = {}
    for key in product(sorted(firsts, reverse=True), sorted(seconds, reverse=True)):
        found = (fraction for cell, fraction in fractions.items() if cell.holds(*key))
        wanted[key] = next(found, default.lookup(*key[: default.width]))
    rows = [[*map(int, key), fraction] for key, fraction in wanted.items()]
    for row in rows[:-1]:  # Each row costs time at every call, so the needless ones go.
        fewer = RuleTable([other for other in rows if other is not row])
        if all(fewer.lookup(*key) == fraction for key, fraction in wanted.items()):
            rows.remove(row)
    return RuleTable(rows)
