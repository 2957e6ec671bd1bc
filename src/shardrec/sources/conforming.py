"""Rows from Arrow, pandas, a list of dicts or a dict of lists, in their declared types."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError, InputError
from shardrec.sources.cells import Faults, Field, coerce, typed_as
from shardrec.sources.layout import Layout
from shardrec.sources.names import match_names
from shardrec.sources.reader import Locate, Request, Selection, batch_of

_LISTS = (list, tuple, np.ndarray)
_PLAIN: dict[int, set[type]] = {
    pa.string().id: {NoneType, str},
    pa.int32().id: {NoneType, int},
    pa.int64().id: {NoneType, int},
    pa.float32().id: {NoneType, int, float},
    pa.float64().id: {NoneType, int, float},
    pa.bool_().id: {NoneType, bool},
}
_MAX_JOINED_ROWS = 2048
_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)


def _from_one(row: int) -> str:
    return f"row {row + 1}"


def conform(
    layout: Layout, data: Any, columns: Collection[str], locate: Locate = _from_one
) -> pa.RecordBatch:
    """The columns in their declared types, as a file of the same rows would give them."""
    names = list(dict.fromkeys(columns))
    if not layout.joins.fields.keys().isdisjoint(names):
        return _joined(layout, data, names, locate)
    found, count = _columns(layout, data, names)
    plain = _plain_columns([layout.fields[name] for name in names], found, count)
    faults: Faults = {}
    typed = []
    for name, values in zip(names, found, strict=True):
        if name in plain:
            typed.append(plain[name])
            continue
        field = layout.fields[name]
        column = _as_plain(values, field)
        if column is None:
            column = as_arrow(values, name, locate)
        if len(column) != count:
            raise DataError(
                f"column {name} has {len(column)} rows, but column {names[0]} has {count}."
            )
        if column.type != field.type:
            try:
                typed_as(column.type, field)
            except ValueError as error:
                raise DataError(str(error)) from None
        typed.append(coerce(column, field, faults))
    if faults:
        raise DataError(f"{locate(min(faults))}: {faults[min(faults)]}")
    return batch_of(typed, names, count)


def _joined(layout: Layout, data: Any, names: list[str], locate: Locate) -> pa.RecordBatch:
    """A side table's field is optional, and where it is given, so is its key."""
    joins = layout.joins
    if isinstance(data, list | tuple):
        found: Any = set().union(*(row for row in data if isinstance(row, dict | Mapping)))
    else:
        found = data.schema.names if hasattr(data, "schema") else getattr(data, "keys", list)()
    try:
        given = match_names(joins.with_keys(names), [str(name) for name in found])
    except ValueError as error:
        raise DataError(f"the input: {error}") from None
    rows = conform(layout.in_requests, data, [*given, *joins.without(given).sources(names)], locate)
    return joins.filled(rows, names).select(names)


def _columns(layout: Layout, data: Any, names: list[str]) -> tuple[list[Any], int]:
    def keys_for(found: Collection[Any]) -> Sequence[Any]:
        present = set(found)
        if len(present) == len(found) and present.issuperset(names):
            return names
        keys = list(found)
        request = Request(layout, tuple(names), ())
        selection = Selection.by_name(request, [str(key) for key in keys], "the input")
        return [keys[place] for place in selection.columns.values()]

    if isinstance(data, pa.Table | pa.RecordBatch):
        return [data.column(key) for key in keys_for(data.schema.names)], len(data)
    if isinstance(data, Mapping):
        columns = [data[key] for key in keys_for(data)]
        for name, values in zip(names, columns, strict=True):
            if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
                raise DataError(
                    f"column {name} is a single value. Give a list of values for each column, "
                    "or a list of rows."
                )
        return columns, len(columns[0]) if columns else 0
    if isinstance(data, list | tuple):
        if len(names) > 1 and set(map(type, data)) == {dict}:
            with suppress(KeyError):
                return list(zip(*map(itemgetter(*names), data), strict=True)), len(data)
        for number, row in enumerate(data, 1):
            if not isinstance(row, dict | Mapping):
                raise DataError(f"row {number}: found {type(row).__name__}, not named values.")
        keys = keys_for(dict.fromkeys(key for row in data for key in row)) if data else names
        return [[row.get(key) for row in data] for key in keys], len(data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return [data[key] for key in keys_for(list(data.columns))], len(data)
    raise InputError(
        f"Cannot read rows from {type(data).__name__}. "
        "Give an Arrow table, a pandas DataFrame, a list of dicts or a dict of lists."
    )


def _plain_columns(fields: Sequence[Field], found: Sequence[Any], rows: int) -> dict[str, pa.Array]:
    """Short columns of one type and default are converted as one, since calls cost the most."""
    alike = defaultdict(list)
    for field, values in zip(fields, found, strict=True):
        if type(values) in (list, tuple) and len(values) == rows <= _MAX_JOINED_ROWS:
            alike[field.type.id, repr(field.default)].append((field, values))
    columns: dict[str, pa.Array] = {}
    for members in alike.values():
        own, lists = zip(*members, strict=True)
        if (joined := _as_plain(list(chain.from_iterable(lists)), own[0])) is not None:
            joined = coerce(joined, own[0], {})
            columns |= {field.name: joined.slice(at * rows, rows) for at, field in enumerate(own)}
    return columns


def _as_plain(values: Any, field: Field) -> pa.Array | None:
    """A list of values of the declared type. Arrow takes far longer if it has to infer that."""
    if type(values) in (list, tuple) and set(map(type, values)) <= _PLAIN[field.type.id]:
        with suppress(*_UNCONVERTIBLE):
            return pa.array(values, field.type)
    return None


def as_arrow(values: Any, name: str, locate: Locate) -> pa.Array:
    """A column in whatever type holds all of its values."""
    if isinstance(values, np.ndarray) and values.ndim > 1:
        values = list(values)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except _UNCONVERTIBLE:
            return _mixed(list(values), name, locate)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _mixed(values: list[Any], name: str, locate: Locate) -> pa.Array:
    """Values of several types, as the text that a file would hold."""
    lists = sum(isinstance(value, _LISTS) for value in values)
    has_lists = lists > 0
    # Where lists and single values are mixed, the rarer kind is the one at fault.
    singles = sum(isinstance(v, str | int | float) and v != "" and v == v for v in values)
    cells: list[Any] = []
    for row, value in enumerate(values):
        try:
            if isinstance(value, _LISTS):
                if lists < singles:
                    raise ValueError("found a list, but other rows hold single values")
                cells.append([_text(item) for item in value])
            elif not has_lists or lists < singles:
                cells.append(_text(value))
            elif _text(value):
                raise ValueError("other rows hold lists, so this one must too")
            else:
                cells.append(None)
        except ValueError as error:
            raise DataError(f"{locate(row)}: field {name}: {error}.") from None
    return pa.array(cells, pa.list_(pa.string()) if has_lists else pa.string())


def _text(value: Any) -> str | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        value.encode()  # A lone surrogate, which JSON allows, is a ValueError.
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    if not isinstance(value, (*_LISTS, Mapping)):
        with suppress(*_UNCONVERTIBLE):
            return pa.scalar(value, from_pandas=True).cast(pa.string()).as_py()
    raise ValueError(f"found {type(value).__name__}, but a cell is text, a number or a flat list")
