"""From Python and Arrow values to columns. A value that does not fit its field is refused."""

import math
import reprlib
from array import array as python_array
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.errors import InputError
from shardrec.records.columns import Column, first_invalid_text
from shardrec.records.schema import (
    NUMBER_TYPES,
    Field,
    Schema,
    is_list,
    stored_type,
)

_ACCEPTED: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["float32", "float64"], (float, int, np.floating, np.integer)),
    "bytes": (bytes, bytearray),
}
NO_NULLS = "the value is missing, and MindRecord has no nulls. Fill it in"


class BadValue(Exception):
    """A fault in the row numbered `row` within a piece."""

    def __init__(self, row: int, cause: str, field: str = "") -> None:
        self.row, self.cause, self.field = int(row), cause, field


class Piece(NamedTuple):
    """Rows by column. A column is an Arrow array or a list of Python values."""

    columns: dict[str, Any]
    rows: int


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
                raise BadValue(0, NO_NULLS)
            values = piece.columns[name]
            convert = _from_python if isinstance(values, list) else _from_arrow
            columns[name] = convert(field, values)
        except BadValue as fault:
            raise BadValue(fault.row, fault.cause, name) from None
    return columns


def single_row(row: Mapping[str, Any], schema: Schema, called: str) -> dict[str, Column]:
    """The schema's fields of one row, as the decoders would give them."""
    try:
        columns = to_columns(Piece({name: [row.get(name)] for name in schema.fields}, 1), schema)
    except BadValue as fault:
        raise InputError(f"{called}, field {fault.field}: {fault.cause}.") from None
    return {
        name: Column(values, None if offsets is None else offsets.astype(np.int32))
        for name, (values, offsets) in columns.items()
    }


def wrong_type(field: Field, row: int, value: Any) -> BadValue:
    if value is None:
        return BadValue(row, NO_NULLS, field.name)
    found = f"{reprlib.repr(value)} ({getattr(value, 'dtype', type(value).__name__)})"
    return BadValue(row, f"found {found}, but the field is {field}. Convert it", field.name)


def _from_python(field: Field, values: list[Any]) -> Column:
    if field.shape:
        return _from_python_arrays(field, values)
    with suppress(TypeError, OverflowError, UnicodeError):
        return _from_plain_python(field, values)
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    for row, value in enumerate(plain):
        try:
            _from_plain_python(field, [value])
        except TypeError:
            raise wrong_type(field, row, value) from None
        except (OverflowError, UnicodeError, BadValue):
            raise _out_of_range(field, row, value) from None
    return _from_plain_python(field, plain)


def _from_plain_python(field: Field, values: list[Any]) -> Column:
    """Quick, but its errors name no row."""
    if field.dtype.kind == "i":
        return Column(_cast(field, np.asarray(python_array("q", values)), None))
    if field.type == "string":
        text = "".join(values)
        data, parts = text.encode(), values if text.isascii() else map(str.encode, values)
    elif not all(issubclass(kind, _ACCEPTED[field.type]) for kind in set(map(type, values))):
        raise TypeError
    elif field.type == "bytes":
        data, parts = b"".join(values), values
    else:
        return Column(_cast(field, np.asarray(python_array("d", values)), None))
    sizes = np.fromiter(map(len, parts), np.int64, len(values))
    return Column(np.frombuffer(data, np.uint8), np.append(0, sizes.cumsum()))


def _from_python_arrays(field: Field, values: list[Any]) -> Column:
    try:  # The usual case: arrays of the field's type, which differ at most in their length.
        joined = np.concatenate(values, dtype=field.dtype, casting="no")
    except (TypeError, ValueError):
        values = [_as_array(field, row, value) for row, value in enumerate(values)]
        joined = np.concatenate(values)
    counts = np.fromiter(map(len, values), np.int64, len(values)) * math.prod(joined.shape[1:])
    return Column(joined.ravel(), _offsets(field, counts))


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
    whole = array
    offsets: np.ndarray | None = None  # Where each row starts at this depth.
    levels = []
    while True:
        if array.null_count:
            raise BadValue(_row_of(array.is_null().index(True).as_py(), offsets), NO_NULLS)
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
        if field.type == "string" and (bad_row := first_invalid_text(array)) is not None:
            raise BadValue(bad_row, "the text is not UTF-8. Convert it, or store it as bytes")
        array = array.cast("large_binary")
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
