"""Which rows of a store have changed since some step, those that only coasted included."""

import numpy as np

from shardrec.embedding.store import Store

_ROW = np.dtype([("table", "i4"), ("id", "i8")])


class Changes:
    """Watches a store from the given step on."""

    def __init__(self, store: Store, step: int) -> None:
        self._store, self._size = store, store.size
        tables, ids, slots = store.contents()
        self._names = np.empty(store.size, _ROW)
        self._names["table"][slots], self._names["id"][slots] = tables, ids
        self._coasts_for, updated = store.coasting_of_rows(step)
        self._rests_from = updated.astype(np.int64) + self._coasts_for
        store.on_update = self._note

    def _note(self, tables: np.ndarray, ids: np.ndarray, slots: np.ndarray, step: int) -> None:
        if (size := self._store.size) > len(self._names):
            self._names = np.resize(self._names, 2 * size)
            self._rests_from = np.resize(self._rests_from, 2 * size)
        if size > self._size:
            new = np.flatnonzero(slots >= self._size)
            self._names["table"][slots[new]], self._names["id"][slots[new]] = tables[new], ids[new]
            self._size = size
        self._rests_from[slots] = step + 1 + self._coasts_for

    def between(self, since: int, step: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """By table, the ids that may have changed after `since`, and their rows now, at `step`."""
        names = self._names[np.flatnonzero(self._rests_from[: self._size] > since)]
        names = names[np.argsort(names["table"], kind="stable")]
        tables, ids = names["table"].copy(), names["id"].copy()
        rows = self._store.read(tables, ids, step)[1].numpy(force=True)
        bounds = np.searchsorted(tables, np.arange(len(self._store.tables) + 1))
        return {
            table.name: (ids[first:last], rows[first:last])
            for table, first, last in zip(self._store.tables, bounds, bounds[1:], strict=False)
            if first < last
        }
