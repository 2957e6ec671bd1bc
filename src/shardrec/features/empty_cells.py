"""Finding the cells that were empty, which a source would fill with their fields' defaults."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.features import cells
from shardrec.sources import Field, Layout
from shardrec.sources.cells import list_offsets


def marking(layout: Layout) -> Layout:
    """A layout under which a source puts a mark in each empty cell."""
    fields = {name: replace(field, default=_mark(field)) for name, field in layout.fields.items()}
    return replace(layout, fields=fields)


def empty_cells(
    marked: pa.RecordBatch, joined: pa.RecordBatch, layout: Layout, columns: Iterable[str]
) -> dict[str, np.ndarray]:
    """A flag for each row, by column. `joined` is the same rows with the side tables' columns."""
    in_files = set(marked.schema.names)
    return {
        name: _is_empty(marked[name], layout.fields[name])
        if name in in_files
        else _is_default(joined[name], layout.fields[name])
        for name in columns
    }


def _mark(field: Field) -> Any:
    """A default by which an empty cell can be told from a full one. A bool has none to spare."""
    if pa.types.is_integer(field.type):
        return 1 - 2 ** (field.type.bit_width - 1)
    if pa.types.is_floating(field.type):
        return float("nan")
    return "" if field.type == pa.string() else field.default


def _is_empty(column: pa.Array, field: Field) -> np.ndarray:
    if pa.types.is_list(column.type):
        return np.diff(list_offsets(column)) == 0
    if column.type == pa.string():
        return cells.is_empty(column)
    if column.type == pa.bool_():
        return np.zeros(len(column), bool)
    numbers = column.to_numpy()
    return np.isnan(numbers) if numbers.dtype.kind == "f" else numbers == _mark(field)


def _is_default(column: pa.Array, field: Field) -> np.ndarray:
    """A side table has its defaults in place already, for empty cells and for missing keys."""
    if pa.types.is_list(column.type):
        return _is_empty(column, field)
    return pc.equal(column, field.filler).to_numpy(zero_copy_only=False)


def unmarked(table: pa.RecordBatch, layout: Layout) -> pa.RecordBatch:
    """With the declared defaults in place of the marks."""

    def filled(column: pa.Array, field: Field) -> pa.Array:
        if pa.types.is_list(column.type):
            return pa.ListArray.from_arrays(list_offsets(column), filled(column.flatten(), field))
        if field.default == _mark(field) or not (empty := _is_empty(column, field)).any():
            return column
        return pc.if_else(empty, field.filler, column)

    return pa.record_batch({n: filled(table[n], layout.fields[n]) for n in table.schema.names})
