"""Cut Arrow strings into tokens.

Each kernel packs the tokens' bytes into `out_data` and their ends into `out_offsets[1:]`, which
makes them an Arrow string array again, and sets `counts[i + 1]` to the number of tokens up to
and including string i. The caller gives room for one token per byte and one more per string.
"""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, _nrt=False)
def split_at_any(
    data: np.ndarray,
    offsets: np.ndarray,
    is_separator: np.ndarray,
    out_data: np.ndarray,
    out_offsets: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Cut at each byte that the 256 flags mark, and drop empty tokens."""
    size = tokens = out_offsets[0] = counts[0] = 0
    for i in range(len(offsets) - 1):
        end = offsets[i + 1]
        for at in range(offsets[i], end + 1):
            if at < end and not is_separator[data[at]]:
                out_data[size] = data[at]
                size += 1
            elif size > out_offsets[tokens]:
                tokens += 1
                out_offsets[tokens] = size
        counts[i + 1] = tokens


@numba.njit(cache=True, nogil=True, _nrt=False)
def split_at_text(
    data: np.ndarray,
    offsets: np.ndarray,
    separator: np.ndarray,
    out_data: np.ndarray,
    out_offsets: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Cut at each occurrence of a separator of one or more bytes, and keep empty tokens."""
    size = tokens = out_offsets[0] = counts[0] = 0
    for i in range(len(offsets) - 1):
        at, end = np.int64(offsets[i]), offsets[i + 1]
        while at < end:
            matched = 0
            while (
                matched < len(separator)
                and at + matched < end
                and data[at + matched] == separator[matched]
            ):
                matched += 1
            if matched == len(separator):
                tokens += 1
                out_offsets[tokens] = size
                at += matched
            else:
                out_data[size] = data[at]
                size += 1
                at += 1
        tokens += 1
        out_offsets[tokens] = size
        counts[i + 1] = tokens
