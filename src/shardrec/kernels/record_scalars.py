"""Decode MindRecord's raw records, which are MessagePack maps, into columns.

Rows are taken in blocks that stay in the cache, and a block is decoded a field at a time.
So the branches repeat, the rows' chains of loads overlap, and each output is written in order.
Where a number has one encoding throughout a block, as our writer tries to arrange, the rows'
cursors are not even moved: they all advance by the same `skew`.
"""

import numba
import numpy as np

from shardrec.kernels.checksum import crc32c_at
from shardrec.kernels.record_locate import (
    ADDRESS,
    BAD_CHECKSUM,
    BAD_VALUE,
    CHECKSUM,
    OK,
    OUT_OF_RANGE,
    SIZE,
    Outcome,
)
from shardrec.kernels.record_memory import (
    copy,
    load8,
    load32,
    load64,
    load_address,
    narrow_float,
    prefetch,
    shift_right,
    store32,
    store64,
    swap_bytes,
    widen_float,
)
from shardrec.kernels.record_msgpack import (
    MASKS,
    SIGNS,
    SIZES,
    map_at,
    same,
    search,
    skip_value,
    string_at,
)

INT32, INT64, FLOAT32, FLOAT64, STRING = range(5)

# The columns of `fields`, which has a line for each scalar field, in name order.
KIND = 0
KEY, KEY_SIZE = 1, 2  # The address and size of the encoded name; eight more bytes must be readable.
SLOT = 3  # The line of the output, or -1 to skip the field.

_BLOCK = 128

# The scratch space starts with a block's state: the rows' cursors, and then their ends.
_ENDS = 8 * _BLOCK
SPARE_SCRATCH = 2 * _ENDS + 16


@numba.njit(cache=True, nogil=True)
def _cursor(state: int, row: int) -> int:
    return load_address(state + 8 * row)


@numba.njit(cache=True, nogil=True)
def _end(state: int, row: int) -> int:
    return load64(state + _ENDS + 8 * row)


@numba.njit(cache=True, nogil=True)
def _alike_size(state: int, rows: int, skew: int, room: int, key: int, size: int, kind: int) -> int:
    """The size of the value, if each row has this key next and the same plain tag; else 0."""
    model = _cursor(state, 0) + skew
    if kind == STRING or size >= room or not same(model, key, size):
        return 0
    tag = load8(model + size)
    if kind >= FLOAT32:
        width = 5 + 4 * (tag & 1) if tag == 0xCA + kind - FLOAT32 else 0
    else:  # Only tags whose every value fits the type.
        widest = 3 if kind == INT64 else 2
        width = SIZES[tag] if 0 <= tag - 0xCC < widest or 0 <= tag - 0xD0 <= widest else 0
    if not width or size + width > room:
        return 0
    for stop in range(size + 1, 0, -8):
        word, differ = load64(model + stop - 8), 0
        for r in range(rows):
            differ |= load64(_cursor(state, r) + skew + stop - 8) ^ word
        if shift_right(differ, 64 - 8 * min(stop, 8)):
            return 0
    return width


@numba.njit(cache=True, nogil=True)
def _read_alike(state: int, rows: int, skew: int, size: int, target: int, wide: bool) -> None:
    """Read the values of `size` bytes that end `skew` past the cursors."""
    tag = load8(_cursor(state, 0) + skew - size)
    spare = 72 - 8 * size
    mask = -1 if tag >= 0xD0 else shift_right(-1, spare)
    for r in range(rows):
        value = swap_bytes(load64(_cursor(state, r) + skew - 8)) << spare >> spare & mask
        if wide:
            store64(target + 8 * r, value)
        else:
            store32(target + 4 * r, value)


@numba.njit(cache=True, nogil=True)
def _pass_key(state: int, rows: int, skew: int, key: int, size: int) -> bool:
    """Move the cursors past the key, and tell whether every row had it next, with a value."""
    head = max(size - 8, 0)
    spare = 64 - 8 * (size - head)
    last_word, differ = shift_right(load64(key + head) << spare, spare), 0
    for r in range(rows):
        at = _cursor(state, r) + skew + size
        room = _end(state, r) - 1 - at
        differ |= (shift_right(load64(at + min(room, 0) - 8), spare) ^ last_word) | (room >> 63)
        store64(state + 8 * r, at)
    if head and not differ:
        for r in range(rows):
            differ |= not same(_cursor(state, r) - size, key, head)
    return not differ


@numba.njit(cache=True, nogil=True)
def _read_integers(state: int, rows: int, target: int, wide: bool) -> tuple[int, int]:
    for r in range(rows):
        tag = load8(_cursor(state, r))
        at = _cursor(state, r) + SIZES[tag]
        if at > _end(state, r):
            return BAD_VALUE, r
        store64(state + 8 * r, at)
        value = (swap_bytes(load64(at - 8)) & MASKS[tag] ^ SIGNS[tag]) - SIGNS[tag]
        if (value < 0) & (tag == 0xCF) or not (wide or value == np.int32(value)):
            return OUT_OF_RANGE, r
        if wide:
            store64(target + 8 * r, value)
        else:
            store32(target + 4 * r, value)
    return OK, 0


@numba.njit(cache=True, nogil=True)
def _read_floats(state: int, rows: int, target: int, wide: bool) -> tuple[int, int]:
    for r in range(rows):
        tag = load8(_cursor(state, r))
        at = _cursor(state, r) + 5 + 4 * (tag & 1)
        if tag | 1 != 0xCB or at > _end(state, r):
            return BAD_VALUE, r
        store64(state + 8 * r, at)
        bits = swap_bytes(load64(at - 8))
        if wide:
            store64(target + 8 * r, bits if tag & 1 else widen_float(bits))
        else:
            store32(target + 4 * r, narrow_float(bits) if tag & 1 else bits)
    return OK, 0


