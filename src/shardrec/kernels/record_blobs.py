"""Decode MindRecord's blob records, which hold bytes and arrays, into columns.

`measure_blobs` checks every length and count against the record, so that what the caller then
allocates for `decode_blobs` is at most eight times the bytes on disk.
"""

import numba
import numpy as np

from shardrec.kernels.checksum import crc32c_at
from shardrec.kernels.record_locate import (
    ADDRESS,
    BAD_CHECKSUM,
    BAD_LENGTH,
    BAD_SHAPE,
    CHECKSUM,
    OK,
    OUT_OF_RANGE,
    SIZE,
    TOO_LARGE,
    Outcome,
)
from shardrec.kernels.record_memory import (
    copy,
    load8,
    load32,
    load64,
    prefetch,
    shift_right,
    store32,
    store64,
    swap_bytes,
)

# The columns of `fields`, which has a line for each blob field, in name order.
ITEM_SHIFT = 0  # An element has 2**ITEM_SHIFT bytes.
PACKED = 1  # If 1: a u32 count, a two-bit width code for each integer, and then the integers.
UNIT, VARIABLE = 2, 3  # A row has UNIT elements or, if VARIABLE is 1, any multiple of that.
SLOT = 4  # The line of the output, or -1 to skip the field.

# The bytes taken by the four integers of each byte of codes.
_WIDTHS = sum(1 << (np.arange(256) >> bits & 3) for bits in (0, 2, 4, 6)) + np.zeros(256, np.int64)


@numba.njit(cache=True, nogil=True)
def measure_blobs(
    spans: np.ndarray, fields: np.ndarray, bounds: np.ndarray, offsets: np.ndarray
) -> Outcome:
    """Set bounds[row, slot] to a value's two addresses, and offsets[slot] to running counts."""
    count = spans.shape[1]
    offsets[:, 0] = 0
    for i in range(count):
        if i + 8 < count:
            for line in range(0, min(spans[SIZE, i + 8], 1024) + 63, 64):
                prefetch(spans[ADDRESS, i + 8] + line)
        at, end = spans[ADDRESS, i] + 8, spans[ADDRESS, i] + spans[SIZE, i]
        for f in range(len(fields)):
            size = end - at
            if len(fields) > 1:
                if at + 8 > end:
                    return BAD_LENGTH, i, f
                size = swap_bytes(load64(at))
                at += 8
                if not 0 <= size <= end - at:
                    return BAD_LENGTH, i, f
            slot = fields[f, SLOT]
            if slot >= 0:
                if fields[f, PACKED]:
                    items = shift_right(swap_bytes(load32(at)), 32) if size >= 4 else 0
                    if 4 + ((items + 3) >> 2) + items > size:
                        return BAD_LENGTH, i, f
                else:
                    items = size >> fields[f, ITEM_SHIFT]
                    if items << fields[f, ITEM_SHIFT] != size:
                        return BAD_LENGTH, i, f
                unit = fields[f, UNIT]
                if items != unit and not (fields[f, VARIABLE] and (unit == 1 or items % unit == 0)):
                    return BAD_SHAPE, i, f
                if offsets[slot, i] + items >= 1 << 31:
                    return TOO_LARGE, i, f
                offsets[slot, i + 1] = offsets[slot, i] + items
                bounds[i, slot, 0], bounds[i, slot, 1] = at, at + size
            at += size
        if at != end:
            return BAD_LENGTH, i, -1
    return OK, 0, -1


@numba.njit(cache=True, nogil=True)
def _unpack(codes: int, end: int, items: int, target: int, wide: bool) -> int:
    """Each integer is loaded as the eight bytes that end with it, which stays in the record."""
    at = codes + ((items + 3) >> 2)
    lost = 0
    for quad in range(items >> 2):
        byte = load8(codes + quad)
        if at + _WIDTHS[byte] > end:
            return BAD_LENGTH
        for k in range(4):
            width = 1 << (byte >> 6 - 2 * k & 3)
            at += width
            value = load64(at - 8) >> 64 - 8 * width
            if wide:
                store64(target + 32 * quad + 8 * k, value)
            else:
                store32(target + 16 * quad + 4 * k, value)
                lost |= value ^ np.int32(value)
    for item in range(items & ~3, items):
        width = 1 << (load8(codes + (item >> 2)) >> 6 - 2 * (item & 3) & 3)
        at += width
        if at > end:
            return BAD_LENGTH
        value = load64(at - 8) >> 64 - 8 * width
        if wide:
            store64(target + 8 * item, value)
        else:
            store32(target + 4 * item, value)
            lost |= value ^ np.int32(value)
    return BAD_LENGTH if at != end else OUT_OF_RANGE if lost else OK


@numba.njit(cache=True, nogil=True)
def decode_blobs(
    spans: np.ndarray,
    fields: np.ndarray,
    bounds: np.ndarray,
    offsets: np.ndarray,
    targets: np.ndarray,
) -> Outcome:
    """Check the records, and write each wanted field's elements to the address targets[slot]."""
    count = spans.shape[1]
    for i in range(count):
        if i + 4 < count:
            for line in range(0, min(spans[SIZE, i + 4], 1024) + 63, 64):
                prefetch(spans[ADDRESS, i + 4] + line)
        # Checked here and not when measuring, so that a large value is copied while it is cached.
        if spans[CHECKSUM, i] >= 0 and (
            spans[CHECKSUM, i] != crc32c_at(spans[ADDRESS, i], spans[SIZE, i])
        ):
            return BAD_CHECKSUM, i, -1
        for f in range(len(fields)):
            slot, shift = fields[f, SLOT], fields[f, ITEM_SHIFT]
            if slot < 0:
                continue
            at, end = bounds[i, slot, 0], bounds[i, slot, 1]
            target = targets[slot] + (np.int64(offsets[slot, i]) << shift)
            if fields[f, PACKED]:
                items = offsets[slot, i + 1] - offsets[slot, i]
                fault = _unpack(at + 4, end, items, target, shift == 3)
                if fault != OK:
                    return fault, i, f
            else:
                copy(target, at, end - at)
    return OK, 0, -1
