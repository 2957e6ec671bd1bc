"""Samplers choose and order rows. Each works on what the one before it gave, so they compose.

    data.sample(Shuffle(seed=7), WorkerShard(workers=4, rank=0), TopN(1000), epoch=3)

A sampler gives a step: a sized object that maps an array of places to rows of its input.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from shardrec.errors import InputError
from shardrec.records.permutation import Permutation, as_positions

if TYPE_CHECKING:
    from shardrec.records.dataset import Records

PADDING = -1


class Step(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, places: np.ndarray, /) -> np.ndarray: ...


class Sampler(Protocol):
    def _step(self, rows: "Records", epoch: int) -> Step: ...


@dataclass(frozen=True)
class TopN:
    """The `count` rows from `start` on, or as many as there are."""

    count: int
    start: int = 0

    def _step(self, rows: "Records", epoch: int) -> Step:
        _check_whole(self, count=0, start=0)
        return _Stride(self.start, 1, max(0, min(self.count, len(rows) - self.start)), len(rows))


@dataclass(frozen=True)
class TopPercent:
    """The first `percent` in a hundred rows, rounded down."""

    percent: float

    def _step(self, rows: "Records", epoch: int) -> Step:
        if not 0 < self.percent <= 100:
            raise InputError(f"{self}: percent must be above 0, and at most 100.")
        return TopN(Fraction(str(self.percent)) * len(rows) // 100)._step(rows, epoch)


@dataclass(frozen=True)
class Subset:
    """The listed rows, in that order, repeats included."""

    positions: Sequence[int] | np.ndarray

    def _step(self, rows: "Records", epoch: int) -> Step:
        return as_positions(self.positions, len(rows)).copy()


@dataclass(frozen=True)
class SubsetRandom:
    """The listed rows, in a new order each epoch."""

    positions: Sequence[int] | np.ndarray
    seed: int = 0

    def _step(self, rows: "Records", epoch: int) -> Step:
        positions = as_positions(self.positions, len(rows))
        return positions[Permutation(len(positions), self.seed, epoch)[:]]


@dataclass(frozen=True)
class PK:
    """`k` rows for each value of `field`, drawn anew each epoch.

    Only a class with fewer than `k` rows repeats any. Classes come in the order of their values.
    """

    field: str
    k: int
    seed: int = 0

    def _step(self, rows: "Records", epoch: int) -> Step:
        _check_whole(self, k=1)
        order = Permutation(len(rows), self.seed, epoch)
        drawn: dict[Any, list[int]] = {}
        shuffled = rows.sample(Shuffle(self.seed), epoch=epoch)
        for start, values, codes in shuffled._classes(self.field):
            by_class = np.argsort(codes, kind="stable")
            edges = np.append(0, np.bincount(codes).cumsum())
            for code, value in enumerate(values):
                chosen = drawn.setdefault(value, [])
                stop = min(edges[code + 1], edges[code] + self.k - len(chosen))
                chosen += (start + by_class[edges[code] : stop]).tolist()
        places = [np.resize(drawn[value], self.k) for value in sorted(drawn, key=value_order)]
        return order[np.array(places, np.int64).ravel()]


@dataclass(frozen=True)
class Shuffle:
    """All rows once, in a new order each epoch. It takes no memory, however many there are."""

    seed: int = 0

    def _step(self, rows: "Records", epoch: int) -> Step:
        return Permutation(len(rows), self.seed, epoch)


@dataclass(frozen=True)
class ShardShuffle:
    """Shard by shard: shuffles the order of the `shards`, the `rows` within each, or both."""

    seed: int = 0
    shards: bool = True
    rows: bool = True

    def _step(self, rows: "Records", epoch: int) -> Step:
        sizes, grouped = rows._by_shard()
        starts = np.cumsum(sizes) - sizes
        order = Permutation(len(sizes), self.seed, epoch)[:] if self.shards else range(len(sizes))
        seeds = [self.seed * len(sizes) + int(shard) for shard in order]
        step = _Blocks(starts[order], sizes[order], seeds if self.rows else None, epoch)
        return step if grouped is None else grouped[step[np.arange(len(step))]]


@dataclass(frozen=True)
class Pad:
    """Adds copies of `row` at the end, until the number of rows is a multiple of `multiple`."""

    row: Mapping[str, Any]
    multiple: int

    def _step(self, rows: "Records", epoch: int) -> Step:
        _check_whole(self, multiple=1)
        return _Padded(len(rows), len(rows) + -len(rows) % self.multiple)


@dataclass(frozen=True)
class WorkerShard:
    """The share of process `rank` of `workers`: every nth row, or one of n blocks.

    Shares are equal, so the first rows come twice unless `Pad` has made up the number. With
    `equal=False` no row comes twice, and shares differ by at most one row.
    """

    workers: int
    rank: int
    layout: Literal["strided", "blocks"] = "strided"
    equal: bool = True

    def _step(self, rows: "Records", epoch: int) -> Step:
        _check_whole(self, workers=1, rank=0)
        if self.rank >= self.workers or self.layout not in ("strided", "blocks"):
            raise InputError(f"{self}: rank must be below workers, and layout strided or blocks.")
        total = len(rows) + -len(rows) % self.workers if self.equal else len(rows)
        least, longer = divmod(total, self.workers)
        count = least + (self.rank < longer)
        if self.layout == "strided":
            return _Stride(self.rank, self.workers, count, len(rows))
        return _Stride(self.rank * least + min(self.rank, longer), 1, count, len(rows))


def value_order(value: Any) -> tuple[bool, Any]:
    """Sorts a field's values, with NaN last."""
    return isinstance(value, float) and math.isnan(value), value


def _check_whole(sampler: Sampler, **least: int) -> None:
    for name, bound in least.items():
        value = getattr(sampler, name)
        if not isinstance(value, Integral) or int(value) < bound:
            raise InputError(
                f"{type(sampler).__name__}: {name} is {value!r}. Use an integer from {bound} up."
            )


@dataclass(frozen=True)
class _Stride:
    start: int
    stride: int
    count: int
    wrap: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        return (self.start + self.stride * places) % max(self.wrap, 1)


@dataclass(frozen=True)
class _Padded:
    real: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        return np.where(places < self.real, places, PADDING)


@dataclass(frozen=True)
class _Blocks:
    """Runs of rows, one after another, each shuffled by its own seed if there are seeds."""

    starts: np.ndarray
    sizes: np.ndarray
    seeds: list[int] | None
    epoch: int

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        ends = self.sizes.cumsum()
        blocks = ends.searchsorted(places, "right")
        within = places - (ends - self.sizes)[blocks]
        if self.seeds is not None:
            for block in np.unique(blocks):
                here = blocks == block
                order = Permutation(self.sizes[block], self.seeds[block], self.epoch)
                within[here] = order[within[here]]
        return self.starts[blocks] + within