@numba.njit(cache=True, nogil=True)
def _read_strings(state: int, rows: int, offsets: int, piece: int) -> tuple[int, int]:
    offset = load32(offsets)
    for r in range(rows):
        end = _end(state, r)
        text, at = string_at(_cursor(state, r), end)
        if at > end:
            return BAD_VALUE, r
        store64(state + 8 * r, at)
        if at - text <= 16 and text + 16 <= end:
            copy(piece, text, 16)  # A constant size is one instruction, not a call.
        else:
            copy(piece, text, at - text)
        piece += at - text
        offset += at - text
        store32(offsets + 4 * r + 4, offset)
    return OK, 0


@numba.njit(cache=True, nogil=True)
def decode_scalars(
    spans: np.ndarray, fields: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> Outcome:
    """Check the records, and write each wanted field to its line of `out`, at its own width.

    A line has room for one more int64 than there are rows. A string's line starts with a zero and
    gets int32 offsets. Its text goes to `scratch`, which holds all the records and SPARE_SCRATCH.
    """
    count, used = spans.shape[1], len(fields)
    while used and fields[used - 1, SLOT] < 0:
        used -= 1
    state, piece = np.int64(scratch.ctypes.data), np.int64(scratch.ctypes.data) + 2 * _ENDS
    share = (_BLOCK << 16) // max(used, 1) + 1
    for first in range(0, count, _BLOCK):
        rows = min(_BLOCK, count - first)
        for r in range(rows):
            record, size = spans[ADDRESS, first + r], spans[SIZE, first + r]
            checksum = spans[CHECKSUM, first + r]
            if checksum >= 0 and checksum != crc32c_at(record, size):
                return BAD_CHECKSUM, first + r, -1
            at, entries = map_at(record, record + size)
            if entries != len(fields):
                return BAD_VALUE, first + r, -1
            store64(state + 8 * r, at)
            store64(state + _ENDS + 8 * r, record + size)
        skew, room, in_order = 0, -1, True  # Every row has `room` bytes left, if that is known.
        for f in range(used):
            # The next block is fetched bit by bit, while there is work to hide the wait.
            ahead = first + _BLOCK
            for i in range(ahead + (f * share >> 16), min(ahead + ((f + 1) * share >> 16), count)):
                prefetch(spans[ADDRESS, min(i + 8, count - 1)])
                for line in range(0, min(spans[SIZE, i], 1024) + 63, 64):
                    prefetch(spans[ADDRESS, i] + line)
            kind, key, key_size = fields[f, KIND], fields[f, KEY], fields[f, KEY_SIZE]
            wanted, wide = fields[f, SLOT] >= 0, kind in (INT64, FLOAT64)
            target = np.int64(out.ctypes.data) + fields[f, SLOT] * out.strides[0]
            target += first * (8 if wide else 4)
            if wanted:  # There are too many outputs for the processor to follow unaided.
                for line in range(_BLOCK // (8 if wide else 16)):
                    prefetch(target + _BLOCK * (8 if wide else 4) + 64 * line)
            if room < 0 and kind != STRING:
                room = 1 << 62
                for r in range(rows):
                    room = min(room, _end(state, r) - load64(state + 8 * r))
            size = _alike_size(state, rows, skew, room, key, key_size, kind)
            if size:
                skew, room = skew + key_size + size, room - key_size - size
                if wanted:
                    _read_alike(state, rows, skew, size, target, wide)
                continue

            if not _pass_key(state, rows, skew, key, key_size):
                in_order = False
                for r in range(rows):
                    end = _end(state, r)
                    at = search(spans[ADDRESS, first + r], end, key, key_size)
                    if at < 0:
                        return BAD_VALUE, first + r, f
                    store64(state + 8 * r, at)
            skew, room, fault, bad_row = 0, -1, OK, 0
            if not wanted:
                for r in range(rows):
                    end = _end(state, r)
                    at = skip_value(_cursor(state, r), end)
                    if at > end:
                        return BAD_VALUE, first + r, f
                    store64(state + 8 * r, at)
            elif kind <= INT64:
                fault, bad_row = _read_integers(state, rows, target, wide)
            elif kind <= FLOAT64:
                fault, bad_row = _read_floats(state, rows, target, wide)
            else:
                fault, bad_row = _read_strings(state, rows, target, piece)
                piece += load32(target + 4 * rows) - load32(target)
            if fault != OK:
                return fault, first + bad_row, f
        if in_order and used == len(fields):
            for r in range(rows):
                if _cursor(state, r) + skew != _end(state, r):
                    return BAD_VALUE, first + r, -1
    return OK, 0, -1


@numba.njit(cache=True, nogil=True)
def join_text(scratch: np.ndarray, offsets: np.ndarray, count: int, text: np.ndarray) -> None:
    """Lay out the strings of `decode_scalars` column after column; offsets has a line for each."""
    piece = np.int64(scratch.ctypes.data) + 2 * _ENDS
    for first in range(0, count, _BLOCK):
        column = np.int64(text.ctypes.data)
        for c in range(len(offsets)):
            size = offsets[c, min(first + _BLOCK, count)] - offsets[c, first]
            copy(column + offsets[c, first], piece, size)
            piece += size
            column += offsets[c, count]
