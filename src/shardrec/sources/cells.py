"""Columns of any type become columns of the declared type, with defaults for empty cells."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.kernels.hashing import fingerprint_strings
from shardrec.sources.ordinary_types import ordinary, ordinary_type

TYPES = {
    "STRING": pa.string(),
    "INT32": pa.int32(),
    "INT64": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "BOOL": pa.bool_(),
}
# In a number column these stand for an empty cell. In a text column they are text.
EMPTY_WORDS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"]

_EMPTY_FOLDED = {word.lower() for word in EMPTY_WORDS}
_TRUTHS = {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,9})?|inf|infinity)", re.ASCII)
EXACT_IN_FLOAT = 2**53

Faults = dict[int, str]
"""For each row that cannot be read, the cause and the way out."""


@dataclass(frozen=True)
class Field:
    """A declared column. `default` is the Python value that an empty cell stands for."""

    name: str
    type: pa.DataType
    default: Any
    time_format: str = ""
    empty_values: tuple[str, ...] = ()
    ignored_characters: str = ""
    decimal_comma: bool = False

    @property
    def is_respelled(self) -> bool:
        """Whether its numbers are written in a way that Arrow would refuse, or misread."""
        return bool(self.empty_values or self.ignored_characters or self.decimal_comma)

    @cached_property
    def filler(self) -> pa.Scalar:
        return pa.scalar(self.default, self.type)

    @property
    def type_name(self) -> str:
        return next(name for name, kind in TYPES.items() if kind == self.type)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def list_offsets(column: pa.Array) -> np.ndarray:
    """Where each list starts in `column.flatten()`. A null list is empty."""
    offsets = np.zeros(len(column) + 1, np.int32)
    np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy(), out=offsets[1:])
    return offsets


def typed_as(found: pa.DataType, field: Field) -> pa.DataType:
    """The type that `coerce` gives a column. Raises ValueError if no field can hold it."""
    found = ordinary_type(found)
    item = found.value_type if is_list(found) else found
    while pa.types.is_fixed_size_list(item):
        item = item.value_type
    if pa.types.is_nested(item):
        raise ValueError(
            f"field {field.name} holds {found}, but a field takes plain values or flat lists. "
            "Flatten the column."
        )
    return pa.list_(field.type) if is_list(found) else field.type


def text_buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offsets_buffer, data_buffer = text.buffers()
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets = np.frombuffer(offsets_buffer or bytes(4), np.int32, len(text) + 1, 4 * text.offset)
    # Numba would compile a kernel once for buffers that can be written and once for the others.
    data.flags.writeable = offsets.flags.writeable = False
    return data, offsets


def fingerprints(text: pa.Array) -> np.ndarray:
    out = np.empty(len(text), np.uint64)
    fingerprint_strings(*text_buffers(text), out)
    return out


def nan_as_null(column: pa.Array) -> pa.Array:
    if not pa.types.is_floating(column.type):
        return column
    return pc.if_else(pc.is_nan(column), pa.scalar(None, column.type), column)


def show(text: str) -> str:
    """A user's text, quoted and cut to fit a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def parse_cell(text: str, kind: pa.DataType) -> int | float | bool | None:
    """One cell of a number or bool column; None if empty. The faster roads agree with this one."""
    word = text.strip().lower()
    if word in _EMPTY_FOLDED:
        return None
    if word.lstrip("+-") == "nan":  # A float keeps it, since EasyRec gives it the last bucket.
        return float("nan") if pa.types.is_floating(kind) else None
    word = _TRUTHS.get(word, word)
    number = Decimal(word) if _NUMBER.fullmatch(word) else None
    if kind == pa.bool_():
        if number not in (0, 1):
            raise ValueError(f"{show(text)} is not true, false, 1 or 0")
        return bool(number)
    if number is None:
        raise ValueError(f"{show(text)} is not a number")
    if pa.types.is_floating(kind):
        return float(word)
    if not -(2 ** (kind.bit_width - 1)) <= number < 2 ** (kind.bit_width - 1):
        raise ValueError(f"{show(text)} is out of range for {kind.bit_width} bits")
    if number != int(number):
        raise ValueError(f"{show(text)} is not a whole number")
    return int(number)


