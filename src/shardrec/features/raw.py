"""RawFeature: numbers, which pass through, scale a table row each, or fall into buckets."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.config.checked import whole_number
from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Inputs, NumberFeature
from shardrec.features.batch import Bags
from shardrec.features.formula import function_of_one

MAX_WIDTH = 1_000_000
_REDUCERS = {"sum": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum}


def scaling_of(config: View) -> tuple[float, float] | None:
    """The minimum and the span by which values are scaled, if any."""
    if config.raw.max_val <= config.raw.min_val:
        return None
    return config.min_val, config.max_val - config.min_val


def boundaries_of(config: View) -> np.ndarray | None:
    if config.has("boundaries"):
        return np.sort(np.array(config.boundaries, np.float32))
    if config.raw.num_buckets > 1 and config.raw.max_val > config.raw.min_val:
        count = whole_number(config, "num_buckets", most=MAX_WIDTH)
        return (np.arange(count) / count).astype(np.float32)
    return None


class RawFeature(NumberFeature):
    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self.width = whole_number(config, "raw_input_dim", most=MAX_WIDTH)
        self._separators = self.separator() if self.width > 1 else ""
        self._scaling: tuple[Any, Any] | None = scaling_of(config)
        self._normalizer = function_of_one(config, "normalizer_fn")
        self._reduction = None
        if config.has("seq_multi_sep") and config.has("combiner"):
            if config.combiner not in _REDUCERS:
                raise config.error(f"Choose from: {', '.join(_REDUCERS)}.", "combiner")
            self._reduction = self.separator("seq_multi_sep"), config.combiner
        self._boundaries = boundaries_of(config)
        self.is_embedded = self._boundaries is not None or config.raw.embedding_dim > 0
        if self._boundaries is None:
            self.project(self.width)
        else:
            self.buckets = (len(self._boundaries) + 1) * self.width
            self.column = f"{self.name}_bucketized"

    def kind(self) -> Hashable:
        if self.width > 1 or self._reduction:
            return None
        boundaries = None if self._boundaries is None else self._boundaries.tobytes()
        return self.config.raw.normalizer_fn, boundaries

    def stacked(self, features: Sequence["RawFeature"], rows: int) -> "RawFeature":
        joint = copy.copy(self)
        scalings = np.array([feature._scaling or (0, 1) for feature in features], np.float32)
        scalings = scalings.repeat(rows, axis=0)
        joint._scaling = scalings[:, :1], scalings[:, 1:]
        return joint

    def _vectors(self, column: pa.Array) -> np.ndarray:
        if self.width == 1 and not pa.types.is_list(column.type):
            return cells.to_floats(column)[:, None]
        return cells.to_vectors(column, self._separators, self.width, "raw_input_dim")

    def _reduced(self, column: pa.Array, separators: str, how: str) -> np.ndarray:
        parts = cells.split_tags(column, separators)
        with parts.blaming_cells():
            vectors = self._vectors(parts.values)
        filled = parts.counts > 0
        values = np.zeros((len(column), self.width), np.float32)
        values[filled] = _REDUCERS[how].reduceat(vectors, parts.offsets[:-1][filled])
        if how == "mean":
            values[filled] /= parts.counts[filled, None]
        return values

    def values(self, columns: Columns) -> np.ndarray:
        column = columns[self.input_names[0]]
        values = (
            self._reduced(column, *self._reduction) if self._reduction else self._vectors(column)
        )
        if self._scaling:
            values = (values - self._scaling[0]) / self._scaling[1]
        return self._normalizer(values) if self._normalizer else values

    def ids(self, columns: Columns) -> Bags:
        if self._boundaries is None:
            return super().ids(columns)
        with np.errstate(all="ignore"):
            rows = np.searchsorted(self._boundaries, self.values(columns), side="right")
        if self.width == 1:
            return Bags(rows.ravel())
        rows += np.arange(self.width) * (len(self._boundaries) + 1)
        return Bags(rows.ravel(), np.arange(len(rows) + 1) * self.width)
