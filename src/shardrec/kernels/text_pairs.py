"""Compare two ragged arrays row by row. Row r of each is values[offsets[r]:offsets[r + 1]]."""

import numba
import numpy as np

OVERLAPS = (
    "query_common_ratio",
    "title_common_ratio",
    "is_equal",
    "is_contain",
    "proximity_min_cover",
    "proximity_min_dist",
    "proximity_max_dist",
    "proximity_avg_dist",
)


@numba.njit(cache=True, nogil=True)
def edit_distances(
    left: np.ndarray, left_offsets: np.ndarray, right: np.ndarray, right_offsets: np.ndarray
) -> np.ndarray:
    """The fewest insertions, deletions and replacements that turn one row into the other."""
    out = np.empty(len(left_offsets) - 1, np.float32)
    for row in range(len(out)):
        target = right[right_offsets[row] : right_offsets[row + 1]]
        costs = np.arange(len(target) + 1)
        for symbol in left[left_offsets[row] : left_offsets[row + 1]]:
            diagonal = costs[0]
            costs[0] += 1
            for at in range(len(target)):
                best = min(diagonal + (symbol != target[at]), costs[at] + 1, costs[at + 1] + 1)
                diagonal, costs[at + 1] = costs[at + 1], best
        out[row] = costs[-1]
    return out


@numba.njit(cache=True, nogil=True)
def _find(terms: np.ndarray, term: int) -> int:
    for at in range(len(terms)):
        if terms[at] == term:
            return at
    return -1


@numba.njit(cache=True, nogil=True)
def _share_in(other: np.ndarray, terms: np.ndarray) -> float:
    found = 0
    for term in terms:
        found += _find(other, term) >= 0
    return found / len(terms)


@numba.njit(cache=True, nogil=True)
def _has_run(title: np.ndarray, query: np.ndarray) -> bool:
    for start in range(len(title) - len(query) + 1):
        matched = 0
        while matched < len(query) and title[start + matched] == query[matched]:
            matched += 1
        if matched == len(query):
            return True
    return False


@numba.njit(cache=True, nogil=True)
def _proximities(query: np.ndarray, title: np.ndarray, out: np.ndarray) -> None:
    """The shortest run that has all terms, and the nearest gaps of pairs (Tao and Zhai, 2007)."""
    far = len(title) + 1
    latest = np.full(len(query), -1)
    gaps = np.full((len(query), len(query)), far, np.int32)
    cover = far
    for place in range(len(title)):
        term = _find(query, title[place])
        if term < 0:
            continue
        latest[term] = place
        seen, first = 0, place
        for other in range(len(query)):
            if latest[other] >= 0:
                seen += 1
                first = min(first, latest[other])
                low, high = min(term, other), max(term, other)
                gaps[low, high] = min(gaps[low, high], place - latest[other])
        if seen == len(query):  # As in EasyRec, never for a query that repeats a term.
            cover = min(cover, place - first + 1)
    least, most, total, pairs = far, 0, 0, 0
    for low in range(len(query)):
        for high in range(low + 1, len(query)):
            gap = gaps[low, high]
            if gap < far:
                least = min(least, gap)
                most = max(most, gap)
                total += gap
                pairs += 1
    out[0] = 0 if cover == far else cover
    if pairs:
        out[1], out[2], out[3] = least, most, total / pairs
    else:
        out[1:] = len(title) if latest.max() >= 0 else far


@numba.njit(cache=True, nogil=True)
def overlaps(
    queries: np.ndarray, query_offsets: np.ndarray, titles: np.ndarray, title_offsets: np.ndarray
) -> np.ndarray:
    """A column for each of `OVERLAPS`, which is NaN where either row is empty."""
    out = np.full((len(query_offsets) - 1, len(OVERLAPS)), np.nan, np.float32)
    for row in range(len(out)):
        query = queries[query_offsets[row] : query_offsets[row + 1]]
        title = titles[title_offsets[row] : title_offsets[row + 1]]
        if len(query) == 0 or len(title) == 0:
            continue
        out[row, 0], out[row, 1] = _share_in(title, query), _share_in(query, title)
        contained = _has_run(title, query)
        out[row, 2], out[row, 3] = contained and len(query) == len(title), contained
        _proximities(query, title, out[row, 4:])
    return out


@numba.njit(cache=True, nogil=True)
def first_matches(
    left: np.ndarray, left_offsets: np.ndarray, right: np.ndarray, right_offsets: np.ndarray
) -> np.ndarray:
    """For each of `left`, the index in `right` of the first equal value in its row, or -1."""
    out = np.empty(len(left), np.int64)
    for row in range(len(left_offsets) - 1):
        start, stop = right_offsets[row], right_offsets[row + 1]
        for at in range(left_offsets[row], left_offsets[row + 1]):
            place = _find(right[start:stop], left[at])
            out[at] = -1 if place < 0 else start + place
    return out
