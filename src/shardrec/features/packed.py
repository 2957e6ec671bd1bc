"""The ids of packed Parquet, which are integers or lists of them for either feature type.

As in EasyRec, they are taken modulo `num_buckets`, where other inputs send a large one to row 0.
"""

from collections.abc import Hashable

import pyarrow as pa

from shardrec.features import cells
from shardrec.features.base import Columns
from shardrec.features.batch import Bags
from shardrec.features.id import IdFeature
from shardrec.features.indexers import Identity, Indexer
from shardrec.features.tag import TagFeature

INPUT_TYPES = ("ParquetInput", "ParquetInputV2")


def _wrapped(column: pa.Array, indexer: Indexer) -> pa.Array:
    if not isinstance(indexer, Identity):
        return column
    if pa.types.is_list(column.type):
        tags = cells.split_tags(column, "")
        return pa.ListArray.from_arrays(tags.offsets, _wrapped(tags.values, indexer))
    if pa.types.is_integer(column.type):
        return pa.array(cells.to_integers(column) % indexer.buckets)
    return column


class PackedIdFeature(IdFeature):
    def kind(self) -> Hashable:
        return None

    def ids(self, columns: Columns) -> Bags:
        column = _wrapped(columns[self.input_names[0]], self._indexer)
        if not pa.types.is_list(column.type):
            return Bags(self._indexer.of_cells(column))
        tags = cells.split_tags(column, "")
        with tags.blaming_cells():
            return Bags(self._indexer.of_tokens(tags.values), tags.offsets)


class PackedTagFeature(TagFeature):
    def ids(self, columns: Columns) -> Bags:
        name, own = self.input_names[0], {name: columns[name] for name in self.input_names}
        return super().ids(own | {name: _wrapped(own[name], self._indexer)})
