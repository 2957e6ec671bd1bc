"""Find MindRecord records in mapped pages. A record is a u64 length and that many bytes.

The kernels that read files return (fault, index of the row, index of the field or -1).
"""

import numba
import numpy as np

from shardrec.kernels.checksum import crc32c_at
from shardrec.kernels.record_memory import copy, load32, load64, prefetch, store32

OK, BAD_LENGTH, BAD_CHECKSUM, BAD_VALUE, OUT_OF_RANGE, BAD_SHAPE, TOO_LARGE = range(7)
Outcome = tuple[int, int, int]

# The columns of `groups`, which has a line for each row group's raw records, or for its blobs.
PAGE = 0  # The address of the page.
BEGIN, END = 1, 2  # The group's bytes, as offsets in the page.
TABLE = 3  # The address of the group's first entry: a u32 offset in the page.
SHIFT = 4  # One row in 2**SHIFT has an entry.
CHECKED = 5  # If 1, entries are 16 bytes apart, and a checksum follows the offset.
FIRST_ROW = 6  # Within the shard.

# The lines of `spans`, which has a column for each record.
ADDRESS, SIZE, CHECKSUM = range(3)  # The size includes the length; -1 is no checksum.

_AHEAD = 16


@numba.njit(cache=True, nogil=True)
def scan_group(group: np.ndarray, rows: int) -> int:
    """Fill in a group's table by walking its records. Returns the first bad row, or -1."""
    offset, end, shift = group[BEGIN], group[END], group[SHIFT]
    for row in range(rows):
        if row & ((1 << shift) - 1) == 0:
            store32(group[TABLE] + 4 * (row >> shift), offset)
        if offset + 8 > end:
            return row
        length = load64(group[PAGE] + offset)
        if not 0 <= length <= end - offset - 8:
            return row
        offset += 8 + length
    return -1 if offset == end else rows - 1


@numba.njit(cache=True, nogil=True)
def locate(
    groups: np.ndarray, starts: np.ndarray, positions: np.ndarray, spans: np.ndarray
) -> Outcome:
    """Set spans[:, i] for positions[i]. Group g holds the positions starts[g]:starts[g + 1].

    Positions are trusted. Each step has a loop of its own, so that its cache misses overlap.
    """
    count = len(positions)
    found = np.empty(count, np.int64)
    g = 0
    for i in range(count):
        position = positions[i]
        if not starts[g] <= position < starts[g + 1]:
            g, width = 0, len(starts) - 1
            while width > 1:
                half = width >> 1
                g += half & ((starts[g + half] - position - 1) >> 63)  # No branch to mispredict.
                width -= half
        found[i] = g
        entry = (position - starts[g]) >> groups[g, SHIFT]
        spans[ADDRESS, i] = groups[g, TABLE] + entry * (16 if groups[g, CHECKED] else 4)
    for i in range(count):
        prefetch(spans[ADDRESS, min(i + _AHEAD, count - 1)])
        g, entry = found[i], spans[ADDRESS, i]
        offset = load32(entry)
        spans[ADDRESS, i], spans[CHECKSUM, i] = groups[g, PAGE] + offset, -1
        if groups[g, CHECKED]:
            # The next entry gives the size without a visit to the record. The checksum covers
            # the record's own length.
            end = load32(entry + 16) if positions[i] + 1 < starts[g + 1] else groups[g, END]
            if not offset + 8 <= end <= groups[g, END]:
                return BAD_LENGTH, i, -1
            row = positions[i] - starts[g] + groups[g, FIRST_ROW]
            spans[SIZE, i], spans[CHECKSUM, i] = (
                end - offset,
                (load32(entry + 4) ^ row) & 0xFFFFFFFF,
            )
    for i in range(count):
        if spans[CHECKSUM, i] >= 0:
            continue
        prefetch(spans[ADDRESS, min(i + _AHEAD, count - 1)])
        g, address, size = found[i], spans[ADDRESS, i], 0
        end = groups[g, PAGE] + groups[g, END]
        for _ in range(1 + ((positions[i] - starts[g]) & ((1 << groups[g, SHIFT]) - 1))):
            address += size
            if address + 8 > end:
                return BAD_LENGTH, i, -1
            length = load64(address)
            if not 0 <= length <= end - address - 8:
                return BAD_LENGTH, i, -1
            size = 8 + length
        spans[ADDRESS, i], spans[SIZE, i] = address, size
    return OK, 0, -1


@numba.njit(cache=True, nogil=True)
def gather(spans: np.ndarray, out: np.ndarray, checksums: np.ndarray) -> Outcome:
    """Check the records and copy them end to end. Those without a checksum get one."""
    target = np.int64(out.ctypes.data)
    for i in range(spans.shape[1]):
        copy(target, spans[ADDRESS, i], spans[SIZE, i])
        checksums[i] = crc32c_at(target, spans[SIZE, i])
        if spans[CHECKSUM, i] >= 0 and spans[CHECKSUM, i] != checksums[i]:
            return BAD_CHECKSUM, i, -1
        target += spans[SIZE, i]
    return OK, 0, -1
