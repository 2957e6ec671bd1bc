"""A product of embeddings with a kernel that multiplies each distinct row once.

A *pick* is a column with one id per row of the batch: a row of an int64 matrix with the fields
below. Its COUNT distinct rows start at FIRST in `rows` and `of_rows`, and at AT among the picks'.
Work goes by one TILE of the kernel's columns and one GROUP of picks at a time, so that a group's
products never leave the cache. `links` is int32 [groups, batch, GROUP]: where each sample finds its
product among them. The first is zeros, for no id. Each thread has scratch: `sums` for a tile of the
batch, `products`, and `packed`, which is [2, size] for the `packed_size`.
"""

from typing import Any

import numba
import numpy as np

from shardrec.kernels.lanes import (
    LANES,
    TILE,
    address_of,
    floats_at,
    load_tile,
    prefetch,
    store,
)
from shardrec.kernels.products import PANEL, TILE_ROWS, multiply
from shardrec.kernels.tasks import NUMBER, TASKS, THREAD, Task, hands_out, threaded

INVERSE, WEIGHTS, PLACE, COUNT, FIRST, AT = range(6)
GROUP = 8
_CHUNK = 32 * TILE_ROWS  # So many products stay in the first cache for both their gradients.

_serial = numba.njit(cache=True, nogil=True, _nrt=False)


def packed_size(width: int) -> int:
    return max(TILE * (width + LANES), TILE_ROWS * PANEL)


@numba.njit(cache=True, _nrt=False, forceinline=True)
def _multiply(sizes: Any, left: Any, right: Any, out: Any, packed: np.ndarray) -> None:
    """`right` is an address and a row's stride."""
    zero, panels = np.int64(0), (right[0], np.int64(right[1]), np.int64(PANEL))
    multiply(sizes, left, panels, out, address_of(packed, 1), (zero, zero, zero, zero))


@_serial
def link(picks: np.ndarray, inverse: np.ndarray, links: np.ndarray) -> None:
    for p in range(len(picks)):
        start = 1 + picks[p, AT] - picks[p - p % GROUP, AT]
        own = inverse[picks[p, INVERSE] :]
        for row in range(links.shape[1]):
            links[p // GROUP, row, p % GROUP] = (start + own[row]) * TILE if own[row] >= 0 else 0


@threaded
def forward(
    task: Task,
    picks: np.ndarray,
    links: np.ndarray,
    rows: np.ndarray,
    kernel: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Add the picks' share to `out`."""
    if hands_out(task):
        return
    (batch, outputs), width, thread = out.shape, rows.shape[1], task[THREAD]
    sums, products, packed = scratch[0][thread], scratch[1][thread], scratch[2][thread]
    zero, one, tile = np.int64(0), np.int64(1), np.int64(TILE)
    for column in range(task[NUMBER] * TILE, outputs, task[TASKS] * TILE):
        count = outputs - column
        _take_tile(out, column, sums)
        for group in range(len(links)):
            own, at = picks[group * GROUP : (group + 1) * GROUP], address_of(products, TILE)
            for pick in own:
                for d in range(width):
                    line = load_tile(kernel, (pick[PLACE] + d) * outputs + column, count)
                    store(packed, d * TILE, TILE, line)
                left, right = (
                    (address_of(rows, pick[FIRST]), width, one),
                    (address_of(packed, 0), tile),
                )
                _multiply((pick[COUNT], width, tile), left, right, (at, tile, zero), packed)
                at += 4 * pick[COUNT] * TILE
            for row in range(batch):
                total = load_tile(sums, row * TILE, TILE)
                for p in range(len(own)):
                    total = total + load_tile(products, links[group, row, p], TILE)
                store(sums, row * TILE, TILE, total)
        for row in range(batch):
            store(out, row * outputs + column, count, load_tile(sums, row * TILE, TILE))


@_serial
def _take_tile(matrix: np.ndarray, column: int, tile: np.ndarray) -> None:
    batch, outputs = matrix.shape
    for row in range(batch):
        prefetch(matrix, (row + 16) * outputs + column)
        store(tile, row * TILE, TILE, load_tile(matrix, row * outputs + column, outputs - column))


@_serial
def _collect(
    links: np.ndarray, members: tuple[int, int], sums: np.ndarray, products: np.ndarray
) -> None:
    """Add the samples' gradients to those of the products of a run of one group's `members`."""
    for row in range(len(links)):
        part = load_tile(sums, row * TILE, TILE)
        for p in range(numba.uint64(members[0]), numba.uint64(members[1])):
            at = links[row, p]
            store(products, at, TILE, load_tile(products, at, TILE) + part)


@threaded
def backward(
    task: Task,
    cuts: np.ndarray,
    picks: np.ndarray,
    links: np.ndarray,
    rows: np.ndarray,
    kernel: np.ndarray,
    gradient: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    of_rows: np.ndarray,
    of_kernel: np.ndarray,
) -> None:
    """Add to `of_rows`, and to the picks' part of `of_kernel`.

    Each task takes the picks between two `cuts`, and reads the whole of `gradient`.
    """
    if hands_out(task):
        return
    first, last, thread = cuts[task[NUMBER]], cuts[task[NUMBER] + 1], task[THREAD]
    sums, products, packed = scratch[0][thread], scratch[1][thread], scratch[2][thread]
    outputs, width, one, tile = gradient.shape[1], rows.shape[1], np.int64(1), np.int64(TILE)
    turned = address_of(packed, 0), width
    for column in range(0, outputs if first < last else 0, TILE):
        count = min(outputs - column, TILE)
        _take_tile(gradient, column, sums)
        for group in range(first // GROUP, -(-last // GROUP)):
            base = group * GROUP
            members = max(first - base, 0), min(last - base, GROUP)
            own = picks[base + members[0] : base + members[1]]
            at = address_of(products, (1 + own[0, AT] - picks[base, AT]) * TILE)
            for row in range(own[-1, AT] + own[-1, COUNT] - own[0, AT]):
                store(at, row * TILE, TILE, load_tile(products, 0, 0))
            _collect(links[group], members, sums, products)
            for pick in own:
                for d in range(width):
                    line = floats_at(address_of(kernel, pick[PLACE] + d) + 4 * column)
                    for n in range(count):
                        floats_at(turned[0])[n * width + d] = line[n]
                into = address_of(of_kernel, pick[PLACE]) + 4 * column, outputs, one
                for start in range(pick[FIRST], pick[FIRST] + pick[COUNT], _CHUNK):
                    size = min(pick[FIRST] + pick[COUNT] - start, _CHUNK)
                    left, onto = (address_of(rows, start), one, width), address_of(of_rows, start)
                    _multiply((width, size, count), left, (at, tile), into, packed)
                    _multiply(
                        (size, count, width), (at, tile, one), turned, (onto, width, one), packed
                    )
                    at += 4 * size * TILE


@_serial
def fill_scales(
    picks: np.ndarray, inverse: np.ndarray, weights: np.ndarray, out: np.ndarray, start: int
) -> None:
    """For picks of one distinct row: from column `start`, how much of it each sample takes."""
    for row in range(len(out)):
        for p in range(len(picks)):
            base = picks[p, WEIGHTS]
            scale = np.float32(1) if base < 0 else weights[base + row]
            out[row, start + p] = scale if inverse[picks[p, INVERSE] + row] >= 0 else 0
