"""Rows of float32 [rows, width] scaled to length 1, and the gradient of that."""

import numba
import numpy as np

LEAST_SQUARE = 1e-12
"""A row whose squared length is less is scaled as if it were this."""

_serial = numba.njit(
    cache=True, nogil=True, _nrt=False, error_model="numpy", fastmath={"reassoc", "contract"}
)


@_serial
def forward(x: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(x)):
        square = np.float32(0)
        for at in range(x.shape[1]):
            square += x[row, at] * x[row, at]
        scale = np.float32(1 / np.sqrt(max(float(square), LEAST_SQUARE)))
        for at in range(x.shape[1]):
            out[row, at] = x[row, at] * scale


@_serial
def backward(x: np.ndarray, gradient: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(x)):
        square = along = np.float32(0)
        for at in range(x.shape[1]):
            square += x[row, at] * x[row, at]
            along += x[row, at] * gradient[row, at]
        scale = np.float32(1 / np.sqrt(max(float(square), LEAST_SQUARE)))
        along = np.float32(0) if square < LEAST_SQUARE else along / square
        for at in range(x.shape[1]):
            out[row, at] = (gradient[row, at] - x[row, at] * along) * scale
