"""How much of a label one column gives away."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MIN_ROWS, _MAX_CLASSES = 50, 20


def leak_limits(classes: int) -> tuple[float, float]:
    """The shares from which a leak is sure, and likely. An amount has 0 classes."""
    # An amount may well follow from one honest column, as a price does from an area.
    return (0.9, 0.7) if classes else (0.99, 0.95)


def explained_share(
    text: pa.Array, numbers: np.ndarray | None, labels: np.ndarray, classes: int
) -> float:
    """The share of the label's variance that the mean of the other rows of equal value explains.

    A row never predicts itself, so a column of many rare values scores about 0.
    """
    rows = np.flatnonzero(~np.isnan(labels))
    if len(rows) < _MIN_ROWS or pa.types.is_list(text.type):
        return 0
    values = labels[rows]
    targets = [values]
    if classes > 2:
        targets = [1.0 * (values == one) for one in range(min(classes, _MAX_CLASSES))]
    spread = sum(target.var() for target in targets)
    errors = (
        sum(_error(codes[rows], target) for target in targets) for codes in _codings(text, numbers)
    )
    return 1 - min(errors) / spread if spread else 0


def _codings(text: pa.Array, numbers: np.ndarray | None) -> list[np.ndarray]:
    """Rows grouped by their text, by whether they have any, and by their place among numbers."""
    codings = [text.dictionary_encode().indices.to_numpy()]
    codings.append(pc.equal(text, "").cast(pa.int8()).to_numpy())
    if numbers is not None and np.isfinite(numbers).any():
        known = numbers[np.isfinite(numbers)]
        edges = np.quantile(known, np.linspace(0, 1, min(len(known) // 10, 500) + 2))
        codings.append(edges.searchsorted(numbers, side="right"))
        codings[-1][np.isnan(numbers)] = 0
    return codings


def _error(codes: np.ndarray, target: np.ndarray) -> float:
    others = np.bincount(codes)[codes] - 1
    sums = np.bincount(codes, target)[codes] - target
    guesses = np.where(others > 0, sums / np.maximum(others, 1), target.mean())
    return float(np.mean((guesses - target) ** 2))
