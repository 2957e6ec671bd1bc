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
from shardrec.kernels.lanes import TILE
from shardrec.kernels.projection import COUNT, FIRST, GROUP, PLACE
from shardrec.kernels.threads import current_sharding, cut_by_cost

# A column is picked if a batch has this many rows for each distinct one, and the picks are used
# if they spare this many multiplications, which take about as long as the extra calls do.
MIN_REPEATS = 5
MIN_SPARED = 2**26


def _picks(values: Tensor, gathered: Gathered) -> np.ndarray:
    columns = gathered.columns
    counts = np.diff(gathered.bounds)[gathered.column_tables]
    chosen = (columns[:, pooling.VALUES] == values.data_ptr()) & (columns[:, pooling.OFFSETS] < 0)
    chosen &= counts * MIN_REPEATS <= len(values)
    chosen &= (counts == 1) | (columns[:, pooling.WEIGHTS] < 0)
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
        self._lone, self._many = np.split(picks, [(picks[:, COUNT] == 1).sum()])
        batch, width = len(values), gathered.store.width
        places = picks[:, PLACE, None] + np.arange(width)
        is_rest = np.ones(values.shape[1], bool)
        is_rest[places] = False
        self._rest_places = torch.from_numpy(np.flatnonzero(is_rest))
        self._lone_places = torch.from_numpy(places[: len(self._lone)])
        self._lone_rows = gathered.rows[self._lone[:, FIRST]]
        self._runs = np.flatnonzero(np.diff(is_rest, prepend=False, append=False)).reshape(-1, 2)
        self._tasks = current_sharding().tasks("project", batch, len(picks))
        self._rest = torch.empty(batch, len(self._rest_places) + len(self._lone))
        self._of_rest: Tensor | None = None
        self._of_rows = torch.zeros(int(picks[:, COUNT].sum()), width)

        sizes = np.add.reduceat(self._many[:, COUNT], np.arange(0, len(self._many), GROUP))
        links = np.empty((len(sizes), batch, GROUP), np.int32)
        projection.link(self._many, gathered.inverse, links)
        self._linked = self._many, links, gathered.rows.numpy().reshape(-1), width
        tasks = min(self._tasks, numba.get_num_threads())
        # A distinct row's products cost about half its width in samples' sums.
        self._cuts = cut_by_cost(np.r_[0, (batch * GROUP + sizes * width // 2).cumsum()], tasks)
        self._sums = torch.empty(tasks, batch * TILE).numpy()  # Torch aligns to the cache's lines.
        self._products = torch.zeros(tasks, (1 + sizes.max(initial=0)) * TILE).numpy()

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
        rest = self._rest.numpy()
        projection.copy_runs(self._tasks, self._runs, self.values.detach().numpy(), rest, False)
        projection.fill_scales(self._lone, *self._entries, rest, len(self._rest_places))
        lone = (self._lone_rows.unsqueeze(2) * kernel[self._lone_places]).sum(1)
        out = self._rest @ torch.cat([kernel[self._rest_places], lone])
        if len(self._many):
            scratch = self._sums, self._products
            projection.forward(*self._linked, kernel.numpy(), *scratch, out.numpy())
        return out

    def backward(self, kernel: Tensor, gradient: Tensor) -> Tensor:
        of_kernel, lone = torch.empty_like(kernel), len(self._lone)
        of_rest, of_lone = (self._rest.T @ gradient).split([len(self._rest_places), lone])
        of_kernel[self._rest_places] = of_rest
        of_kernel[self._lone_places] = self._lone_rows.unsqueeze(2) * of_lone.unsqueeze(1)
        self._of_rows[:lone] = (kernel[self._lone_places] * of_lone.unsqueeze(1)).sum(2)
        self._of_rest = gradient @ kernel[self._rest_places].T
        projection.backward(
            self._cuts,
            *self._linked,
            kernel.T.contiguous().numpy(),
            gradient.numpy(),
            self._sums,
            self._products,
            self._of_rows.numpy(),
            of_kernel.numpy(),
        )
        return of_kernel

    def add_to_output(self) -> None:
        """After the backward pass: add the other columns' share to the output's gradient."""
        if self._of_rest is not None and self.values.grad is not None:
            arrays = self.values.grad.numpy(), self._of_rest.numpy()
            projection.copy_runs(self._tasks, self._runs, *arrays, True)

    def add_to_rows(self, merged: Tensor) -> None:
        """After the backward pass: add the picks' share to the distinct rows' gradients."""
        projection.add_rows(self._picks, self._of_rows.numpy(), merged.numpy())


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, _: Tensor, kernel: Tensor, plan: Projection) -> Tensor:
        context.plan, context.kernel = plan, kernel.detach().contiguous()
        return plan.forward(context.kernel)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        return None, context.plan.backward(context.kernel, gradient.contiguous()), None
