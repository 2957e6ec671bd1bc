"""Which ids of a growing table get a row, and which lose it. Both follow from the steps alone."""

from collections.abc import Iterator

import numpy as np

from shardrec.embedding.row_map import RowMap
from shardrec.embedding.spec import Growth

MAX_WAITING = 1 << 23
"""Ids that a store counts towards admission. Past it, the half seen longest ago is forgotten."""
SWEEPS_PER_LIFE = 8
_AT_ONCE = 1 << 18


class Admission:
    """Exact counts of the ids that have no row yet. Unlike a sketch, they divide among ranks."""

    def __init__(self, threshold: int, folder: str) -> None:
        self._threshold = threshold
        self.waiting = RowMap(folder)
        self.waiting.add_column("count", np.int64)
        self.waiting.add_column("used", np.int64)

    def admit(
        self, tables: np.ndarray, ids: np.ndarray, counts: np.ndarray, step: int
    ) -> np.ndarray:
        """Count distinct ids in the update that makes `step` in all. True for those now let in."""
        waiting = self.waiting
        slots = waiting.find(tables, ids)
        is_known, totals = slots >= 0, counts.astype(np.int64)
        known = slots[is_known]
        totals[is_known] += waiting["count"][known]
        waiting["count"][known], waiting["used"][known] = totals[is_known], step
        is_admitted = totals >= self._threshold
        waiting.remove(slots[is_known & is_admitted])
        new = np.flatnonzero(~is_known & ~is_admitted)
        if waiting.size and waiting.size + len(new) > MAX_WAITING:
            self.forget(int(np.median(waiting["used"])))
        self.add(tables[new], ids[new], totals[new], step)
        return is_admitted

    def add(
        self, tables: np.ndarray, ids: np.ndarray, counts: np.ndarray, used: np.ndarray | int
    ) -> None:
        slots = self.waiting.add(tables, ids)
        self.waiting["count"][slots], self.waiting["used"][slots] = counts, used

    def forget(self, last_step: int) -> None:
        for slots in unused_since(self.waiting, last_step, _AT_ONCE):
            self.waiting.remove(slots)


def expired_by(growth: Growth, step: int) -> int | None:
    """If a sweep is due after `step` updates: the last step whose rows it takes."""
    life = growth.steps_to_live
    return step - life if life and step % max(life // SWEEPS_PER_LIFE, 1) == 0 else None


def unused_since(rows: RowMap, last_step: int, at_once: int) -> Iterator[np.ndarray]:
    """Their slots, from the end, so that the caller may remove each lot before it gets the next."""
    for start in reversed(range(0, rows.size, at_once)):
        if len(found := np.flatnonzero(rows["used"][start : start + at_once] <= last_step)):
            yield start + found
