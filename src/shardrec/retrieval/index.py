"""Approximate top-k for large catalogues: an inverted file from faiss, checked when it is built."""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from shardrec.errors import InputError
from shardrec.extras import require_extra
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import UNKNOWN, Lists
from shardrec.retrieval.search import Ranking, exact_top
from shardrec.retrieval.vectors import UserVectors

logger = logging.getLogger("shardrec")

INDEXED_FROM = 200_000
"""Below this many items, the exact search takes a few milliseconds."""
_WANTED_RECALL, _CHECKED_USERS, _CHECKED_K = 0.975, 400, 10
_TRAINED_PER_LIST = 64
_SPARE_CANDIDATES = 16
_MOST_CANDIDATES = 4096
_USERS_AT_ONCE = 64


def _faiss() -> Any:
    """Ready for the calling thread, which needs its own count: faiss brings its own OpenMP."""
    try:
        faiss = require_extra("faiss", "retrieval")
    except InputError as error:
        logger.warning("The search is exact, and slow for so many items. %s", error)
        return None
    faiss.omp_set_num_threads(torch.get_num_threads())
    return faiss


def with_index(catalogue: Catalogue, indexed_from: int = INDEXED_FROM) -> Catalogue:
    """The catalogue to store: with an index if it is large, faiss is there, and one is of use.

    The index probes the fewest lists with which a sample of the users get nearly all of their
    exact top 10.
    """
    numbers = np.flatnonzero(catalogue.available)
    if len(numbers) < indexed_from or not (faiss := _faiss()):
        return catalogue
    vectors, random = catalogue.item_vectors, np.random.default_rng(0)
    lists = round(math.sqrt(len(numbers)))
    index = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    index.by_residual = False
    # Long vectors are the likeliest to win, so the lists are fitted to them above all.
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[numbers]
    luck = lengths / random.exponential(size=len(numbers))
    index.train(vectors[numbers[np.argsort(-luck)[: lists * _TRAINED_PER_LIST]]])
    for part in np.array_split(numbers, lists // 64 + 1):
        index.add_with_ids(vectors[part], part)

    users = random.permutation(len(catalogue.users))[:_CHECKED_USERS]
    query = catalogue.user_vectors.take(users), _CHECKED_K, catalogue.history.take(users)
    exact = exact_top(vectors, *query, catalogue.available)
    while index.nprobe <= lists // 2:
        found = Index(index, vectors).top(*query, catalogue.available)
        least = exact.scores[:, -1:]
        recall = np.mean(found.scores >= least - 1e-5 * np.abs(least))
        if recall >= _WANTED_RECALL:
            message = "Indexed %d items: %d of %d lists give %.1f%% of the exact top 10."
            logger.info(message, len(numbers), index.nprobe, lists, 100 * recall)
            return replace(catalogue, index=faiss.serialize_index(index))
        index.nprobe = math.ceil(index.nprobe * 1.25)
    logger.warning("These vectors are too evenly spread for an index, so the search is exact.")
    return catalogue


class Index:
    """Several threads may search one at once."""

    def __init__(self, index: Any, vectors: np.ndarray) -> None:
        self._index, self._vectors = index, vectors

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Index | None":
        if catalogue.index is None or not (faiss := _faiss()):
            return None
        return cls(faiss.deserialize_index(catalogue.index), catalogue.item_vectors)

    def top(self, users: UserVectors, k: int, excluded: Lists, allowed: np.ndarray) -> Ranking:
        """As `exact_top`, to which it turns wherever too few candidates pass. Scores are exact."""
        best = Ranking.blank(excluded.size, k)
        share = max(np.count_nonzero(allowed), 1) / self._index.ntotal
        depths = np.ceil((2 * k + _SPARE_CANDIDATES) / share) + excluded.lengths
        # Fewer allowed items leave the best of them in lists that are further off.
        wider = _faiss().SearchParametersIVF(nprobe=math.ceil(self._index.nprobe / share))
        order = np.argsort(depths)[: np.count_nonzero(depths <= _MOST_CANDIDATES)]
        for first in range(0, len(order), _USERS_AT_ONCE):
            some = order[first : first + _USERS_AT_ONCE]
            interests, depth = users.take(some).interests(), int(depths[some[-1]])
            found = self._index.search(np.concatenate(interests), depth, params=wider)[1]
            for user, own, items in zip(some, interests, found.reshape(len(some), -1), strict=True):
                items = np.setdiff1d(items[(items != UNKNOWN) & allowed[items]], excluded.at(user))
                scores = np.einsum("id,kd->ik", self._vectors[items], own).max(1)
                if len(items) >= k:
                    chosen = np.argsort(-scores, kind="stable")[:k]
                    best.put(user, Ranking(items[chosen], scores[chosen]))
        if len(short := np.flatnonzero(best.items[:, -1] == UNKNOWN)):
            rest = users.take(short), k, excluded.take(short)
            best.put(short, exact_top(self._vectors, *rest, allowed))
        return best
