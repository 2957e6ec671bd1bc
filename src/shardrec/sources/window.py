"""What a stream gives out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

Position = dict[str, Any]
"""Where a stream stands, as plain JSON."""


@dataclass(frozen=True)
class Window(ABC):
    """Rows in memory. `order` lists the rows of `table` and `kept` to use, in order."""

    table: pa.RecordBatch
    kept: pa.RecordBatch
    order: np.ndarray

    @property
    def total(self) -> int:
        """The rows to use, with those that were dealt to other ranks."""
        return len(self.order)

    @abstractmethod
    def locate(self, row: int) -> str:
        """The file and line of a row of `table`. Slow; meant for error messages."""

    @abstractmethod
    def position(self, used: int) -> Position:
        """Where the stream stands once the first `used` of the `total` rows are consumed."""
