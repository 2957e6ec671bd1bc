"""Which ranks hold a table's rows: all of them for a small table, and one for a large table."""

import numpy as np

from shardrec.embedding.spec import Table
from shardrec.kernels.slots import GOLDEN


def is_sharded(table: Table, ranks: int, replicated_rows: int) -> bool:
    """`replicated_rows` is the field of `train_config`: the most that a small table has.

    A projected number's lone row stays with the large tables, so that one projection takes both.
    """
    return ranks > 1 and not (table.growth is None and 1 < table.buckets <= replicated_rows)


def owners(ids: np.ndarray, ranks: int) -> np.ndarray:
    """The rank that holds each row of a sharded table. Ids in any stride are spread evenly."""
    mixed = ids.view(np.uint64) * GOLDEN
    mixed ^= mixed >> 32
    return ((mixed * GOLDEN >> 32) * np.uint64(ranks) >> 32).astype(np.uint16)
