"""The part of MessagePack that MindRecord uses: one map of numbers and strings for each row.

Arguments are addresses. Nothing is read at or past `end`: a number is loaded as the eight bytes
that end with it, and every record starts with eight bytes of length.
"""

import numba
import numpy as np

from shardrec.kernels.record_memory import load8, load64, swap_bytes

NEVER = 1 << 40  # Longer than any record, so that the check of the length refuses a wrong tag.


def _integer_tags() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each first byte: the size of the integer, and the masks of its bits and of its sign."""
    sizes, masks, signs = np.full(256, NEVER), np.full(256, 0xFF), np.zeros(256, np.int64)
    sizes[:0x80] = sizes[0xE0:] = 1
    signs[0xE0:] = 0x80
    sizes[0xCC:0xD4] = [2, 3, 5, 9] * 2
    masks[0xCC:0xD4] = [0xFF, 0xFFFF, 0xFFFFFFFF, -1] * 2
    signs[0xD0:0xD3] = 0x80, 0x8000, 0x80000000
    return sizes, masks, signs


SIZES, MASKS, SIGNS = _integer_tags()


@numba.njit(cache=True, nogil=True)
def string_at(at: int, end: int) -> tuple[int, int]:
    """Where the text of a string starts and stops. It stops past `end` if there is none."""
    tag = load8(at)
    if tag & 0xE0 == 0xA0:
        return at + 1, at + 1 + (tag & 0x1F)
    if 0xD9 <= tag <= 0xDB:
        width = 1 << tag - 0xD9
        text = at + 1 + width
        if text <= end:
            return text, text + (swap_bytes(load64(text - 8)) & ((1 << 8 * width) - 1))
    return at, at + NEVER


@numba.njit(cache=True, nogil=True)
def skip_value(at: int, end: int) -> int:
    tag = load8(at)
    if tag == 0xCA or tag == 0xCB:
        return at + (5 if tag == 0xCA else 9)
    return at + SIZES[tag] if SIZES[tag] != NEVER else string_at(at, end)[1]


@numba.njit(cache=True, nogil=True)
def map_at(record: int, end: int) -> tuple[int, int]:
    """A record's first key and its number of entries, which is -1 if it holds no map."""
    at = record + 8
    tag = load8(at) if at < end else 0
    if tag & 0xF0 == 0x80:
        return at + 1, tag & 0x0F
    width = 2 if tag == 0xDE else 4 if tag == 0xDF else NEVER
    if at + 1 + width > end:
        return at, -1
    return at + 1 + width, swap_bytes(load64(at + width - 7)) & ((1 << 8 * width) - 1)


@numba.njit(cache=True, nogil=True)
def same(left: int, right: int, size: int) -> bool:
    done = 0
    while done + 8 <= size and load64(left + done) == load64(right + done):
        done += 8
    while done < size and load8(left + done) == load8(right + done):
        done += 1
    return done == size


@numba.njit(cache=True, nogil=True)
def search(record: int, end: int, key: int, key_size: int) -> int:
    """A key's value, or -1, in a map that is not sorted or whose keys have wide encodings."""
    name, name_end = string_at(key, key + key_size)
    at, _ = map_at(record, end)
    while at < end:
        text, at = string_at(at, end)
        if at >= end:
            break
        if at - text == name_end - name and same(text, name, at - text):
            return at
        at = skip_value(at, end)
    return -1
