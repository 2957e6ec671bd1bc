"""One store's share of a lookup, pooled on a device. The store's rows may be there or not."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from triton import cdiv

from shardrec.embedding.gather import Gather, Gathered
from shardrec.embedding.gpu import pool_kernels
from shardrec.embedding.gpu.tiles import tile_of
from shardrec.embedding.spec import Output
from shardrec.embedding.store import Store
from shardrec.embedding.transfers import upload
from shardrec.features import Entries
from shardrec.kernels.pooling import ROWS
from shardrec.kernels.threads import Sharding


class RaggedCopies:
    """The batches of a window share their weights, offsets and steps, so those travel once."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._last: tuple[np.ndarray | None, list[Tensor]] = None, []

    def of(self, entries: Entries) -> list[Tensor]:
        source, copies = self._last
        if source is not entries.weights:
            copies = upload(self.device, entries.weights, entries.offsets, entries.steps)
            self._last = entries.weights, copies
        return copies


class GpuGather(Gather):
    def __init__(
        self, ragged: RaggedCopies, store: Store, outputs: Sequence[Output], sharding: Sharding
    ) -> None:
        super().__init__(store, outputs, sharding)
        self._ragged, self._device, self._tile = ragged, ragged.device, tile_of(store.width)
        self._spans = cdiv(store.width, self._tile["LANES"])

    def pool_columns(self, gathered: Gathered, columns: np.ndarray, entries: Entries) -> None:
        if not (total := len(gathered.inverse)):
            return
        arrays = columns, gathered.bounds[self._tables], gathered.inverse
        described, firsts, inverse = upload(self._device, *arrays)
        rows = gathered.rows
        rows = upload(self._device, rows.numpy())[0] if rows.is_cpu else rows
        keys, scales = inverse.new_empty(total), rows.new_empty(total)
        places = firsts.new_empty(total)
        blocks = cdiv(int(columns[:, ROWS].max()), self._tile["BLOCK"])
        pool_kernels.pool[blocks, len(columns), self._spans](
            described,
            firsts,
            *self._ragged.of(entries),
            inverse,
            rows,
            keys,
            places,
            scales,
            **self._tile,
        )
        gathered.on_device = described, keys, places, scales

    def merge(self, gathered: Gathered, entries: Entries, addresses: np.ndarray) -> Tensor:
        merged = torch.empty(gathered.rows.shape, device=self._device)
        if not (count := len(merged)):
            return merged
        columns, keys, places, scales = gathered.on_device
        keys, order = keys.sort(stable=True)
        numbers = torch.arange(count + 1, dtype=keys.dtype, device=self._device)
        pool_kernels.merge[count, self._spans](
            columns,
            *upload(self._device, addresses[self._outputs], self.penalties),
            torch.searchsorted(keys, numbers),
            order,
            places,
            scales,
            merged,
            **self._tile,
        )
        return merged
