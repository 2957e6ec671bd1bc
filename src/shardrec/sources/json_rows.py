"""A JSON list of rows straight to Arrow, with no Python object for each cell.

It takes only the commonest form: flat objects with the same keys in the same order, no escapes,
and values of their fields' own types. `conform` takes any other, and gives the same for these.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from shardrec.kernels import json_rows as kernels
from shardrec.sources.cells import Field, coerce

_MAX_KEYS = 4096


def _kinds_for(field: Field) -> int:
    if pa.types.is_boolean(field.type):
        return kernels.TRUTH
    if pa.types.is_floating(field.type):
        return kernels.INTEGER | kernels.DECIMAL
    return kernels.INTEGER | (kernels.TEXT if pa.types.is_string(field.type) else 0)


class JsonRows:
    """Reads some fields, from rows that have none of the `barred` keys."""

    def __init__(self, fields: Sequence[Field], barred: Collection[str] = ()) -> None:
        self._barred = {name.encode() for name in barred}
        self._names = [field.name.encode() for field in fields]
        self._schema = pa.schema((field.name, field.type) for field in fields)
        alike = defaultdict(list)
        for index, field in enumerate(fields):
            alike[field.type, repr(field.default)].append(index)
        self._groups = [(fields[own[0]], _kinds_for(fields[own[0]]), own) for own in alike.values()]

    def read(self, text: bytes) -> pa.RecordBatch | None:
        """From valid JSON. None if it has another form."""
        if len(text) >= 2**31:
            return None
        data = np.frombuffer(text, np.uint8)
        keys = np.empty((_MAX_KEYS, 2), np.int32)
        cells = np.empty((len(data) // kernels.LEAST_CELL_BYTES, 3), np.int32)
        rows, width = kernels.find_cells(data, keys, cells)
        found = {text[start:stop]: at for at, (start, stop) in enumerate(keys[:width].tolist())}
        places = [found.get(name, -1) for name in self._names]
        if min(places, default=-1) < 0 or not self._barred.isdisjoint(found):
            return None
        grid, columns = cells[: rows * width].reshape(rows, width, 3), [None] * len(places)
        for field, kinds, indices in self._groups:
            own = np.array([places[index] for index in indices])
            if (joined := _joined(data, grid, own, field, kinds)) is None:
                return None
            for at, index in enumerate(indices):
                columns[index] = joined.slice(at * rows, rows)
        return pa.RecordBatch.from_arrays(columns, schema=self._schema)


def _joined(
    data: np.ndarray, cells: np.ndarray, places: np.ndarray, field: Field, kinds: int
) -> pa.Array | None:
    """Columns of one type and default, end to end."""
    count = len(cells) * len(places)
    validity, offsets = np.zeros(count // 8 + 1, np.uint8), np.empty(count + 1, np.int32)
    packed = np.empty(len(data), np.uint8)
    met = kernels.copy_columns(data, cells, places, validity, offsets, packed)
    if met & ~(kinds | kernels.NULL):
        return None
    buffers = [pa.py_buffer(own) for own in (validity, offsets, packed[: offsets[-1]])]
    # In a text field, an empty cell means what a null does, and costs less to fill.
    is_text = pa.types.is_string(field.type)
    column = pa.Array.from_buffers(pa.string(), count, [None, *buffers[1:]] if is_text else buffers)
    try:
        if is_text:
            column.validate(full=True)  # UTF-8.
        elif pa.types.is_floating(field.type):  # By way of a double, as Python's floats come.
            column = column.cast(pa.float64()).cast(field.type, safe=False)
        else:
            column = column.cast(field.type)
    except pa.ArrowInvalid:
        return None
    return coerce(column, field, {})
