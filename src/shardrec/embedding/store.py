"""The rows of all tables that share a width and an optimizer. A row exists once it is updated."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from shardrec.embedding.optimizers import Adam, Optimizer
from shardrec.embedding.records import Records
from shardrec.embedding.spec import Table
from shardrec.embedding.state import Coasting, TableState
from shardrec.kernels.slots import SLOT_BITS, SLOT_MASK, add_slots, move_slots
from shardrec.kernels.threads import Sharding

_FIRST_CELLS = 4096


def list_slots(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tables, ids and slots of all the rows in a map."""
    used = np.flatnonzero(cells[:, 1])
    ids, places = cells[:, 0][used], cells[:, 1][used]
    return ((places >> SLOT_BITS) - 1).astype(np.int32), ids, places & SLOT_MASK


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
        self.records = records(tables, optimizer, seed, sharding)
        self._cells = np.zeros((_FIRST_CELLS, 2), np.int64)
        self.size = 0
        self.on_update: Callable[[np.ndarray, np.ndarray, np.ndarray, int], None] | None = None
        """Is told the tables, ids and slots of each update, and its `step`."""

    def read(self, tables: np.ndarray, ids: np.ndarray, step: int) -> tuple[np.ndarray, Tensor]:
        """The slots (-1 for none) and the values of rows after `step` updates. Changes nothing."""
        return self.records.read(self._cells, tables, ids, step)

    def update(
        self,
        tables: np.ndarray,
        ids: np.ndarray,
        slots: np.ndarray,
        rows: Tensor,
        gradients: Tensor,
        step: int,
    ) -> None:
        """Make the update that follows `step` others, to distinct rows as `read` gave them."""
        assert self.optimizer is not None
        if len(new := np.flatnonzero(slots < 0)):
            slots[new] = self._create(tables[new], ids[new], self.records.fresh(step))
        if self._adam and self._adam.moves_every_row:
            self.records.coast(np.delete(np.arange(self.size), slots), step)
        self.records.update(self.optimizer, slots, rows, gradients, step)
        if self.on_update:
            self.on_update(tables, ids, slots, step)

    def coasting_of_rows(self, step: int) -> tuple[int, np.ndarray]:
        """The steps that a row moves on for after its last update, and by slot, a bound on that."""
        if (adam := self._adam) and adam.coasts:
            stamps = self.records.take(np.arange(self.size), slice(self.records.clock + 1, None))
            return len(adam.coasting_left(step)), stamps.view(np.uint32)[:, 0]
        return 2**32 if adam and adam.moves_every_row else 0, np.full(self.size, step)

    def _create(self, tables: np.ndarray, ids: np.ndarray, records: np.ndarray) -> np.ndarray:
        """Give slots to new rows."""
        slots = np.arange(self.size, self.size + len(ids))
        self._make_room(self.size + len(ids))
        add_slots(self._cells, tables, ids, slots)
        self.records.put(slots, records)
        self.size += len(ids)
        return slots

    def _make_room(self, size: int) -> None:
        self.records.reserve(size, self.size)
        if 2 * size > len(self._cells):
            cells = np.zeros((2 << (size - 1).bit_length(), 2), np.int64)
            move_slots(self._cells, cells)
            self._cells = cells

    def contents(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return list_slots(self._cells)

    def _coasting(self, step: int) -> Coasting | None:
        if not (adam := self._adam) or not adam.coasts:
            return None
        return Coasting(step, adam.coasting(step), adam.beta1, adam.beta2)

    def states(self, step: int) -> dict[str, TableState]:
        """A copy of each table's contents."""
        tables, ids, slots = self.contents()
        order = np.argsort(tables, kind="stable")
        bounds = np.searchsorted(tables[order], np.arange(len(self.tables) + 1))
        optimizer, coasting = self.optimizer.name if self.optimizer else None, self._coasting(step)
        states = {}
        for index, table in enumerate(self.tables):
            own = order[bounds[index] : bounds[index + 1]]
            own = own[np.argsort(ids[own])]
            records, clock = self.records.take(slots[own]), self.records.clock
            state: dict[str, np.ndarray]
            state = {name: records[:, self.records.place_of(name)].copy() for name in self._state}
            if coasting:
                state["coasting"] = records[:, clock].copy()
                state["updated"] = records[:, clock + 1].view(np.uint32).copy()
            rows = records[:, : self.width].copy()
            states[table.name] = TableState(ids[own], rows, optimizer, state, coasting)
        return states

    def load(self, index: int, stored: TableState, step: int) -> None:
        """Fill a table that is still empty. State from another kind of optimizer is left out."""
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
        self._create(np.full(len(stored.ids), index, np.int32), np.array(stored.ids), records)
