"""The values of a store's rows, by slot. `kernels.rows` describes a record."""

import hashlib
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from shardrec.embedding.array_file import ArrayFile
from shardrec.embedding.optimizers import Adam, Optimizer
from shardrec.embedding.spec import Table
from shardrec.embedding.state import rows_at_once
from shardrec.kernels import rows as row_kernels
from shardrec.kernels.threads import Sharding

_KINDS = {
    "truncated_normal": row_kernels.TRUNCATED_NORMAL,
    "normal": row_kernels.NORMAL,
    "constant": row_kernels.CONSTANT,
}
# Memory that is reserved and not yet written costs nothing, while growing copies every record.
_RESERVED_FLOATS = 2**28
_NO_COASTING = np.empty(0, np.float32)
quantiles = cache(row_kernels.normal_quantiles)


def _initializers(tables: Sequence[Table], seed: int) -> tuple[np.ndarray, np.ndarray]:
    described, constants = [], list[float]()
    for table in tables:
        digest = hashlib.blake2b(f"{seed}/{table.name}".encode(), digest_size=8).digest()
        how, own_seed = table.initializer, int.from_bytes(digest, "little")
        place = len(constants), len(how.constants)
        described.append((_KINDS[how.kind], own_seed, how.mean, how.deviation, *place))
        constants += how.constants
    return np.array(described, row_kernels.INITIALIZER), np.array(constants, np.float32)


class Records:
    """In host memory. In a subclass, rows and gradients are wherever it keeps the values."""

    def __init__(
        self, tables: Sequence[Table], optimizer: Optimizer | None, seed: int, sharding: Sharding
    ) -> None:
        self.width, self._sharding = tables[0].width, sharding
        self._initializers, self._constants = _initializers(tables, seed)
        self._adam = optimizer if isinstance(optimizer, Adam) else None
        self._state = optimizer.state if optimizer else {}
        self.clock = self.width * (1 + len(self._state))
        """Where Adam's two cells are, after its moments."""
        self.length = self.clock + 2 * bool(self._adam)
        self._reserved = min(sum(it.buckets for it in tables), _RESERVED_FLOATS // self.length)
        self.values = np.empty((1, self.length), np.float32)

    def place_of(self, name: str) -> slice:
        """Of one of the optimizer's vectors in a record."""
        start = self.width * (1 + list(self._state).index(name))
        return slice(start, start + self.width)

    def fresh(self, step: int) -> np.ndarray:
        """The record of a row that is made after `step` updates, with zeros for its weights."""
        record = np.zeros(self.length, np.float32)
        for name, value in self._state.items():
            record[self.place_of(name)] = value
        if self._adam:
            record[self.clock] = self._adam.coasting(step)
            record.view(np.uint32)[self.clock + 1] = step
        return record

    def reserve(self, size: int, used: int) -> None:
        """Make room for `size` records, keeping the first `used`."""
        if size > len(self.values):
            try:
                values = np.empty((max(2 * size, self._reserved), self.length), np.float32)
            except MemoryError:  # Linux refuses to reserve more at once than all of its memory.
                values = np.empty((size + size // 8, self.length), np.float32)
            # The old array shrinks as the new one fills, or this would double the memory needed.
            for start in reversed(range(0, used, at_once := rows_at_once(self.length))):
                values[start : min(start + at_once, used)] = self.values[start:used]
                self.values.resize((start, self.length), refcheck=False)
            self.values = values

    def read_ahead(self, first: int, count: int) -> None:
        """These records are about to be taken, which matters only to a file."""

    def take(self, slots: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """A copy of some records, or of a part of each."""
        if columns == slice(None):
            return self.values.take(slots, axis=0)  # Faster than indexing.
        return self.values[slots, columns]

    def put(self, slots: np.ndarray, records: np.ndarray) -> None:
        """`records` has a record for each slot, or one for them all."""
        if records.ndim == 1:  # New rows touch new pages, which threads can fault in side by side.
            tasks = self._sharding.tasks("update", len(slots), self.width)
            row_kernels.fill_records(tasks, slots, records, self.values)
        else:
            self.values[slots] = records

    def read(
        self, cells: np.ndarray, tables: np.ndarray, ids: np.ndarray, step: int
    ) -> tuple[np.ndarray, Tensor]:
        """The slots that the map `cells` gives (-1 for none), and the rows after `step` updates."""
        slots, rows = np.empty(len(ids), np.int64), np.empty((len(ids), self.width), np.float32)
        row_kernels.read_rows(
            self._sharding.tasks("read", len(ids), self.width),
            cells,
            tables,
            ids,
            self.values,
            self.values.view(np.uint32),
            step,
            self._adam.coasting_left(step) if self._adam else _NO_COASTING,
            self._initializers,
            quantiles(),
            self._constants,
            slots,
            rows,
        )
        return slots, torch.from_numpy(rows)

    def update(
        self, optimizer: Optimizer, slots: np.ndarray, rows: Tensor, gradients: Tensor, step: int
    ) -> None:
        """Make the update that follows `step` others, to distinct rows as `read` gave them."""
        tasks = self._sharding.tasks("update", len(slots), self.width)
        batch = slots, rows.numpy(force=True), gradients.numpy(force=True)
        optimizer.update_rows(tasks, self.values, step, *batch)

    def coast(self, slots: np.ndarray, step: int) -> None:
        """Move rows that have no gradient, under an Adam whose coasting is not paid late."""
        assert self._adam is not None
        rows = self._weights(slots)
        # Weight decay is for the rows of the batch alone.
        undecayed = Adam(self._adam.schedule, self._adam.beta1, self._adam.beta2, lazy=True)
        self.update(undecayed, slots, rows, torch.zeros_like(rows), step)

    def _weights(self, slots: np.ndarray) -> Tensor:
        return torch.from_numpy(self.take(slots, slice(self.width)))


class FileRecords(Records):
    """In a file in the tables' `folder`, which is made when the first rows come."""

    def __init__(
        self, tables: Sequence[Table], optimizer: Optimizer | None, seed: int, sharding: Sharding
    ) -> None:
        super().__init__(tables, optimizer, seed, sharding)
        self._folder = tables[0].folder
        self._file: ArrayFile | None = None

    def reserve(self, size: int, used: int) -> None:
        if self._file is None or size > len(self.values):
            self._file = self._file or ArrayFile(self._folder)
            self.values = self._file.mapped((size + size // 4 + 1, self.length), np.float32)

    def read_ahead(self, first: int, count: int) -> None:
        if self._file:
            self._file.read_ahead(4 * self.length * first, 4 * self.length * count)
