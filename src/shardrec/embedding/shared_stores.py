"""Stores that many ranks keep together. Every rank must read and merge them in the same order.

Ids travel in host memory, and rows and gradients on whichever device they are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shardrec.cluster.ranks import Ranks
from shardrec.embedding.gather import Gathered
from shardrec.embedding.ownership import is_sharded, owners
from shardrec.embedding.spec import Table
from shardrec.embedding.state import Chunk, TableState
from shardrec.embedding.store import Store
from shardrec.kernels.routing import add_rows, number_distinct


@dataclass
class Held:
    """The distinct rows that this rank holds, of those in all the ranks' batches."""

    store: Store
    tables: np.ndarray
    ids: np.ndarray
    slots: np.ndarray
    rows: Tensor
    occurrences: np.ndarray | None = None

    def counts(self) -> np.ndarray | None:
        return self.occurrences


def _index(places: np.ndarray, into: Tensor) -> Tensor:
    return torch.from_numpy(places).to(into.device)


def _taken(rows: Tensor, places: np.ndarray) -> Tensor:
    if rows.is_cpu:
        return torch.from_numpy(rows.numpy().take(places, axis=0))
    return rows.index_select(0, _index(places, rows))


class SharedStore(Store, ABC):
    def __init__(self, ranks: Ranks, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._ranks = ranks

    @abstractmethod
    def merged(self, gathered: Gathered, gradients: Tensor) -> tuple[Held, Tensor]:
        """For the last read: the rows to update here, with their gradients from all the ranks."""

    def _held(self, tables: np.ndarray, ids: np.ndarray, step: int) -> Held:
        return Held(self, tables, ids, *Store.read(self, tables, ids, step))


class ReplicatedStore(SharedStore):
    """Each rank holds every row, and makes every update."""

    def __init__(self, ranks: Ranks, *arguments: Any) -> None:
        super().__init__(ranks, *arguments)
        self._starts = np.cumsum([0, *(table.buckets for table in self.tables)])

    def read(self, tables: np.ndarray, ids: np.ndarray, step: int) -> tuple[np.ndarray, Tensor]:
        self._step = step
        return super().read(tables, ids, step)

    def merged(self, gathered: Gathered, gradients: Tensor) -> tuple[Held, Tensor]:
        own, marks = self._starts[gathered.tables] + gathered.ids, np.zeros(self._starts[-1], "i4")
        marks[own] = 1
        used = np.flatnonzero(self._ranks.sum(marks))
        sums = gradients.new_zeros(len(used), self.width)
        sums.index_copy_(0, _index(used.searchsorted(own), sums), gradients)
        tables = (self._starts.searchsorted(used, "right") - 1).astype(np.int32)
        return self._held(tables, used - self._starts[tables], self._step), self._ranks.add_up(sums)

    def chunks(self, step: int) -> Iterator[Chunk]:
        return super().chunks(step) if self._ranks.leads else iter(())


class _Route(NamedTuple):
    """How a read's ids went, which its rows and their gradients retrace."""

    order: np.ndarray
    """The rows that were wanted here, by their owners."""
    places: np.ndarray
    """Where each is in that order."""
    asked: list[int]
    answered: list[int]
    distinct: tuple[np.ndarray, np.ndarray]
    """The tables and ids that were asked of this rank."""
    numbers: np.ndarray
    """For each row that was asked of this rank, its place among those."""


class _Router:
    """Sends ids to their owners. Stores that are given the very same arrays share the trip."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks, self._last = ranks, np.empty(0)

    def route(self, tables: np.ndarray, ids: np.ndarray) -> _Route:
        if ids is not self._last:
            self._last, self._route = ids, self._send(tables, ids)
        return self._route

    def _send(self, tables: np.ndarray, ids: np.ndarray) -> _Route:
        ranks, each = self._ranks, [1] * self._ranks.size
        order = np.argsort(homes := owners(ids, ranks.size), kind="stable")
        asked = np.bincount(homes, minlength=ranks.size).tolist()
        answered = ranks.swap(torch.tensor(asked), each, each, "control").tolist()
        wanted = torch.from_numpy(np.stack([tables[order], ids[order]], axis=1))
        names = ranks.swap(wanted, asked, answered, "ids").numpy()
        (numbers, firsts), places = np.empty((2, len(names)), np.int64), np.empty_like(order)
        firsts = firsts[: number_distinct(names, numbers, firsts)]
        places[order] = np.arange(len(order))
        distinct = names[:, 0][firsts].astype(np.int32), names[:, 1][firsts]
        return _Route(order, places, asked, answered, distinct, numbers)


class ShardedStore(SharedStore):
    """Each row is on one rank, which the others ask for it."""

    def __init__(self, router: _Router, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._router = router

    def read(self, tables: np.ndarray, ids: np.ndarray, step: int) -> tuple[np.ndarray, Tensor]:
        """The slots are all -1, since only a row's owner has its slot."""
        route = self._router.route(tables, ids)
        self._trip = route, (held := self._held(*route.distinct, step))
        answers = _taken(held.rows, route.numbers)
        rows = self._ranks.swap(answers, route.answered, route.asked, "rows")
        return np.full(len(ids), -1), _taken(rows, route.places)

    def merged(self, gathered: Gathered, gradients: Tensor) -> tuple[Held, Tensor]:
        (order, _, asked, answered, _, numbers), held = self._trip
        send = partial(self._ranks.swap, giving=asked, taking=answered, purpose="gradients")
        arrived = send(_taken(gradients, order))
        sums = arrived.new_zeros(len(held.ids), self.width)
        if self._admission:
            counts = send(torch.from_numpy(gathered.counts()[order]))
            held.occurrences = np.bincount(numbers, counts.numpy(), len(sums)).astype(np.int64)
        if sums.is_cpu:
            add_rows(arrived.numpy(), numbers, sums.numpy())
        else:  # Unlike `index_add_`, this adds in a fixed order.
            sums.index_put_((_index(numbers, sums),), arrived, accumulate=True)
        return held, sums

    def load(self, index: int, stored: TableState, step: int) -> None:
        """Only the rows that fall to this rank."""
        ranks = self._ranks
        super().load(index, stored.only(lambda ids: owners(ids, ranks.size) == ranks.rank), step)


def store_makers(ranks: Ranks, replicated_rows: int) -> Callable[[Table], Callable[..., Store]]:
    """What makes each table's store. Tables with the same maker can share one."""
    if ranks.size == 1:
        return lambda _: Store
    small, large = partial(ReplicatedStore, ranks), partial(ShardedStore, _Router(ranks), ranks)
    return lambda table: large if is_sharded(table, ranks.size, replicated_rows) else small
