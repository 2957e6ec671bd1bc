"""The best k of many scores, with some items left out."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def _replace_worst(items: np.ndarray, scores: np.ndarray, item: int, score: float) -> None:
    """In a heap whose root has the lowest score and, among equals, the highest item."""
    at, size = 0, len(items)
    while 2 * at + 1 < size:
        child = 2 * at + 1
        other = min(child + 1, size - 1)
        if (scores[other], -items[other]) < (scores[child], -items[child]):
            child = other
        if (score, -item) <= (scores[child], -items[child]):
            break
        items[at], scores[at] = items[child], scores[child]
        at = child
    items[at], scores[at] = item, score


@numba.njit(cache=True, nogil=True)
def keep_best(
    block: np.ndarray,
    first_item: int,
    allowed: np.ndarray,
    offsets: np.ndarray,
    excluded: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Merge a block of scores into each user's heap, which starts as -1 and -inf.

    `block[user, n]` is the score of item `first_item + n`, and is spoilt. Blocks come in ascending
    order, so that the lower item wins a tie.
    """
    width = block.shape[1]
    for user in range(len(block)):
        row, own_items, own_scores = block[user], items[user], scores[user]
        for item in excluded[offsets[user] : offsets[user + 1]]:
            if 0 <= item - first_item < width:
                row[item - first_item] = -np.inf
        worst = own_scores[0]
        for place in range(width):
            if row[place] > worst and allowed[first_item + place]:
                _replace_worst(own_items, own_scores, first_item + place, row[place])
                worst = own_scores[0]


@numba.njit(cache=True, nogil=True)
def first_unseen(
    ranked: np.ndarray,
    allowed: np.ndarray,
    offsets: np.ndarray,
    excluded: np.ndarray,
    items: np.ndarray,
) -> None:
    """Fill each user's row of `items` with the first of `ranked` that the user may be given."""
    is_excluded = np.zeros(len(allowed), np.bool_)
    for user in range(len(items)):
        for item in excluded[offsets[user] : offsets[user + 1]]:
            is_excluded[item] = True
        found = 0
        for item in ranked:
            if found == items.shape[1]:
                break
            if allowed[item] and not is_excluded[item]:
                items[user, found] = item
                found += 1
        for item in excluded[offsets[user] : offsets[user + 1]]:
            is_excluded[item] = False
