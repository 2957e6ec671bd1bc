"""Half a sweep of alternating least squares: new vectors for one side, with the other's fixed.

A row's vector x solves `(diag(gram + ridge) + sum(c y y')) x = sum(c y)`, over the vectors y of
its entries and their confidences c. The caller turns both sides so that the other's Gram matrix is
diagonal, which spares a matrix product per row and step.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from shardrec.kernels.lanes import prefetch
from shardrec.kernels.whole_rows import get_row, set_row, total

_AHEAD = 8  # Entries to prefetch: the other side's vectors are read in no order.
_FLOATS_IN_LINE = 16
_STAYS_IN_CACHE = 1 << 17  # Floats.
_PANEL = 64
_TINY = np.float32(1e-30)
_jit = numba.njit(cache=True, nogil=True, error_model="numpy")


class Rows(NamedTuple):
    """A sparse matrix with its rows in any order: the n-th here is row `numbers[n]`."""

    numbers: np.ndarray
    offsets: np.ndarray
    columns: np.ndarray
    confidences: np.ndarray
    ridges: np.ndarray


@numba.njit(inline="always")
def _fetch_ahead(other: np.ndarray, columns: np.ndarray, entry: int, width: int) -> None:
    first = np.int64(columns[min(entry + _AHEAD, len(columns) - 1)]) * width
    for at in range(0, width, _FLOATS_IN_LINE):
        prefetch(other, first + at)


@cache
def conjugate_gradient(width: int) -> Callable[..., None]:
    """A few steps from each row's present vector, with the diagonal as the preconditioner."""

    @_jit
    def solve(
        rows: Rows,
        own: np.ndarray,
        other: np.ndarray,
        gram: np.ndarray,
        steps: int,
        start: int,
        stop: int,
    ) -> None:
        numbers, offsets, columns, confidences, ridges = rows
        for row in range(start, stop):
            first, last = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
            is_long = (offsets[row + 1] - offsets[row]) * width > _STAYS_IN_CACHE
            x, base = get_row(own, numbers[row], width), get_row(gram, 0, width) + ridges[row]
            residual, diagonal = 0 - base * x, base
            for entry in range(first, last):
                _fetch_ahead(other, columns, np.int64(entry), width)
                y = get_row(other, columns[entry], width)
                weighted = confidences[entry] * y
                residual = residual + (np.float32(1) - total(y * x)) * weighted
                diagonal = diagonal + weighted * y
            scale = 1 / diagonal
            direction = scale * residual
            size = total(direction * residual)
            for _ in range(steps):
                if size < _TINY:
                    break
                product = base * direction
                for entry in range(first, last):
                    if is_long:
                        _fetch_ahead(other, columns, np.int64(entry), width)
                    y = get_row(other, columns[entry], width)
                    product = product + confidences[entry] * total(y * direction) * y
                step = size / total(direction * product)
                x, residual = x + step * direction, residual - step * product
                size, before = total(scale * residual * residual), size
                direction = scale * residual + size / before * direction
            set_row(own, numbers[row], x)

    return solve


@cache
def cholesky(width: int) -> Callable[..., None]:
    """The exact solution."""

    @_jit
    def solve(
        rows: Rows, own: np.ndarray, other: np.ndarray, gram: np.ndarray, start: int, stop: int
    ) -> None:
        numbers, offsets, columns, confidences, ridges = rows
        system = np.empty((width, width), np.float32)
        panel, weighted = np.empty((2, _PANEL, width), np.float32)
        for row in range(start, stop):
            number = numbers[row]
            system.fill(0)
            for j in range(width):
                system[j, j] = gram[0, j] + ridges[row]
            right = 0 * get_row(gram, 0, width)
            for first in range(offsets[row], offsets[row + 1], _PANEL):
                count = min(_PANEL, offsets[row + 1] - first)
                for i in range(count):
                    _fetch_ahead(other, columns, first + i, width)
                    y = get_row(other, columns[first + i], width)
                    set_row(panel, i, y)
                    set_row(weighted, i, confidences[first + i] * y)
                    right = right + confidences[first + i] * y
                for j in range(width):
                    line = get_row(system, j, width)
                    for i in range(count):
                        line = line + weighted[i, j] * get_row(panel, i, width)
                    set_row(system, j, line)
            # system = U'U, on whole rows. What is left of the diagonal is never read.
            for j in range(width):
                line = get_row(system, j, width)
                for i in range(j):
                    line = line - system[i, j] * get_row(system, i, width)
                set_row(system, j, line)
                system[j, j] = max(system[j, j], ridges[row])  # Only rounding takes it lower.
                set_row(system, j, get_row(system, j, width) * (1 / np.sqrt(system[j, j])))
            set_row(own, number, right)
            _substitute(system, own[number])

    return solve


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _substitute(upper: np.ndarray, x: np.ndarray) -> None:
    """Replace b by the x for which U'U x = b."""
    width = np.uint64(len(x))
    for j in range(len(x)):
        x[j] = value = x[j] / upper[j, j]
        for k in range(np.uint64(j + 1), width):
            x[k] -= value * upper[j, k]
    for j in range(len(x) - 1, -1, -1):
        value = x[j]
        for k in range(np.uint64(j + 1), width):
            value -= upper[j, k] * x[k]
        x[j] = value / upper[j, j]


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def misfit(rows: Rows, own: np.ndarray, other: np.ndarray, start: int, stop: int) -> float:
    """The sum of confidence * (score - 1)^2."""
    loss = 0.0
    for row in range(start, stop):
        number = rows.numbers[row]
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            column, error = rows.columns[entry], np.float32(-1)
            for k in range(own.shape[1]):
                error += own[number, k] * other[column, k]
            loss += rows.confidences[entry] * error * error
    return loss


@numba.njit(cache=True, nogil=True)
def transpose(
    offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sparse matrix of `width` columns, turned over, with the values of repeats added up."""
    starts, latest = np.zeros(width + 1, np.int64), np.full(width, -1, np.int32)
    for row in range(len(offsets) - 1):
        for column in columns[offsets[row] : offsets[row + 1]]:
            starts[column + 1] += latest[column] != row
            latest[column] = row
    for column in range(width):
        starts[column + 1] += starts[column]
    ends = starts.copy()
    rows, sums = np.empty(starts[-1], np.int32), np.zeros(starts[-1], np.float32)
    latest.fill(-1)
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            column = columns[entry]
            ends[column] += latest[column] != row
            latest[column] = rows[ends[column] - 1] = row
            sums[ends[column] - 1] += values[entry]
    return starts, rows, sums
