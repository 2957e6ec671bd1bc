"""The short way through a piece of CSV text, where `kernels.plain_csv` can read all of it."""

import numpy as np
import pyarrow as pa

from shardrec.kernels import plain_csv
from shardrec.kernels.plain_csv import SPARE, TEXT

# Below this many bytes for each column, Arrow is done before the kernels have been called.
MIN_COLUMN_BYTES = 4096
_KINDS = {
    pa.float32(): plain_csv.FLOAT,
    pa.float64(): plain_csv.DOUBLE,
    pa.int32(): plain_csv.INT32,
    pa.int64(): plain_csv.INT64,
    pa.string(): TEXT,
}


def read_plain(
    text: bytes, separator: int, width: int, types: dict[int, pa.DataType]
) -> list[pa.Array] | None:
    """The columns at the places in `types`, as Arrow would read them from text with no quotes."""
    kinds = [_KINDS.get(kind) for kind in types.values()]
    is_sized = MIN_COLUMN_BYTES * len(types) < len(text) < 2**30
    if None in kinds or not (kinds and is_sized and text.isascii()):
        return None
    text = text.replace(b"\r\n", b"\n") if b"\r" in text else text
    if b"\r" in text:
        return None
    padded = np.frombuffer(text + (b"\n" * (text[-1:] != b"\n") + bytes(SPARE)), np.uint8)
    if (rows := np.count_nonzero(padded == ord("\n"))) * width > len(padded):
        return None
    ends = np.empty(1 + rows * width + SPARE, np.int32)
    if not plain_csv.find_ends(padded, separator, width, ends):
        return None
    text_count = kinds.count(TEXT)
    number_count = len(kinds) - text_count
    offsets, cells = np.empty((text_count, rows + 1), np.int32), np.empty(len(padded), np.uint8)
    valid = np.zeros((number_count, (rows + 7) // 8), np.uint8)
    values = np.empty((number_count, rows), np.int64)
    wanted = np.array([*zip(types, kinds, strict=True)])
    if not plain_csv.read_columns(padded, ends, width, wanted, (offsets, cells), (valid, values)):
        return None
    parts = np.split(cells, offsets[:, -1].cumsum())
    texts, numbers = zip(offsets, parts, strict=False), zip(valid, values, strict=True)
    columns = []
    for kind, code in zip(types.values(), kinds, strict=True):
        if code == TEXT:
            buffers = [None, *map(pa.py_buffer, next(texts))]
        else:
            buffers = [*map(pa.py_buffer, next(numbers))]
        columns.append(pa.Array.from_buffers(kind, rows, buffers))
    return columns
