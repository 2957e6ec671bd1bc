"""A model's outputs as Arrow columns, with no Python per row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.features.cells import offsets_of
from shardrec.heads.base import Text

_MILLIONTHS = pa.decimal64(18, 6)
_TEXT = pa.large_string()  # A million rows of wide vectors pass the 2 GiB of plain strings.


def number_column(values: np.ndarray) -> pa.Array:
    """Each axis after the first becomes a level of lists."""
    array = pa.array(values.ravel())
    for axis in reversed(range(1, values.ndim)):
        offsets = np.arange(np.prod(values.shape[:axis]) + 1, dtype=np.int32) * values.shape[axis]
        array = pa.ListArray.from_arrays(offsets, array)
    return array


def text_column(text: Text) -> pa.Array:
    values = text.values.double().numpy(force=True)
    rows, longest, *inner = values.shape
    lengths = np.full(rows, longest) if text.lengths is None else text.lengths.numpy(force=True)
    flat = values[np.arange(longest) < lengths[:, None]].ravel()
    words = _six_decimals(flat) if text.digits is None else _significant(flat, text.digits)
    for separator, size in zip(text.separators[:0:-1], inner[::-1], strict=True):
        words = _joined(words, np.arange(0, len(words) + 1, size), separator)
    return _joined(words, offsets_of(lengths), text.separators[0])


def _joined(words: pa.Array, offsets: np.ndarray, separator: str) -> pa.Array:
    lists = pa.LargeListArray.from_arrays(offsets, words)
    return pc.binary_join(lists, pa.scalar(separator, _TEXT))


def _six_decimals(values: np.ndarray) -> pa.Array:
    """Arrow prints a float in its shortest form only, but a decimal with all its places."""
    fits = np.abs(values) < 1e11
    millionths = np.rint(np.where(fits, values, 0) * 1e6).astype(np.int64)
    words = pa.array(millionths).view(_MILLIONTHS).cast(_TEXT)
    return words if fits.all() else pc.if_else(fits, words, pa.array(values).cast(_TEXT))


def _significant(values: np.ndarray, digits: int) -> pa.Array:
    sized = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    unit = 10.0 ** (np.floor(np.log10(sized)) + 1 - digits)
    return pa.array((np.rint(values / unit) * unit).astype(np.float32)).cast(_TEXT)
