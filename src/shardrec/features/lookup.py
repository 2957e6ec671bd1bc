"""LookupFeature: the values that a map holds under a key, hashed."""

import numpy as np
import pyarrow as pa

from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Feature, Inputs
from shardrec.features.batch import Bags
from shardrec.features.indexers import Hashed


class LookupFeature(Feature):
    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs, least=2, most=2)
        self._hashed = Hashed(config, inputs, precision=-1)
        self.buckets = self._hashed.buckets
        self._separators, self._kv_separator = self.separator(), self.separator("kv_separator")
        config.dismiss("every match is used, however many", "lookup_max_sel_elem_num")

    def rows_named(self, names: pa.Array) -> np.ndarray:
        return self._hashed.of_names(names)

    def ids(self, columns: Columns) -> Bags:
        wanted = cells.fingerprints(cells.to_text(columns[self.input_names[0]]))
        entries = cells.split_tags(columns[self.input_names[1]], self._separators)
        with entries.blaming_cells():
            keys, values = cells.split_pairs(entries.values, self._kv_separator)
        matches = cells.fingerprints(keys) == np.repeat(wanted, entries.counts)
        ids = self._hashed.of_tokens(values.filter(matches))
        return Bags(ids, cells.offsets_of(matches)[entries.offsets])
