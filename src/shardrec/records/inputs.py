"""From what users write (rows, Arrow, pandas) to columns. A value that does not fit is refused."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.errors import InputError
from shardrec.records.columns import Column
from shardrec.records.schema import (
    NUMBER_TYPES,
    Field,
    Schema,
    define_from_arrow,
    is_list,
    refuse_repeats,
    stored_type,
)

_STREAMED_ROWS = 1024
_INTEGERS = (int, np.integer, np.bool_)
_ACCEPTED: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["int32", "int64"], _INTEGERS),
    **dict.fromkeys(["float32", "float64"], (float, np.floating, *_INTEGERS)),
    "string": (str,),
    "bytes": (bytes, bytearray, memoryview),
}
_NO_NULLS = "the value is missing, and MindRecord has no nulls. Fill it in"


class BadValue(Exception):
    """A fault in the row numbered `row` within a piece."""

    def __init__(self, row: int, cause: str, field: str = "") -> None:
        self.row, self.cause, self.field = int(row), cause, field


class Piece(NamedTuple):
    """Rows by column. A column is an Arrow array or a list of Python values."""

    columns: dict[str, Any]
    rows: int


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
                more = None if isinstance(data, list | tuple) else _STREAMED_ROWS - 1
                yield _from_rows([first, *islice(items, more)])
            else:
                yield from pieces(first)
    else:
        raise InputError(
            f"Cannot write {reprlib.repr(data)}. Give dicts, Arrow tables or pandas data frames."
        )


def _from_rows(rows: list[Any]) -> Piece:
    try:
        if len(set(map(len, rows))) == 1:
            return Piece({name: list(map(itemgetter(name), rows)) for name in rows[0]}, len(rows))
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
            raise BadValue(0, _NO_NULLS, name)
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


def to_columns(piece: Piece, schema: Schema) -> dict[str, Column]:
    """Columns as the encoders take them: contiguous, of the fields' types, with int64 offsets."""
    for name, values in piece.columns.items():
        if name not in schema.fields:
            given = (row for row, value in enumerate(values) if value is not None)
            cause = "the schema has no such field. Add it there, or leave it out"
            raise BadValue(next(given, 0), cause, name)
    columns = {}
    for name, field in schema.fields.items():
        try:
            if name not in piece.columns:
                raise BadValue(0, _NO_NULLS)
            values = piece.columns[name]
            convert = _from_python if isinstance(values, list) else _from_arrow
            columns[name] = convert(field, values)
        except BadValue as fault:
            raise BadValue(fault.row, fault.cause, name) from None
    return columns


def wrong_type(field: Field, row: int, value: Any) -> BadValue:
    if value is None:
        return BadValue(row, _NO_NULLS, field.name)
    found = f"{reprlib.repr(value)} ({getattr(value, 'dtype', type(value).__name__)})"
    return BadValue(row, f"found {found}, but the field is {field}. Convert it", field.name)


def _from_python(field: Field, values: list[Any]) -> Column:
    if field.shape:
        return _from_python_arrays(field, values)
    accepted, kinds = _ACCEPTED[field.type], set(map(type, values))
    if not all(issubclass(kind, accepted) for kind in kinds):
        row = next(row for row, value in enumerate(values) if not isinstance(value, accepted))
        raise wrong_type(field, row, values[row])
    if not kinds <= {int, float, str, bytes}:
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
    try:
        if field.type in NUMBER_TYPES:
            return Column(_cast(field, np.array(values, _widest(field)), None))
        return _from_arrow(field, pa.array(values, _widest(field)))
    except (OverflowError, UnicodeError):
        for row, value in enumerate(values):
            try:
                value.encode() if isinstance(value, str) else np.array(value, _widest(field))
            except (OverflowError, UnicodeError):
                raise _out_of_range(field, row, value) from None
        raise


def _widest(field: Field) -> str:
    wider = {"int32": "int64", "float32": "float64", "string": "large_string"}
    return "large_binary" if field.type == "bytes" else wider.get(field.type, field.type)


