"""How well the top k of the whole catalogue find the held-out items."""

from collections import defaultdict

import numpy as np

from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import UNKNOWN, Lists
from shardrec.retrieval.interactions import HeldOut
from shardrec.retrieval.search import exact_top, most_popular
from shardrec.retrieval.task import Task

_ENTRIES_AT_ONCE = 1 << 20


def measure_retrieval(catalogue: Catalogue, held_out: HeldOut, task: Task) -> dict[str, float]:
    """`recall@k`, `ndcg@k`, `hit_rate@k`, `mrr@k` and `coverage@k`, and each as `popular/…`.

    The search is exact. Nothing is left out of the means: an unknown user is given the popular
    items, as `recommend` would, and an item that cannot be recommended is a miss.
    """
    kinds = [(prefix, k) for prefix in ("", "popular/") for k in task.ks]
    metrics = {kind: ListMetrics(catalogue.available) for kind in kinds}
    longest, count = task.ks[-1], len(held_out.users)
    for first in range(0, count, at_once := _ENTRIES_AT_ONCE // longest):
        some = np.arange(first, min(first + at_once, count))
        ranked, popular = _lists(catalogue, held_out.users[some], longest, task.include_seen)
        wanted = held_out.items.take(some)
        for (prefix, k), own in metrics.items():
            own.add((popular if prefix else ranked)[:, :k], wanted)
    return {
        f"{prefix}{name}@{k}": value
        for (prefix, k), own in metrics.items()
        for name, value in own.result().items()
    }


def _lists(
    catalogue: Catalogue, users: np.ndarray, k: int, include_seen: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The model's top items for these users, and the most popular ones."""
    allowed = catalogue.available
    seen = Lists.empty(len(users)) if include_seen else catalogue.history.take(users)
    popular = most_popular(catalogue, k, seen, allowed).items
    ranked, known = popular.copy(), np.flatnonzero(users != UNKNOWN)
    vectors = catalogue.user_vectors.take(users[known])
    ranked[known] = exact_top(catalogue.item_vectors, vectors, k, seen.take(known), allowed).items
    return ranked, popular


class ListMetrics:
    """Means over users, who are added some at a time so that memory does not grow with them."""

    def __init__(self, available: np.ndarray) -> None:
        self._available, self._given = available, np.zeros_like(available)
        self._sums, self._users = defaultdict[str, float](float), 0

    def add(self, ranked: np.ndarray, wanted: Lists) -> None:
        """`ranked` is [users, k], and `wanted` has each user's distinct items to find."""
        k, given = ranked.shape[1], ranked != UNKNOWN
        pairs = (np.arange(len(ranked))[:, None] << 32) + ranked
        hits = np.isin(pairs, (wanted.owners().astype(np.int64) << 32) + wanted.values) & given
        gains = 1 / np.log2(np.arange(2, k + 2))
        by_user = {
            "recall": hits.sum(1) / wanted.lengths,
            "ndcg": hits @ gains / np.cumsum(gains)[np.minimum(wanted.lengths, k) - 1],
            "hit_rate": hits.any(1),
            "mrr": hits.any(1) / (hits.argmax(1) + 1),
        }
        for name, values in by_user.items():
            self._sums[name] += float(values.sum())
        self._given[ranked[given]] = True
        self._users += len(ranked)

    def result(self) -> dict[str, float]:
        means = {name: total / self._users for name, total in self._sums.items()}
        return means | {"coverage": int(self._given.sum()) / int(self._available.sum())}
