"""The short way through a piece of CSV text, where `kernels.plain_csv` can read all of it."""

import numpy as np
import pyarrow as pa

from shardrec.kernels import plain_csv
from shardrec.kernels.plain_csv import SPARE

# Below this many bytes for each column, Arrow is done before the kernels have been called.
MIN_COLUMN_BYTES = 4096
_NUMBERS = {
    pa.float32(): (plain_csv.FLOAT, np.float64, np.float32),
    pa.float64(): (plain_csv.DOUBLE, np.float64, np.float64),
    pa.int32(): (plain_csv.INT32, np.int64, np.int32),
    pa.int64(): (plain_csv.INT64, np.int64, np.int64),
}


def read_plain(
    text: bytes, separator: int, width: int, types: dict[int, pa.DataType]
) -> list[pa.Array] | None:
    """The columns at the places in `types`, as Arrow would read them from text with no quotes."""
    is_known = all(kind in _NUMBERS or kind == pa.string() for kind in types.values())
    if not (is_known and MIN_COLUMN_BYTES * len(types) < len(text) < 2**30 and text.isascii()):
        return None
    text = text.replace(b"\r\n", b"\n") if b"\r" in text else text
    if b"\r" in text:
        return None
    padded = np.frombuffer(text + b"\n" * (text[-1:] != b"\n") + bytes(SPARE), np.uint8)
    if (rows := np.count_nonzero(padded == ord("\n"))) * width > len(padded):
        return None
    ends = np.empty(1 + rows * width + SPARE, np.int32)
    if not plain_csv.find_ends(padded, separator, width, ends):
        return None
    cells, used = np.empty(len(padded) + SPARE * len(types), np.uint8), 0
    columns = []
    for place, kind in types.items():
        bounds = (ends[at : at + rows * width : width] for at in (place, place + 1))
        if kind == pa.string():
            offsets = np.empty(rows + 1, np.int32)
            size = plain_csv.copy_text(padded, *bounds, offsets, cells[used:])
            buffers, used = [None, offsets, cells[used : used + size]], used + size
        else:
            code, wide, narrow = _NUMBERS[kind]
            valid, numbers = np.zeros((rows + 7) // 8, np.uint8), np.empty(rows)
            if not plain_csv.read_numbers(padded, *bounds, code, valid, numbers):
                return None
            buffers = [valid, numbers.view(wide).astype(narrow, copy=False)]
        owned = [None if own is None else pa.py_buffer(own) for own in buffers]
        columns.append(pa.Array.from_buffers(kind, rows, owned))
    return columns
