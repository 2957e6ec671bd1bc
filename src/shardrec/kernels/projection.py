"""A product of embeddings with a kernel that multiplies each distinct row once.

A *pick* is a column with one id per row of the batch: a row of an int64 matrix with the fields
below. Its COUNT distinct rows start at FIRST in `rows`, and their products with its part of the
kernel start at AT in `products`, which is [all picks' distinct rows, the kernel's width].
"""

import numba
import numpy as np

INVERSE, WEIGHTS, PLACE, FIRST, COUNT, AT = range(6)

# Sums may be regrouped for vectors, while NaN and infinity keep their meaning.
_serial = numba.njit(cache=True, nogil=True, _nrt=False, fastmath={"contract", "reassoc"})


@_serial
def _add_scaled(target: np.ndarray, row: int, source: np.ndarray, of: int, scale: float) -> None:
    for n in range(target.shape[1]):
        target[row, n] += source[of, n] * scale


@_serial
def _multiply(pick: np.ndarray, rows: np.ndarray, kernel: np.ndarray, products: np.ndarray) -> None:
    for u in range(pick[COUNT]):
        for d in range(rows.shape[1]):
            _add_scaled(products, pick[AT] + u, kernel, pick[PLACE] + d, rows[pick[FIRST] + u, d])


@_serial
def _spread(
    first: int,
    last: int,
    picks: np.ndarray,
    inverse: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(first, last):
        for p in range(len(picks)):
            found, base = inverse[picks[p, INVERSE] + row], picks[p, WEIGHTS]
            if found >= 0:
                scale = np.float32(1) if base < 0 else weights[base + row]
                _add_scaled(out, row, products, picks[p, AT] + found, scale)


@numba.njit(cache=True, nogil=True, parallel=True)
def multiply(
    tasks: int, picks: np.ndarray, rows: np.ndarray, kernel: np.ndarray, products: np.ndarray
) -> None:
    """Fill `products`, which starts as zeros."""
    for task in numba.prange(tasks):
        for p in range(np.int64(task), len(picks), tasks):
            _multiply(picks[p], rows, kernel, products)


@numba.njit(cache=True, nogil=True, parallel=True)
def spread(
    tasks: int,
    picks: np.ndarray,
    inverse: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each sample's products to `out`."""
    for task in numba.prange(tasks):
        first, last = len(out) * np.int64(task) // tasks, len(out) * (np.int64(task) + 1) // tasks
        _spread(first, last, picks, inverse, weights, products, out)


@numba.njit(cache=True, nogil=True, _nrt=False)
def fill_scales(
    picks: np.ndarray, inverse: np.ndarray, weights: np.ndarray, out: np.ndarray, start: int
) -> None:
    """For picks of one distinct row: from column `start`, how much of it each sample takes."""
    for row in range(len(out)):
        for p in range(len(picks)):
            base = picks[p, WEIGHTS]
            scale = np.float32(1) if base < 0 else weights[base + row]
            out[row, start + p] = scale if inverse[picks[p, INVERSE] + row] >= 0 else 0


@_serial
def _collect(
    picks: np.ndarray,
    inverse: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    of_products: np.ndarray,
) -> None:
    for row in range(len(gradient)):
        for p in range(len(picks)):
            found, base = inverse[picks[p, INVERSE] + row], picks[p, WEIGHTS]
            if found >= 0:
                scale = np.float32(1) if base < 0 else weights[base + row]
                _add_scaled(of_products, picks[p, AT] + found, gradient, row, scale)


@_serial
def _split(
    pick: np.ndarray,
    rows: np.ndarray,
    kernel: np.ndarray,
    of_products: np.ndarray,
    of_rows: np.ndarray,
    of_kernel: np.ndarray,
) -> None:
    for u in range(pick[COUNT]):
        at = pick[AT] + u
        for d in range(rows.shape[1]):
            place, total = pick[PLACE] + d, np.float32(0)
            _add_scaled(of_kernel, place, of_products, at, rows[pick[FIRST] + u, d])
            for n in range(kernel.shape[1]):
                total += of_products[at, n] * kernel[place, n]
            of_rows[at, d] = total


@numba.njit(cache=True, nogil=True, parallel=True)
def backward(
    tasks: int,
    lone: int,
    picks: np.ndarray,
    inverse: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    kernel: np.ndarray,
    gradient: np.ndarray,
    of_products: np.ndarray,
    of_rows: np.ndarray,
    of_kernel: np.ndarray,
) -> None:
    """The gradients of the picks' rows, laid out like `products`, and of their part of the kernel.

    That part starts as zeros, and so does `of_products`, but for the first `lone` picks, whose
    rows of it are given. Each task reads the whole of `gradient`.
    """
    for task in numba.prange(tasks):
        first = np.int64(task)
        waiting = lone + (first - lone) % tasks  # This task's first pick past the lone ones.
        _collect(picks[waiting::tasks], inverse, weights, gradient, of_products)
        for p in range(first, len(picks), tasks):
            _split(picks[p], rows, kernel, of_products, of_rows, of_kernel)


@_serial
def _copy_runs(runs: np.ndarray, wide: np.ndarray, narrow: np.ndarray, back: bool) -> None:
    for row in range(len(wide)):
        at = 0
        for run in range(len(runs)):
            source = wide[row, runs[run, 0] : runs[run, 1]]
            target = narrow[row, at : at + len(source)]
            at += len(source)
            for n in range(len(source)):
                if back:
                    source[n] += target[n]
                else:
                    target[n] = source[n]


@numba.njit(cache=True, nogil=True, parallel=True)
def copy_runs(
    tasks: int, runs: np.ndarray, wide: np.ndarray, narrow: np.ndarray, back: bool
) -> None:
    """Pack the (start, stop) runs of columns of `wide` into `narrow`, or add them `back`."""
    for task in numba.prange(tasks):
        first, last = len(wide) * np.int64(task) // tasks, len(wide) * (np.int64(task) + 1) // tasks
        _copy_runs(runs, wide[first:last], narrow[first:last], back)
