"""The cells of a JSON list of flat objects that all have the same keys in the same order.

The text is known to be valid JSON. A list of any other form is declined, not refused.
"""

import numba
import numpy as np

NULL, TEXT, INTEGER, DECIMAL, TRUTH = (1 << bit for bit in range(5))
START, STOP, KIND = range(3)
LEAST_CELL_BYTES = len('"":0,')
_QUOTE, _OPEN_LIST, _CLOSE_LIST, _OPEN, _N, _T, _F = b'"[]{ntf'
_IS_FILLER, _ENDS_TEXT, _ENDS_WORD, _IS_DECIMAL = (
    np.isin(np.arange(256), list(members))
    for members in (b" \t\r\n,:", b'"\\', b" \t\r\n,}", b".eE")
)


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _byte(data: np.ndarray, at: int) -> int:
    return data[np.uint64(at)] if at < len(data) else 0


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _next_token(data: np.ndarray, at: int) -> int:
    while at < len(data) and _IS_FILLER[data[np.uint64(at)]]:
        at += 1
    return at


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _end_of_text(data: np.ndarray, at: int) -> int:
    """The place of the closing quote, or -1 if an escape comes first."""
    while at < len(data) and not _ENDS_TEXT[data[np.uint64(at)]]:
        at += 1
    return at if _byte(data, at) == _QUOTE else -1


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _put_value(data: np.ndarray, at: int, cells: np.ndarray, count: int) -> int:
    """Note the value that starts here, and give the place after it, or -1 to decline it."""
    first, stop = _byte(data, at), at
    if first in (_OPEN, _OPEN_LIST):
        return -1
    if first == _QUOTE:
        stop = _end_of_text(data, at + 1)
        cells[count, START], cells[count, STOP], cells[count, KIND] = at + 1, stop, TEXT
        return stop + (stop >= 0)
    kind = INTEGER
    while stop < len(data) and not _ENDS_WORD[data[np.uint64(stop)]]:
        if _IS_DECIMAL[data[np.uint64(stop)]]:
            kind = DECIMAL
        stop += 1
    kind = NULL if first == _N else TRUTH if first in (_T, _F) else kind
    cells[count, START], cells[count, STOP], cells[count, KIND] = at, stop, kind
    return stop


@numba.njit(cache=True, _nrt=False)
def find_cells(data: np.ndarray, keys: np.ndarray, cells: np.ndarray) -> tuple[int, int]:
    """Give the numbers of rows and keys, or (0, 0) to decline.

    `keys` gets the first row's START and STOP for each key, and `cells` all values, row by row.
    """
    if _byte(data, 0) != _OPEN_LIST:
        return 0, 0
    at, rows, width, count = _next_token(data, np.int64(1)), 0, 0, np.int64(0)
    while _byte(data, at) == _OPEN:
        at, place = _next_token(data, at + 1), 0
        while _byte(data, at) == _QUOTE:
            at += 1
            if count == len(cells) or place == (width if rows else len(keys)):
                return 0, 0
            if not rows:
                keys[place, START], keys[place, STOP] = at, _end_of_text(data, at)
                if keys[place, STOP] < 0:
                    return 0, 0
            for known in range(keys[place, START], keys[place, STOP] + 1):
                if _byte(data, at) != data[np.uint64(known)]:
                    return 0, 0
                at += 1
            at = _put_value(data, _next_token(data, at), cells, count)
            if at < 0:
                return 0, 0
            at, place, count = _next_token(data, at), place + 1, count + 1
        if rows and place != width:
            return 0, 0
        at, rows, width = _next_token(data, at + 1), rows + 1, place
    return (rows, width) if _byte(data, at) == _CLOSE_LIST else (0, 0)


@numba.njit(cache=True, _nrt=False)
def copy_columns(
    data: np.ndarray,
    cells: np.ndarray,
    places: np.ndarray,
    validity: np.ndarray,
    offsets: np.ndarray,
    packed: np.ndarray,
) -> int:
    """Fill the buffers of one Arrow string array with some keys' columns, end to end.

    `cells` is [rows, keys, 3], and `validity` is zeros. Gives the kinds that were met, as bits.
    """
    kinds = count = size = offsets[0] = 0
    for place in places:
        for row in range(len(cells)):
            kinds |= cells[row, place, KIND]
            if cells[row, place, KIND] != NULL:
                validity[count >> 3] |= 1 << (count & 7)
                for at in range(cells[row, place, START], cells[row, place, STOP]):
                    packed[np.uint64(size)] = data[np.uint64(at)]
                    size += 1
            count += 1
            offsets[count] = size
    return kinds
