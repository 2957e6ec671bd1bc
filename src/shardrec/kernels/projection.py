"""A product of embeddings with a kernel that multiplies each distinct row once.

A *pick* is a column with one id per row of the batch: a row of an int64 matrix with the fields
below. Its COUNT distinct rows start at AT in `rows`, and so do their gradients in `of_rows`.
Work goes by one TILE of the kernel's columns and one GROUP of picks at a time, so that a group's
products never leave the cache. `links` is int32 [groups, batch, GROUP]: where each sample finds its
product among them. The first is zeros, for no id. `sums` and `products` are each thread's scratch.
"""

import numba
import numpy as np

from shardrec.kernels.lanes import LANES, TILE, load_tile, prefetch, store
from shardrec.kernels.small_products import lanes_product, tile_product
from shardrec.kernels.tasks import NUMBER, TASKS, THREAD, Task, hands_out, threaded

INVERSE, WEIGHTS, PLACE, COUNT, AT = range(5)
GROUP = 8

_serial = numba.njit(cache=True, nogil=True, _nrt=False, fastmath={"contract"})


@_serial
def link(picks: np.ndarray, inverse: np.ndarray, links: np.ndarray) -> None:
    for p in range(len(picks)):
        start = 1 + picks[p, AT] - picks[p - p % GROUP, AT]
        own = inverse[picks[p, INVERSE] :]
        for row in range(links.shape[1]):
            links[p // GROUP, row, p % GROUP] = (start + own[row]) * TILE if own[row] >= 0 else 0


@_serial
def _spread(
    column: int,
    picks: np.ndarray,
    links: np.ndarray,
    rows: np.ndarray,
    width: int,
    kernel: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
) -> None:
    batch, outputs = out.shape
    count = outputs - column
    for row in range(batch):
        prefetch(out, (row + 16) * outputs + column)
        store(sums, row * TILE, TILE, load_tile(out, row * outputs + column, count))
    for group in range(len(links)):
        own, at = picks[group * GROUP : (group + 1) * GROUP], TILE
        for pick in own:
            left = rows, pick[AT] * width, width, 1
            right = kernel, pick[PLACE] * outputs + column, outputs
            tile_product(
                left, right, (products, at, TILE), pick[COUNT], width, min(count, TILE), False
            )
            at += pick[COUNT] * TILE
        for row in range(batch):
            total = load_tile(sums, row * TILE, TILE)
            for p in range(len(own)):
                total = total + load_tile(products, links[group, row, p], TILE)
            store(sums, row * TILE, TILE, total)
    for row in range(batch):
        store(out, row * outputs + column, count, load_tile(sums, row * TILE, TILE))


@threaded
def forward(
    task: Task,
    picks: np.ndarray,
    links: np.ndarray,
    rows: np.ndarray,
    width: int,
    kernel: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the picks' share to `out`. `rows` is flat, each `width` long."""
    if hands_out(task):
        return
    for at in range(task[NUMBER] * TILE, out.shape[1], task[TASKS] * TILE):
        _spread(
            at, picks, links, rows, width, kernel, sums[task[THREAD]], products[task[THREAD]], out
        )


@_serial
def _collect(
    picks: np.ndarray,
    links: np.ndarray,
    rows: np.ndarray,
    width: int,
    kernel: np.ndarray,
    gradient: np.ndarray,
    turned: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
    of_rows: np.ndarray,
    of_kernel: np.ndarray,
) -> None:
    batch, outputs = gradient.shape
    for column in range(0, outputs, TILE):
        count = min(outputs - column, TILE)
        for row in range(batch):
            prefetch(gradient, (row + 16) * outputs + column)
            store(sums, row * TILE, TILE, load_tile(gradient, row * outputs + column, count))
        for group in range(len(links)):
            own = picks[group * GROUP : (group + 1) * GROUP]
            for at in range(1 + own[-1, AT] + own[-1, COUNT] - own[0, AT]):
                store(products, at * TILE, TILE, load_tile(products, 0, 0))
            for row in range(batch):
                part = load_tile(sums, row * TILE, TILE)
                for p in range(len(own)):
                    at = links[group, row, p]
                    store(products, at, TILE, load_tile(products, at, TILE) + part)
            at = TILE
            for pick in own:
                distinct, place = pick[COUNT], pick[PLACE]
                left = rows, pick[AT] * width, 1, width
                into = of_kernel, place * outputs + column, outputs
                tile_product(left, (products, at, TILE), into, width, distinct, count, False)
                for d in range(width):
                    line = kernel[place + d, column : column + count]
                    prefetch(kernel, (place + width + d) * outputs + column)
                    for n in range(count):
                        turned[np.uint64(n * width + d)] = line[n]
                for d in range(0, width, LANES):
                    right = turned, d, width
                    onto = of_rows, pick[AT] * width + d, width
                    lanes_product(
                        (products, at, TILE, 1), right, onto, distinct, count, width - d, True
                    )
                at += distinct * TILE


@threaded
def backward(
    task: Task,
    cuts: np.ndarray,
    picks: np.ndarray,
    links: np.ndarray,
    rows: np.ndarray,
    width: int,
    kernel: np.ndarray,
    gradient: np.ndarray,
    turned: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
    of_rows: np.ndarray,
    of_kernel: np.ndarray,
) -> None:
    """Add to `of_rows`, and set the picks' part of `of_kernel`. `turned` is more scratch.

    Each task takes the groups between two `cuts`, and reads the whole of `gradient`.
    """
    if hands_out(task):
        return
    first, last = cuts[task[NUMBER]], cuts[task[NUMBER] + 1]
    if first < last:
        own, linked, spare = (
            picks[first * GROUP : last * GROUP],
            links[first:last],
            sums[task[THREAD]],
        )
        _collect(
            own,
            linked,
            rows,
            width,
            kernel,
            gradient,
            turned[task[THREAD]],
            spare,
            products[task[THREAD]],
            of_rows,
            of_kernel,
        )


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
