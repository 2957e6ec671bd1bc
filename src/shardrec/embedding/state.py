"""A table's contents, apart from any store: what checkpoints hold."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shardrec.kernels.rows import ADAM_EPSILON


class Coasting(NamedTuple):
    """Where Adam stood, which is all it takes to pay the rows' coasting (see `Adam`)."""

    step: int
    ahead: float
    beta1: float
    beta2: float


@dataclass(frozen=True)
class TableState:
    """The rows that exist. Any other row still has its first value."""

    ids: np.ndarray
    """int64, ascending."""
    rows: np.ndarray
    """float32 [ids, width]."""
    optimizer: str | None = None
    state: dict[str, np.ndarray] = field(default_factory=dict)
    """The optimizer's arrays, a row per id."""
    coasting: Coasting | None = None
    """If set, `rows` and the moments are as of each row's last update, `state["updated"]`."""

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
        return TableState(self.ids, rows, self.optimizer, moments)
