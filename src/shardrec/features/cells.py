"""Whole-column operations on cells: to text, to numbers, to tokens, to fingerprints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.kernels.splitting import split_at_any, split_at_text
from shardrec.sources.cells import fingerprints as fingerprints
from shardrec.sources.cells import text_buffers

_DECIMAL = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_INTEGER = r"^[+-]?\d{1,19}(\.0*)?$"
_ABSENT = pa.array(["", "na", "n/a", "null", "none"])


class CellError(Exception):
    """A fault in one cell. The plan adds the file, the line and the feature."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def refuse_any(faulty: np.ndarray, cause: Callable[[int], str]) -> None:
    """Raise for the first row that is marked, or that has a marked element."""
    if faulty.any():
        row = int(np.argwhere(faulty)[0, 0])
        raise CellError(row, cause(row))


def shown(cells: pa.Array, row: int) -> str:
    """A cell as a message quotes it."""
    cell = cells.cast(pa.binary()) if pa.types.is_string(cells.type) else cells
    value = cell[row].as_py()
    return repr(value[:60].decode(errors="replace") if isinstance(value, bytes) else value)


class Tokens(NamedTuple):
    """The pieces of a column's cells: those of cell i are values[offsets[i]:offsets[i + 1]]."""

    values: pa.Array
    offsets: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @contextmanager
    def blaming_cells(self) -> Iterator[None]:
        """Turn a fault in a token into one in the cell that holds it."""
        try:
            yield
        except CellError as error:
            error.row = int(np.searchsorted(self.offsets, error.row, side="right")) - 1
            raise


def offsets_of(counts: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def places_within(offsets: np.ndarray) -> np.ndarray:
    """For each element of a ragged array, its position in its own row."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def _single(cells: pa.Array) -> pa.Array:
    if pa.types.is_list(cells.type):
        cause = "The cell is a list, and one value is needed. Use a TagFeature or SequenceFeature."
        filled = np.flatnonzero(np.diff(cells.offsets.to_numpy()))
        raise CellError(int(filled[0]) if len(filled) else 0, cause)
    return cells


def is_empty(text: pa.Array) -> np.ndarray:
    offsets = text_buffers(text)[1]
    return offsets[1:] == offsets[:-1]


def to_text(cells: pa.Array, precision: int = -1) -> pa.Array:
    """Integers in decimal, and floats with `precision` decimals if that is not negative."""
    if not pa.types.is_floating(_single(cells).type) or precision < 0:
        return cells.cast(pa.string())
    values = cells.to_numpy()
    # Distinct by their bits, since 0.0 and -0.0 print differently.
    bits, inverse = np.unique(values.view(f"i{values.itemsize}"), return_inverse=True)
    words = [f"{value:.{precision}f}" for value in bits.view(values.dtype).tolist()]
    return pa.array(words, pa.string()).take(inverse)


def _tidied(text: pa.Array, pattern: str, kind: str, empty: str) -> pa.Array:
    """Number-like text with spaces and spellings of "no value" dealt with."""
    text = pc.ascii_trim_whitespace(text)
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), _ABSENT), empty, text)
    matches = pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
    refuse_any(~matches, lambda row: f"{shown(text, row)} is not {kind}. Correct the cell.")
    return pc.ascii_ltrim(text, "+")


def to_floats(cells: pa.Array, dtype: type[np.floating] = np.float32) -> np.ndarray:
    """The cells' values; an empty one is 0."""
    kind = pa.from_numpy_dtype(dtype)
    if not pa.types.is_string(_single(cells).type):
        return cells.cast(kind, safe=False).to_numpy()
    try:
        return cells.cast(kind).to_numpy()
    except pa.ArrowInvalid:
        return _tidied(cells, _DECIMAL, "a number", "0").cast(kind).to_numpy()


def to_integers(cells: pa.Array) -> np.ndarray:
    """The cells' values as int64; an empty one is -1."""
    try:
        return _single(cells).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        text = _tidied(cells.cast(pa.string()), _INTEGER, "a whole number", "-1")
        exact = pc.replace_substring_regex(text, r"\.0*$", "").cast(pa.decimal128(19))
    fits = pc.and_(pc.greater_equal(exact, -(2**63)), pc.less_equal(exact, 2**63 - 1))
    refuse_any(
        ~fits.to_numpy(zero_copy_only=False),
        lambda row: f"{shown(text, row)} does not fit 64 bits. Correct the cell, or hash it.",
    )
    return exact.cast(pa.int64()).to_numpy()


def _split(cells: pa.Array, kernel: Callable[..., None], separator: np.ndarray) -> Tokens:
    if pa.types.is_list(cells.type):  # Already cut.
        offsets = cells.offsets.to_numpy().astype(np.int64)
        return Tokens(cells.flatten(), offsets - offsets[0])
    data, offsets = text_buffers(to_text(cells))
    size = int(offsets[-1] - offsets[0])
    packed, ends = np.empty(size, np.uint8), np.empty(size + len(cells) + 1, np.int32)
    counts = np.empty(len(cells) + 1, np.int64)
    kernel(data, offsets, separator, packed, ends, counts)
    buffers = pa.py_buffer(ends), pa.py_buffer(packed)
    return Tokens(pa.StringArray.from_buffers(counts[-1], *buffers), counts)


def split_tags(cells: pa.Array, separators: str) -> Tokens:
    """Cut at any byte of `separators`, as TensorFlow does, and drop empty tokens."""
    is_separator = np.zeros(256, bool)
    is_separator[list(separators.encode())] = True
    return _split(cells, split_at_any, is_separator)


def split_steps(cells: pa.Array, separator: str) -> Tokens:
    """Cut at the whole of `separator`, and keep empty tokens."""
    return _split(cells, split_at_text, np.frombuffer(separator.encode(), np.uint8))


def split_pairs(tokens: pa.Array, separator: str) -> tuple[pa.Array, pa.Array]:
    """The two halves of tokens such as `key:value`."""
    halves = split_steps(tokens, separator)
    refuse_any(
        halves.counts != 2,
        lambda at: (
            f"{shown(tokens, at)} is not of the form key{separator}value. "
            "Correct the cell, or the feature's kv_separator."
        ),
    )
    return halves.values.take(halves.offsets[:-1]), halves.values.take(halves.offsets[:-1] + 1)


def to_vectors(cells: pa.Array, separators: str, width: int, setting: str) -> np.ndarray:
    """Float32 [cells, width], padded with zeros on the right."""
    tokens = split_tags(cells, separators)
    counts = tokens.counts
    refuse_any(
        counts > width,
        lambda row: f"The cell has {counts[row]} numbers, and {setting} is {width}. Raise it.",
    )
    with tokens.blaming_cells():
        values = to_floats(tokens.values)
    if len(values) == len(cells) * width:
        return values.reshape(len(cells), width)
    vectors = np.zeros((len(cells), width), np.float32)
    vectors[np.arange(width) < counts[:, None]] = values
    return vectors
