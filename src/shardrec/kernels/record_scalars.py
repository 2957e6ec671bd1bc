"""Decode MindRecord's raw records, which are MessagePack maps, into columns.

Rows are taken in blocks that fit the first-level cache, and a block is decoded a field at a time.
So the branches repeat, the rows' chains of loads overlap, and each output is written in order.
A number is loaded as the eight bytes that end with it, which never reads past the record.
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
    narrow_float,
    prefetch,
    shift_right,
    store32,
    store64,
    swap_bytes,
    widen_float,
)

INT32, INT64, FLOAT32, FLOAT64, STRING = range(5)

# The columns of `fields`, which has a line for each scalar field, in name order.
KIND = 0
KEY, KEY_SIZE = 1, 2  # The address and size of the encoded name; eight more bytes must be readable.
SLOT = 3  # The line of the output, or -1 to skip the field.

_BLOCK = 32
_NEVER = 1 << 40  # Longer than any record, so that the check of the length refuses a wrong tag.


def _integer_tags() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each first byte: the size of the integer, and the masks of its bits and of its sign."""
    sizes, masks, signs = np.full(256, _NEVER), np.full(256, 0xFF), np.zeros(256, np.int64)
    sizes[:0x80] = sizes[0xE0:] = 1
    signs[0xE0:] = 0x80
    sizes[0xCC:0xD4] = [2, 3, 5, 9] * 2
    masks[0xCC:0xD4] = [0xFF, 0xFFFF, 0xFFFFFFFF, -1] * 2
    signs[0xD0:0xD3] = 0x80, 0x8000, 0x80000000
    return sizes, masks, signs


_SIZES, _MASKS, _SIGNS = _integer_tags()


@numba.njit(cache=True, nogil=True)
def _string_at(at: int, end: int) -> tuple[int, int]:
    """Where the text of a string starts and stops. It stops past `end` if there is none."""
    tag = load8(at)
    if tag & 0xE0 == 0xA0:
        return at + 1, at + 1 + (tag & 0x1F)
    if 0xD9 <= tag <= 0xDB:
        width = 1 << tag - 0xD9
        text = at + 1 + width
        if text <= end:
            return text, text + (swap_bytes(load64(text - 8)) & ((1 << 8 * width) - 1))
    return at, at + _NEVER


@numba.njit(cache=True, nogil=True)
def _skip_value(at: int, end: int) -> int:
    tag = load8(at)
    if tag == 0xCA or tag == 0xCB:
        return at + (5 if tag == 0xCA else 9)
    return at + _SIZES[tag] if _SIZES[tag] != _NEVER else _string_at(at, end)[1]


@numba.njit(cache=True, nogil=True)
def _map_at(record: int, end: int) -> tuple[int, int]:
    """A record's first key and its number of entries, which is -1 if it holds no map."""
    at = record + 8
    tag = load8(at) if at < end else 0
    if tag & 0xF0 == 0x80:
        return at + 1, tag & 0x0F
    width = 2 if tag == 0xDE else 4 if tag == 0xDF else _NEVER
    if at + 1 + width > end:
        return at, -1
    return at + 1 + width, swap_bytes(load64(at + width - 7)) & ((1 << 8 * width) - 1)


@numba.njit(cache=True, nogil=True)
def _same(left: int, right: int, size: int) -> bool:
    done = 0
    while done + 8 <= size and load64(left + done) == load64(right + done):
        done += 8
    while done < size and load8(left + done) == load8(right + done):
        done += 1
    return done == size


@numba.njit(cache=True, nogil=True)
def _search(record: int, end: int, key: int, key_size: int) -> int:
    """A key's value, or -1, in a map that is not sorted or whose keys have wide encodings."""
    name, name_end = _string_at(key, key + key_size)
    at, _ = _map_at(record, end)
    while at < end:
        text, at = _string_at(at, end)
        if at >= end:
            break
        if at - text == name_end - name and _same(text, name, at - text):
            return at
        at = _skip_value(at, end)
    return -1


