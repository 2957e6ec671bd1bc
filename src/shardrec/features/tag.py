"""TagFeature: a cell of several tokens, with or without weights."""

import numpy as np
import pyarrow as pa

from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Feature, Inputs
from shardrec.features.batch import Bags
from shardrec.features.indexers import build_indexer


class TagFeature(Feature):
    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs, most=2)
        self._indexer = build_indexer(config, inputs, self.input_names[0])
        self.buckets = self._indexer.buckets
        self._separators = self.separator()
        self._kv_separator = config.kv_separator
        if self._kv_separator and len(self.input_names) > 1:
            cause = "Weights come from kv_separator or from a second input. Remove one of them."
            raise config.error(cause, "kv_separator")
        if self._kv_separator or len(self.input_names) > 1:
            self.column = f"{self.name}_weighted_by_{self.name}_w"

    def rows_named(self, names: pa.Array) -> np.ndarray:
        return self._indexer.of_names(names)

    def ids(self, columns: Columns) -> Bags:
        tags = cells.split_tags(columns[self.input_names[0]], self._separators)
        words, weights = tags.values, None
        if len(self.input_names) > 1:
            weights = self._weights_beside(tags, columns[self.input_names[1]])
        with tags.blaming_cells():
            if self._kv_separator:
                words, weights = cells.split_pairs(words, self._kv_separator)
            ids = self._indexer.of_tokens(words)
            return Bags(ids, tags.offsets, None if weights is None else _finite(weights))

    def _weights_beside(self, tags: cells.Tokens, column: pa.Array) -> pa.Array:
        weights = cells.split_tags(column, self._separators)
        cells.refuse_any(
            weights.counts != tags.counts,
            lambda row: (
                f"There are {tags.counts[row]} tags and {weights.counts[row]} weights. "
                "Give each tag one weight."
            ),
        )
        return weights.values


def _finite(weights: pa.Array) -> np.ndarray:
    values = cells.to_floats(weights)
    cells.refuse_any(
        ~np.isfinite(values), lambda at: f"A weight is {values[at]}. Give a finite number."
    )
    return values
