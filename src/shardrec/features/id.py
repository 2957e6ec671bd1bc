"""IdFeature: one cell, one table row."""

import copy
from collections.abc import Hashable, Sequence

import numpy as np
import pyarrow as pa

from shardrec.config.ledger import View
from shardrec.features.base import Columns, Feature, Inputs
from shardrec.features.batch import Bags
from shardrec.features.indexers import build_indexer


class IdFeature(Feature):
    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self._indexer = build_indexer(config, inputs, self.input_names[0])
        self.buckets = self._indexer.buckets

    def kind(self) -> Hashable:
        return self._indexer.kind()

    def stacked(self, features: Sequence["IdFeature"], rows: int) -> Feature:
        joint, indexer = copy.copy(self), copy.copy(self._indexer)
        vars(indexer)["buckets"] = np.array([feature.buckets for feature in features]).repeat(rows)
        joint._indexer = indexer
        return joint

    def rows_named(self, names: pa.Array) -> np.ndarray:
        return self._indexer.of_names(names)

    def ids(self, columns: Columns) -> Bags:
        return Bags(self._indexer.of_cells(columns[self.input_names[0]]))