@numba.njit(cache=True, nogil=True)
def decode_scalars(
    spans: np.ndarray, fields: np.ndarray, out: np.ndarray, pieces: np.ndarray
) -> Outcome:
    """Check the records, and write each wanted field to its line of `out`, at its own width.

    A line has room for one more int64 than there are rows. A string's line gets int32 offsets,
    and its text goes to `pieces`, for `join_text`. That is 16 bytes longer than all the records.
    """
    count, used = spans.shape[1], len(fields)
    while used and fields[used - 1, SLOT] < 0:
        used -= 1
    state = np.empty(2 * _BLOCK, np.int64)
    piece = np.int64(pieces.ctypes.data)
    for first in range(0, count, _BLOCK):
        rows = min(_BLOCK, count - first)
        for r in range(rows):
            record, size = spans[ADDRESS, first + r], spans[SIZE, first + r]
            if first + r + 4 < count:
                ahead = spans[ADDRESS, first + r + 4]
                for line in range(0, min(spans[SIZE, first + r + 4], 1024) + 63, 64):
                    prefetch(ahead + line)
            if spans[CHECKSUM, first + r] >= 0 and (
                spans[CHECKSUM, first + r] != crc32c_at(record, size)
            ):
                return BAD_CHECKSUM, first + r, -1
            state[r], entries = _map_at(record, record + size)
            state[_BLOCK + r] = record + size
            if entries != len(fields):
                return BAD_VALUE, first + r, -1
        in_order = True
        for f in range(used):
            kind, key, key_size = fields[f, KIND], fields[f, KEY], fields[f, KEY_SIZE]
            head = max(key_size - 8, 0)
            spare = 64 - 8 * (key_size - head)
            last_word = shift_right(load64(key + head) << spare, spare)
            differ = 0
            for r in range(rows):
                at = state[r] + key_size
                room = state[_BLOCK + r] - 1 - at
                word = shift_right(load64(at + min(room, 0) - 8), spare)
                differ |= (word ^ last_word) | (room >> 63)
                state[r] = at
            if head and not differ:
                for r in range(rows):
                    differ |= not _same(state[r] - key_size, key, head)
            if differ:
                in_order = False
                for r in range(rows):
                    state[r] = _search(spans[ADDRESS, first + r], state[_BLOCK + r], key, key_size)
                    if state[r] < 0:
                        return BAD_VALUE, first + r, f

            line = np.int64(out.ctypes.data) + fields[f, SLOT] * out.strides[0]
            if fields[f, SLOT] < 0:
                for r in range(rows):
                    state[r] = _skip_value(state[r], state[_BLOCK + r])
                    if state[r] > state[_BLOCK + r]:
                        return BAD_VALUE, first + r, f
            elif kind <= INT64:
                for r in range(rows):
                    tag = load8(state[r])
                    at = state[r] + _SIZES[tag]
                    if at > state[_BLOCK + r]:
                        return BAD_VALUE, first + r, f
                    state[r] = at
                    bits = swap_bytes(load64(at - 8)) & _MASKS[tag]
                    value = (bits ^ _SIGNS[tag]) - _SIGNS[tag]
                    if (bits < 0) & (tag == 0xCF):
                        return OUT_OF_RANGE, first + r, f
                    if kind == INT64:
                        store64(line + 8 * (first + r), value)
                    elif value == np.int32(value):
                        store32(line + 4 * (first + r), value)
                    else:
                        return OUT_OF_RANGE, first + r, f
            elif kind <= FLOAT64:
                for r in range(rows):
                    tag = load8(state[r])
                    at = state[r] + 5 + 4 * (tag & 1)
                    if tag | 1 != 0xCB or at > state[_BLOCK + r]:
                        return BAD_VALUE, first + r, f
                    state[r] = at
                    bits = swap_bytes(load64(at - 8))
                    if kind == FLOAT32:
                        store32(line + 4 * (first + r), narrow_float(bits) if tag & 1 else bits)
                    else:
                        store64(line + 8 * (first + r), bits if tag & 1 else widen_float(bits))
            else:
                offset = load32(line + 4 * first) if first else 0
                store32(line + 4 * first, offset)
                for r in range(rows):
                    end = state[_BLOCK + r]
                    text, at = _string_at(state[r], end)
                    if at > end:
                        return BAD_VALUE, first + r, f
                    state[r] = at
                    if at - text <= 16 and text + 16 <= end:
                        copy(piece, text, 16)  # A constant size is one instruction, not a call.
                    else:
                        copy(piece, text, at - text)
                    piece += at - text
                    offset += at - text
                    store32(line + 4 * (first + r + 1), offset)
        if in_order and used == len(fields):
            for r in range(rows):
                if state[r] != state[_BLOCK + r]:
                    return BAD_VALUE, first + r, -1
    return OK, 0, -1


@numba.njit(cache=True, nogil=True)
def join_text(pieces: np.ndarray, offsets: np.ndarray, count: int, text: np.ndarray) -> None:
    """Lay out the strings of `decode_scalars` column after column; offsets has a line for each."""
    piece = np.int64(pieces.ctypes.data)
    for first in range(0, count, _BLOCK):
        column = np.int64(text.ctypes.data)
        for c in range(len(offsets)):
            size = offsets[c, min(first + _BLOCK, count)] - offsets[c, first]
            copy(column + offsets[c, first], piece, size)
            piece += size
            column += offsets[c, count]
