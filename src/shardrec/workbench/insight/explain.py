"""One row's score, shared out among its features."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.artifacts.inputs import usable_examples
from shardrec.errors import InputError, ShardrecError
from shardrec.features import Batch
from shardrec.sources import Location, conform, open_source, windows
from shardrec.workbench.insight.mixing import Mixer, name_of
from shardrec.workbench.insight.subject import Subject

METHOD = "sampled Shapley values"
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Contribution:
    name: str
    values: dict[str, Any]
    """The row's cells that the feature reads, by column."""
    ids: dict[str, list[int]]
    """The table rows that it looks up, by feature."""
    contributions: dict[str, float]
    """By task. Over the features they add up to the score less the average."""
    errors: dict[str, float]
    """The standard errors that come of sampling."""


@dataclass(frozen=True)
class Explanation:
    method: str
    reference: str
    """Where the rows are from that this one is compared with."""
    outputs: dict[str, str]
    """What each task's score is."""
    scores: dict[str, float]
    averages: dict[str, float]
    features: list[Contribution]
    """The largest contribution first."""


def row_at(subject: Subject, location: Location, number: int) -> pa.RecordBatch:
    """Rows are counted from 1, without the header."""
    model, passed = subject.model, 0
    layout = replace(model.layout, ignore_error=False)  # Skipping would change the count.
    source = open_source(layout, location, model.plan.columns(labelled=False))
    for window in windows(source, batch_size=1, threads=subject.threads):
        if (at := number - 1 - passed) < len(window.table):
            return _checked(subject, window.table[at : at + 1], window.locate(at))
        passed += len(window.table)
    raise InputError(f"{source.name}: has {passed:,} rows, so there is no --row {number}.")


def row_of(subject: Subject, cells: object) -> pa.RecordBatch:
    if not isinstance(cells, dict):
        raise InputError("--values takes one JSON object, with a value for each column.")
    columns = subject.model.plan.columns(labelled=False)
    return _checked(subject, conform(subject.model.layout, [cells], columns), "--values")


def _checked(subject: Subject, row: pa.RecordBatch, where: str) -> pa.RecordBatch:
    subject.model.plan.transform(row, labelled=False, locate=lambda _: where)
    return row


def explain(subject: Subject, row: pa.RecordBatch, samples: int) -> Explanation:
    """Walk from other rows to this one, a feature at a time (Štrumbelj and Kononenko, 2014)."""
    plan, (reference, others) = subject.model.plan, _reference(subject, samples)
    own, other = (plan.transform(it, labelled=False) for it in (row, others))
    batch = replace(own.extended(other), size=1 + other.size)
    mixer, random = Mixer(plan, batch), np.random.default_rng(0)
    count = len(mixer.units)
    alone = subject.scores(_with_any_labels(subject, own))
    classes = {task: int(it.values.argmax()) for task, it in alone.items() if it.kind == "classes"}
    # In walk w, unit u takes the row's value at step turns[w, u] + 1.
    turns = random.permuted(np.tile(np.arange(count), (samples, 1)), axis=1)
    starts, at_once = 1 + np.arange(samples) % other.size, max(_ROWS_AT_ONCE // (count + 1), 1)
    walks: dict[str, list[np.ndarray]] = {task: [] for task in alone}
    for first in range(0, samples, at_once):
        part = slice(first, first + at_once)
        rows = np.where(turns[part].T[..., None] < np.arange(count + 1), 0, starts[part, None])
        mixed = mixer.mixed(dict(zip(mixer.units, rows.reshape(count, -1), strict=True)))
        for task, it in subject.scores(_with_any_labels(subject, mixed)).items():
            values = it.values[:, classes[task]] if task in classes else it.values
            walks[task].append(values.astype(np.float64).reshape(-1, count + 1))
    paths = {task: np.concatenate(parts) for task, parts in walks.items()}
    gains = {task: np.take_along_axis(np.diff(path), turns, 1) for task, path in paths.items()}
    cells, features = row.to_pylist()[0], []
    for at, unit in enumerate(mixer.units):
        columns = [column for name in unit for column in subject.features[name].input_names]
        features.append(
            Contribution(
                name_of(unit),
                {column: _as_written(cells[column], row[column].type) for column in columns},
                {name: mixer.ids(name, 0) for name in unit},
                {task: float(it[:, at].mean()) for task, it in gains.items()},
                {task: float(it[:, at].std(ddof=1) / samples**0.5) for task, it in gains.items()},
            )
        )
    features.sort(key=lambda it: -max(map(abs, it.contributions.values())))
    outputs = {task: str(it.kind) for task, it in alone.items()}
    outputs |= {task: f"probability of class {number}" for task, number in classes.items()}
    scores = {task: float(path[0, -1]) for task, path in paths.items()}
    averages = {task: float(path[:, 0].mean()) for task, path in paths.items()}
    return Explanation(METHOD, reference, outputs, scores, averages, features)


def _reference(subject: Subject, size: int) -> tuple[str, pa.RecordBatch]:
    """A served model's files may be far away, but it carries a few rows."""
    for role, location in (("evaluation", subject.eval_path), ("training", subject.train_path)):
        with suppress(*() if subject.was_given_rows else (ShardrecError,)):
            if location:
                table = subject.sample(location, size, labelled=False).table
                return f"{len(table)} {role} rows", table
    model = subject.model
    if not (examples := subject.stored.examples()):
        raise InputError(f"{subject.path}: has no rows to compare with. Give --eval_input_path.")
    columns = model.plan.columns(labelled=False)
    table = conform(model.layout, usable_examples(model, examples), columns)
    return f"the {len(table)} training rows that the model carries", table


def _with_any_labels(subject: Subject, batch: Batch) -> Batch:
    """A task reads its scores together with labels. Ones make every row count."""
    names = subject.model.network.head.needs.labels
    return replace(batch, labels=dict.fromkeys(names, np.ones(batch.size, np.float32)))


def _as_written(cell: Any, kind: pa.DataType) -> Any:
    return float(f"{cell:.7g}") if kind == pa.float32() else cell
