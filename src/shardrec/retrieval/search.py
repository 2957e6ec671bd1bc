"""Exact top-k by inner product, and by popularity."""

from typing import NamedTuple

import numpy as np
import torch

from shardrec.kernels.top_k import first_unseen, keep_best
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import UNKNOWN, Lists
from shardrec.retrieval.vectors import UserVectors

_USERS_AT_ONCE = 256
_WORTH_GATHERING = 0.2
_SCORES_AT_ONCE = 1 << 20  # They are selected from while still in the cache.


class Ranking(NamedTuple):
    """[users, k], the best first. A list that runs out ends in UNKNOWN and -inf."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def blank(cls, users: int, k: int) -> "Ranking":
        shape = users, k
        return cls(np.full(shape, UNKNOWN, np.int32), np.full(shape, -np.inf, np.float32))

    def put(self, users: np.ndarray, other: "Ranking") -> None:
        self.items[users], self.scores[users] = other

    def sorted(self) -> "Ranking":
        order = np.lexsort((self.items, -self.scores))
        return Ranking(*(np.take_along_axis(part, order, 1) for part in self))


def exact_top(
    items: np.ndarray, users: UserVectors, k: int, excluded: Lists, allowed: np.ndarray
) -> Ranking:
    """`allowed` is a mask of items for all, and `excluded` a list of items for each user."""
    if 0 < np.count_nonzero(allowed) < len(items) * _WORTH_GATHERING:
        return _among(np.flatnonzero(allowed), items, users, k, excluded)
    best, candidates = Ranking.blank(excluded.size, k), torch.from_numpy(items)
    for first in range(0, excluded.size, _USERS_AT_ONCE):
        some = slice(first, first + _USERS_AT_ONCE)
        interests = torch.from_numpy(users.take(some).interests())
        queries, offsets = interests.flatten(0, 1), excluded.offsets[first:]
        step = max(_SCORES_AT_ONCE // len(queries), 1)
        for start in range(0, len(items), step):
            block = queries @ candidates[start : start + step].T
            if interests.shape[1] > 1:
                block = block.unflatten(0, interests.shape[:2]).amax(1)
            heaps = best.items[some], best.scores[some]
            keep_best(block.numpy(), start, allowed, offsets, excluded.values, *heaps)
    return best.sorted()


def _among(
    numbers: np.ndarray, items: np.ndarray, users: UserVectors, k: int, excluded: Lists
) -> Ranking:
    places = np.minimum(np.searchsorted(numbers, excluded.values), len(numbers) - 1)
    places = np.where(numbers[places] == excluded.values, places, UNKNOWN).astype(np.int32)
    everything = np.ones(len(numbers), bool)
    best = exact_top(items[numbers], users, k, Lists(excluded.offsets, places), everything)
    return best._replace(items=np.append(numbers, UNKNOWN).astype(np.int32)[best.items])


def most_popular(catalogue: Catalogue, k: int, excluded: Lists, allowed: np.ndarray) -> Ranking:
    """The scores are numbers of training rows."""
    best = Ranking.blank(excluded.size, k)
    first_unseen(catalogue.by_popularity, allowed, *excluded, best.items)
    found = best.items != UNKNOWN
    best.scores[found] = catalogue.popularity[best.items[found]]
    return best
