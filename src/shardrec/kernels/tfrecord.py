"""TFRecord's framing, and its protobuf messages as items of `named_values`.

A record is its length (8 bytes), the length's checksum (4), the data, and the data's checksum (4).
Every length is checked against the end of what holds it before it is used.
"""

import numba
import numpy as np

from shardrec.kernels.checksum import masked_crc32c_at
from shardrec.kernels.named_values import FIRST, FLOAT32, TEXT, VARINT, VOID, put
from shardrec.kernels.record_memory import load32, load64

HEAD_BYTES, FRAME_BYTES = 12, 16
DAMAGED, OTHER_MESSAGE, UNEVEN = 1, 2, 3  # Why a record cannot be read.
_VARINT_WIRE, _FIXED64_WIRE, _SIZED_WIRE, _FIXED32_WIRE = 0, 1, 2, 5
_FIELD_1, _FIELD_2, _FIELD_3 = (number << 3 | _SIZED_WIRE for number in (1, 2, 3))


@numba.njit(cache=True, nogil=True)
def _is_sound(data: np.ndarray, start: int, size: int) -> bool:
    """Whether these bytes are followed by their checksum."""
    address = numba.int64(data.ctypes.data) + start
    return start + size + 4 <= len(data) and masked_crc32c_at(address, size) == load32(
        address + size
    )


@numba.njit(cache=True, nogil=True)
def find_head(data: np.ndarray) -> int:
    """The first place that holds a length and its checksum, or -1."""
    for at in range(len(data)):
        if _is_sound(data, at, 8):
            return at
    return -1


@numba.njit(cache=True, nogil=True)
def find_records(data: np.ndarray, bounds: np.ndarray) -> int:
    """Count the whole records at the start. `bounds` gets their starts, then the last one's end."""
    count = at = bounds[0] = 0
    while _is_sound(data, at, 8):
        size = load64(numba.int64(data.ctypes.data) + at)
        if not 0 <= size <= len(data) - at - FRAME_BYTES:
            break
        at += size + FRAME_BYTES
        count += 1
        bounds[count] = at
    return count


@numba.njit(cache=True, nogil=True, _nrt=False)
def _varint(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Its value, and what follows it: past `end` if it is cut short or too long."""
    value = shift = 0
    while at < end and shift < 70:
        byte = numba.int64(data[np.uint64(at)])
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return value, at
    return 0, end + 1


@numba.njit(cache=True, nogil=True, _nrt=False)
def _any_field(data: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    tag, start = _varint(data, at, end)
    wire, size = tag & 7, -1
    if wire == _SIZED_WIRE:
        size, start = _varint(data, start, end)
    elif wire == _VARINT_WIRE:
        size = _varint(data, start, end)[1] - start
    elif wire == _FIXED32_WIRE:
        size = 4
    elif wire == _FIXED64_WIRE:
        size = 8
    return (tag, start, start + size) if tag >= 8 and 0 <= size <= end - start else (-1, end, end)


@numba.njit(cache=True, nogil=True, _nrt=False, forceinline=True)
def _field(data: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    """A field's tag, or -1 if it is not whole; and the start and stop of what it holds."""
    if at + 1 < end:  # Nearly every field is short, with a tag and a size of one byte each.
        tag, size = numba.int64(data[np.uint64(at)]), numba.int64(data[np.uint64(at + 1)])
        if tag & 0x87 == _SIZED_WIRE and tag >= 8 and size < 0x80 and at + 2 + size <= end:
            return tag, at + 2, at + 2 + size
    return _any_field(data, at, end)


@numba.njit(cache=True, nogil=True, _nrt=False)
def _feature(
    data: np.ndarray,
    at: int,
    end: int,
    row: int,
    name: tuple[int, int],
    items: np.ndarray,
    count: int,
) -> int:
    """The count of items after those of a Feature message, or -1."""
    mark, place = 0, FIRST
    while at < end:
        kind, inner, at = _field(data, at, end)
        if kind < _FIELD_1 or kind > _FIELD_3 or kind & 7 != _SIZED_WIRE:
            return -1
        mark |= TEXT if kind == _FIELD_1 else FLOAT32 if kind == _FIELD_2 else VARINT
        while inner < at:
            tag, start, inner = _field(data, inner, at)
            unpacked = _FIXED32_WIRE if mark == FLOAT32 else _VARINT_WIRE
            if tag != _FIELD_1 and (mark == TEXT or tag != 8 | unpacked):
                return -1
            if mark == TEXT:
                count, place = put(items, count, row, name, start, inner, mark | place), 0
            while mark != TEXT and start < inner:
                stop = start + 4 if mark == FLOAT32 else _varint(data, start, inner)[1]
                if stop > inner:
                    return -1
                count, place = put(items, count, row, name, start, stop, mark | place), 0
                start = stop
    if mark & (mark - 1):  # Lists of two kinds.
        return -1
    return put(items, count, row, name, end, end, mark | FIRST | VOID) if place else count


@numba.njit(cache=True, nogil=True, _nrt=False)
def _example(
    data: np.ndarray, at: int, end: int, batched: bool, row: int, items: np.ndarray, count: int
) -> tuple[int, int]:
    """The number of a message's rows, or minus the reason; and the count of items."""
    rows = 0
    while at < end:
        tag, entries, at = _field(data, at, end)
        if batched and tag == _FIELD_1:  # A SequenceExample's context, which EasyRec passes over.
            continue
        if tag != (_FIELD_2 if batched else _FIELD_1):
            return -OTHER_MESSAGE, count
        while entries < at:
            tag, inner, entries = _field(data, entries, at)
            if tag != _FIELD_1:
                return -OTHER_MESSAGE, count
            name, value, value_end = (inner, inner), inner, inner
            while inner < entries:
                tag, start, inner = _field(data, inner, entries)
                if tag == _FIELD_1:
                    name = (start, inner)
                elif tag == _FIELD_2 and value == value_end:  # Protobuf would merge a second.
                    value, value_end = start, inner
                else:
                    return -OTHER_MESSAGE, count
            steps = 0
            if not batched:
                count = _feature(data, value, value_end, row, name, items, count)
            while batched and value < value_end and count >= 0:
                tag, start, value = _field(data, value, value_end)
                if tag != _FIELD_1:
                    return -OTHER_MESSAGE, count
                count = _feature(data, start, value, row + steps, name, items, count)
                steps += 1
            if count < 0:
                return -OTHER_MESSAGE, count
            if rows and steps and steps != rows:
                return -UNEVEN, count
            rows = max(rows, steps)
    return (rows or -OTHER_MESSAGE) if batched else 1, count


@numba.njit(cache=True, nogil=True)
def scan_examples(
    data: np.ndarray, bounds: np.ndarray, batched: bool, items: np.ndarray, outcomes: np.ndarray
) -> int:
    """The count of items. An outcome is a record's rows, or minus the reason: one row of none.

    With `batched`, a record is a SequenceExample, each of whose steps is a row.
    """
    row = count = numba.int64(0)
    for record in range(len(outcomes)):
        start, stop = bounds[record] + HEAD_BYTES, bounds[record + 1] - 4
        outcome = -DAMAGED
        if _is_sound(data, start, stop - start):
            outcome, after = _example(data, start, stop, batched, row, items, count)
            count = after if outcome > 0 else count
        outcomes[record] = outcome
        row += max(outcome, 1)
    return count


@numba.njit(cache=True, nogil=True, _nrt=False)
def decode_varints(data: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        value = 0
        for at in range(offsets[index + 1] - 1, offsets[index] - 1, -1):
            value = value << 7 | data[at] & 0x7F
        out[index] = value
