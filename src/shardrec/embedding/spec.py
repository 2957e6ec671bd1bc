"""What a model asks of the tables: which exist, and which tensors are pooled from them."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class Initializer:
    kind: Literal["truncated_normal", "normal", "constant"]
    mean: float = 0.0
    deviation: float = 0.0
    constants: tuple[float, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    """The name of EasyRec's variable. It also seeds the rows' first values."""
    buckets: int
    width: int
    initializer: Initializer


class Column(NamedTuple):
    """One feature pooled from one table into one place of an output."""

    table: Table
    entries: int
    """The feature's number in `Batch.entries`."""
    place: int
    penalty: float
    """The loss gains penalty * sum(pooled**2) / 2."""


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
