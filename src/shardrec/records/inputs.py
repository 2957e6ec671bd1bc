"""What users write (dicts, Arrow, pandas) as pieces of rows, and the schema that these imply."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.errors import InputError
from shardrec.records.schema import (
    Schema,
    define_from_arrow,
    refuse_repeats,
)
from shardrec.records.values import NO_NULLS, BadValue, Piece

_PIECE_ROWS, _PIECE_BYTES = 2048, 4 << 20  # Dicts are converted in pieces that stay in the cache.


def pieces(data: Any) -> Iterator[Piece]:
    if isinstance(data, pa.Table):
        empty = pa.RecordBatch.from_pylist([], data.schema)
        yield from chain.from_iterable(map(pieces, data.to_batches() or [empty]))
    elif isinstance(data, pa.RecordBatch):
        refuse_repeats(data.schema.names)
        yield Piece(dict(zip(data.schema.names, data.columns, strict=True)), len(data))
    elif type(data).__module__.partition(".")[0] == "pandas" and data.ndim == 2:
        yield _from_frame(data)
    elif isinstance(data, Mapping):
        yield _from_rows([data])
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
        items = iter(data)
        for first in items:
            if isinstance(first, Mapping):
                size = sum(map(_size, first.values()))
                more = min(_PIECE_ROWS - 1, _PIECE_BYTES // (size + 1))
                yield _from_rows([first, *islice(items, more)])
            else:
                yield from pieces(first)
    else:
        raise InputError(
            f"Cannot write {reprlib.repr(data)}. Give dicts, Arrow tables or pandas data frames."
        )


def _size(value: Any) -> int:
    return len(value) if isinstance(value, bytes | str | list) else getattr(value, "nbytes", 8)


def _from_rows(rows: list[Any]) -> Piece:
    try:
        if len(set(map(len, rows))) == 1 and len(rows[0]) > 1:
            cells, width = list(chain.from_iterable(map(itemgetter(*rows[0]), rows))), len(rows[0])
            return Piece({name: cells[at::width] for at, name in enumerate(rows[0])}, len(rows))
    except (LookupError, TypeError):
        pass
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise BadValue(number, f"found {reprlib.repr(row)}. Give a dict for each row")
    names = dict.fromkeys(chain.from_iterable(rows))
    return Piece({name: [row.get(name) for row in rows] for name in names}, len(rows))


def _from_frame(frame: Any) -> Piece:
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # A named index holds data.
    refuse_repeats(frame.columns)
    columns = {}
    for name, series in frame.items():
        if not isinstance(series.dtype, np.dtype):
            array = pa.array(series)
            columns[name] = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        elif series.dtype.kind in "biufmM":
            columns[name] = pa.array(series.to_numpy())  # NaN stays a number, not a null.
        else:
            columns[name] = series.tolist()
    return Piece(columns, len(frame))


def infer_schema(piece: Piece) -> Schema:
    return Schema({name: _define(name, values) for name, values in piece.columns.items()})


def _define(name: str, values: Any) -> dict[str, Any]:
    if isinstance(values, list):
        present = [value for value in values if value is not None]
        if not present:
            raise BadValue(0, NO_NULLS, name)
        try:
            if isinstance(present[0], np.ndarray | list | tuple):
                arrays = [array for array in map(np.asarray, present) if array.size]
                arrays = arrays or [np.asarray(present[0])]
                kind = pa.from_numpy_dtype(np.result_type(*{array.dtype for array in arrays}))
                for size in reversed((-1, *arrays[0].shape[1:])[: arrays[0].ndim]):
                    kind = pa.list_(kind, size)
            else:
                kind = pa.infer_type(present[:1])
                if pa.types.is_integer(kind) and any(isinstance(v, float) for v in present):
                    kind = pa.float64()
        except (ValueError, TypeError, NotImplementedError):
            raise BadValue(0, "its type cannot be inferred. Give a schema", name) from None
        return define_from_arrow(name, kind)
    definition = define_from_arrow(name, values.type)
    shape = definition.get("shape", [])
    for axis in range(len(shape) - 1):  # Only one dimension can vary: the first rows fix the rest.
        values = values.flatten()
        if -1 in shape[: axis + 1] and len(values) and values[0].is_valid:
            shape[axis + 1] = len(values[0])
    return definition
