"""What a model asks of the tables: which exist, and which tensors are pooled from them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class Initializer:
    kind: Literal["truncated_normal", "normal", "constant"]
    mean: float = 0.0
    deviation: float = 0.0
    constants: tuple[float, ...] = ()


@dataclass(frozen=True)
class Growth:
    """EasyRec's `ev_params`. 0 turns either off."""

    filter_freq: int = 0
    """An id gets its row when it has occurred this often."""
    steps_to_live: int = 0
    """It loses the row when it has not occurred for this long."""

    @property
    def filters(self) -> bool:
        return self.filter_freq > 1


@dataclass(frozen=True)
class Table:
    name: str
    """The name of EasyRec's variable. It also seeds the rows' first values."""
    buckets: int
    width: int
    initializer: Initializer
    growth: Growth | None = None
    folder: str = ""
    """Where its rows are kept in a file. If empty, they are in memory."""

    @property
    def kind(self) -> Hashable:
        """Equal for tables that can share a store, given one optimizer."""
        return self.width, self.growth, self.folder


class Column(NamedTuple):
    """One feature pooled from one table into one place of an output."""

    table: Table
    entries: int
    """The feature's number in `Batch.entries`."""
    place: int
    penalty: float
    """The loss gains penalty * sum(pooled**2) / 2."""
    starts_from: str = ""
    """The feature's name, if its `initial_vectors_path` fills the table."""


class Numbers(NamedTuple):
    """Plain numbers copied into one place of an output."""

    key: int
    """In `Batch.numbers`."""
    place: int
    width: int


@dataclass
class Output:
    """A tensor [batch, width], or [batch, steps, width] padded with zeros to the longest row."""

    is_sequence: bool = False
    max_steps: int | None = None
    width: int = 0
    columns: list[Column] = field(default_factory=list)
    numbers: list[Numbers] = field(default_factory=list)
