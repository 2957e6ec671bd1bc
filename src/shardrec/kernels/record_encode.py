"""Encode columns as MindRecord records, laid end to end, with a checksum for each.

`fields` is as for decoding. columns[f] has the addresses of a field's values and of its int64
offsets. Record i is out[ends[i]:ends[i + 1]]; `out` must have eight bytes to spare.
"""

import numba
import numpy as np

from shardrec.kernels.checksum import crc32c_at
from shardrec.kernels.record_blobs import ITEM_SHIFT, PACKED
from shardrec.kernels.record_memory import (
    copy,
    load32,
    load64,
    store8,
    store32,
    store64,
    swap_bytes,
)
from shardrec.kernels.record_scalars import FLOAT32, FLOAT64, INT64, KEY, KEY_SIZE, KIND

_NO_SCALARS = 0x006469A281  # The five bytes of {"id": 0}.


@numba.njit(cache=True, nogil=True)
def _put_tagged(at: int, tag: int, value: int, width: int) -> int:
    store8(at, tag)
    store64(at + 1, swap_bytes(value << 64 - 8 * width))
    return at + 1 + width


@numba.njit(cache=True, nogil=True)
def _integer(values: int, item: int, wide: bool) -> int:
    return load64(values + 8 * item) if wide else load32(values + 4 * item) << 32 >> 32


@numba.njit(cache=True, nogil=True)
def _signed_code(value: int) -> int:
    """The least c for which the value fits a signed integer of 2**c bytes."""
    size = value ^ (value >> 63)
    return int(size > 0x7F) + int(size > 0x7FFF) + int(size > 0x7FFFFFFF)


@numba.njit(cache=True, nogil=True)
def encode_scalars(
    fields: np.ndarray,
    codes: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A row takes at most 13 bytes, and for each field its key, its text and 9 more.

    An integer is as wide as its field's widest so far, which `codes` remembers from call to call.
    So nearly all rows have one layout, and they decode twice as fast.
    """
    at = base = np.int64(out.ctypes.data)
    ends[0] = 0
    for row in range(len(sums)):
        record = at
        at += 8
        if len(fields) == 0:
            store64(at, _NO_SCALARS)
            at += 5
        elif len(fields) < 16:
            store8(at, 0x80 + len(fields))
            at += 1
        else:
            at = _put_tagged(at, 0xDE, len(fields), 2)
        for f in range(len(fields)):
            for word in range(0, fields[f, KEY_SIZE], 8):
                store64(at + word, load64(fields[f, KEY] + word))
            at += fields[f, KEY_SIZE]
            kind, values = fields[f, KIND], columns[f, 0]
            if kind <= INT64:
                value = _integer(values, row, kind == INT64)
                codes[f] = max(codes[f], _signed_code(value))
                at = _put_tagged(at, 0xD0 + codes[f], value, 1 << codes[f])
            elif kind == FLOAT32:
                at = _put_tagged(at, 0xCA, load32(values + 4 * row), 4)
            elif kind == FLOAT64:
                at = _put_tagged(at, 0xCB, load64(values + 8 * row), 8)
            else:
                start = load64(columns[f, 1] + 8 * row)
                size = load64(columns[f, 1] + 8 * row + 8) - start
                if size < 32:
                    store8(at, 0xA0 + size)
                    at += 1
                else:
                    code = int(size > 0xFF) + int(size > 0xFFFF)
                    at = _put_tagged(at, 0xD9 + code, size, 1 << code)
                copy(at, values + start, size)
                at += size
        store64(record, at - record - 8)
        sums[row], ends[row + 1] = crc32c_at(record, at - record), at - base


@numba.njit(cache=True, nogil=True)
def _pack(at: int, source: int, items: int, wide: bool) -> int:
    store32(at, swap_bytes(items << 32))
    codes = at + 4
    at = codes + ((items + 3) >> 2)
    byte = 0
    for item in range(items):
        value = _integer(source, item, wide)
        code = _signed_code(value)
        store64(at, value)
        at += 1 << code
        byte = (byte if item & 3 else 0) | code << 6 - 2 * (item & 3)
        store8(codes + (item >> 2), byte)
    return at


@numba.njit(cache=True, nogil=True)
def encode_blobs(
    fields: np.ndarray, columns: np.ndarray, out: np.ndarray, ends: np.ndarray, sums: np.ndarray
) -> None:
    """A row takes at most 12 bytes, and for each field 17/16 of its values' bytes and 13 more."""
    at = base = np.int64(out.ctypes.data)
    ends[0] = 0
    prefix = 8 if len(fields) > 1 else 0
    for row in range(len(sums)):
        record = at
        at += 8
        if len(fields) == 0:
            store32(at, 0)
            at += 4
        for f in range(len(fields)):
            start, shift = load64(columns[f, 1] + 8 * row), fields[f, ITEM_SHIFT]
            items = load64(columns[f, 1] + 8 * row + 8) - start
            source, value = columns[f, 0] + (start << shift), at + prefix
            if fields[f, PACKED]:
                at = _pack(value, source, items, shift == 3)
            else:
                copy(value, source, items << shift)
                at = value + (items << shift)
            if prefix:
                store64(value - 8, swap_bytes(at - value))
        store64(record, at - record - 8)
        sums[row], ends[row + 1] = crc32c_at(record, at - record), at - base
