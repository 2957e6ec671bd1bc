"""An output times a kernel, with fewer multiplications where a column repeats a few rows.

A projected number is one row scaled, and a small category is a handful. Such rows are multiplied
once each and the products added up per sample. The other columns take an ordinary product, in which
a column with a lone row takes part too, as one number a sample.
"""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from shardrec.embedding.gather import Gathered
from shardrec.kernels import pooling, projection
from shardrec.kernels.threads import current_sharding

# A column is picked if a batch has this many rows for each distinct one, and the picks are used
# if they spare this many multiplications, which take about as long as the extra calls do.
MIN_REPEATS = 8
MIN_SPARED = 2**26


def _picks(values: Tensor, gathered: Gathered) -> np.ndarray:
    columns = gathered.columns
    counts = np.diff(gathered.bounds)[gathered.column_tables]
    chosen = (columns[:, pooling.VALUES] == values.data_ptr()) & (columns[:, pooling.OFFSETS] < 0)
    chosen &= counts * MIN_REPEATS <= len(values)
    chosen = np.flatnonzero(chosen & (counts > 0))
    chosen = chosen[np.argsort(counts[chosen], kind="stable")]  # Lone rows come first.
    own, counts = columns[chosen], counts[chosen]
    places = own[:, pooling.INVERSE], own[:, pooling.WEIGHTS], own[:, pooling.PLACE]
    firsts = gathered.bounds[gathered.column_tables[chosen]]
    return np.stack([*places, firsts, counts, counts.cumsum() - counts], axis=1)


class Projection:
    """One such product. Autograd gets the kernel's gradient, and the rest waits here."""

    def __init__(
        self, values: Tensor, gathered: Gathered, weights: np.ndarray, picks: np.ndarray
    ) -> None:
        self.values, self.gathered = values, gathered
        self._picks, self._entries = picks, (gathered.inverse, weights)
        self._lone = int((picks[:, projection.COUNT] == 1).sum())
        self._distinct = int(picks[:, projection.COUNT].sum())
        is_rest = np.ones(values.shape[1], bool)
        is_rest[picks[:, projection.PLACE, None] + np.arange(gathered.store.width)] = False
        self._rest_places = torch.from_numpy(np.flatnonzero(is_rest))
        self._runs = np.flatnonzero(np.diff(is_rest, prepend=False, append=False)).reshape(-1, 2)
        self._tasks = current_sharding().tasks("project", len(values), len(picks))
        self._rest = torch.empty(len(values), len(self._rest_places) + self._lone)
        self._of_rest: Tensor | None = None
        self._of_rows = torch.zeros(self._distinct, gathered.store.width)

    @classmethod
    def plan(
        cls, values: Tensor, stores: Sequence[Gathered], weights: np.ndarray, width: int
    ) -> "Projection | None":
        """For a kernel of that width, if it would pay."""
        if values.numel() * width < MIN_SPARED or not stores:
            return None
        options = [(_picks(values, gathered), gathered) for gathered in stores]
        picks, gathered = max(options, key=lambda own: len(own[0]) * (own[1].store.width - 4))
        # Adding a product up costs about as much as multiplying by four columns.
        spared = len(values) * len(picks) * (gathered.store.width - 4) * width
        return cls(values, gathered, weights, picks) if spared >= max(MIN_SPARED, 1) else None

    def times(self, kernel: Tensor) -> Tensor:
        return _Product.apply(self.values, kernel, self)

    def forward(self, kernel: Tensor) -> Tensor:
        tasks, picks, lone, rest = self._tasks, self._picks, self._lone, self._rest.numpy()
        projection.copy_runs(tasks, self._runs, self.values.detach().numpy(), rest, False)
        projection.fill_scales(picks[:lone], *self._entries, rest, len(self._rest_places))
        products = torch.zeros(self._distinct, kernel.shape[1])
        rows = self.gathered.rows.numpy()
        projection.multiply(tasks, picks, rows, kernel.numpy(), products.numpy())
        out = self._rest @ torch.cat([kernel[self._rest_places], products[:lone]])
        projection.spread(tasks, picks[lone:], *self._entries, products.numpy(), out.numpy())
        return out

    def backward(self, kernel: Tensor, gradient: Tensor) -> Tensor:
        of_kernel = torch.zeros_like(kernel)
        of_products = torch.zeros(self._distinct, kernel.shape[1])
        parts = (self._rest.T @ gradient).split([len(self._rest_places), self._lone])
        of_kernel[self._rest_places], of_products[: self._lone] = parts
        self._of_rest = gradient @ kernel[self._rest_places].T
        tensors = kernel, gradient, of_products, self._of_rows, of_kernel
        projection.backward(
            min(self._tasks, numba.get_num_threads()),
            self._lone,
            self._picks,
            *self._entries,
            self.gathered.rows.numpy(),
            *(tensor.numpy() for tensor in tensors),
        )
        return of_kernel

    def add_to_output(self) -> None:
        """After the backward pass: add the other columns' share to the output's gradient."""
        if self._of_rest is not None and self.values.grad is not None:
            arrays = self.values.grad.numpy(), self._of_rest.numpy()
            projection.copy_runs(self._tasks, self._runs, *arrays, True)

    def add_to_rows(self, merged: Tensor) -> None:
        """After the backward pass: add the picks' share to the distinct rows' gradients."""
        picks = self._picks
        shifts = (picks[:, projection.FIRST] - picks[:, projection.AT]).repeat(
            picks[:, projection.COUNT]
        )
        merged.index_add_(0, torch.from_numpy(np.arange(self._distinct) + shifts), self._of_rows)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, _: Tensor, kernel: Tensor, plan: Projection) -> Tensor:
        context.plan, context.kernel = plan, kernel.detach().contiguous()
        return plan.forward(context.kernel)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        return None, context.plan.backward(context.kernel, gradient.contiguous()), None
