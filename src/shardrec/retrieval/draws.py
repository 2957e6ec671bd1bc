"""Random items by weight, and which of them a user has already."""

import numpy as np

from shardrec.kernels.sampling import fill_alias_table, mark_listed
from shardrec.retrieval.ids import Lists

_LEAST_SHARE_TO_REJECT = 0.05


def generator(seed: int, stream: str, number: int) -> np.random.Generator:
    """Keyed and not carried over, so that a resumed run draws what an unbroken one would."""
    return np.random.default_rng([seed % 2**64, number, *stream.encode()])


class AliasTable:
    """Draws with replacement, each in constant time. Some weight must be above 0."""

    def __init__(self, weights: np.ndarray) -> None:
        self.shares = weights / weights.sum(dtype=np.float64)
        self._chances, self._aliases = self.shares * len(weights), np.empty(len(weights), np.int64)
        fill_alias_table(self._chances, self._aliases)

    def draw(self, random: np.random.Generator, count: int) -> np.ndarray:
        slots = random.integers(len(self.shares), size=count)
        return np.where(random.random(count) < self._chances[slots], slots, self._aliases[slots])

    def draw_without(
        self, random: np.random.Generator, count: int, excluded: np.ndarray
    ) -> np.ndarray:
        """As if the distinct `excluded` items weighed nothing. Empty if all the others do too."""
        if (left := 1 - self.shares[excluded].sum()) < _LEAST_SHARE_TO_REJECT:
            shares = self.shares.copy()
            shares[excluded] = 0
            return AliasTable(shares).draw(random, count) if shares.any() else excluded[:0]
        kept = np.empty(0, np.int64)
        while len(kept) < count:
            drawn = self.draw(random, int((count - len(kept)) / left * 1.1) + 8)
            kept = np.concatenate([kept, drawn[~np.isin(drawn, excluded)]])
        return kept[:count]


class Positives:
    """Each user's own items, which must not serve as its negatives. For one thread."""

    def __init__(self, lists: Lists, item_count: int) -> None:
        self._lists, self._first = lists, np.full(item_count, -1, np.int32)

    def among(self, users: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """bool [users, candidates]."""
        marks = np.zeros((len(users), len(candidates)), bool)
        numbers = candidates.astype(np.int64)
        mark_listed(users.astype(np.int64), *self._lists, numbers, self._first, marks)
        return marks
