"""A table's contents, apart from any store: what checkpoints hold."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from shardrec.kernels.rows import ADAM_EPSILON

_CHUNK_ROWS, _CHUNK_FLOATS = 1 << 16, 1 << 22


def rows_at_once(floats_each: int) -> int:
    """How many rows to copy at a time, so that no table need fit in memory."""
    return min(_CHUNK_ROWS, max(_CHUNK_FLOATS // floats_each, 1))


class Coasting(NamedTuple):
    """Where Adam stood, which is all it takes to pay the rows' coasting (see `Adam`)."""

    step: int
    ahead: float
    beta1: float
    beta2: float


@dataclass(frozen=True)
class TableState:
    """Some or all of the rows that exist. Any other row still has its first value."""

    ids: np.ndarray
    """int64, distinct."""
    rows: np.ndarray
    """float32 [ids, width]."""
    optimizer: str | None = None
    state: dict[str, np.ndarray] = field(default_factory=dict)
    """The optimizer's arrays, a row per id."""
    coasting: Coasting | None = None
    """If set, `rows` and the moments are as of each row's last update, `state["updated"]`."""
    idle: np.ndarray | None = None
    """In a growing table, int64 [ids]: the steps since each last occurred."""
    waiting: np.ndarray | None = None
    """int64 [n, 3]: ids that have no row yet, how often each has occurred, and its idle steps."""

    def only(self, keep: Callable[[np.ndarray], np.ndarray]) -> "TableState":
        """The part whose ids `keep` marks."""
        waiting = self.waiting
        if waiting is not None:
            waiting = waiting[keep(waiting[:, 0].copy())]
        return replace(self._at(keep(self.ids)), waiting=waiting)

    def pieces(self) -> Iterator["TableState"]:
        """Its rows, as views of a bounded size."""
        at_once = rows_at_once(self.rows.shape[1] * (1 + len(self.state)))
        for start in range(0, len(self.ids), at_once):
            yield self._at(slice(start, start + at_once))

    def _at(self, where: np.ndarray | slice) -> "TableState":
        state = {name: array[where] for name, array in self.state.items()}
        idle = None if self.idle is None else self.idle[where]
        ids, rows = self.ids[where], self.rows[where]
        return TableState(ids, rows, self.optimizer, state, self.coasting, idle)

    def settled(self) -> "TableState":
        """The same table with no coasting owed."""
        if self.coasting is None:
            return self
        step, ahead, beta1, beta2 = self.coasting
        idle = (step - self.state["updated"].astype(np.int64))[:, None]
        left = (ahead * (beta1 / math.sqrt(beta2)) ** idle).astype(np.float32)
        m, v = self.state["m"], self.state["v"]
        coasted = self.state["coasting"][:, None] - left
        rows = self.rows - coasted * m / (np.sqrt(v) + ADAM_EPSILON)
        moments = {"m": m * (beta1**idle).astype("f4"), "v": v * (beta2**idle).astype("f4")}
        return replace(self, rows=rows, state=moments, coasting=None)


Chunk = Mapping[str, TableState]
"""Parts of tables, by name, that are small enough together to be held in memory."""
