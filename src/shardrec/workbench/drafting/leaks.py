"""How much of a label one column gives away."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.workbench.drafting.columns import Column
from shardrec.workbench.drafting.labels import Label

_MIN_ROWS, _MAX_CLASSES = 50, 20


def explained_share(column: Column, text: pa.Array, label: Label) -> float:
    """The share of the label's variance that the mean of the other rows of equal value explains.

    A row never predicts itself, so a column of many rare values scores about 0.
    """
    rows = np.flatnonzero(~np.isnan(label.values))
    if len(rows) < _MIN_ROWS or pa.types.is_list(text.type):
        return 0
    values = label.values[rows]
    targets = [values]
    if label.classes > 2:
        targets = [1.0 * (values == one) for one in range(min(label.classes, _MAX_CLASSES))]
    spread = sum(target.var() for target in targets)
    errors = (
        sum(_error(codes[rows], target) for target in targets) for codes in _codings(column, text)
    )
    return 1 - min(errors) / spread if spread else 0


def _codings(column: Column, text: pa.Array) -> list[np.ndarray]:
    """Rows grouped by their text, by whether they have any, and by their place among numbers."""
    codings = [text.dictionary_encode().indices.to_numpy()]
    codings.append(pc.equal(text, "").cast(pa.int8()).to_numpy())
    if column.values is not None and np.isfinite(column.values).any():
        known = column.values[np.isfinite(column.values)]
        edges = np.quantile(known, np.linspace(0, 1, min(len(known) // 10, 500) + 2))
        codings.append(edges.searchsorted(column.values, side="right"))
        codings[-1][np.isnan(column.values)] = 0
    return codings


def _error(codes: np.ndarray, target: np.ndarray) -> float:
    others = np.bincount(codes)[codes] - 1
    sums = np.bincount(codes, target)[codes] - target
    guesses = np.where(others > 0, sums / np.maximum(others, 1), target.mean())
    return float(np.mean((guesses - target) ** 2))
