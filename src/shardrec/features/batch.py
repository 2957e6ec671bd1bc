"""Rows after the feature transform, laid out for the kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TypeVar

import numpy as np

from shardrec.features.cells import offsets_of
from shardrec.kernels.pooling import IDS, OFFSETS, ROWS, STEPS, WEIGHTS

COMBINERS = ("sum", "mean", "sqrtn")
Key = TypeVar("Key")
Rows = np.ndarray | slice


@dataclass(slots=True)  # A frozen one takes three times as long to make.
class Bags:
    """One feature's table rows for each data row. An id of -1 stands for no table row."""

    ids: np.ndarray
    """int64."""
    offsets: np.ndarray | None = None
    """int64: row r has ids[offsets[r]:offsets[r + 1]]. None if each row has one id."""
    weights: np.ndarray | None = None
    """float32, one per id. None if all are 1."""
    steps: np.ndarray | None = None
    """int32, ascending in a row: each id's step in its sequence. None if each has its own."""

    def __len__(self) -> int:
        return len(self.ids) if self.offsets is None else len(self.offsets) - 1

    def lengths(self) -> np.ndarray:
        """Each row's number of steps: up to the last that has an id."""
        assert self.offsets is not None
        counts = np.diff(self.offsets)
        if self.steps is not None:
            counts[counts > 0] = self.steps[self.offsets[1:][counts > 0] - 1] + 1
        return counts

    def take(self, order: np.ndarray) -> "Bags":
        offsets, picks = None, order
        if self.offsets is not None:
            counts = np.diff(self.offsets)[order]
            offsets = offsets_of(counts)
            picks = np.repeat(self.offsets[order] - offsets[:-1], counts) + np.arange(offsets[-1])
        weights = None if self.weights is None else self.weights.take(picks)
        steps = None if self.steps is None else self.steps.take(picks)
        return Bags(self.ids.take(picks), offsets, weights, steps)

    def extended(self, more: "Bags") -> "Bags":
        """With more rows of the same feature."""
        offsets = weights = steps = None
        if self.offsets is not None or more.offsets is not None:  # One side may have held lists.
            counts = [
                np.ones(len(own), np.int64) if own.offsets is None else np.diff(own.offsets)
                for own in (self, more)
            ]
            offsets = offsets_of(np.concatenate(counts))
        if self.weights is not None or more.weights is not None:
            factors = [
                np.ones(len(own.ids), np.float32) if own.weights is None else own.weights
                for own in (self, more)
            ]
            weights = np.concatenate(factors)
        if self.steps is not None and more.steps is not None:
            steps = np.concatenate([self.steps, more.steps])
        return Bags(np.concatenate([self.ids, more.ids]), offsets, weights, steps)

    def weighted_for(self, combiner: str) -> "Bags":
        """The same bags with weights under which a plain sum is that combiner."""
        if combiner == "sum" or (self.offsets is None and self.weights is None):
            return self
        weights = np.ones(len(self.ids), np.float32) if self.weights is None else self.weights
        counted = (weights > 0) & (self.ids >= 0)
        weights = np.where(counted, weights, np.float32(0))
        bag = np.arange(len(self))
        if self.offsets is not None:
            bag = np.repeat(bag, np.diff(self.offsets))
        if self.steps is not None:
            bag = np.cumsum((np.diff(bag, prepend=0) != 0) | (np.diff(self.steps, prepend=0) != 0))
        totals = np.bincount(bag, weights if combiner == "mean" else weights**2)
        divisors = (totals if combiner == "mean" else np.sqrt(totals))[bag]
        weights = np.divide(weights, divisors, out=weights, where=counted, casting="unsafe")
        return replace(self, ids=np.where(counted, self.ids, -1), weights=weights)


