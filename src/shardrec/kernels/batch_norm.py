"""Batch norm fused with ReLU, on float32 [rows, width]: two sweeps forward and two back.

Sums are taken over fixed blocks of rows and then added up in order, so that results depend on
neither the tasks nor the threads. `partial` is scratch space, [blocks, 2, width]. `constants` is
[4, width]: the mean, the inverse deviation, and the scale and offset that give the output. With
a `floor` of 0 the output passes through ReLU, and with -inf it does not.

`counts` is float32 [rows]: how many like rows each stands for, `total` in all. A row's gradient
is that of all its copies together.
"""

import numba
import numpy as np

BLOCK = 64
MEAN, INVERSE_DEVIATION, SCALE, OFFSET = range(4)


@numba.njit(cache=True, nogil=True, _nrt=False)
def _add_blocks(partial: np.ndarray) -> None:
    """Leave the totals in block 0."""
    for block in range(1, len(partial)):
        for c in range(partial.shape[2]):
            partial[0, 0, c] += partial[block, 0, c]
            partial[0, 1, c] += partial[block, 1, c]


@numba.njit(cache=True, nogil=True, _nrt=False)
def _moments(
    x: np.ndarray, counts: np.ndarray, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """About a row of the batch, so that a large mean does not swamp the variance."""
    for c in range(len(sums)):
        sums[c] = squares[c] = 0
    for row in range(len(x)):
        count = counts[row]
        for c in range(len(sums)):
            value = x[row, c] - origin[c]
            sums[c] += count * value
            squares[c] += count * value * value


@numba.njit(cache=True, nogil=True, _nrt=False)
def _normalise(x: np.ndarray, constants: np.ndarray, floor: float, out: np.ndarray) -> None:
    scale, offset = constants[SCALE], constants[OFFSET]
    for row in range(len(x)):
        for c in range(len(scale)):
            value = x[row, c] * scale[c] + offset[c]
            out[row, c] = floor if value < floor else value


@numba.njit(cache=True, nogil=True, parallel=True, error_model="numpy")
def forward(
    tasks: int,
    x: np.ndarray,
    counts: np.ndarray,
    total: float,
    gamma: np.ndarray,
    beta: np.ndarray,
    epsilon: float,
    floor: float,
    partial: np.ndarray,
    constants: np.ndarray,
    variance: np.ndarray,
    out: np.ndarray,
) -> None:
    blocks = len(partial)
    for task in numba.prange(tasks):
        for b in range(blocks * np.int64(task) // tasks, blocks * (np.int64(task) + 1) // tasks):
            start, stop = b * BLOCK, (b + 1) * BLOCK
            _moments(x[start:stop], counts[start:stop], x[0], partial[b, 0], partial[b, 1])
    _add_blocks(partial)
    for c in range(len(gamma)):
        shift = np.float64(partial[0, 0, c]) / total
        spread = np.float64(partial[0, 1, c]) / total - shift * shift
        variance[c] = 0.0 if spread < 0 else spread
        constants[MEAN, c] = x[0, c] + shift
        constants[INVERSE_DEVIATION, c] = 1 / np.sqrt(variance[c] + epsilon)
        constants[SCALE, c] = gamma[c] * constants[INVERSE_DEVIATION, c]
        constants[OFFSET, c] = beta[c] - constants[MEAN, c] * constants[SCALE, c]
    for task in numba.prange(tasks):
        first, last = len(x) * np.int64(task) // tasks, len(x) * (np.int64(task) + 1) // tasks
        _normalise(x[first:last], constants, floor, out[first:last])


@numba.njit(cache=True, nogil=True, _nrt=False)
def _gradient_sums(
    x: np.ndarray, gradient: np.ndarray, constants: np.ndarray, floor: float, sums: np.ndarray
) -> None:
    mean, scale, offset = constants[MEAN], constants[SCALE], constants[OFFSET]
    plain, weighted = sums[0], sums[1]
    for c in range(len(mean)):
        plain[c] = weighted[c] = 0
    for row in range(len(x)):
        for c in range(len(mean)):
            passed = gradient[row, c] * np.float32(x[row, c] * scale[c] + offset[c] > floor)
            plain[c] += passed
            weighted[c] += passed * (x[row, c] - mean[c])


@numba.njit(cache=True, nogil=True, _nrt=False)
def _input_gradient(
    x: np.ndarray,
    counts: np.ndarray,
    gradient: np.ndarray,
    constants: np.ndarray,
    floor: float,
    corrections: np.ndarray,
    out: np.ndarray,
) -> None:
    mean, scale, offset = constants[MEAN], constants[SCALE], constants[OFFSET]
    level, slope = corrections[0], corrections[1]
    for row in range(len(x)):
        count = counts[row]
        for c in range(len(mean)):
            passed = gradient[row, c] * np.float32(x[row, c] * scale[c] + offset[c] > floor)
            out[row, c] = (passed - count * (level[c] + slope[c] * (x[row, c] - mean[c]))) * scale[
                c
            ]


@numba.njit(cache=True, nogil=True, parallel=True, error_model="numpy")
def backward(
    tasks: int,
    x: np.ndarray,
    counts: np.ndarray,
    total: float,
    gradient: np.ndarray,
    constants: np.ndarray,
    floor: float,
    partial: np.ndarray,
    of_gamma: np.ndarray,
    of_beta: np.ndarray,
    of_x: np.ndarray,
) -> None:
    """From the output's gradient, those of gamma, beta and x."""
    blocks = len(partial)
    for task in numba.prange(tasks):
        for b in range(blocks * np.int64(task) // tasks, blocks * (np.int64(task) + 1) // tasks):
            first, last = b * BLOCK, (b + 1) * BLOCK
            _gradient_sums(x[first:last], gradient[first:last], constants, floor, partial[b])
    _add_blocks(partial)
    for c in range(len(of_gamma)):
        of_beta[c] = partial[0, 0, c]
        of_gamma[c] = partial[0, 1, c] * constants[INVERSE_DEVIATION, c]
        partial[0, 0, c] = of_beta[c] / total
        partial[0, 1, c] = of_gamma[c] * constants[INVERSE_DEVIATION, c] / total
    for task in numba.prange(tasks):
        start, stop = len(x) * np.int64(task) // tasks, len(x) * (np.int64(task) + 1) // tasks
        own = slice(start, stop)
        _input_gradient(x[own], counts[own], gradient[own], constants, floor, partial[0], of_x[own])
