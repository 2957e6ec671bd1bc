"""CSV at its plainest: no quotes, no blank lines, and numbers as bare decimals.

Each kernel says so when the text is anything else, and Arrow's parser, which takes twice as
long, then reads it. `text` has SPARE bytes after its end. `ends[i + 1]` is where cell i ends, row
by row, and so `ends[i] + 1` is where it starts.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

SPARE = 64
FLOAT, DOUBLE, INT32, INT64, TEXT = range(5)
_LF, _MINUS, _POINT, _ZERO = b"\n-.0"
_POWERS = 10.0 ** np.arange(19)
_U64 = np.uint64
_serial = numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, at: Any, size: int) -> Any:
    place = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.bitcast(place, ir.VectorType(ir.IntType(8), size).as_pointer())


@intrinsic
def _matches(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the next 64 bytes: whether it is that one."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        found = builder.load(_vector_at(context, builder, text, values[0], values[1], 64), align=1)
        first = builder.insert_element(found, values[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(64))

    return types.uint64(text, types.int64, types.uint8), generate


@intrinsic
def _copy_16(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        found = builder.load(
            _vector_at(context, builder, source, values[0], values[1], 16), align=1
        )
        builder.store(
            found, _vector_at(context, builder, target, values[2], values[3], 16), align=1
        )
        return context.get_dummy_value()

    return types.void(source, types.int64, target, types.int64), generate


@_serial
def find_ends(text: np.ndarray, separator: int, width: int, ends: np.ndarray) -> bool:
    """For text that ends in a line break. `ends` has room for `width` cells a line, and SPARE."""
    count, cells = 1, len(ends) - SPARE
    ends[0] = -1
    for start in range(0, len(text) - SPARE, 64):
        marks = _matches(text, start, separator) | _matches(text, start, _LF)
        while marks:
            ends[_U64(count)] = start + np.int64(trailing_zeros(marks))
            count, marks = count + 1, marks & (marks - _U64(1))
        if count > cells:
            return False
    for last in range(width, count, width):  # There are as many line breaks as rows.
        if text[ends[last]] != _LF or ends[last] == ends[last - width] + 1:
            return False
    return count == cells


@_serial
def _copy_text(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> int:
    """Put one column's cells end to end, and give their size. `out` has SPARE bytes more."""
    size = offsets[0] = 0
    for row in range(len(starts)):
        start, length = starts[row] + 1, stops[row] - starts[row] - 1
        _copy_16(text, start, out, size)
        for at in range(16, length, 16):
            _copy_16(text, start + at, out, size + at)
        size += length
        offsets[row + 1] = size
    return size


@_serial
def _read_numbers(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, kind: int, valid: np.ndarray, out: Any
) -> bool:
    """`valid` is Arrow's bitmap, as zeros. `out` is int64, and is filled as the kind's own type."""
    floats, doubles, narrow = out.view(np.float32), out.view(np.float64), out.view(np.int32)
    for row in range(len(starts)):
        start, stop = starts[row] + 1, stops[row]
        valid[row >> 3] |= (start < stop) << (row & 7)
        is_negative = text[_U64(start)] == _MINUS and start < stop
        digits, number, point = stop - start - is_negative, 0, -1
        for at in range(start + is_negative, stop):
            digit = numba.int64(text[_U64(at)]) - _ZERO
            if 0 <= digit <= 9:
                number = number * 10 + digit
            elif digit == _POINT - _ZERO and point < 0 and kind <= DOUBLE:
                point, digits = at, digits - 1
            else:
                return False
        if digits > 18 or (start < stop and not digits):
            return False
        if kind == INT64:
            out[row] = -number if is_negative else number
            continue
        if number > (2**31 - 1 if kind == INT32 else 2**53):
            return False
        if kind == INT32:
            narrow[row] = -number if is_negative else number
            continue
        # Both terms are exact, so the quotient is the nearest double. Rounding that to a float is
        # right too, unless it lies just between two.
        value = number / _POWERS[stop - 1 - point] if point >= 0 else np.float64(number)
        if kind == DOUBLE:
            doubles[row] = -value if is_negative else value
        elif point >= 0 and np.float64(value).view(np.int64) & (2**29 - 1) == 2**28:
            return False
        else:
            floats[row] = -value if is_negative else value
    return True


@_serial
def read_columns(
    text: np.ndarray,
    ends: np.ndarray,
    width: int,
    wanted: np.ndarray,
    texts: tuple[np.ndarray, np.ndarray],
    numbers: tuple[np.ndarray, np.ndarray],
) -> bool:
    """All the columns in one call, since threads lose time whenever they trade Python's lock.

    `wanted` has each one's place and kind. `texts` is a row of offsets for each column of text,
    and their cells, column after column. `numbers` is a bitmap and a row for each of the others.
    """
    (offsets, cells), (valid, values) = texts, numbers
    size, used, text_count = len(ends) - SPARE - 1, 0, 0
    for column in range(len(wanted)):
        place, kind, at = wanted[column, 0], wanted[column, 1], column - text_count
        starts, stops = ends[place:size:width], ends[place + 1 : size + 1 : width]
        if kind == TEXT:
            used += _copy_text(text, starts, stops, offsets[text_count], cells[used:])
            text_count += 1
        elif not _read_numbers(text, starts, stops, kind, valid[at], values[at]):
            return False
    return True
