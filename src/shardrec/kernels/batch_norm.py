"""Batch norm and ReLU on a few rows, for `kernels.stack`, which sweeps over a batch with them.

`rows` is a count and a width, and each matrix of that shape is an address and a row's stride.
`constants` is float32 [CONSTANTS, width]. With a FLOOR of 0 the output passes through ReLU, and
with -inf it does not. `counts` says how many like rows each stands for; a row's gradient is that of
all its copies together. Each block of rows has its own `sums`, which start as zeros and are added
up in order, so that results do not depend on the tasks.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, if_less, load, store

SCALE, OFFSET, FLOOR, MEAN, VARIANCE, LEVEL, SLOPE, CONSTANTS = range(8)

Matrix = tuple[int, int]
_serial = numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")


@_serial
def activate(rows: tuple[int, int], x: Matrix, constants: np.ndarray, out: Matrix) -> None:
    """With no constants, it copies."""
    count, width = rows
    for row in range(count):
        for at in range(0, width, LANES):
            left = width - at
            value = load(x[0], row * x[1] + at, left)
            if len(constants):
                value = value * load(constants, at, left) + load(constants, width + at, left)
                floor = load(constants, FLOOR * width + at, left)
                value = if_less(value, floor, floor, value)
            store(out[0], row * out[1] + at, left, value)


@_serial
def moments(rows: tuple[int, int], x: Matrix, counts: np.ndarray, sums: np.ndarray) -> None:
    """Sums, squares, origin and count. An origin in the data keeps a large mean from swamping."""
    count, width = rows
    for row in range(count):
        sums[3, 0] += counts[row]
        for at in range(0, width, LANES):
            left = width - at
            origin = load(x[0], at, left)
            value = load(x[0], row * x[1] + at, left) - origin
            counted = value * counts[row]
            store(sums, at, left, load(sums, at, left) + counted)
            store(sums, width + at, left, load(sums, width + at, left) + counted * value)
            store(sums, 2 * width + at, left, origin)


@_serial
def fit(blocks: np.ndarray, epsilon: float, constants: np.ndarray) -> None:
    """From the `moments`, fill in `constants`, whose SCALE and OFFSET come as gamma and beta."""
    for c in range(blocks.shape[2]):
        total = plain = squares = 0.0
        for block in range(len(blocks)):
            count, own = np.float64(blocks[block, 3, 0]), np.float64(blocks[block, 0, c])
            shift = np.float64(blocks[block, 2, c]) - blocks[0, 2, c]
            total, plain = total + count, plain + own + count * shift
            squares += blocks[block, 1, c] + shift * (2 * own + count * shift)
        spread = squares / total - (plain / total) ** 2
        constants[MEAN, c] = blocks[0, 2, c] + plain / total
        constants[VARIANCE, c] = 0.0 if spread < 0 else spread
        constants[SCALE, c] /= np.sqrt(constants[VARIANCE, c] + epsilon)
        constants[OFFSET, c] -= constants[MEAN, c] * constants[SCALE, c]


@_serial
def gradient_sums(
    rows: tuple[int, int], x: Matrix, constants: np.ndarray, gradient: Matrix, sums: np.ndarray
) -> None:
    """Add up the output's gradient where it passes ReLU: plain, and times the centred input."""
    count, width = rows
    for row in range(count):
        for at in range(0, width, LANES):
            left = width - at
            value = load(x[0], row * x[1] + at, left)
            output = value * load(constants, at, left) + load(constants, width + at, left)
            passed = load(gradient[0], row * gradient[1] + at, left)
            passed = if_less(load(constants, FLOOR * width + at, left), output, passed, 0.0)
            centred = value - load(constants, MEAN * width + at, left)
            store(sums, at, left, load(sums, at, left) + passed)
            store(sums, width + at, left, load(sums, width + at, left) + passed * centred)


@_serial
def input_gradient(
    rows: tuple[int, int],
    x: Matrix,
    counts: np.ndarray,
    constants: np.ndarray,
    gradient: Matrix,
    out: Matrix,
) -> None:
    """LEVEL and SLOPE are what reaches each row through the batch's mean and variance."""
    count, width = rows
    for row in range(count):
        for at in range(0, width, LANES):
            left = width - at
            value, scale = load(x[0], row * x[1] + at, left), load(constants, at, left)
            output = value * scale + load(constants, width + at, left)
            passed = load(gradient[0], row * gradient[1] + at, left)
            passed = if_less(load(constants, FLOOR * width + at, left), output, passed, 0.0)
            centred = value - load(constants, MEAN * width + at, left)
            shared = centred * load(constants, SLOPE * width + at, left)
            shared = (shared + load(constants, LEVEL * width + at, left)) * counts[row]
            store(out[0], row * out[1] + at, left, (passed - shared) * scale)
