"""The statistics of one feature or label, from its sampled values."""

import base64
from typing import NamedTuple

import numpy as np

from shardrec.features.batch import Bags
from shardrec.features.statistics import IdStatistics, LabelStatistics

_MOST_VALUES, _COMMON_VALUES, _QUANTILES = 16_384, 32, 50


class Values(NamedTuple):
    fingerprints: np.ndarray
    table_rows: np.ndarray


def of_numbers(numbers: np.ndarray) -> list[float]:
    """Evenly spaced quantiles."""
    places = (np.arange(_QUANTILES) + 0.5) * numbers.size / _QUANTILES
    return np.sort(numbers, axis=None)[places.astype(int)].tolist()


def of_ids(values: Bags, rows: Bags, groups: np.ndarray) -> tuple[IdStatistics, Values] | None:
    """The same bags as values and as table rows. Rows in one of the `groups` are alike."""
    if values.offsets is not None:
        groups = groups.repeat(np.diff(values.offsets))
    # A whole number of -1 has no table row.
    kept = np.flatnonzero((values.ids >= 0) & (rows.ids >= 0))[:_MOST_VALUES]
    if not len(kept):
        return None
    prints, groups = values.ids[kept].astype("<u4"), groups[kept]
    pairs = np.sort(prints.astype(np.uint64) << 32 | groups.astype(np.uint64))
    starts = _starts(pairs >> 32)
    known, counts = (pairs[starts] >> 32).astype("<u4"), np.diff(starts, append=len(pairs))
    # As Good and Turing found, values met only once foretell the share of new ones.
    in_one_group = pairs[starts] == pairs[starts + counts - 1]
    common = np.argsort(-counts)[:_COMMON_VALUES]
    last = kept[-1] + 1
    return IdStatistics(
        rows=int(last if values.offsets is None else np.searchsorted(values.offsets, last)),
        distinct=len(known),
        table_rows=len(_starts(np.sort(rows.ids[kept]))),
        novelty=float(counts[in_one_group].sum() / len(kept)),
        common={str(known[at]): round(float(counts[at] / len(kept)), 4) for at in common},
        known=base64.b64encode(known.tobytes()).decode(),
    ), Values(prints, rows.ids[kept])


def _starts(ascending: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], ascending[1:] != ascending[:-1]]))


def moments(values: np.ndarray) -> tuple[float, ...]:
    if not values.size:
        return ()
    return (
        values.size,
        values.mean(dtype=float),
        values.var(dtype=float),
        values.min(),
        values.max(),
    )


def of_label(pieces: np.ndarray, is_whole: bool) -> LabelStatistics:
    """`pieces` has the `moments` of each piece of the data."""
    counts, means, variances, least, most = pieces.T
    mean = np.average(means, weights=counts)
    between = np.average((means - mean) ** 2, weights=counts)
    variance = np.average(variances, weights=counts) + between
    error = max(variance / counts.sum(), 0 if is_whole else between / len(pieces)) ** 0.5
    return LabelStatistics(*map(float, (mean, variance**0.5, error, least.min(), most.max())))
