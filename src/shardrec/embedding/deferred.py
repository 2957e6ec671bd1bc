"""A large output that training pools only as far as the network asks for it.

Writing an output and its gradient out costs more than all else that the tables do, and many
networks want only a sum over its features, or its product with a kernel.
"""

import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shardrec.embedding.gather import Gather, Gathered
from shardrec.embedding.spec import Output
from shardrec.features import Batch
from shardrec.kernels import pooling
from shardrec.kernels.pooling import CROSS, GRADIENT, OFFSETS, PLACE, STRIDE, VALUES

MIN_NUMBERS = 1 << 17
"""Below this size, the further calls cost more than they spare."""


class Share(NamedTuple):
    """The output's columns in one store, as numbers among that store's."""

    gather: Gather
    gathered: Gathered
    own: np.ndarray


class _Piece(NamedTuple):
    """Some features side by side, and for each share, the kernels' columns that fill them."""

    values: Tensor
    columns: list[np.ndarray]


class Deferred:
    def __init__(self, output: Output, batch: Batch, rows: int) -> None:
        self.output, self.batch, self.rows = output, batch, rows
        self.shares: list[Share] = []
        self._pieces: list[_Piece] = []
        self._row_leaves: list[tuple[Share, Tensor | None, Tensor]] = []
        self._of_sums: tuple[Tensor, Tensor | None] | None = None

    @cached_property
    def whole(self) -> Tensor:
        return self.part(np.ones(self.output.width, bool))

    def part(self, wanted: np.ndarray, spare: int = 0) -> Tensor:
        """The places that are `wanted`, in whole features, and after them `spare` unset ones."""
        places = wanted.cumsum() - 1
        values = torch.empty(self.rows, int(places[-1]) + 1 + spare)
        for key, place, width in self.output.numbers:
            values.numpy()[:, places[place] : places[place] + width] = self.batch.numbers[key]
        self._pieces.append(piece := _Piece(values, []))
        for gather, gathered, own in self.shares:
            piece.columns.append(columns := _unused(gathered))
            own = own[wanted[columns[own, PLACE]]]
            columns[own, VALUES], columns[own, STRIDE] = values.data_ptr(), values.shape[1]
            columns[own, PLACE] = places[columns[own, PLACE]]
            gather.pool_columns(gathered, columns, self.batch.entries)
        return values.requires_grad_()

    def distinct_rows(self, share: Share, numbers: np.ndarray | None = None) -> Tensor:
        """A store's distinct rows, or some of them, as a leaf whose gradient goes back to them."""
        places, rows = None if numbers is None else torch.tensor(numbers), share.gathered.rows
        rows = (rows.detach() if places is None else rows.index_select(0, places)).requires_grad_()
        self._row_leaves.append((share, places, rows))
        return rows

    @cached_property
    def sums(self) -> tuple[Tensor, Tensor] | None:
        """The sum of the features, and that of their pairs' products, if each is one row scaled."""
        is_ragged = any((it.gathered.columns[it.own, OFFSETS] >= 0).any() for it in self.shares)
        widths = {share.gathered.store.width for share in self.shares}
        if is_ragged or len(widths) > 1 or self.output.numbers:
            return None
        return _Sums.apply(torch.empty(0, requires_grad=True), self)

    def merge(self, gathered: Gathered, merged: Tensor) -> None:
        """After the backward pass: add to the gradients of one store's distinct rows."""
        if not self._pieces and self._of_sums is None:
            self.whole  # noqa: B018  Its penalty needs the sums of its bags.
        for index, share in enumerate(self.shares):
            if share.gathered is gathered:
                owed = share.gather.penalties.copy()
                for columns in self._gradient_columns(index, owed):
                    share.gather.merge_columns(gathered, columns, self.batch.entries, owed, merged)
                    owed[columns[:, GRADIENT] != 0] = 0
        for share, places, rows in self._row_leaves:
            if share.gathered is not gathered or rows.grad is None:
                continue
            if places is None:
                merged += rows.grad
            else:
                merged.index_add_(0, places, rows.grad)

    def _gradient_columns(self, index: int, owed: np.ndarray) -> Iterator[np.ndarray]:
        """A set of columns for each use. The last pays the penalties that are still `owed`."""
        _, gathered, own = self.shares[index]

        def alike(numbers: np.ndarray, gradient: Tensor, cross: Tensor | None = None) -> np.ndarray:
            columns = _unused(gathered)
            columns[numbers, GRADIENT], columns[numbers, PLACE] = gradient.data_ptr(), 0
            columns[numbers, STRIDE] = gradient.stride(0)
            columns[numbers, CROSS] = 0 if cross is None else cross.data_ptr()
            return columns

        for values, columns in self._pieces:
            found = values.grad
            values.grad = torch.zeros_like(values) if found is None else found.contiguous()
            columns[index][columns[index][:, VALUES] != 0, GRADIENT] = values.grad.data_ptr()
            yield columns[index]
        if self._of_sums:
            yield alike(own, *self._of_sums)
        if len(unpaid := own[owed[own] != 0]):
            zeros = torch.zeros(1, gathered.store.width).expand(2, -1)
            yield alike(unpaid, zeros)


def _unused(gathered: Gathered) -> np.ndarray:
    columns = gathered.columns.copy()
    columns[:, VALUES] = columns[:, GRADIENT] = 0
    return columns


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, _: Tensor, output: Deferred) -> tuple[Tensor, Tensor]:
        width = output.shares[0].gathered.store.width
        totals, pairs = (torch.zeros(output.rows, width) for _ in range(2))
        for gather, gathered, own in output.shares:
            pooling.add_fields(
                gather.sharding.tasks("pool", output.rows * len(own), width),
                gathered.columns[own],
                gathered.bounds[gathered.column_tables[own]],
                output.batch.entries.weights,
                gathered.inverse,
                gathered.rows.numpy(),
                totals.numpy(),
                pairs.numpy(),
            )
        context.output = weakref.ref(output)  # It holds these results, which hold the context.
        context.save_for_backward(totals)
        context.set_materialize_grads(False)
        return totals, pairs

    @staticmethod
    def backward(context: Any, of_totals: Tensor | None, of_pairs: Tensor | None) -> Any:
        """A feature's share in the pairs is the total less itself."""
        if of_pairs is not None:
            of_pairs, (totals,) = of_pairs.contiguous(), context.saved_tensors
            of_totals = of_pairs * totals if of_totals is None else of_totals + of_pairs * totals
        if of_totals is not None:
            context.output()._of_sums = of_totals.contiguous(), of_pairs
        return None, None
