"""The rows of all tables that share a width and an optimizer. A row exists once it is updated."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from shardrec.embedding.optimizers import Adam, Optimizer
from shardrec.embedding.spec import Table
from shardrec.embedding.state import Coasting, TableState
from shardrec.kernels import rows as row_kernels
from shardrec.kernels.slots import SLOT_BITS, SLOT_MASK, add_slots, move_slots
from shardrec.kernels.threads import Sharding

_KINDS = {
    "truncated_normal": row_kernels.TRUNCATED_NORMAL,
    "normal": row_kernels.NORMAL,
    "constant": row_kernels.CONSTANT,
}
# Memory that is reserved and not yet written costs nothing, while growing copies every record.
_RESERVED_FLOATS = 2**28
_FIRST_CELLS = 4096
_NO_COASTING = np.empty(0, np.float32)
_quantiles = cache(row_kernels.normal_quantiles)


def _initializers(tables: Sequence[Table], seed: int) -> tuple[np.ndarray, np.ndarray]:
    described, constants = [], list[float]()
    for table in tables:
        digest = hashlib.blake2b(f"{seed}/{table.name}".encode(), digest_size=8).digest()
        how, own_seed = table.initializer, int.from_bytes(digest, "little")
        place = len(constants), len(how.constants)
        described.append((_KINDS[how.kind], own_seed, how.mean, how.deviation, *place))
        constants += how.constants
    return np.array(described, row_kernels.INITIALIZER), np.array(constants, np.float32)


def list_slots(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tables, ids and slots of all the rows in a map."""
    used = np.flatnonzero(cells[:, 1])
    ids, places = cells[:, 0][used], cells[:, 1][used]
    return ((places >> SLOT_BITS) - 1).astype(np.int32), ids, places & SLOT_MASK


class Store:
    """Rows are named by two arrays: `tables`, int32 positions in `self.tables`, and int64 `ids`."""

    def __init__(
        self, tables: Sequence[Table], optimizer: Optimizer | None, seed: int, sharding: Sharding
    ) -> None:
        self.tables, self.optimizer, self.width = list(tables), optimizer, tables[0].width
        self._sharding = sharding
        self._initializers, self._constants = _initializers(tables, seed)
        self._adam = optimizer if isinstance(optimizer, Adam) else None
        self._state = optimizer.state if optimizer else {}
        self._clock = self.width * (1 + len(self._state))  # Adam's two cells follow its moments.
        record_size = self._clock + 2 * bool(self._adam)
        capacity = min(sum(table.buckets for table in tables), _RESERVED_FLOATS // record_size)
        self._records = np.empty((capacity, record_size), np.float32)
        self._cells = np.zeros((_FIRST_CELLS, 2), np.int64)
        self.size = 0
        self.on_update: Callable[[np.ndarray, np.ndarray, np.ndarray, int], None] | None = None
        """Is told the tables, ids and slots of each update, and its `step`."""

    def read(self, tables: np.ndarray, ids: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The slots (-1 for none) and the values of rows after `step` updates. Changes nothing."""
        slots, rows = np.empty(len(ids), np.int64), np.empty((len(ids), self.width), np.float32)
        row_kernels.read_rows(
            self._sharding.tasks("read", len(ids), self.width),
            self._cells,
            tables,
            ids,
            self._records,
            self._records.view(np.uint32),
            step,
            self._adam.coasting_left(step) if self._adam else _NO_COASTING,
            self._initializers,
            _quantiles(),
            self._constants,
            slots,
            rows,
        )
        return slots, rows

    def update(
        self,
        tables: np.ndarray,
        ids: np.ndarray,
        slots: np.ndarray,
        rows: np.ndarray,
        gradients: np.ndarray,
        step: int,
    ) -> None:
        """Make the update that follows `step` others, to distinct rows as `read` gave them."""
        assert self.optimizer is not None
        if len(new := np.flatnonzero(slots < 0)):
            slots[new] = self._create(tables[new], ids[new], step)
        if self._adam and self._adam.moves_every_row:
            self._coast_all_but(slots, step)
        tasks = self._sharding.tasks("update", len(slots), self.width)
        self.optimizer.update_rows(tasks, self._records, step, slots, rows, gradients)
        if self.on_update:
            self.on_update(tables, ids, slots, step)

    def coasting_of_rows(self, step: int) -> tuple[int, np.ndarray]:
        """The steps that a row moves on for after its last update, and by slot, a bound on that."""
        if (adam := self._adam) and adam.coasts:
            updated = self._records.view(np.uint32)[: self.size, self._clock + 1]
            return len(adam.coasting_left(step)), updated
        return 2**32 if adam and adam.moves_every_row else 0, np.full(self.size, step)

    def _coast_all_but(self, slots: np.ndarray, step: int) -> None:
        assert self._adam is not None
        idle = np.delete(np.arange(self.size), slots)
        rows = self._records[idle, : self.width]
        # Weight decay is for the rows of the batch alone.
        undecayed = Adam(self._adam.schedule, self._adam.beta1, self._adam.beta2, lazy=True)
        tasks = self._sharding.tasks("update", len(idle), self.width)
        undecayed.update_rows(tasks, self._records, step, idle, rows, np.zeros_like(rows))

    def _create(self, tables: np.ndarray, ids: np.ndarray, step: int) -> np.ndarray:
        """Give slots to new rows, with fresh optimizer state. The caller writes the weights."""
        first, last = self.size, self.size + len(ids)
        self._make_room(last)
        slots = np.arange(first, last)
        add_slots(self._cells, tables, ids, slots)
        for name, value in self._state.items():
            self._records[first:last, self._place_of(name)] = value
        if self._adam:
            self._records[first:last, self._clock] = self._adam.coasting(step)
            self._records.view(np.uint32)[first:last, self._clock + 1] = step
        self.size = last
        return slots

    def _make_room(self, size: int) -> None:
        if size > len(self._records):
            records = np.empty((2 * size, self._records.shape[1]), np.float32)
            records[: self.size] = self._records[: self.size]
            self._records = records
        if 2 * size > len(self._cells):
            cells = np.zeros((2 << (size - 1).bit_length(), 2), np.int64)
            move_slots(self._cells, cells)
            self._cells = cells

    def contents(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return list_slots(self._cells)

    def _place_of(self, name: str) -> slice:
        start = self.width * (1 + list(self._state).index(name))
        return slice(start, start + self.width)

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
            records = self._records.take(slots[own], axis=0)
            state: dict[str, np.ndarray]
            state = {name: records[:, self._place_of(name)].copy() for name in self._state}
            if coasting:
                state["coasting"] = records[:, self._clock].copy()
                state["updated"] = records[:, self._clock + 1].view(np.uint32).copy()
            rows = records[:, : self.width].copy()
            states[table.name] = TableState(ids[own], rows, optimizer, state, coasting)
        return states

    def load(self, index: int, stored: TableState, step: int) -> None:
        """Fill a table that is still empty. State from another kind of optimizer is left out."""
        if stored.coasting != self._coasting(step):
            stored = stored.settled()
        first = self.size
        self._create(np.full(len(stored.ids), index, np.int32), np.array(stored.ids), step)
        records = self._records[first : self.size]
        records[:, : self.width] = stored.rows
        if self.optimizer and stored.optimizer == self.optimizer.name:
            for name in self._state:
                records[:, self._place_of(name)] = stored.state[name]
            if stored.coasting:
                records[:, self._clock] = stored.state["coasting"]
                records.view(np.uint32)[:, self._clock + 1] = stored.state["updated"]
