"""All of a model's tables: look a batch up, merge its gradients per row, apply them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shardrec.embedding import deferred
from shardrec.embedding.allocation import allocate, rows_of
from shardrec.embedding.deferred import Deferred, Share
from shardrec.embedding.gather import Gather, Gathered
from shardrec.embedding.hardware import HOST, Hardware
from shardrec.embedding.optimizers import Optimizer
from shardrec.embedding.shared_stores import Held, SharedStore
from shardrec.embedding.spec import Output, Table
from shardrec.embedding.state import Chunk, TableState
from shardrec.embedding.store import Store
from shardrec.features import Batch
from shardrec.kernels.threads import Sharding


@dataclass
class Lookup:
    """The outputs for one batch. While gradients are on, each is a leaf of autograd's graph."""

    batch: Batch
    outputs: list[Tensor | Deferred]
    lengths: list[Tensor | None]
    """For a sequence, int64 [batch]: the steps of its first feature."""
    gathered: list[Gathered]

    def values(self, output: int) -> Tensor:
        own = self.outputs[output]
        return own.whole if isinstance(own, Deferred) else own


class RowGradients(NamedTuple):
    rows: Gathered | Held
    values: Tensor
    """[distinct rows, width]. It may be scaled in place before it is applied."""


class Selection(NamedTuple):
    """What a lookup fills. An output that is left out is empty, so others keep their numbers."""

    outputs: Sequence[Output]
    gathers: Sequence[Gather]


class Tables:
    """`optimizer_of` gives each table's optimizer, or None for one that is not trained."""

    def __init__(
        self,
        outputs: Sequence[Output],
        optimizer_of: Callable[[Table], Optimizer | None],
        seed: int,
        sharding: Sharding,
        hardware: Hardware = HOST,
        store_for: Callable[[Table], Callable[..., Store]] = lambda _: Store,
    ) -> None:
        self.step = 0
        """The number of updates so far."""
        self.outputs, self.sharding, self.hardware = outputs, sharding, hardware
        self.tables = {c.table.name: c.table for output in outputs for c in output.columns}
        alike = defaultdict(list)
        for table in self.tables.values():
            alike[store_for(table), optimizer_of(table), table.kind].append(table)
        self.use_stores(
            [
                make(own, optimizer, seed, sharding, hardware.records)
                for (make, optimizer, _), own in alike.items()
            ]
        )

    def use_stores(self, stores: Sequence[Store]) -> None:
        """Keep the rows in these, which between them hold each table once."""
        self.stores, outputs = stores, self.outputs
        self._gathers = [self.hardware.gather(store, outputs, self.sharding) for store in stores]
        self._homes = {t.name: (store, i) for store in stores for i, t in enumerate(store.tables)}
        self._trained = [
            any(self._homes[column.table.name][0].optimizer for column in output.columns)
            for output in outputs
        ]

    def select(self, wanted: Collection[int]) -> Selection:
        """For lookups of only these outputs, which can be read but not trained."""
        outputs = [own if index in wanted else Output() for index, own in enumerate(self.outputs)]
        homes = [self._homes[c.table.name][0] for output in outputs for c in output.columns]
        gathers = [
            self.hardware.gather(store, outputs, self.sharding) for store in dict.fromkeys(homes)
        ]
        return Selection(outputs, gathers)

    def lookup(self, batch: Batch, only: Selection | None = None) -> Lookup:
        """Changes nothing, so several threads may call it at once."""
        outputs, gathers = only or (self.outputs, self._gathers)
        lookup = Lookup(batch, [], [], [])
        tensors = np.zeros((len(outputs), 4), np.int64)
        trains = torch.is_grad_enabled()
        can_defer = trains and self.hardware is HOST and not torch.is_autocast_enabled("cpu")
        for index, output in enumerate(outputs):
            may_wait = can_defer and self._trained[index] and not output.is_sequence
            if may_wait and (rows := rows_of(output, batch)) * output.width > deferred.MIN_NUMBERS:
                lookup.outputs.append(Deferred(output, batch, rows))
                lookup.lengths.append(None)
                continue
            values, lengths = allocate(output, batch, self.hardware)
            steps = values.shape[1] if output.is_sequence else 0
            tensors[index] = values.data_ptr(), 0, steps, output.width
            lookup.outputs.append(values.requires_grad_(self._trained[index] and trains))
            lookup.lengths.append(lengths)
        known: dict = {}
        lookup.gathered = [own.pool(batch.entries, tensors, self.step, known) for own in gathers]
        for index, waiting in enumerate(lookup.outputs if can_defer else ()):
            if isinstance(waiting, Deferred):
                pairs = zip(gathers, lookup.gathered, strict=True)
                shares = (Share(gather, own, gather.columns_of(index)) for gather, own in pairs)
                waiting.shares += [share for share in shares if len(share.own)]
        return lookup

    def penalty(self, lookup: Lookup) -> float:
        """The loss term whose gradient `gradients` adds. Only reports need its value."""
        total = 0.0
        for index, output in enumerate(self.outputs):
            factors = np.zeros(output.width, np.float32)
            for column in output.columns:
                factors[column.place : column.place + column.table.width] = column.penalty
            if factors.any():
                squares = lookup.values(index).detach().flatten(0, -2).square().sum(0).cpu()
                total += float(squares @ torch.from_numpy(factors)) / 2
        return total

    def gradients(self, lookup: Lookup) -> list[RowGradients]:
        """After the backward pass: each trained store's gradients, merged per distinct row."""
        addresses = np.zeros(len(lookup.outputs), np.int64)
        for index, values in enumerate(lookup.outputs):
            if self._trained[index] and isinstance(values, Tensor):
                found = values.grad
                values.grad = torch.zeros_like(values) if found is None else found.contiguous()
                addresses[index] = values.grad.data_ptr()
        gradients = []
        for gather, rows in zip(self._gathers, lookup.gathered, strict=True):
            if gather.store.optimizer:
                merged = gather.merge(rows, lookup.batch.entries, addresses)
                for output in lookup.outputs:
                    if isinstance(output, Deferred):
                        output.merge(rows, merged)
                if isinstance(gather.store, SharedStore):
                    gradients.append(RowGradients(*gather.store.merged(rows, merged)))
                else:
                    gradients.append(RowGradients(rows, merged))
        return gradients

    def apply(self, gradients: Sequence[RowGradients]) -> None:
        """Make one update."""
        for rows, values in gradients:
            growth = rows.store.tables[0].growth
            counts = rows.counts() if growth and growth.filters else None
            named = rows.tables, rows.ids, rows.slots
            rows.store.update(*named, rows.rows, values, self.step, counts)
        self.step += 1

    @torch.no_grad()
    def rows(self, name: str, ids: np.ndarray) -> np.ndarray:
        """The present values of some rows of one table."""
        store, index = self._homes[name]
        _, rows = store.read(np.full(len(ids), index, np.int32), ids.astype(np.int64), self.step)
        return rows.numpy(force=True)

    def chunks(self) -> Iterator[Chunk]:
        """Copies of all rows, a bounded number at a time. No update may come between two."""
        for store in self.stores:
            yield from store.chunks(self.step)

    def load(self, name: str, state: TableState) -> None:
        """Add rows that a table lacks, once `step` is set."""
        store, index = self._homes[name]
        store.load(index, state, self.step)
