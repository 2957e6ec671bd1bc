"""A store with some rows replaced, which leaves the store itself as it is."""

from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor

from shardrec.embedding.frozen import FrozenRows
from shardrec.embedding.store import Store

Patch = tuple[FrozenRows, ...]
"""Layers of rows, of which later ones win. It never changes, so readers need no lock."""


def patched(
    patch: Patch, store: Store, rows: Mapping[str, tuple[np.ndarray, np.ndarray]], precision: str
) -> Patch:
    """The patch with those of `rows` added that are of the store's tables.

    Each layer is kept under half the size of the one before, so that there are few to search and
    each row is copied only a few times.
    """
    own = [(index, *rows[t.name]) for index, t in enumerate(store.tables) if t.name in rows]
    if not own:
        return patch
    tables = np.concatenate([np.full(len(ids), index, np.int32) for index, ids, _ in own])
    ids, values = (np.concatenate([part[at] for part in own]) for at in (1, 2))
    layers = [*patch, FrozenRows.of(tables, ids, values, precision)]
    while len(layers) > 1 and 2 * len(layers[-1].rows) >= len(layers[-2].rows):
        layers[-2:] = [_merged(layers[-2:], precision)]
    return tuple(layers)


def _merged(layers: Sequence[FrozenRows], precision: str) -> FrozenRows:
    older, newer = layers
    (old_tables, old_ids), (new_tables, new_ids) = older.names(), newer.names()
    kept = newer.find(old_tables, old_ids) < 0
    tables = np.concatenate([old_tables[kept], new_tables])
    ids = np.concatenate([old_ids[kept], new_ids])
    rows, split = np.empty((len(ids), older.rows.shape[1]), np.float32), len(ids) - len(new_ids)
    older.read_into(rows[:split], tables[:split], ids[:split])
    newer.read_into(rows[split:], new_tables, new_ids)
    return FrozenRows.of(tables, ids, rows, precision)


class PatchedStore(Store):
    """For lookups alone. It has no rows of its own, so it skips what `Store` sets up for them."""

    def __init__(self, base: Store, patch: Patch) -> None:
        self.tables, self.optimizer, self.width = base.tables, None, base.width
        self._base, self._patch = base, patch

    def read(self, tables: np.ndarray, ids: np.ndarray, step: int) -> tuple[np.ndarray, Tensor]:
        slots, rows = self._base.read(tables, ids, step)
        for layer in self._patch:
            layer.read_into(rows.numpy(), tables, ids)
        return slots, rows
