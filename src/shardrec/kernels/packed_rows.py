"""Read table rows that are stored in fewer bits than float32."""

import numba
import numpy as np

from shardrec.kernels.lanes import prefetch


@numba.njit(cache=True, nogil=True, _nrt=False)
def read_halves(slots: np.ndarray, halves: np.ndarray, floats: np.ndarray, out: np.ndarray) -> None:
    """Set out[i] to row slots[i], unless that is -1. floats[b] is the float16 with the bits b."""
    width = out.shape[1]
    for i in range(len(slots)):
        prefetch(halves, slots[min(i + 8, len(slots) - 1)] * width)
        if slots[i] >= 0:
            for at in range(width):
                out[i, at] = floats[halves[slots[i], at]]


@numba.njit(cache=True, nogil=True, _nrt=False)
def read_bytes(slots: np.ndarray, levels: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    """Set out[i] to the int8 row slots[i] times its scale, unless that slot is -1."""
    width = out.shape[1]
    for i in range(len(slots)):
        later = slots[min(i + 8, len(slots) - 1)]
        prefetch(levels, later * width)
        prefetch(scales, later)
        if slots[i] >= 0:
            for at in range(width):
                out[i, at] = np.float32(levels[slots[i], at]) * scales[slots[i]]
