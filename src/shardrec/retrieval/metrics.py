"""How well the top k of the whole catalogue find the held-out items."""

import numpy as np

from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import UNKNOWN, Lists
from shardrec.retrieval.interactions import HeldOut
from shardrec.retrieval.search import exact_top, most_popular
from shardrec.retrieval.task import Task


def measure_retrieval(catalogue: Catalogue, held_out: HeldOut, task: Task) -> dict[str, float]:
    """`recall@k`, `ndcg@k`, `hit_rate@k`, `mrr@k` and `coverage@k`, and each as `popular/…`.

    The search is exact. Nothing is left out of the means: an unknown user is given the popular
    items, as `recommend` would, and an item that cannot be recommended is a miss.
    """
    users, allowed, longest = held_out.users, catalogue.available, task.ks[-1]
    seen = Lists.empty(len(users)) if task.include_seen else catalogue.history.take(users)
    popular = most_popular(catalogue, longest, seen, allowed).items
    ranked, known = popular.copy(), np.flatnonzero(users != UNKNOWN)
    vectors = catalogue.user_vectors.take(users[known])
    found = exact_top(catalogue.item_vectors, vectors, longest, seen.take(known), allowed)
    ranked[known] = found.items
    return {
        f"{prefix}{name}@{k}": value
        for prefix, lists in (("", ranked), ("popular/", popular))
        for k in task.ks
        for name, value in list_metrics(lists[:, :k], held_out.items, int(allowed.sum())).items()
    }


def list_metrics(ranked: np.ndarray, wanted: Lists, item_count: int) -> dict[str, float]:
    """Means over users, for `ranked` [users, k] and each user's distinct wanted items."""
    k, given = ranked.shape[1], ranked != UNKNOWN
    pairs = (np.arange(len(ranked))[:, None] << 32) + ranked
    hits = np.isin(pairs, (wanted.owners().astype(np.int64) << 32) + wanted.values) & given
    gains = 1 / np.log2(np.arange(2, k + 2))
    ideal = np.cumsum(gains)[np.minimum(wanted.lengths, k) - 1]
    return {
        "recall": float(np.mean(hits.sum(1) / wanted.lengths)),
        "ndcg": float(np.mean(hits @ gains / ideal)),
        "hit_rate": float(np.mean(hits.any(1))),
        "mrr": float(np.mean(hits.any(1) / (hits.argmax(1) + 1))),
        "coverage": len(np.unique(ranked[given])) / item_count,
    }
