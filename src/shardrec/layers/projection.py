"""An output times a kernel, with fewer multiplications where a column repeats a few rows.

A projected number is one row scaled, and a small category is a handful. Such rows are multiplied
once each and the products added up per sample. The other columns take an ordinary product, in which
a column with a lone row takes part too, as one number a sample.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shardrec.embedding.deferred import Deferred, Share
from shardrec.kernels import pooling, projection
from shardrec.kernels.lanes import LANES, TILE
from shardrec.kernels.projection import COUNT, FIRST, GROUP, PLACE
from shardrec.kernels.tasks import threads_for
from shardrec.kernels.threads import current_sharding, cut_by_cost
from shardrec.layers.fused import array_of
from shardrec.layers.stack import product

# A column is picked if a batch has this many rows for each distinct one, and the picks are used
# if they spare this many multiplications, which take about as long as the extra calls do.
# Wider vectors make multiplying cheaper, but not adding products up, which waits on the cache.
MIN_REPEATS = 5 if LANES == 16 else 2
MIN_SPARED = 2**26


class _Plan(NamedTuple):
    share: Share
    picks: np.ndarray

    @property
    def spared(self) -> int:
        """Per sample and column of the kernel. Adding a product up costs about four."""
        return len(self.picks) * (self.share.gathered.store.width - 4)


def _plan(share: Share, rows: int) -> _Plan:
    _, gathered, own = share
    counts = np.diff(gathered.bounds)[gathered.column_tables[own]]
    is_picked = (gathered.columns[own, pooling.OFFSETS] < 0) & (counts > 0)
    is_picked &= (counts == 1) | (gathered.columns[own, pooling.WEIGHTS] < 0)
    chosen = np.flatnonzero(is_picked & (counts * MIN_REPEATS <= rows))
    chosen = chosen[np.argsort(counts[chosen], kind="stable")]  # Lone rows come first.
    columns, counts = gathered.columns[own[chosen]], counts[chosen]
    places = columns[:, pooling.INVERSE], columns[:, pooling.WEIGHTS], columns[:, pooling.PLACE]
    firsts = gathered.bounds[gathered.column_tables[own[chosen]]]
    return _Plan(share, np.stack([*places, counts, firsts, counts.cumsum() - counts], axis=1))


def project(output: Deferred, kernel: Tensor) -> Tensor:
    plan = max((_plan(share, output.rows) for share in output.shares), key=lambda it: it.spared)
    if plan.spared * output.rows * kernel.shape[1] < max(MIN_SPARED, 1):
        return product(output.whole, kernel)
    share, picks = plan
    inverse, width = share.gathered.inverse, share.gathered.store.width
    lone = int((picks[:, COUNT] == 1).sum())
    places, is_rest = picks[:, PLACE, None] + np.arange(width), np.ones(len(kernel), bool)
    is_rest[places] = False
    rest, plain = output.part(is_rest, lone), int(is_rest.sum())
    weights = output.batch.entries.weights
    projection.fill_scales(picks[:lone], inverse, weights, rest.detach().numpy(), plain)

    wanted = torch.from_numpy(np.r_[np.flatnonzero(is_rest), places[:lone].ravel()])
    kernel, for_rest = _Select.apply(kernel, wanted)
    if lone:
        for_rest, for_lone = for_rest.split([plain, len(wanted) - plain])
        rows = output.distinct_rows(share, picks[:lone, FIRST])
        for_lone = rows.unsqueeze(1) @ for_lone.view(lone, width, kernel.shape[1])
        for_rest = torch.cat([for_rest, for_lone.squeeze(1)])
    out = product(rest, for_rest)
    if len(picks) == lone:
        return out
    return _Spread.apply(out, output.distinct_rows(share), kernel, picks[lone:], inverse)


class _Select(torch.autograd.Function):
    """A kernel and some of its rows, whose gradients then share one array."""

    @staticmethod
    def forward(context: Any, kernel: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        context.wanted = wanted
        return kernel.detach(), kernel.index_select(0, wanted)

    @staticmethod
    def backward(context: Any, of_kernel: Tensor, of_rows: Tensor) -> tuple[Tensor, None]:
        return of_kernel.index_add_(0, context.wanted, of_rows), None


class _Spread(torch.autograd.Function):
    """Multiplies the picks' rows by their parts of the kernel, and adds each sample's to `out`."""

    @staticmethod
    def forward(
        context: Any,
        out: Tensor,
        rows: Tensor,
        kernel: Tensor,
        picks: np.ndarray,
        inverse: np.ndarray,
    ) -> Tensor:
        batch, width = len(out), rows.shape[1]
        sizes = np.add.reduceat(picks[:, COUNT], np.arange(0, len(picks), GROUP))
        projection.link(picks, inverse, links := np.empty((len(sizes), batch, GROUP), np.int32))
        tasks = current_sharding().tasks("project", batch, len(picks))
        threads = threads_for(tasks)
        # A distinct row's products cost about half its width in samples' sums.
        costs = np.r_[0, (batch + picks[:, COUNT] * width // 2).cumsum()]
        context.cuts = cut_by_cost(costs, threads)
        # Torch aligns to the cache's lines.
        products = torch.empty(threads, (1 + sizes.max()) * TILE).numpy()
        products[:, :TILE] = 0
        packed = torch.zeros(threads, 2, projection.packed_size(width)).numpy()
        context.scratch = torch.empty(threads, batch * TILE).numpy(), products, packed
        context.given = picks, links, array_of(rows), array_of(kernel)
        projection.forward(tasks, *context.given, context.scratch, out.numpy())
        context.save_for_backward(rows, kernel)
        context.mark_dirty(out)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, kernel = context.saved_tensors
        of_rows, of_kernel = torch.zeros(rows.shape), torch.zeros(kernel.shape)
        given = len(context.cuts) - 1, context.cuts, *context.given, array_of(gradient)
        projection.backward(*given, context.scratch, of_rows.numpy(), of_kernel.numpy())
        return gradient, of_rows, of_kernel, None, None
