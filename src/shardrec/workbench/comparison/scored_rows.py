"""Labelled rows, read once and scored by several models. The scores wait in temporary files."""

import logging
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from shardrec.errors import DataError, InputError
from shardrec.features import Batch, cells
from shardrec.heads.base import Metrics
from shardrec.heads.metrics.scoreboard import Measure, Scoreboard, Scoreboards, Scored
from shardrec.models.model import Model, targets_of
from shardrec.sources import Location, Source, Window, open_source, windows
from shardrec.sources.cells import Faults, as_text
from shardrec.sources.conforming import conform
from shardrec.workbench.comparison.measures import measures_of

logger = logging.getLogger("shardrec")

BATCH_SIZE = 1024
MAX_VALUES, MAX_SLICES = 10_000, 50
OTHER = "(other)"

Columns = dict[str, np.ndarray]
"""`label`, `unit`, `key/NAME`, `slice/COLUMN`, and for each model's scores `NUMBER/KIND`."""


class Slice(NamedTuple):
    """The rows whose `column` has one of these values' codes. With no column, all rows."""

    column: str | None = None
    value: str | None = None
    codes: tuple[int, ...] = ()


class TaskRows:
    """One task's scores. Its name is what follows each metric's, and empty for a lone task."""

    def __init__(self, suffix: str, measures: list[Measure]) -> None:
        self.suffix, self.measures = suffix, measures
        self._file = tempfile.TemporaryFile(prefix="shardrec-scores-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunks: list[list[str]] = []

    def add(self, parts: Sequence[Columns]) -> None:
        self._chunks.append(names := list(parts[0]))
        for name in names:
            np.save(self._file, np.concatenate([part[name] for part in parts]))

    def of(self, part: Slice) -> Iterator[Columns]:
        self._file.seek(0)
        for names in self._chunks:
            rows = {name: np.load(self._file) for name in names}
            if part.column:
                rows = chosen(rows, np.isin(rows[f"slice/{part.column}"], part.codes))
            if len(rows["label"]):
                yield rows


def chosen(rows: Columns, mask: np.ndarray) -> Columns:
    places = np.flatnonzero(mask)
    return {name: values[places] for name, values in rows.items()}


def scoreboards(model: Model) -> list[Scoreboard]:
    """One for each task that gives a row a score. A model that only retrieves has none."""

    def within(metrics: Metrics) -> list[Scoreboard]:
        if isinstance(metrics, Scoreboards):
            return [board for inner in metrics.boards for board in within(inner)]
        return [metrics] if isinstance(metrics, Scoreboard) else []

    retrieves = model.sampling or model.root.raw.HasField("retrieval")
    return [] if retrieves else within(model.network.head.metrics())


class _Values:
    """Numbers a column's values as they come."""

    def __init__(self, column: str) -> None:
        self._column, self._codes, self._counts = column, dict[str, int](), Counter[str]()

    def codes(self, text: pa.Array) -> np.ndarray:
        encoded = text.dictionary_encode()
        values, places = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        codes = [self._codes.setdefault(value, len(self._codes)) for value in values]
        if len(self._codes) > MAX_VALUES:
            raise InputError(
                f"The column {self._column} has over {MAX_VALUES:,} values. Slice by a coarser one."
            )
        self._counts.update(dict(zip(values, np.bincount(places).tolist(), strict=True)))
        return np.array(codes, np.int16)[places]

    def slices(self) -> list[Slice]:
        ranked = [value for value, _ in self._counts.most_common()]
        own = [Slice(self._column, it, (self._codes[it],)) for it in sorted(ranked[:MAX_SLICES])]
        rest = tuple(self._codes[value] for value in ranked[MAX_SLICES:])
        return own + [Slice(self._column, OTHER, rest)] * bool(rest)


class ScoredRows:
    """The first model's config says how the files are read, and which tasks and metrics count.

    Rows that share a value of `group_by` share a `unit`. Otherwise each has its own.
    """

    def __init__(
        self,
        models: Sequence[Model],
        location: Location,
        slice_by: Sequence[str] = (),
        group_by: str | None = None,
        threads: int = 1,
    ) -> None:
        self._models, self._threads, self._group_by = models, threads, group_by
        self._boards = [scoreboards(model) for model in models]
        self._values = {column: _Values(column) for column in slice_by}
        self._random = np.random.default_rng(0)
        self._tasks: dict[str, TaskRows] = {}
        self._needs = [model.plan.columns(labelled=True) for model in models]
        extra, declared = [*slice_by, *filter(None, [group_by])], models[0].layout.fields
        self._needs[0] += [name for name in extra if name in declared]
        source = self._open(location, [name for name in extra if name not in declared])
        screen = partial(self._faults, source)
        for window in windows(source, batch_size=BATCH_SIZE, threads=threads, screen=screen):
            self._add(source, window)
        self.tasks = list(self._tasks.values())
        self.slices = [Slice(), *(it for values in self._values.values() for it in values.slices())]
        for board in self._boards[0]:
            if board.suffix not in self._tasks:
                task = board.suffix[1:] or "its task"
                logger.warning("Only one model has %s, so that is left out.", task)

    def _open(self, location: Location, extra: Sequence[str]) -> Source:
        """A column that the first model does not declare alike is passed through, as it is."""
        layout, needed, keep = self._models[0].layout.in_files, list[str](), list(extra)
        for model, names in zip(self._models, self._needs, strict=True):
            for name in model.layout.joins.sources(names):
                is_alike = layout.fields.get(name) == model.layout.fields[name]
                (needed if is_alike else keep).append(name)
        return open_source(layout, location, needed, dict.fromkeys(keep))

    def _table(
        self, source: Source, number: int, rows: pa.RecordBatch, window: Window | None = None
    ) -> pa.RecordBatch | None:
        """The rows as one model reads them. None if that takes a window, and none is given."""
        layout, wanted = self._models[number].layout, self._needs[number]
        names = layout.joins.sources(wanted)
        columns = {name: rows[name] for name in names if name in rows.schema.names}
        if unlike := [it for it in names if layout.fields[it] != source.layout.fields.get(it)]:
            if window is None:
                return None
            own = conform(layout.in_files, window.kept, unlike, window.locate)
            columns |= zip(unlike, own.columns, strict=True)
        return layout.joins.filled(pa.record_batch(columns), wanted)

    def _faults(self, source: Source, rows: pa.RecordBatch) -> Faults:
        faults: Faults = {}
        for number, model in enumerate(self._models):
            if (table := self._table(source, number, rows)) is not None:
                faults |= model.plan.faults(table)
        return faults

    def _about(self, table: pa.RecordBatch, kept: pa.RecordBatch) -> Columns:
        def text(name: str) -> pa.Array:
            column = (table if name in table.schema.names else kept)[name]
            if pa.types.is_nested(column.type):
                raise InputError(f"The column {name} holds lists. Name one of plain values.")
            return as_text(column).fill_null("")

        about = {f"slice/{name}": values.codes(text(name)) for name, values in self._values.items()}
        if self._group_by:
            return about | {"unit": cells.fingerprints(text(self._group_by)).view(np.int64)}
        return about | {"unit": self._random.integers(-(2**63), 2**63, len(table))}

    @torch.inference_mode()
    def _add(self, source: Source, window: Window) -> None:
        tables = [self._table(source, at, window.table, window) for at in range(len(self._models))]
        batches = [
            model.plan.transform(table, labelled=True, locate=window.locate, threads=self._threads)
            for model, table in zip(self._models, tables, strict=True)
        ]
        about, parts = self._about(tables[0], window.kept), dict[str, list[Columns]]()
        for start in range(0, len(window.table), BATCH_SIZE):
            here = {name: values[start : start + BATCH_SIZE] for name, values in about.items()}
            first, *others = (
                self._scored(number, batch.slice(start, start + BATCH_SIZE))
                for number, batch in enumerate(batches)
            )
            for board in self._boards[0]:
                own = first[board.suffix]
                theirs = [_counterpart(board.suffix, own, tasks) for tasks in others]
                if all(theirs):
                    rows = self._columns(board, [own, *filter(None, theirs)], here, source.name)
                    parts.setdefault(board.suffix, []).append(rows)
        for suffix, found in parts.items():
            self._tasks[suffix].add(found)

    def _scored(self, number: int, batch: Batch) -> dict[str, Scored]:
        model = self._models[number]
        model.network.eval()
        raw, targets = model.forward(batch).raw, targets_of(batch)
        return {board.suffix: board.scored(raw, targets) for board in self._boards[number]}

    def _columns(
        self, board: Scoreboard, scored: Sequence[Scored], about: Columns, name: str
    ) -> Columns:
        own = scored[0]
        if board.suffix not in self._tasks:
            kinds = set(own.kinds).intersection(*(other.kinds for other in scored))
            self._tasks[board.suffix] = TaskRows(board.suffix, measures_of(board.measures, kinds))
        if not all(torch.equal(own.labels, other.labels) for other in scored):
            raise DataError(
                f"{name}: the models take different values for the label {own.label}, so their"
                " metrics cannot be compared. Declare the label alike in both."
            )
        measures = self._tasks[board.suffix].measures
        tensors = {"label": own.labels} | {f"key/{key}": it for key, it in own.keys.items()}
        for kind in {measure.reads for measure in measures}:
            tensors |= {f"{at}/{kind}": one.score(kind) for at, one in enumerate(scored)}
        about = about if own.rows is None else chosen(about, own.rows.numpy(force=True))
        return about | {key: values.numpy(force=True) for key, values in tensors.items()}


def _counterpart(suffix: str, task: Scored, others: dict[str, Scored]) -> Scored | None:
    """The task of that name or, failing that, the only one that has that label."""
    alike = [other for other in others.values() if other.label == task.label]
    if suffix in others:
        return others[suffix]
    return alike[0] if len(alike) == 1 else None
