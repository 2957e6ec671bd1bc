"""Which bytes of CSV text lie inside quotes, found without a loop over the bytes.

As in Arrow's parser, a quote opens a cell only at the cell's start. Take each run of consecutive
quotes. An even run changes nothing. An odd run after a separator or line break opens a cell, or
closes the open one. Any other odd run leaves us outside quotes *whatever came before*, which is
what lets a reader start in the middle of a file.
"""

import numpy as np

_QUOTE, _LF, _CR = b'"\n\r'
_MARK = 0xFF  # Stands in for each byte of a long separator; it is never part of UTF-8.


def are_paired(text: bytes, separator: bytes) -> bool:
    """Whether every quote opens a cell, closes one or is doubled. Far quicker than `Quotes`."""
    if len(separator) > 1:
        text, separator = text.replace(separator, bytes([_MARK])), bytes([_MARK])
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)
    quotes[::2] -= 1
    quotes[1::2] += 1
    outer = data.take(quotes, mode="clip").tobytes()
    return len(quotes) % 2 == 0 and not outer.translate(None, separator + b'"\r\n')


class Quotes:
    """The quotes of some text that starts at the start of a line, `inside` quotes or not."""

    def __init__(self, text: bytes, separator: bytes, quoting: bool, inside: bool = False) -> None:
        self._width = len(separator)
        self._separator = separator[0] if self._width == 1 else _MARK
        if self._width > 1:
            text = text.replace(separator, bytes([_MARK]) * self._width)
        self._bytes = np.frombuffer(text, np.uint8)
        quotes = np.flatnonzero(self._bytes == _QUOTE) if quoting else np.empty(0, np.intp)
        self._starts = quotes[np.diff(quotes, prepend=-2) > 1]
        self._stops = quotes[np.diff(quotes, append=len(text) + 1) > 1] + 1
        odd = (self._stops - self._starts) & 1 == 1
        self._may_open = self._is_edge(self._starts - 1)
        settles = odd & ~self._may_open
        flips = np.cumsum(odd & self._may_open) + inside
        since_settled = flips - np.maximum.accumulate(flips * settles)
        # Entry i is the state before run i; the last is the state at the end.
        self._inside = np.concatenate([[inside], since_settled & 1 == 1])
        self.settled = bool(settles.any())  # The end state holds whatever `inside` was.
        self.ends_inside = bool(self._inside[-1])

    def line_breaks(self) -> np.ndarray:
        """The offsets of the CR and LF bytes that end a row."""
        return self._outside(np.flatnonzero((self._bytes == _LF) | (self._bytes == _CR)))

    def separators(self) -> np.ndarray:
        return self._outside(np.flatnonzero(self._bytes == self._separator)[:: self._width])

    def strays(self) -> np.ndarray:
        """The offsets of closing quotes after which the cell goes on."""
        closes = (self._inside[:-1] | self._may_open) & ~self._inside[1:]
        return self._stops[closes & ~self._is_edge(self._stops)] - 1

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop of each row. Empty lines are not rows."""
        bounds = np.concatenate([[-1], self.line_breaks(), [len(self._bytes)]])
        starts, stops = bounds[:-1] + 1, bounds[1:]
        return starts[stops > starts], stops[stops > starts]

    def _outside(self, offsets: np.ndarray) -> np.ndarray:
        return offsets[~self._inside[np.searchsorted(self._starts, offsets)]]

    def _is_edge(self, offsets: np.ndarray) -> np.ndarray:
        found = self._bytes.take(offsets, mode="clip")
        beyond = (offsets < 0) | (offsets >= len(self._bytes))
        return beyond | (found == self._separator) | (found == _LF) | (found == _CR)
