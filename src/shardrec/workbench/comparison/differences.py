"""Two models' metrics on the same rows, with an interval for each difference.

The interval is a delete-a-group jackknife (Kott, 2001), which suits any metric. Both models lose
the same group at once, so the noise that they share cancels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from shardrec.heads.metrics.scoreboard import Measure
from shardrec.heads.metrics.thresholds import is_positive
from shardrec.workbench.comparison.scored_rows import Columns, Slice, TaskRows, chosen
from shardrec.workbench.comparison.slices import measured

GROUPS = 40
_QUANTILE = 2.0227  # Of Student's t with GROUPS - 1 degrees of freedom, at 97.5%.
LEAST_OF_A_CLASS = 10
# The spread of more rows than this is that of a sample, scaled. It is larger where a class is rare.
SAMPLED_ROWS, SAMPLED_OF_A_CLASS, MAX_SAMPLED_ROWS = 100_000, 1000, 2_000_000


@dataclass(frozen=True)
class Difference:
    """None stands for what is undefined on these rows."""

    new: float | None
    old: float | None
    difference: float | None
    low: float | None = None
    """The ends of the difference's 95% interval."""
    high: float | None = None

    @classmethod
    def of(cls, new: float | None, old: float | None, margin: float | None = None) -> "Difference":
        if new is None or old is None:
            return cls(new, old, None)
        if margin is None:
            return cls(new, old, new - old)
        return cls(new, old, new - old, new - old - margin, new - old + margin)


def differences(task: TaskRows, part: Slice, is_grouped: bool) -> tuple[int, dict[str, Difference]]:
    """The slice's rows, and its metrics. Unless `is_grouped`, GAUC's units are its own groups."""
    counts = np.zeros(2, np.int64)
    for rows in task.of(part):
        counts += np.bincount(is_positive(rows["label"]), minlength=2)
    total, margins = int(counts.sum()), dict[str, float]()
    is_binary = any(measure.reads == "probability" for measure in task.measures)
    if (rarer := int(counts.min()) if is_binary else total) >= LEAST_OF_A_CLASS:
        wanted = min(max(SAMPLED_ROWS, SAMPLED_OF_A_CLASS * total / rarer), MAX_SAMPLED_ROWS)

        def unit_of(measure: Measure) -> str:
            return f"key/{measure.key}" if measure.key and not is_grouped else "unit"

        for unit, measures in groupby(sorted(task.measures, key=unit_of), unit_of):
            sample = _sample(task, part, unit, wanted / total)
            margins |= _margins(sample, unit, list(measures), total)
    new, old = (measured(task.of(part), task.measures, model) for model in (0, 1))
    return total, {name: Difference.of(new[name], old[name], margins.get(name)) for name in new}


def _sample(task: TaskRows, part: Slice, unit: str, share: float) -> Columns:
    """All the rows of about that share of the units, whose numbers are evenly spread hashes."""
    parts = [chosen(rows, rows[unit].view(np.uint64) / 2.0**64 <= share) for rows in task.of(part)]
    return {name: np.concatenate([rows[name] for rows in parts]) for name in parts[0]}


def _margins(
    sample: Columns, unit: str, measures: Sequence[Measure], total: int
) -> dict[str, float]:
    units, places = np.unique(sample[unit], return_inverse=True)
    if len(units) < GROUPS:
        return {}
    groups, replicates = places % GROUPS, []
    for group in range(GROUPS):
        others = [chosen(sample, groups != group)]
        new, old = (measured(others, measures, model) for model in (0, 1))
        replicates.append([Difference.of(new[name], old[name]).difference for name in new])
    spreads = np.array(replicates, np.float64).var(0)  # None becomes NaN.
    variances = (GROUPS - 1) * spreads * len(groups) / total
    return {
        name: _QUANTILE * math.sqrt(variance)
        for name, variance in zip(new, variances, strict=True)
        if math.isfinite(variance)
    }
