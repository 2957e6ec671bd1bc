"""A sharded store of training rows with random access, in MindSpore's MindRecord format."""

from shardrec.records.dataset import Records, open, open_matches
from shardrec.records.permutation import Permutation
from shardrec.records.samplers import (
    PK,
    Pad,
    ShardShuffle,
    Shuffle,
    Subset,
    SubsetRandom,
    TopN,
    TopPercent,
    WorkerShard,
)
from shardrec.records.writer import Writer

__all__ = [
    "PK",
    "Pad",
    "Permutation",
    "Records",
    "ShardShuffle",
    "Shuffle",
    "Subset",
    "SubsetRandom",
    "TopN",
    "TopPercent",
    "WorkerShard",
    "Writer",
    "open",
    "open_matches",
]