def coerce(column: pa.Array, field: Field, faults: Faults) -> pa.Array:
    """The column in the field's type, or as lists of it, with no nulls.

    A row that does not fit gets the default and an entry in `faults`.
    """
    if column.type != field.type:
        if is_list((column := ordinary(column)).type):
            return _coerce_lists(column, field, faults)
        column = _convert(column, field, faults)
    if "NaN" in field.empty_values:
        column = nan_as_null(column)
    if column.null_count:
        column = pc.coalesce(column, field.filler)
    if field.default and pa.types.is_string(field.type):
        offsets = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)
        if (offsets[1:] == offsets[:-1]).any():
            column = pc.if_else(pc.equal(column, ""), field.filler, column)
    return column


def _coerce_lists(column: pa.Array, field: Field, faults: Faults) -> pa.Array:
    offsets, items = list_offsets(column), column.flatten()
    while is_list(items.type):  # An array of fixed shape, read row by row.
        offsets, items = list_offsets(items)[offsets], items.flatten()
    item_faults: Faults = {}
    items = coerce(items, field, item_faults)
    for item, cause in item_faults.items():
        faults.setdefault(int(np.searchsorted(offsets, item, side="right")) - 1, cause)
    return pa.ListArray.from_arrays(offsets, items)


def _convert(column: pa.Array, field: Field, faults: Faults) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if column.type == pa.float16() else column
        column = column if pa.types.is_floating(field.type) else nan_as_null(column)
    if pa.types.is_string(field.type):
        return _as_text(column, field, faults)
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if pa.types.is_boolean(column.type) or (is_number and field.type != pa.bool_()):
        with suppress(pa.ArrowInvalid):
            # A float may round an integer; an integer has to hold its value exactly.
            return column.cast(field.type, safe=not pa.types.is_floating(field.type))
    return _parse(_as_text(column, field, faults), field, faults)


def as_text(column: pa.Array) -> pa.Array:
    """Values as a text file would hold them. Raises ArrowInvalid at bytes that are not UTF-8."""
    if pa.types.is_floating(column.type):
        # pandas turns ids into floats when one is missing. Arrow would spell a long one 1e+15.
        small = pc.less(pc.abs(column.cast(pa.float64())), float(2**63))
        whole = pc.and_(small, pc.equal(pc.floor(column), column))
        digits = column.cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, column.cast(pa.string()))
    return column.cast(pa.string())


def _as_text(column: pa.Array, field: Field, faults: Faults) -> pa.Array:
    try:
        return as_text(column)
    except pa.ArrowInvalid:
        cells = column.to_pylist()
    for row, cell in enumerate(cells):
        try:
            cells[row] = cell and cell.decode()
        except UnicodeDecodeError:
            cells[row] = None
            cure = "Store it as text, or for a text file set data_config.encoding."
            faults.setdefault(row, f"field {field.name}: its bytes are not UTF-8. {cure}")
    return pa.array(cells, pa.string())


def _respelled(text: pa.Array, field: Field) -> pa.Array:
    is_empty = pc.is_in(pc.utf8_trim_whitespace(text), pa.array(field.empty_values, pa.string()))
    text = pc.if_else(is_empty, "", text)
    for character in field.ignored_characters:
        text = pc.replace_substring(text, character, "")
    return pc.replace_substring(text, ",", ".") if field.decimal_comma else text


def _parse(text: pa.Array, field: Field, faults: Faults) -> pa.Array:
    text = _respelled(text, field) if field.is_respelled else text
    trimmed = pc.ascii_trim_whitespace(text)
    empty = pc.is_in(trimmed, pa.array(EMPTY_WORDS))
    trimmed = pc.if_else(empty, pa.scalar(None, pa.string()), trimmed)
    if pa.types.is_integer(field.type):
        with suppress(pa.ArrowInvalid):
            numbers = trimmed.cast(pa.float64())  # Takes 3.0 and +7.
            if (pc.max(pc.abs(numbers)).as_py() or 0) < EXACT_IN_FLOAT:
                return numbers.cast(field.type)
    with suppress(pa.ArrowInvalid):
        return trimmed.cast(field.type)
    return _parse_distinct(text, field, faults)


def _parse_distinct(text: pa.Array, field: Field, faults: Faults) -> pa.Array:
    encoded = text.dictionary_encode()
    values, causes = [], {}
    for code, cell in enumerate(encoded.dictionary.to_pylist()):
        try:
            values.append(parse_cell(cell, field.type))
        except ValueError as error:
            values.append(None)
            causes[code] = (
                f"field {field.name}: {error}. Correct the cell, or change the field's "
                f"input_type, which is {field.type_name}."
            )
    codes = encoded.indices.fill_null(-1).to_numpy()
    for row in np.flatnonzero(np.isin(codes, list(causes))).tolist():
        faults.setdefault(row, causes[codes[row]])
    return pa.array(values, field.type).take(encoded.indices)
