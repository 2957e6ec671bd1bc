"""IdFeature: one cell, one table row."""

from shardrec.config.ledger import View
from shardrec.features.base import Columns, Feature, Inputs
from shardrec.features.batch import Bags
from shardrec.features.indexers import build_indexer


class IdFeature(Feature):
    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self._indexer = build_indexer(config, inputs, self.input_names[0])
        self.buckets = self._indexer.buckets

    def ids(self, columns: Columns) -> Bags:
        return Bags(self._indexer.of_cells(columns[self.input_names[0]]))
