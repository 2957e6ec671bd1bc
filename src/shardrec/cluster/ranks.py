"""The processes of a run as one of them sees them. This module needs no torch."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Value = TypeVar("Value")


class Ranks:
    """A process that works alone. `Group` is the form for many.

    Every rank must make the same calls in the same order, since each call waits for all.
    """

    rank, size = 0, 1

    def __init__(self) -> None:
        self.sent = Counter[str]()
        """Bytes sent to other ranks by `swap`, by their purpose."""

    @property
    def leads(self) -> bool:
        """Whether this is the rank that reports, and writes what there is only one of."""
        return self.rank == 0

    def add_up(self, values: "Tensor") -> "Tensor":
        """Replace the values by their sums over the ranks, which are the same on all."""
        return values

    def swap(
        self, values: "Tensor", giving: Sequence[int], taking: Sequence[int], purpose: str
    ) -> "Tensor":
        """Send each rank in turn its number of rows, and get those that were sent here."""
        return values

    def exchange(self, parcels: Sequence[Any], purpose: str) -> list[np.ndarray]:
        """Send each rank one buffer of any length, and get the bytes that each sent here."""
        return [np.frombuffer(parcel, np.uint8) for parcel in parcels]

    def collect(self, parcels: Iterable[Any]) -> Iterator[np.ndarray]:
        """Give the leader the buffers of the other ranks, one at a time. Those get nothing."""
        return iter(())

    def sum(self, values: Any) -> np.ndarray:
        return np.asarray(values)

    def sum_by_name(self, values: Mapping[str, float]) -> dict[str, float]:
        """A rank may lack any of the names."""
        each = self.gather(values)
        names = dict.fromkeys(name for theirs in each for name in theirs)
        return {name: sum(theirs.get(name, 0) for theirs in each) for name in names}

    def any(self, flag: object) -> bool:
        return bool(self.sum(int(bool(flag))))

    def gather(self, value: Value) -> list[Value]:
        """Each rank's value, which must be plain JSON."""
        parcels = self.exchange([json.dumps(value).encode()] * self.size, "control")
        return [json.loads(parcel.tobytes()) for parcel in parcels]

    def from_leader(self, work: Callable[[], Value]) -> Value:
        """Have the leader alone do the work, and give all its result, which is plain JSON."""
        result: Any = work() if self.leads else None
        return self.gather(result)[0] if self.size > 1 else result


ALONE = Ranks()

RANKS = ContextVar("ranks", default=ALONE)
"""Those that the running command has joined."""
