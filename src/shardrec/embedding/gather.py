"""One store's share of a lookup: a few kernel calls, however many features there are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from shardrec.embedding.spec import Output
from shardrec.embedding.store import Store
from shardrec.features import Entries
from shardrec.kernels import pooling
from shardrec.kernels.threads import Sharding, cut_by_cost


@dataclass
class Gathered:
    """A batch's distinct rows of one store, and how its entries refer to them."""

    store: Store
    columns: np.ndarray
    column_tables: np.ndarray
    starts: np.ndarray
    inverse: np.ndarray
    bounds: np.ndarray
    """The rows of table t are those in bounds[t]:bounds[t + 1]."""
    tables: np.ndarray
    ids: np.ndarray
    slots: np.ndarray
    rows: Tensor
    on_device: Sequence[Tensor] = ()
    """What a GPU's pooling leaves for its merge."""

    def counts(self) -> np.ndarray:
        """How often each row occurs. A feature that several groups read counts once."""
        counts, seen = np.zeros(len(self.ids), np.int64), set()
        for column, table in enumerate(self.column_tables.tolist()):
            places = self.inverse[self.starts[column] : self.starts[column + 1]]
            if (feature := (table, self.columns[column, pooling.IDS], len(places))) not in seen:
                seen.add(feature)
                own = counts[self.bounds[table] : self.bounds[table + 1]]
                own += np.bincount(places + 1, minlength=len(own) + 1)[1:]
        return counts


class Gather:
    """`tensors` below is int64 [outputs, 4]: the fields VALUES to STRIDE of `kernels.pooling`."""

    def __init__(self, store: Store, outputs: Sequence[Output], sharding: Sharding) -> None:
        self.store, self.sharding = store, sharding
        numbers = {table: index for index, table in enumerate(store.tables)}
        described = sorted(
            (numbers[column.table], index, column.entries, column.place, column.penalty)
            for index, output in enumerate(outputs)
            for column in output.columns
            if column.table in numbers
        )
        *counts, penalties = zip(*described, strict=True)
        self._tables, self._outputs, self._entries, self._places = np.array(counts)
        self.penalties = np.array(penalties, np.float32)
        self._table_columns = np.searchsorted(self._tables, np.arange(len(store.tables) + 1))
        self._form = self._table_columns.tobytes(), self._entries.tobytes()

    def columns_of(self, output: int) -> np.ndarray:
        return np.flatnonzero(self._outputs == output)

    def _cuts(self, kernel: str, starts: np.ndarray) -> np.ndarray:
        tasks = self.sharding.tasks(kernel, int(starts[-1]), self.store.width)
        return cut_by_cost(starts[self._table_columns], tasks)

    def pool(self, entries: Entries, tensors: np.ndarray, step: int, known: dict) -> Gathered:
        """Write this store's columns into the outputs.

        `known` is shared by a lookup's stores, since wide and deep tables often take the same ids.
        """
        columns = np.zeros((len(self._entries), pooling.FIELDS), np.int64)
        columns[:, : pooling.VALUES] = entries.layout[self._entries]
        columns[:, pooling.VALUES : pooling.PLACE] = tensors[self._outputs]
        columns[:, pooling.PLACE] = self._places
        starts = np.empty(len(columns) + 1, np.int64)
        pooling.place_entries(columns, entries.offsets, starts)
        if self._form not in known:
            known[self._form] = self._dedupe(columns, starts, entries)
        inverse, bounds, tables, ids = known[self._form]
        slots, rows = self.store.read(tables, ids, step)
        gathered = Gathered(
            self.store, columns, self._tables, starts, inverse, bounds, tables, ids, slots, rows
        )
        self.pool_columns(gathered, columns, entries)
        return gathered

    def _dedupe(self, columns: np.ndarray, starts: np.ndarray, entries: Entries) -> tuple:
        inverse, ids = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int64)
        bounds = np.zeros(len(self._table_columns), np.int64)
        cuts = self._cuts("dedupe", starts)
        pooling.dedupe(
            len(cuts) - 1,
            cuts,
            self._table_columns,
            columns,
            starts,
            entries.ids,
            inverse,
            ids,
            bounds[1:],
        )
        bounds = bounds.cumsum()
        tables = np.empty(bounds[-1], np.int32)
        pooling.pack_distinct(starts[self._table_columns[:-1]], bounds, ids, tables)
        return inverse, bounds, tables, ids[: len(tables)]

    def pool_columns(self, gathered: Gathered, columns: np.ndarray, entries: Entries) -> None:
        if columns[:, pooling.VALUES].any():
            tasks = self.sharding.tasks("pool", len(gathered.inverse), self.store.width)
            ragged = entries.weights, entries.offsets, entries.steps
            distinct = gathered.inverse, gathered.bounds, gathered.rows.numpy()
            pooling.pool(tasks, self._table_columns, columns, *ragged, *distinct)

    def merge(self, gathered: Gathered, entries: Entries, addresses: np.ndarray) -> Tensor:
        """The gradient of each distinct row, from the addresses of the outputs' gradients."""
        gathered.columns[:, pooling.GRADIENT] = addresses[self._outputs]
        merged = torch.zeros_like(gathered.rows)
        self.merge_columns(gathered, gathered.columns, entries, self.penalties, merged)
        return merged

    def merge_columns(
        self,
        gathered: Gathered,
        columns: np.ndarray,
        entries: Entries,
        penalties: np.ndarray,
        merged: Tensor,
    ) -> None:
        costs = np.zeros_like(gathered.starts)
        np.cumsum(np.diff(gathered.starts) * (columns[:, pooling.GRADIENT] != 0), out=costs[1:])
        if costs[-1]:
            cuts = self._cuts("merge", costs)
            pooling.merge(
                len(cuts) - 1,
                cuts,
                self._table_columns,
                columns,
                penalties,
                entries.weights,
                entries.offsets,
                entries.steps,
                gathered.inverse,
                gathered.bounds,
                gathered.rows.numpy(),
                merged.numpy(),
            )
