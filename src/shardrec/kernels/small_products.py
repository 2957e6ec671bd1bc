"""Matrix products that are too small for a call into BLAS, for other kernels to inline.

A matrix is a tuple: a flat float32 array, its first position, and the stride between its rows.
`left` also has the stride within a row, so it may be a transpose.
"""

from typing import Any

import numba

from shardrec.kernels.lanes import load, load_tile, store


def _product_by(load: Any) -> Any:
    @numba.njit(_nrt=False, fastmath={"contract"}, inline="always")
    def product(
        left: Any, right: Any, out: Any, rows: int, depth: int, count: int, add: bool
    ) -> None:
        """Set `out` [rows, count] to left [rows, depth] @ right [depth, count], or `add` that."""
        (xs, x0, x_row, x_step), (ys, y0, y_row), (zs, z0, z_row) = left, right, out
        kept = count if add else 0
        for i in range(0, rows, 4):  # Four sums in flight. Past the end, the last row is repeated.
            j, k, m = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            a, b = load(zs, z0 + i * z_row, kept), load(zs, z0 + j * z_row, kept)
            c, d = load(zs, z0 + k * z_row, kept), load(zs, z0 + m * z_row, kept)
            for n in range(depth):
                y, at = load(ys, y0 + n * y_row, count), x0 + n * x_step
                a = a + y * xs[numba.uint64(at + i * x_row)]
                b = b + y * xs[numba.uint64(at + j * x_row)]
                c = c + y * xs[numba.uint64(at + k * x_row)]
                d = d + y * xs[numba.uint64(at + m * x_row)]
            store(zs, z0 + i * z_row, count, a)
            store(zs, z0 + j * z_row, count, b)
            store(zs, z0 + k * z_row, count, c)
            store(zs, z0 + m * z_row, count, d)

    return product


lanes_product, tile_product = _product_by(load), _product_by(load_tile)
"""For a `count` of up to LANES, and of up to TILE."""