def _from_python_arrays(field: Field, values: list[Any]) -> Column:
    dtype = field.dtype
    arrays = [
        value if type(value) is np.ndarray and value.dtype == dtype and value.ndim
        else _as_array(field, row, value)
        for row, value in enumerate(values)
    ]  # fmt: skip
    offsets = _offsets(field, np.array([array.size for array in arrays], np.int64))
    return Column(np.concatenate(arrays, axis=None), offsets)


def _as_array(field: Field, row: int, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError:
        raise wrong_type(field, row, value) from None
    if not array.ndim or (array.size and array.dtype.kind not in "biu" + field.dtype.kind):
        raise wrong_type(field, row, value)
    try:
        return _cast(field, array.ravel(), None)
    except BadValue as fault:
        raise BadValue(row, fault.cause) from None


def _from_arrow(field: Field, array: pa.Array) -> Column:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    whole, offsets, levels = array, None, []
    while True:
        if array.null_count:
            raise BadValue(_row_of(array.is_null().index(True).as_py(), offsets), _NO_NULLS)
        if not is_list(array.type):
            break
        lengths = array.value_lengths().to_numpy()
        levels.append((lengths, offsets))
        ends = np.append(0, lengths.cumsum(dtype=np.int64))
        offsets, array = ends if offsets is None else ends[offsets], array.flatten()
    stored = stored_type(array.type) or ""
    fits = stored[:3] == field.type[:3] or (stored[:3], field.type[:3]) == ("int", "flo")
    if (len(array) and not fits) or len(levels) not in {len(field.shape), bool(field.shape)}:
        raise BadValue(0, f"found {whole.type}, but the field is {field}. Convert the column")
    if field.type not in NUMBER_TYPES:
        array = array.cast(_widest(field))
        _, ends, data = array.buffers()
        offsets = np.frombuffer(ends, np.int64, len(array) + 1, 8 * array.offset)
        return Column(np.frombuffer(data or b"", np.uint8), offsets)
    if offsets is not None:
        if len(levels) > 1:
            _check_nesting(field, levels)
        _offsets(field, np.diff(offsets))
    return Column(_cast(field, array.to_numpy(zero_copy_only=False), offsets), offsets)


def _check_nesting(field: Field, levels: list[tuple[np.ndarray, np.ndarray | None]]) -> None:
    for axis, (size, (lengths, offsets)) in enumerate(zip(field.shape, levels, strict=True)):
        siblings = math.prod(field.shape[:axis])
        wanted = size if size > 0 else lengths[::siblings].repeat(siblings)
        if (wrong := lengths != wanted).any():
            cause = f"its nested lists do not have the shape {list(field.shape)}. Pad or cut them"
            raise BadValue(_row_of(int(wrong.argmax()), offsets), cause)


def _offsets(field: Field, counts: np.ndarray) -> np.ndarray:
    wrong = counts % field.unit != 0 if -1 in field.shape else counts != field.unit
    if wrong.any():
        row = int(wrong.argmax())
        cause = f"{counts[row]} elements do not fit the shape {list(field.shape)}. Pad or cut them"
        raise BadValue(row, cause)
    return np.append(0, counts.cumsum())


def _cast(field: Field, values: np.ndarray, offsets: np.ndarray | None) -> np.ndarray:
    with np.errstate(over="ignore"):
        cast = np.ascontiguousarray(values, field.dtype)
    if cast.dtype != values.dtype and values.size:
        lost = cast != values if field.dtype.kind == "i" else np.isinf(cast) != np.isinf(values)
        if lost.any():
            item = int(lost.argmax())
            raise _out_of_range(field, _row_of(item, offsets), values[item].item())
    return cast


def _out_of_range(field: Field, row: int, value: Any) -> BadValue:
    return BadValue(row, f"{field.type} cannot hold {reprlib.repr(value)}. Change one of the two")


def _row_of(item: int, offsets: np.ndarray | None) -> int:
    return item if offsets is None else int(offsets.searchsorted(item, "right")) - 1
