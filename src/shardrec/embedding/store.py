"""The rows of all tables that share a `kind` and an optimizer. A row exists once it is updated."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from shardrec.embedding.growth import Admission, expired_by, unused_since
from shardrec.embedding.optimizers import Adam, Optimizer
from shardrec.embedding.records import FileRecords, Records
from shardrec.embedding.row_map import RowMap
from shardrec.embedding.spec import Table
from shardrec.embedding.state import Chunk, Coasting, TableState, rows_at_once
from shardrec.kernels.threads import Sharding


class Store:
    """Rows are named by two arrays: `tables`, int32 positions in `self.tables`, and int64 `ids`."""

    def __init__(
        self,
        tables: Sequence[Table],
        optimizer: Optimizer | None,
        seed: int,
        sharding: Sharding,
        records: Callable[..., Records] = Records,
    ) -> None:
        self.tables, self.optimizer, self.width = list(tables), optimizer, tables[0].width
        self._adam = optimizer if isinstance(optimizer, Adam) else None
        self._state = optimizer.state if optimizer else {}
        self._growth, folder = tables[0].growth, tables[0].folder
        grows = np.array([table.growth is not None for table in tables])
        self._grows = grows if grows.any() else None
        self.records = (FileRecords if folder else records)(tables, optimizer, seed, sharding)
        self.map, self._admission = RowMap(folder), None
        if self._growth:
            self.map.add_column("used", np.int64)
            if optimizer and self._growth.filters:
                self._admission = Admission(self._growth.filter_freq, folder)
        self.on_update: Callable[[np.ndarray, int], None] | None = None
        """Is told the slots of each update, and its `step`."""
        self.on_evict: Callable[[np.ndarray, int], None] | None = None
        """Is told the slots that are about to lose their rows, and the update's `step`."""

    @property
    def size(self) -> int:
        return self.map.size

    def read(self, tables: np.ndarray, ids: np.ndarray, step: int) -> tuple[np.ndarray, Tensor]:
        """The slots (-1 for none) and the values of rows after `step` updates. Changes nothing.

        As in EasyRec, an id that a growing table lacks gives zeros, except to a training step.
        """
        slots, rows = self.records.read(self.map.cells, tables, ids, step)
        if self._grows is not None and not (self.optimizer and torch.is_grad_enabled()):
            rows[torch.from_numpy(np.flatnonzero((slots < 0) & self._grows[tables]))] = 0
        return slots, rows

    def update(
        self,
        tables: np.ndarray,
        ids: np.ndarray,
        slots: np.ndarray,
        rows: Tensor,
        gradients: Tensor,
        step: int,
        counts: np.ndarray | None = None,
    ) -> None:
        """Make the update that follows `step` others, to distinct rows as `read` gave them.

        Tables that admit ids by frequency need `counts`, the times that each occurred.
        """
        assert self.optimizer is not None
        new = np.flatnonzero(slots < 0)
        if self._admission:
            assert counts is not None
            new = new[self._admission.admit(tables[new], ids[new], counts[new], step + 1)]
        if len(new):
            slots[new] = self._create(tables[new], ids[new], self.records.fresh(step))
        if self._admission and len(kept := np.flatnonzero(slots >= 0)) < len(slots):
            places = torch.from_numpy(kept).to(rows.device)
            slots, rows, gradients = slots[kept], rows[places], gradients[places]
        if self._adam and self._adam.moves_every_row:
            self.records.coast(np.delete(np.arange(self.size), slots), step)
        self.records.update(self.optimizer, slots, rows, gradients, step)
        if self.on_update:
            self.on_update(slots, step)
        if self._growth:
            self.map["used"][slots] = step + 1
            if (last_step := expired_by(self._growth, step + 1)) is not None:
                self._evict(last_step, step)

    def _create(self, tables: np.ndarray, ids: np.ndarray, records: np.ndarray) -> np.ndarray:
        """Give slots to new rows."""
        self.records.reserve(self.size + len(ids), self.size)
        slots = self.map.add(tables, ids)
        self.records.put(slots, records)
        return slots

    def _evict(self, last_step: int, step: int) -> None:
        for slots in unused_since(self.map, last_step, rows_at_once(self.records.length)):
            if self.on_evict:
                self.on_evict(slots, step)
            left, taken = self.map.remove(slots)
            self.records.put(taken, self.records.take(left))
        if self._admission:
            self._admission.forget(last_step)

    def coasting_of_rows(self, step: int) -> tuple[int, np.ndarray]:
        """The steps that a row moves on for after its last update, and by slot, a bound on that."""
        if (adam := self._adam) and adam.coasts:
            stamps = self.records.take(np.arange(self.size), slice(self.records.clock + 1, None))
            return len(adam.coasting_left(step)), stamps.view(np.uint32)[:, 0]
        return 2**32 if adam and adam.moves_every_row else 0, np.full(self.size, step)

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        """The tables and ids of all rows, by slot. They are views, which an update may change."""
        return self.map["table"], self.map["id"]

    def _coasting(self, step: int) -> Coasting | None:
        if not (adam := self._adam) or not adam.coasts:
            return None
        return Coasting(step, adam.coasting(step), adam.beta1, adam.beta2)

    def chunks(self, step: int) -> Iterator[Chunk]:
        """Copies of all that the store holds, a bounded number of rows at a time."""
        coasting = self._coasting(step)
        for places in self._by_table(self.map):
            yield {name: self._copy(slots, step, coasting) for name, slots in places.items()}
        if self._admission:
            waiting = self._admission.waiting
            none = np.empty(0, np.int64), np.empty((0, self.width), np.float32)
            for places in self._by_table(waiting):
                chunk = {}
                for name, at in places.items():
                    counted = waiting["id"][at], waiting["count"][at], step - waiting["used"][at]
                    chunk[name] = TableState(*none, waiting=np.stack(counted, axis=1))
                yield chunk

    def _by_table(self, rows: RowMap) -> Iterator[dict[str, np.ndarray]]:
        """Slots are taken in order, so that a file is read from start to end."""
        at_once = rows_at_once(self.records.length)
        for start in range(0, rows.size, at_once):
            if rows is self.map:
                self.records.read_ahead(start, at_once)
            tables = rows["table"][start : start + at_once]
            # NumPy sorts numbers of up to 16 bits by radix.
            order = np.argsort(tables.astype(np.min_scalar_type(len(self.tables))), kind="stable")
            parts = np.split(start + order, np.bincount(tables).cumsum()[:-1])
            yield {self.tables[index].name: own for index, own in enumerate(parts) if len(own)}

    def _copy(self, slots: np.ndarray, step: int, coasting: Coasting | None) -> TableState:
        records, clock = self.records.take(slots), self.records.clock
        state: dict[str, np.ndarray]
        state = {name: records[:, self.records.place_of(name)].copy() for name in self._state}
        if coasting:
            state["coasting"] = records[:, clock].copy()
            state["updated"] = records[:, clock + 1].view(np.uint32).copy()
        optimizer = self.optimizer.name if self.optimizer else None
        idle = step - self.map["used"][slots] if self._growth else None
        rows = np.ascontiguousarray(records[:, : self.width])
        return TableState(self.map["id"][slots], rows, optimizer, state, coasting, idle)

    def load(self, index: int, stored: TableState, step: int) -> None:
        """Add rows that the table lacks. State from another kind of optimizer is left out."""
        if self._admission and stored.waiting is not None:
            ids, counts, idle = stored.waiting.T.copy()
            self._admission.add(np.full(len(ids), index, np.int32), ids, counts, step - idle)
        if not len(stored.ids):
            return
        if stored.coasting != self._coasting(step):
            stored = stored.settled()
        records, clock = np.tile(self.records.fresh(step), (len(stored.ids), 1)), self.records.clock
        records[:, : self.width] = stored.rows
        if self.optimizer and stored.optimizer == self.optimizer.name:
            for name in self._state:
                records[:, self.records.place_of(name)] = stored.state[name]
            if stored.coasting:
                records[:, clock] = stored.state["coasting"]
                records.view(np.uint32)[:, clock + 1] = stored.state["updated"]
        tables = np.full(len(stored.ids), index, np.int32)
        slots = self._create(tables, np.array(stored.ids), records)
        if self._growth:
            self.map["used"][slots] = step if stored.idle is None else step - stored.idle
