"""Records in a device's memory."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from triton import cdiv

from shardrec.embedding.gpu import row_kernels
from shardrec.embedding.gpu.tiles import tile_of
from shardrec.embedding.optimizers import Adagrad, Adam, Ftrl, Momentum, Optimizer, RmsProp
from shardrec.embedding.records import Records, quantiles
from shardrec.embedding.spec import Table
from shardrec.embedding.transfers import upload
from shardrec.kernels.slots import find_slots
from shardrec.kernels.threads import Sharding

_FIRST_FLOATS = 2**24


def _settings(optimizer: Optimizer) -> tuple[float, ...]:
    """As `row_kernels.update` takes them."""
    match optimizer:
        case Adam(beta1=beta1, beta2=beta2, lazy=lazy, weight_decay=decay):
            idle_logs = (0.0 if lazy else math.log(max(beta, 1e-37)) for beta in (beta1, beta2))
            return 1.0 - decay, beta1, beta2, *idle_logs
        case Momentum():
            return 1.0 - optimizer.weight_decay, optimizer.inertia
        case RmsProp():
            return optimizer.inertia, optimizer.decay, optimizer.epsilon
        case Ftrl():
            return optimizer.power, optimizer.l1, optimizer.l2, optimizer.shrinkage
    assert isinstance(optimizer, Adagrad)
    return ()


class GpuRecords(Records):
    def __init__(
        self,
        device: torch.device,
        tables: Sequence[Table],
        optimizer: Optimizer | None,
        seed: int,
        sharding: Sharding,
    ) -> None:
        super().__init__(tables, optimizer, seed, sharding)
        self._device, self._tile = device, tile_of(self.width) | {"LENGTH": self.length}
        self._most = sum(table.buckets for table in tables)
        capacity = min(self._most, _FIRST_FLOATS // self.length)
        self._values = torch.empty(capacity, self.length, device=device)
        how = self._initializers
        kinds = [how["kind"], how["seed"].view(np.int64), how["first"], how["count"]]
        spreads = [how["mean"], how["deviation"]]
        arrays = np.stack(kinds, 1), np.stack(spreads, 1), quantiles(), self._constants
        self._first_values = upload(device, *arrays)

    def reserve(self, size: int, used: int) -> None:
        if size <= len(self._values):
            return
        capacity, kept = max(min(size * 3 // 2, self._most), size), self._values[:used]
        try:
            self._values = kept.new_empty(capacity, self.length)
        except torch.OutOfMemoryError:  # The old and the new do not fit side by side.
            kept, self._values = kept.cpu(), kept.new_empty(0)
            self._values = self._values.new_empty(capacity, self.length)
        self._values[:used] = kept
        if self._device.type == "cuda":  # Nothing else could use a block of the old size.
            del kept
            torch.cuda.empty_cache()

    def take(self, slots: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        return self._values[:, columns][upload(self._device, slots)[0]].numpy(force=True)

    def put(self, slots: np.ndarray, records: np.ndarray) -> None:
        places, values = upload(self._device, slots, records)
        self._values[places] = values

    def read(
        self, cells: np.ndarray, tables: np.ndarray, ids: np.ndarray, step: int
    ) -> tuple[np.ndarray, Tensor]:
        slots, rows = np.empty(len(ids), np.int64), self._values.new_empty(len(ids), self.width)
        if not len(ids):
            return slots, rows
        find_slots(cells, tables, ids, slots)
        left = self._adam.coasting_left(step) if self._adam else np.empty(0, np.float32)
        *names, coasting_left = upload(self._device, tables, ids, slots, left)
        row_kernels.read[(cdiv(len(ids), self._tile["BLOCK"]),)](
            len(ids),
            *names,
            self._values,
            step,
            coasting_left,
            len(left),
            *self._first_values,
            rows,
            **self._tile,
        )
        return slots, rows

    def update(
        self, optimizer: Optimizer, slots: np.ndarray, rows: Tensor, gradients: Tensor, step: int
    ) -> None:
        if not len(slots):
            return
        row_kernels.update[(cdiv(len(slots), self._tile["BLOCK"]),)](
            len(slots),
            *upload(self._device, slots),
            self._values,
            rows.contiguous(),
            gradients.contiguous(),
            step,
            optimizer.rate(step),
            optimizer.coasting(step + 1) if isinstance(optimizer, Adam) else 0.0,
            OPTIMIZER=optimizer.name,
            SETTINGS=_settings(optimizer),
            **self._tile,
        )

    def _weights(self, slots: np.ndarray) -> Tensor:
        return self._values[:, : self.width][upload(self._device, slots)[0]]