@dataclass(frozen=True)
class Entries:
    """Many features' `Bags` end to end, so that one kernel call serves them all."""

    layout: np.ndarray
    """int64 [features, 5]: where each starts in the arrays (-1 if it has none), and its rows."""
    ids: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    steps: np.ndarray

    @classmethod
    def pack(cls, features: Sequence[Bags]) -> "Entries":
        layout = np.empty((len(features), ROWS + 1), np.int64)
        layout[:, ROWS] = [len(bags) for bags in features]

        def joined(place: int, parts: list[np.ndarray | None], dtype: type) -> np.ndarray:
            present = [part for part in parts if part is not None]
            if not present:
                layout[:, place] = -1
                return np.empty(0, dtype)
            starts = accumulate(map(len, present), initial=0)
            layout[:, place] = [-1 if part is None else next(starts) for part in parts]
            return np.concatenate(present, dtype=dtype)

        return cls(
            layout,
            joined(IDS, [bags.ids for bags in features], np.int64),
            joined(WEIGHTS, [bags.weights for bags in features], np.float32),
            joined(OFFSETS, [bags.offsets for bags in features], np.int64),
            joined(STEPS, [bags.steps for bags in features], np.int32),
        )

    def slice(self, start: int, stop: int) -> "Entries":
        """A view of some rows. Only the layout changes."""
        layout = self.layout.copy()
        ragged = layout[:, OFFSETS] >= 0
        layout[:, OFFSETS] += start * ragged
        layout[:, IDS] += start * ~ragged
        layout[:, WEIGHTS] += start * (~ragged & (layout[:, WEIGHTS] >= 0))
        layout[:, ROWS] = stop - start
        return Entries(layout, self.ids, self.weights, self.offsets, self.steps)

    def bags(self, feature: int) -> Bags:
        """One feature again."""
        ids, weights, offset, steps, rows = self.layout[feature].tolist()
        offsets = None if offset < 0 else self.offsets[offset : offset + rows + 1]
        first, last = (0, rows) if offsets is None else (offsets[0], offsets[-1])
        return Bags(
            self.ids[ids + first : ids + last],
            None if offsets is None else offsets - first,
            None if weights < 0 else self.weights[weights + first : weights + last],
            None if steps < 0 else self.steps[steps + first : steps + last],
        )

    def padded(self, feature: int) -> np.ndarray:
        """[rows, the most ids in a row], with -1 after each row's own."""
        lengths = (bags := self.bags(feature)).lengths()
        ids = np.full((len(lengths), lengths.max(initial=1)), -1)
        ids[np.arange(ids.shape[1]) < lengths[:, None]] = bags.ids
        return ids


@dataclass(frozen=True)
class Batch:
    """What a `FeaturePlan` was asked for, under the numbers that it gave out."""

    size: int
    entries: Entries
    lengths: Mapping[int, np.ndarray]
    """int64 [rows] for each sequence among the entries."""
    numbers: Mapping[int, np.ndarray]
    """float32 [rows, width]."""
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    weights: np.ndarray | None = None
    keys: Mapping[str, np.ndarray] = field(default_factory=dict)
    flags: Mapping[tuple[str, str], np.ndarray] = field(default_factory=dict)
    draws: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What a sampler tells the head. A batch that has any cannot be sliced."""

    def _bags(self) -> list[Bags]:
        return [self.entries.bags(index) for index in range(len(self.entries.layout))]

    def take(self, rows: np.ndarray) -> "Batch":
        """A copy of some rows. Entries that a restricted plan left empty stay so."""
        entries = Entries.pack([bags.take(rows) if len(bags) else bags for bags in self._bags()])
        return self._at(rows, len(rows), entries)

    def extended(self, more: "Batch") -> "Batch":
        """With further rows of the features that `more` has. The size stays as it is."""

        def joined(own: Mapping[int, np.ndarray], rest: Mapping[int, np.ndarray]) -> dict:
            return {**own, **{key: np.concatenate([own[key], rest[key]]) for key in rest}}

        pairs = zip(self._bags(), more._bags(), strict=True)
        return replace(
            self,
            entries=Entries.pack([own.extended(rest) if len(rest) else own for own, rest in pairs]),
            lengths=joined(self.lengths, more.lengths),
            numbers=joined(self.numbers, more.numbers),
        )

    def slice(self, start: int, stop: int) -> "Batch":
        """A view of some rows; `stop` may lie past the end."""
        stop = min(stop, self.size)
        if (start, stop) == (0, self.size):
            return self
        return self._at(slice(start, stop), stop - start, self.entries.slice(start, stop))

    def _at(self, rows: Rows, size: int, entries: Entries) -> "Batch":
        def cut(arrays: Mapping[Key, np.ndarray]) -> dict[Key, np.ndarray]:
            return {key: array[rows] for key, array in arrays.items()}

        return Batch(
            size,
            entries,
            cut(self.lengths),
            cut(self.numbers),
            cut(self.labels),
            None if self.weights is None else self.weights[rows],
            cut(self.keys),
            cut(self.flags),
        )
