"""Parquet's Thrift structs, and its pages of plain or dictionary-coded numbers.

The bytes may be damaged, so every access is checked. Whatever is wrong or unusual gives -1.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

FILE, GROUP, CHUNK, META, PAGE, DATA, DICTIONARY, DATA_V2 = range(1, 9)
FIELDS = 16
_INNER = np.zeros((9, FIELDS), np.int64)  # The structs that are followed, by holder and field id.
_INNER[FILE, 4], _INNER[GROUP, 1], _INNER[CHUNK, 3] = GROUP, CHUNK, META
_INNER[PAGE, 5], _INNER[PAGE, 7], _INNER[PAGE, 8] = DATA, DICTIONARY, DATA_V2
_FALSE, _BYTE, _I16, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = 2, 3, 4, 6, 7, 8, 9, 12
_PLAIN, _PLAIN_DICTIONARY, _RLE, _RLE_DICTIONARY = 0, 2, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
DEPTH = 16

_kernel = numba.njit(cache=True, nogil=True, _nrt=False)
_U = np.uint64  # An unsigned index spares the test for a negative one.
_I: Any = np.int64  # A bare constant would have its callee compiled once more.


def _copier(bits: int) -> Any:
    @intrinsic
    def copy(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            word, addresses = ir.IntType(bits), []
            for i in (0, 2):
                start = context.make_array(signature.args[i])(context, builder, values[i]).data
                place = builder.gep(start, [values[i + 1]])
                addresses.append(builder.bitcast(place, word.as_pointer()))
            builder.store(builder.load(addresses[0], align=1, typ=word), addresses[1], align=1)

        return types.void(source, types.int64, target, types.int64), generate

    return copy


_copy32, _copy64 = _copier(32), _copier(64)


@_kernel
def _byte(data: np.ndarray, at: int) -> int:
    return _I(data[_U(at)]) if _U(at) < _U(len(data)) else 0


@_kernel
def _little(data: np.ndarray, at: int, size: int) -> int:
    value = 0
    for i in range(size):
        value |= _byte(data, at + i) << 8 * i
    return value


@_kernel
def _varint(data: np.ndarray, at: int) -> tuple[int, int]:
    """The value and its end, which is past the data if it has over 56 bits."""
    value = 0
    for i in range(8):
        byte = _byte(data, at + i)
        value |= (byte & 127) << 7 * i
        if byte < 128:
            return value, at + i + 1
    return 0, len(data) + 1


@_kernel
def walk(
    data: np.ndarray, at: int, struct: int, found: np.ndarray, stack: np.ndarray
) -> tuple[int, int]:
    """Read a struct in the compact protocol. Gives its end and the count of rows set in `found`.

    A row is a followed struct: its kind, and by field id an integer or a bool, the end of any
    other value, or -1. `stack` is scratch of [DEPTH, 5].
    """
    found[0], found[0, 0] = -1, struct
    count, depth, row, field, left, kind = 1, 0, 0, 0, 0, 0
    while at <= len(data):
        if left:
            left -= 1
        else:
            head = _byte(data, at)
            at, kind = at + 1, head & 15
            if head == 0:
                if depth == 0:
                    return at if at <= len(data) else -1, count
                depth -= 1
                own = stack[depth]
                struct, row, field, left, kind = own[0], own[1], own[2], own[3], own[4]
                if struct and field < FIELDS:
                    found[row, field] = at
                continue
            if head < 16 or kind == 0:
                break
            field += head >> 4
            if kind == _LIST:
                head = _byte(data, at)
                left, kind, at = head >> 4, head & 15, at + 1
                if left == 15:
                    left, at = _varint(data, at)
                if kind < _I16:
                    break
                if left:
                    continue
                kind = 1
        if kind == _STRUCT:
            if depth == len(stack):
                break
            own, depth = stack[depth], depth + 1
            own[0], own[1], own[2], own[3], own[4] = struct, row, field, left, kind
            struct, field, left = _INNER[struct, field] if field < FIELDS else 0, 0, 0
            if struct:
                if count == len(found):
                    break
                row, count = count, count + 1
                found[row], found[row, 0] = -1, struct
            continue
        if _I16 <= kind <= _I64:
            value, at = _varint(data, at)
            value = (value >> 1) ^ -(value & 1)
        elif kind == _BINARY:
            value, at = _varint(data, at)
            value = at = at + value
        elif kind <= _FALSE:
            value = _I(kind != _FALSE)
        elif kind < _BINARY:
            value = at = at + (kind == _BYTE) + 8 * (kind == _DOUBLE)
        else:
            break
        if struct and field < FIELDS:
            found[row, field] = value
    return -1, 0


@_kernel
def _unsnap(data: np.ndarray, out: np.ndarray) -> int:
    size, at = _varint(data, _I(0))
    done = 0
    while at < len(data):
        tag = _byte(data, at)
        length, form, at = (tag >> 2) + 1, tag & 3, at + 1
        if form == 0:
            if length > 60:
                length, at = _little(data, at, length - 60) + 1, at + length - 60
            if at + length > len(data) or done + length > len(out):
                return -1
            if length <= 8 and at + 8 <= len(data) and done + 8 <= len(out):
                _copy64(data, at, out, done)
            else:
                for i in range(length):
                    out[_U(done + i)] = data[_U(at + i)]
            at += length
        else:
            if form == 1:
                length, back, at = 4 + (tag >> 2 & 7), tag >> 5 << 8 | _byte(data, at), at + 1
            else:
                back, at = _little(data, at, 2 * form - 2), at + 2 * form - 2
            if not 0 < back <= done or done + length > len(out):
                return -1
            if length <= min(back, 8) and done + 8 <= len(out):
                _copy64(out, done - back, out, done)
            else:
                for i in range(done, done + length):
                    out[_U(i)] = out[_U(i - back)]
        done += length
    return done if at == len(data) and done == size == len(out) else -1


@_kernel
def _unpack(data: np.ndarray, bits: int, out: np.ndarray) -> int:
    """Fill `out` from runs that are repeated or bit-packed. Gives the largest value."""
    at = done = most = _I(0)
    while done < len(out):
        head, at = _varint(data, at)
        length, size = (head // 2 * 8, head // 2 * bits) if head & 1 else (head // 2, bits + 7 >> 3)
        if not 0 < length < 2**31 or at + size > len(data):
            return -1
        run = out[done : done + length]
        if head & 1:
            word, held, source = 0, 0, at
            for i in range(len(run)):
                while held < bits:
                    word |= _I(data[_U(source)]) << held
                    held, source = held + 8, source + 1
                run[i] = value = word & (1 << bits) - 1
                word, held, most = word >> bits, held - bits, max(most, value)
        else:
            run[:] = value = _little(data, at, size)
            most = max(most, value)
        at, done = at + size, done + length
    return most


@_kernel
def _values(
    page: np.ndarray,
    encoding: int,
    words: np.ndarray,
    width: int,
    codes: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> int:
    """Set the rows whose level is 1, and give the count of the others."""
    present = taken = 0
    for row in range(len(levels)):
        present += levels[row]
    if encoding == _PLAIN and len(page) == present * width:
        words = page
        for i in range(present):
            codes[i] = i
    else:
        bits = _byte(page, _I(0))
        if (encoding != _RLE_DICTIONARY and encoding != _PLAIN_DICTIONARY) or bits > 32:
            return -1
        most = _unpack(page[1:], bits, codes[:present])
        if most < 0 or most >= len(words) // width:
            return -1
    for row in range(len(levels)):
        if levels[row]:
            code, taken = codes[_U(taken)], taken + 1
            if width == 8:
                _copy64(words, code * 8, out, row * 8)
            else:
                _copy32(words, code * 4, out, row * 4)
    return len(levels) - present


@_kernel
def decode(
    data: np.ndarray,
    chunks: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    levels: np.ndarray,
    out: np.ndarray,
) -> int:
    """Decode a row group's chunks, and give the count of nulls. `levels` is [chunks, rows].

    A chunk is its start and size in `data`, whether it is Snappy, its values' width, whether they
    are optional, and their start in `out`. The scratch is two rows of bytes, a code for each row,
    and the `found` and `stack` of `walk`.
    """
    (spare, codes, found, stack), rows, nulls = scratch, levels.shape[1], 0
    for c in range(len(chunks)):
        own, width = data[chunks[c, 0] : chunks[c, 0] + chunks[c, 1]], chunks[c, 3]
        at, done, words = _I(0), 0, own[:0]
        while done < rows:
            start, count = walk(own, at, _I(PAGE), found, stack)
            kind, size, stored, head = found[0, 1], found[0, 2], found[0, 3], found[1]
            has_checksum = found[0, 4] != -1
            if start < 0 or count != 2 or has_checksum or not 0 <= stored <= len(own) - start:
                return -1
            page, is_dictionary = own[start : start + stored], kind == _DICTIONARY_PAGE and at == 0
            at, values, marks = start + stored, head[1], own[:0]
            is_snappy, is_second = chunks[c, 2] != 0, kind == _DATA_PAGE_V2 and head[0] == DATA_V2
            if is_second:  # Its levels are never compressed, and have no length before them.
                if not 0 <= head[5] <= stored or head[6] != 0 or head[3] != values:
                    return -1
                marks, page, size = page[: head[5]], page[head[5] :], size - head[5]
                is_snappy = is_snappy and head[7] != 0
            if is_snappy:
                packed, page = page, spare[_I(is_dictionary)][: max(size, 0)]
                if _unsnap(packed, page) < 0:
                    return -1
            if len(page) != size:
                return -1
            if is_dictionary and head[0] == DICTIONARY and values * width == size:
                if head[2] != _PLAIN and head[2] != _PLAIN_DICTIONARY:
                    return -1
                words = page
                continue
            if not is_second:
                if kind != _DATA_PAGE or head[0] != DATA or head[4] < 0:
                    return -1
                if chunks[c, 4]:
                    end = 4 + _little(page, _I(0), _I(4))
                    if head[3] != _RLE or end > len(page):
                        return -1
                    marks, page = page[4:end], page[end:]
            if not 0 < values <= rows - done:
                return -1
            present, into = levels[c][done : done + values], out[chunks[c, 5] + done * width :]
            if chunks[c, 4]:
                most = _unpack(marks, _I(1), present)
                if most < 0 or most > 1:
                    return -1
            else:
                present[:] = 1
            missing = _values(page, head[4 if is_second else 2], words, width, codes, present, into)
            if missing < 0 or (is_second and missing != head[2]):
                return -1
            done, nulls = done + values, nulls + missing
    return nulls
