"""Lines of JSON, and of RTP's name and value pairs, as items of `named_values`.

A scanner gives the numbers of rows and items. It notes where each row starts, and marks in
`broken` those that it cannot read, which have no items. Blank lines are no rows.
"""

import numba
import numpy as np

from shardrec.kernels.named_values import (
    DECIMAL,
    FIRST,
    INTEGER,
    LISTED,
    NESTED,
    TEXT,
    TRUTH,
    VOID,
    put,
)

_TAB, _LF, _CR, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON = b'\t\n\r "\\,:'
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _U = b"+-.09eu"
_LOWER_CASE = 0x20
_PAIR_END, _NAME_END = 2, 3

_ESCAPES = np.zeros(256, np.uint8)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -1, np.int64)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
# Python writes the last three, though JSON lacks them. Its NaN is how pandas says "missing".
_WORDS = np.array([b"true", b"false", b"null", b"NaN", b"Infinity", b"-Infinity"], "S10")
_WORDS = _WORDS.view(np.uint8).reshape(-1, 10)
_WORD_MARKS = np.array([TRUTH, TRUTH, VOID, VOID, DECIMAL, DECIMAL])


@numba.njit(cache=True, nogil=True, _nrt=False)
def _peek(data: np.ndarray, at: int) -> int:
    """A byte. Past the data's end it is a line break, at which every loop here stops."""
    return numba.int64(data[np.uint64(at)]) if at < len(data) else _LF


