"""A field's values for a run of rows, and their forms in Arrow and in Python."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.records.schema import Field


class Column(NamedTuple):
    """Row i is values[i] for a single number, and otherwise values[offsets[i]:offsets[i + 1]]."""

    values: np.ndarray
    offsets: np.ndarray | None = None

    def rows(self, start: int, stop: int) -> "Column":
        if self.offsets is None:
            return Column(self.values[start:stop])
        return Column(self.values, self.offsets[start : stop + 1])


def allocate(size: int) -> np.ndarray:
    """Bytes from Arrow's pool, which keeps its pages; NumPy's would be faulted in every time."""
    return np.frombuffer(pa.allocate_buffer(size), np.uint8)


def to_arrow(field: Field, column: Column) -> pa.Array:
    """Wrap a decoded column, whose offsets are int32 and start at 0, without copying."""
    values, offsets = column
    kind, data = field.arrow_type, pa.py_buffer(values)
    if offsets is None:
        return pa.Array.from_buffers(kind, len(values), [None, data], 0)
    if not field.shape:
        return pa.Array.from_buffers(kind, len(offsets) - 1, [None, pa.py_buffer(offsets), data], 0)
    array = pa.Array.from_buffers(pa.type_for_alias(field.type), len(values), [None, data], 0)
    for axis, size in reversed(list(enumerate(field.shape))):
        if size > 0:
            array = pa.FixedSizeListArray.from_arrays(array, size)
            continue
        if field.unit > 1:
            lengths = np.repeat(np.diff(offsets) // field.unit, math.prod(field.shape[:axis]))
            offsets = np.append(0, lengths).cumsum(dtype=np.int32)
        array = pa.ListArray.from_arrays(to_arrow(Field("", "int32"), Column(offsets)), array)
    return array


def first_invalid_text(strings: pa.Array) -> int | None:
    """Arrow takes it on trust that strings are UTF-8, also when it reads them from Parquet."""
    try:
        strings.validate(full=True)
    except ValueError:
        values = enumerate(strings.cast("large_binary").to_pylist())
        return next(row for row, value in values if value.decode(errors="ignore").encode() != value)
    return None


def to_python(field: Field, column: Column) -> list[Any]:
    """Numbers, strings and bytes as Python's own, and arrays as shaped NumPy arrays."""
    values, offsets = column
    if offsets is None:
        return values.tolist()
    bounds = pairwise(offsets.tolist())
    if field.shape:
        return [values[start:stop].reshape(field.shape).copy() for start, stop in bounds]
    if field.type == "bytes":
        return [values[start:stop].tobytes() for start, stop in bounds]
    if len(offsets) > 64:  # Arrow is quicker for each string, but slower to start.
        return to_arrow(field, column).to_numpy(zero_copy_only=False).tolist()
    text = values.tobytes()
    return [text[start:stop].decode() for start, stop in bounds]
