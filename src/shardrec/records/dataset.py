"""An open set: rows by number, by value and in Arrow batches."""

import copy
import math
import operator
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.errors import InputError
from shardrec.records.columns import Column, to_arrow, to_python
from shardrec.records.discovery import StrPath, find_listed, find_matched, find_set
from shardrec.records.files import Files
from shardrec.records.permutation import as_positions
from shardrec.records.samplers import PADDING, Pad, Sampler, Step, value_order
from shardrec.records.schema import Field, Schema
from shardrec.records.shard import Shard
from shardrec.records.values import single_row

_BATCH_ROWS, _BATCH_BYTES = 32_768, 8 << 20
_NAN = math.nan  # One object, so that a dict takes all NaNs for one key.


def open(path: StrPath | Iterable[StrPath], columns: Iterable[str] | None = None) -> "Records":
    """Open the whole set that `path` belongs to or, given a list, just those files in order."""
    shards = find_set(path) if isinstance(path, str | os.PathLike) else find_listed(path)
    return Records(shards, columns)


def open_matches(paths: Iterable[StrPath], columns: Iterable[str] | None = None) -> "Records":
    """Open what a glob matched as one table: each set whole and once, passing over .db files."""
    return Records(find_matched(paths), columns)


class Records:
    """A sequence of rows, each a dict. It works from many threads, and as a PyTorch dataset.

    `select`, `where` and `sample` give views, which share the mapped files.
    """

    def __init__(self, shards: list[Shard], columns: Iterable[str] | None) -> None:
        self._files = Files(shards)
        self._choose(columns)
        self._steps: tuple[Step, ...] = ()
        self._padding: Mapping[str, Any] | None = None

    def __len__(self) -> int:
        return len(self._steps[-1]) if self._steps else self._files.rows

    def __repr__(self) -> str:
        return f"<Records: {len(self):,} rows of {len(self._fields)} columns in {self.paths[0]}>"

    @property
    def paths(self) -> list[Path]:
        return [shard.path for shard in self._files.shards]

    @property
    def schema(self) -> dict[str, dict[str, Any]]:
        """MindRecord's definitions of the columns."""
        definitions = self._files.schema.definitions()
        return {field.name: definitions[field.name] for field in self._fields}

    @property
    def arrow_schema(self) -> pa.Schema:
        return self._arrow_schema

    def info(self) -> dict[str, Any]:
        """What the headers say of the files, whatever this view selects."""
        shards = self._files.shards
        header = shards[0].header
        return {
            "rows": self._files.rows,
            "version": header.version,
            "description": header.description,
            "schema": header.schema.definitions(),
            "index_fields": list(header.index),
            "header_size": header.header_size,
            "page_size": header.page_size,
            "checksums": all(shard.header.checksums for shard in shards),
            "load_mode": self._files.mode,
            "shards": [{"path": str(shard.path), "rows": shard.header.rows} for shard in shards],
        }

    def __getitem__(self, position: int) -> dict[str, Any]:
        """Numbers, strings and bytes are Python's own, and arrays are NumPy's."""
        position = operator.index(position)
        if -len(self) <= position < 0:
            position += len(self)
        return self.__getitems__([position])[0]

    def __getitems__(self, positions: Iterable[int]) -> list[dict[str, Any]]:
        """Many rows at once. PyTorch's DataLoader calls this."""
        stored = self.positions(positions)
        real = stored != PADDING
        columns = self._files.store.read(stored[real], self._names)
        values = [to_python(field, columns[field.name]) for field in self._fields]
        rows = [dict(zip(self._names, row, strict=True)) for row in zip(*values, strict=True)]
        if len(rows) == len(stored):
            return rows
        found = iter(rows)
        padding = {field.name: to_python(field, it)[0] for field, it in self._padding_columns()}
        return [next(found) if is_real else copy.deepcopy(padding) for is_real in real]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        step = min(self._batch_size(), 1024)
        for start in range(0, len(self), step):
            yield from self.__getitems__(np.arange(start, min(start + step, len(self))))

    def take(self, positions: Iterable[int]) -> pa.RecordBatch:
        """The rows at these positions, in that order."""
        stored = self.positions(positions)
        real = None if self._padding is None else stored != PADDING
        columns = self._files.store.read(stored if real is None else stored[real], self._names)
        arrays = [to_arrow(field, columns[field.name]) for field in self._fields]
        if real is not None and not real.all():
            places = np.where(real, real.cumsum() - 1, real.sum())
            arrays = [
                pa.concat_arrays([array, to_arrow(*padding)]).take(places)
                for array, padding in zip(arrays, self._padding_columns(), strict=True)
            ]
        return pa.RecordBatch.from_arrays(arrays, schema=self.arrow_schema)

    def batches(
        self, batch_size: int | None = None, start: int = 0, threads: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows from `start` on, in order. Up to 4 threads decode ahead by default.

        By default a batch has 32,768 rows, or as many as make 8 MiB if that is fewer.
        """
        size = self._batch_size() if batch_size is None else batch_size
        threads = min(pa.cpu_count(), 4) if threads is None else threads
        if size < 1 or threads < 1 or start < 0:
            raise InputError("batch_size and threads must be at least 1, and start at least 0.")
        step = size * max(1, self._batch_size() // size)  # Batches are cut from a longer run.
        runs = (np.arange(at, min(at + step, len(self))) for at in range(start, len(self), step))
        decoded = map(self.take, runs) if threads == 1 else self._take_ahead(runs, threads)
        return (run.slice(at, size) for run in decoded for at in range(0, len(run), size))

    def _take_ahead(self, runs: Iterable[np.ndarray], threads: int) -> Iterator[pa.RecordBatch]:
        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[pa.RecordBatch]] = deque()
            for run in runs:
                ahead.append(pool.submit(self.take, run))
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def positions(self, places: Iterable[int] | None = None) -> np.ndarray:
        """Where this view's rows, or those at `places`, lie in the files. Padding rows give -1."""
        positions = np.arange(len(self)) if places is None else as_positions(places, len(self))
        for step in reversed(self._steps):
            if self._padding is None:
                positions = step[positions]
            else:
                positions, real = positions.copy(), positions != PADDING
                positions[real] = step[positions[real]]
        return positions

    def select(self, columns: Iterable[str]) -> "Records":
        view = copy.copy(self)
        view._choose(columns)
        return view

    def sample(self, *samplers: Sampler, epoch: int = 0) -> "Records":
        """The rows that the samplers give in this epoch, each working on the one before."""
        view = self
        for sampler in samplers:
            view = view._then(sampler._step(view, epoch))
            if isinstance(sampler, Pad):
                if view._padding is not None:
                    raise InputError("These rows are padded already. Use Pad once.")
                view._padding = sampler.row
                view._padding_columns()  # A bad row is refused now.
        return view

    def where(self, field: str, value: Any) -> "Records":
        """The rows whose scalar field equals `value`. Text is parsed if the field is a number."""
        import pyarrow.compute as pc

        wanted = _as_scalar(self._scalar_field(field), value)
        found, start = [np.empty(0, np.int64)], 0
        for (column,) in (batch.columns for batch in self.select([field]).batches()):
            same = pc.equal(column, wanted) if wanted.equals(wanted) else pc.is_nan(column)
            found.append(start + pc.indices_nonzero(same).to_numpy().astype(np.int64))
            start += len(column)
        return self._then(np.concatenate(found))

    def counts(self, field: str) -> dict[Any, int]:
        """The number of rows with each value of a scalar field, in the order of the values."""
        counts: Counter[Any] = Counter()
        for _, values, codes in self._classes(field):
            for value, count in zip(values, np.bincount(codes).tolist(), strict=True):
                counts[value] += count
        return {value: counts[value] for value in sorted(counts, key=value_order)}

    def _classes(self, field: str) -> Iterator[tuple[int, list[Any], np.ndarray]]:
        """For each batch: its start, its distinct values, and each row's place among them."""
        start = 0
        for batch in self.select([self._scalar_field(field).name]).batches():
            encoded = batch.column(0).dictionary_encode()
            values = [value if value == value else _NAN for value in encoded.dictionary.to_pylist()]
            yield start, values, encoded.indices.to_numpy()
            start += len(batch)

    def _by_shard(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows in each shard and, for a view, its places in the order of their shards."""
        sizes = np.array([shard.header.rows for shard in self._files.shards], np.int64)
        if not self._steps:
            return sizes, None
        shards = sizes.cumsum().searchsorted(self.positions(), "right")
        return np.bincount(shards, minlength=len(sizes)), np.argsort(shards, kind="stable")

    def _then(self, step: Step) -> "Records":
        view = copy.copy(self)
        view._steps = (*self._steps, step)
        return view

    def _choose(self, columns: Iterable[str] | None) -> None:
        self._fields = self._lookup(columns)
        self._names = tuple(field.name for field in self._fields)
        self._arrow_schema = pa.schema([(field.name, field.arrow_type) for field in self._fields])

    def _lookup(self, columns: Iterable[str] | None) -> tuple[Field, ...]:
        try:
            if fields := self._files.schema.select(columns):
                return tuple(fields)
            raise InputError("No column is selected. Name at least one.")
        except InputError as error:
            raise InputError(f"{self.paths[0]}: {error}") from None

    def _scalar_field(self, name: str) -> Field:
        (field,) = self._lookup([name])
        if field.is_blob:
            raise InputError(f"Field {name} is {field}. Look rows up by a number or a string.")
        return field

    def _padding_columns(self) -> list[tuple[Field, Column]]:
        columns = single_row(self._padding or {}, Schema(self.schema), "The padding row")
        return [(field, columns[field.name]) for field in self._fields]

    def _batch_size(self) -> int:
        sides = {field.is_blob for field in self._fields}
        size = sum(self._files.stored_bytes[side] for side in sides)
        return max(1, min(_BATCH_ROWS, _BATCH_BYTES * self._files.rows // max(size, 1)))


def _as_scalar(field: Field, value: Any) -> pa.Scalar:
    try:
        if value is None or (field.type == "string" and not isinstance(value, str)):
            raise TypeError
        if field.dtype.kind == "f":
            return pa.scalar(float(value), field.arrow_type)
        if field.dtype.kind == "i" and isinstance(value, str):
            value = int(value)
        return pa.scalar(value).cast(field.arrow_type)
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        raise InputError(f"Field {field.name} is {field}, and {value!r} is not.") from None
