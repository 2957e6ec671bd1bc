"""Which rows of a store have changed since some step, those that only coasted included."""

import numpy as np
import torch

from shardrec.embedding.store import Store


class Changes:
    """Watches a store from the given step on."""

    def __init__(self, store: Store, step: int) -> None:
        self._store, self._map = store, store.map
        self._coasts_for, updated = store.coasting_of_rows(step)
        self._map.add_column("rests_from", np.int64)
        self._map["rests_from"][:] = updated.astype(np.int64) + self._coasts_for
        self._evicted: list[tuple[int, np.ndarray]] = []
        store.on_update, store.on_evict = self._note, self._note_eviction

    def _note(self, slots: np.ndarray, step: int) -> None:
        self._map["rests_from"][slots] = step + 1 + self._coasts_for

    def _note_eviction(self, slots: np.ndarray, step: int) -> None:
        names = np.stack([self._map["table"][slots], self._map["id"][slots]], axis=1)
        self._evicted.append((step + 1, names))

    @torch.no_grad()
    def between(self, since: int, step: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """By table, the ids that may have changed after `since`, and their rows now, at `step`.

        An id that was evicted has zeros, as any that its table lacks. `since` never goes back.
        """
        slots = np.flatnonzero(self._map["rests_from"] > since)
        tables, ids = self._map["table"][slots], self._map["id"][slots]
        self._evicted = [(at, names) for at, names in self._evicted if at > since]
        if self._evicted:
            gone = np.unique(np.concat([names for _, names in self._evicted]), axis=0)
            gone = gone[self._map.find(gone[:, 0].astype(np.int32), gone[:, 1].copy()) < 0]
            tables, ids = np.append(tables, gone[:, 0]).astype(np.int32), np.append(ids, gone[:, 1])
        order = np.argsort(tables, kind="stable")
        tables, ids = tables[order], ids[order]
        rows = Store.read(self._store, tables, ids, step)[1].numpy(force=True)  # No rank is asked.
        bounds = np.searchsorted(tables, np.arange(len(self._store.tables) + 1))
        return {
            table.name: (ids[first:last], rows[first:last])
            for table, first, last in zip(self._store.tables, bounds, bounds[1:], strict=False)
            if first < last
        }