@numba.njit(cache=True, nogil=True, _nrt=False)
def _ends_line(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@numba.njit(cache=True, nogil=True, _nrt=False)
def _after_spaces(data: np.ndarray, at: int) -> int:
    while _peek(data, at) == _SPACE or _peek(data, at) == _TAB:
        at += 1
    return at


@numba.njit(cache=True, nogil=True, _nrt=False)
def _after_digits(data: np.ndarray, at: int) -> int:
    while _ZERO <= _peek(data, at) <= _NINE:
        at += 1
    return at


@numba.njit(cache=True, nogil=True, _nrt=False)
def _code_unit(data: np.ndarray, at: int) -> int:
    """The number of an escape such as \\u00e9, or a negative one."""
    if _peek(data, at) != _BACKSLASH or _peek(data, at + 1) != _U:
        return -1
    code = 0
    for place in range(at + 2, at + 6):
        code = code << 4 | _HEX[_peek(data, place)]
    return code


@numba.njit(cache=True, nogil=True, _nrt=False)
def _string(data: np.ndarray, out: np.ndarray, at: int) -> tuple[int, int]:
    """Past a string's opening quote: where its text stops in `out`, and what follows it, or -1."""
    byte = _peek(data, at)
    while byte != _QUOTE and byte != _BACKSLASH and byte >= _SPACE:
        at += 1
        byte = _peek(data, at)
    stop = at
    while byte != _QUOTE:
        if byte < _SPACE:
            return stop, -1
        if byte != _BACKSLASH:
            out[stop] = byte
            stop, at = stop + 1, at + 1
        elif _ESCAPES[_peek(data, at + 1)]:
            out[stop] = _ESCAPES[_peek(data, at + 1)]
            stop, at = stop + 1, at + 2
        else:
            code = _code_unit(data, at)
            if code < 0:
                return stop, -1
            at += 6
            if code >> 10 == 0x36 and _code_unit(data, at) >> 10 == 0x37:  # A surrogate pair.
                code = 0x10000 + ((code & 0x3FF) << 10 | _code_unit(data, at) & 0x3FF)
                at += 6
            more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            out[stop] = (0xFF80 >> more & 0xFF if more else 0) | code >> 6 * more
            for place in range(1, more + 1):
                out[stop + place] = 0x80 | code >> 6 * (more - place) & 0x3F
            stop += more + 1
        byte = _peek(data, at)
    return stop, at + 1


@numba.njit(cache=True, nogil=True, _nrt=False)
def _after_nested(data: np.ndarray, at: int) -> int:
    depth, quoted = 0, False
    while not _ends_line(_peek(data, at)):
        byte = _peek(data, at)
        at += 1
        if quoted and byte == _BACKSLASH and not _ends_line(_peek(data, at)):
            at += 1
        elif byte == _QUOTE:
            quoted = not quoted
        elif not quoted:
            depth += (byte == _OPEN_LIST) + (byte == _OPEN_OBJECT)
            depth -= (byte == _CLOSE_LIST) + (byte == _CLOSE_OBJECT)
            if not depth:
                return at
    return -1


@numba.njit(cache=True, nogil=True, _nrt=False)
def _value(data: np.ndarray, out: np.ndarray, start: int) -> tuple[int, int, int, int]:
    """A value's start, stop and mark, and what follows it, or -1."""
    byte = _peek(data, start)
    if byte == _QUOTE:
        stop, at = _string(data, out, start + 1)
        return start + 1, stop, TEXT, at
    if byte == _OPEN_LIST or byte == _OPEN_OBJECT:  # noqa: SIM109
        at = _after_nested(data, start)
        return start, at, NESTED, at
    digits = start + (byte == _MINUS)
    whole = at = _after_digits(data, digits)
    if at == digits:
        for word in range(len(_WORDS)):
            size = 0
            while _WORDS[word, size] and _WORDS[word, size] == _peek(data, start + size):
                size += 1
            if not _WORDS[word, size]:
                return start, start + size, _WORD_MARKS[word], start + size
        return start, start, VOID, -1
    stop = whole
    if _peek(data, at) == _POINT:
        at += 1
        if _after_digits(data, at) == at:
            return start, start, VOID, -1
        while _peek(data, at) == _ZERO:
            at += 1
        if _after_digits(data, at) > at:  # Otherwise it is 3.0, which as an id is 3.
            stop = at = _after_digits(data, at)
    if _peek(data, at) | _LOWER_CASE == _E:
        digits = at + 1 + (_peek(data, at + 1) == _PLUS or _peek(data, at + 1) == _MINUS)
        stop = at = _after_digits(data, digits)
    if not _ZERO <= _peek(data, at - 1) <= _NINE:
        return start, start, VOID, -1
    return start, stop, INTEGER if at == whole else DECIMAL, at


@numba.njit(cache=True, nogil=True, _nrt=False)
def _object(
    data: np.ndarray, out: np.ndarray, at: int, row: int, items: np.ndarray, count: int
) -> tuple[int, int]:
    """What follows an object, or -1; and the count of items."""
    if _peek(data, at) != _OPEN_OBJECT:
        return -1, count
    if _peek(data, _after_spaces(data, at + 1)) == _CLOSE_OBJECT:
        return _after_spaces(data, at + 1) + 1, count
    while True:
        name_start = _after_spaces(data, at + 1) + 1
        if _peek(data, name_start - 1) != _QUOTE:
            return -1, count
        name_stop, at = _string(data, out, name_start)
        if at < 0 or _peek(data, _after_spaces(data, at)) != _COLON:
            return -1, count
        name, place = (name_start, name_stop), FIRST
        at = _after_spaces(data, _after_spaces(data, at) + 1)
        listed = LISTED if _peek(data, at) == _OPEN_LIST else 0
        at = _after_spaces(data, at + 1) if listed else at
        if listed and _peek(data, at) == _CLOSE_LIST:
            count = put(items, count, row, name, at, at, FIRST | listed | VOID)
        else:
            while True:
                start, stop, mark, at = _value(data, out, at)
                if at < 0:
                    return -1, count
                if listed and mark == VOID:  # In a list, a null keeps its place as an empty cell.
                    stop, mark = start, TEXT
                count = put(items, count, row, name, start, stop, mark | place | listed)
                at, place = _after_spaces(data, at), 0
                if not listed or _peek(data, at) != _COMMA:
                    break
                at = _after_spaces(data, at + 1)
        if listed:
            if _peek(data, at) != _CLOSE_LIST:
                return -1, count
            at = _after_spaces(data, at + 1)
        if _peek(data, at) != _COMMA:
            return at + 1 if _peek(data, at) == _CLOSE_OBJECT else -1, count


@numba.njit(cache=True, nogil=True, _nrt=False)
def scan_json(
    data: np.ndarray, out: np.ndarray, items: np.ndarray, starts: np.ndarray, broken: np.ndarray
) -> tuple[int, int]:
    """`out` is a copy of `data`, in which the items lie once escapes are written out."""
    at = rows = count = numba.int64(0)
    while at < len(data):
        at = _after_spaces(data, at)
        if not _ends_line(_peek(data, at)):
            end, after = _object(data, out, at, rows, items, count)
            starts[rows] = at
            broken[rows] = end < 0 or not _ends_line(_peek(data, _after_spaces(data, end)))
            if not broken[rows]:
                at, count = end, after
            while not _ends_line(_peek(data, at)):
                at += 1
            rows += 1
        at += 1
    return rows, count


@numba.njit(cache=True, nogil=True, _nrt=False)
def scan_pairs(
    data: np.ndarray, items: np.ndarray, starts: np.ndarray, broken: np.ndarray
) -> tuple[int, int]:
    """Pairs such as name\\003value, joined by \\002."""
    at = rows = count = numba.int64(0)
    while at < len(data):
        if _ends_line(_peek(data, _after_spaces(data, at))):
            at = _after_spaces(data, at) + 1
            continue
        starts[rows], broken[rows], before, byte = at, False, count, _PAIR_END
        while byte == _PAIR_END:
            start, middle, byte = at, -1, _peek(data, at)
            while byte != _PAIR_END and not _ends_line(byte):
                if byte == _NAME_END and middle < 0:
                    middle = at
                at += 1
                byte = _peek(data, at)
            if middle >= 0:
                count = put(items, count, rows, (start, middle), middle + 1, at, TEXT)
            elif at > start:
                broken[rows] = True
            at += 1
        count = before if broken[rows] else count
        rows += 1
    return rows, count
