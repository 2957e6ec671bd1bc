"""One model's metrics for each task and slice of some labelled rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shardrec.heads.metrics.scoreboard import Measure
from shardrec.models.model import Model
from shardrec.sources import Location
from shardrec.workbench.comparison.scored_rows import Columns, ScoredRows, scoreboards

Values = dict[str, float | None]
"""Metrics by name. None stands for one that is undefined on these rows."""


@dataclass(frozen=True)
class SliceMetrics:
    task: str
    """The tower's name, or "" in a model with one task."""
    column: str | None
    """None for all the rows."""
    value: str | None
    rows: int
    metrics: Values
    """By their names without the task's."""


def measured(chunks: Iterable[Columns], measures: Sequence[Measure], model: int) -> Values:
    running = {measure: measure.start() for measure in measures}
    for rows in chunks:
        for measure, metric in list(running.items()):
            if np.isfinite(scores := rows[f"{model}/{measure.reads}"]).all():
                metric.add(scores, rows["label"], rows.get(f"key/{measure.key}"))
            else:
                del running[measure]
    values: Values = dict.fromkeys(measure.name for measure in measures)
    for measure, metric in running.items():
        value, flaw = metric.result()
        values[measure.name] = None if flaw or value is None else float(value)
    if "observed_rate" in values:
        predicted, observed = values["predicted_rate"], values["observed_rate"]
        values["calibration"] = predicted / observed if observed and predicted is not None else None
    return values


def metrics_by_slice(
    model: Model, location: Location, slice_by: Sequence[str] = (), threads: int = 1
) -> list[SliceMetrics]:
    """For each task: all the rows, and then those with each value of each column.

    A column need not be declared. Its 50 commonest values are slices, and the rest are one.
    The list is empty for a model that only retrieves.
    """
    if not scoreboards(model):
        return []
    scored = ScoredRows([model], location, slice_by, threads=threads)
    return [
        SliceMetrics(
            task.suffix[1:],
            part.column,
            part.value,
            sum(len(rows["label"]) for rows in task.of(part)),
            measured(task.of(part), task.measures, 0),
        )
        for task in scored.tasks
        for part in scored.slices
    ]
