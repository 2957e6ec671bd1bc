"""A table in memory as a place to train on or evaluate, for the length of one call."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pyarrow as pa

from shardrec.errors import DataError, InputError
from shardrec.sources.arrow_batches import ArrowBatches, digest_of, sliced
from shardrec.sources.conforming import as_arrow
from shardrec.sources.reader import Request, Selection
from shardrec.sources.source import IN_MEMORY, LENT, Source, no_rows


@contextmanager
def as_path(data: Any, name: str) -> Iterator[str]:
    """A path, "" for None, or for a table a path that names it for as long as this lasts."""
    if data is None or isinstance(data, str | os.PathLike):
        yield os.fspath(data or "")
        return
    before = LENT.set({**LENT.get({}), IN_MEMORY + name: _Table(data, name)})
    try:
        yield IN_MEMORY + name
    finally:
        LENT.reset(before)


@dataclass(frozen=True, eq=False)
class _Table:
    """An Arrow table, a pandas frame, a list of dicts or a dict of lists."""

    data: Any
    name: str

    def open(self, request: Request) -> Source:
        table = self._as_arrow(request)
        # Batches of one size, so that the order of rows does not depend on the table's chunks.
        batches = list(sliced(table.combine_chunks().to_batches()))
        if not batches:
            raise no_rows(self.name)
        starts = [0, *accumulate(map(len, batches))]
        reader = ArrowBatches(
            self.name,
            request,
            table.schema,
            lambda split: (starts[split], [batches[split]]),
            len(batches),
            len(table),
        )
        samples = [batches[0], batches[len(batches) // 2], batches[-1][-1:]]
        return Source(self.name, request.layout, [reader], digest_of(len(table), samples))

    def _as_arrow(self, request: Request) -> pa.Table:
        """Only the columns that are asked for."""
        data, name = self.data, self.name
        if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            keys = dict.fromkeys(key for row in data for key in row)
            data = {key: [row.get(key) for row in data] for key in keys}
        if isinstance(data, pa.Table | pa.RecordBatch):
            found = list(zip(data.schema.names, data.columns, strict=True))
        elif isinstance(data, Mapping) or (hasattr(data, "iloc") and hasattr(data, "columns")):
            found = [(str(key), values) for key, values in data.items()]
        else:
            raise InputError(
                f"{name}: cannot read rows from {type(data).__name__}. Give paths, an Arrow table, "
                "a pandas DataFrame, a list of dicts or a dict of lists."
            )
        if not found:
            raise no_rows(name)
        columns = {}
        for place in Selection.by_name(request, [key for key, _ in found], name).places:
            key, values = found[place]
            if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
                raise DataError(f"{name}: column {key} is a single value. Give a list of values.")
            if not isinstance(values, pa.ChunkedArray):
                values = as_arrow(values, key, lambda row: f"{name}, row {row + 1}")
            columns[key] = values
        try:
            return pa.table(columns)
        except pa.ArrowInvalid as error:
            raise DataError(f"{name}: the columns differ in length: {error}") from None
