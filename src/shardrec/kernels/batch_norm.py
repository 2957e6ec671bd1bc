"""Batch norm and ReLU on a few rows, for `kernels.sweeps`, which sweeps over a batch with them.

`rows` is a count and a width, and each matrix of that shape is an address and a row's stride.
`constants` points to [CONSTANTS, width]. With a FLOOR of 0 the output passes through ReLU, and
with -inf it does not. `counts` says how many like rows each stands for; a row's gradient is that of
all its copies together. Each block of rows has its own `sums`, which start as zeros and are added
up in order, so that results do not depend on the tasks.
"""

from typing import Any

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, floats_at, if_less, load, store

SCALE, OFFSET, FLOOR, MEAN, VARIANCE, LEVEL, SLOPE, CONSTANTS = range(8)
MOMENTUM = 0.99

Matrix = tuple[int, int]
_serial = numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")


@_serial
def activate(rows: tuple[int, int], x: Matrix, constants: int, out: Matrix) -> None:
    """With no constants, it copies."""
    count, width = rows
    for row in range(count):
        for at in range(0, width, LANES):
            left = width - at
            value = load(x[0], row * x[1] + at, left)
            if constants:
                value = value * load(constants, at, left) + load(constants, width + at, left)
                floor = load(constants, FLOOR * width + at, left)
                value = if_less(value, floor, floor, value)
            store(out[0], row * out[1] + at, left, value)


@_serial
def moments(rows: tuple[int, int], x: Matrix, counts: np.ndarray, sums: int) -> None:
    """Sums, squares, origin and count. An origin in the data keeps a large mean from swamping."""
    count, width = rows
    for row in range(count):
        floats_at(sums)[3 * width] += counts[row]
        for at in range(0, width, LANES):
            left = width - at
            origin = load(x[0], at, left)
            value = load(x[0], row * x[1] + at, left) - origin
            counted = value * counts[row]
            store(sums, at, left, load(sums, at, left) + counted)
            store(sums, width + at, left, load(sums, width + at, left) + counted * value)
            store(sums, 2 * width + at, left, origin)


@_serial
def fit(sweep: Any, sums: int, blocks: int) -> None:
    """Fill in a sweep's constants `after`, from its blocks' `moments` if it takes the batch's."""
    width, constants, parts = sweep.width, floats_at(sweep.after), floats_at(sums)
    for c in range(width):
        scale = floats_at(sweep.gamma)[c] if sweep.gamma else 1.0
        mean = variance = total = plain = squares = 0.0
        for block in range(blocks if sweep.epsilon >= 0 else 0):
            at = 4 * width * block
            count, own = np.float64(parts[at + 3 * width]), np.float64(parts[at + c])
            shift = np.float64(parts[at + 2 * width + c]) - parts[2 * width + c]
            total, plain = total + count, plain + own + count * shift
            squares += parts[at + width + c] + shift * (2 * own + count * shift)
        if sweep.epsilon >= 0:
            mean, variance = (
                parts[2 * width + c] + plain / total,
                squares / total - (plain / total) ** 2,
            )
            variance = 0.0 if variance < 0 else variance
            scale /= np.sqrt(variance + sweep.epsilon)
        if sweep.moving_mean:
            means, variances = floats_at(sweep.moving_mean), floats_at(sweep.moving_variance)
            shifted = mean + floats_at(sweep.shift)[c] if sweep.shift else mean
            means[c] += (shifted - means[c]) * (1 - MOMENTUM)
            variances[c] += (variance - variances[c]) * (1 - MOMENTUM)
        constants[SCALE * width + c], constants[FLOOR * width + c] = scale, sweep.floor
        constants[OFFSET * width + c] = (
            floats_at(sweep.beta)[c] if sweep.beta else 0
        ) - mean * scale
        constants[MEAN * width + c], constants[VARIANCE * width + c] = mean, variance


@_serial
def finish(sweep: Any, of: Any, sums: int, blocks: int, rows: float) -> None:
    """From the blocks' `gradient_sums`: the gradients of gamma and beta, and LEVEL and SLOPE."""
    width, constants, parts = sweep.width, floats_at(sweep.after), floats_at(sums)
    for block in range(1, blocks):
        for at in range(0, 2 * width, LANES):
            left = 2 * width - at
            store(sums, at, left, load(sums, at, left) + load(sums, 2 * width * block + at, left))
    for c in range(width):
        factor = share = 0.0
        if sweep.epsilon >= 0:
            factor, share = 1 / (constants[VARIANCE * width + c] + sweep.epsilon), 1 / rows
        constants[LEVEL * width + c] = parts[c] * share
        constants[SLOPE * width + c] = parts[width + c] * factor * share
        if of.beta:
            floats_at(of.beta)[c] = parts[c]
        if of.gamma:
            floats_at(of.gamma)[c] = parts[width + c] * (np.sqrt(factor) if share else 1)


@_serial
def gradient_sums(
    rows: tuple[int, int], x: Matrix, constants: int, gradient: Matrix, sums: int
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
    constants: int,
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
