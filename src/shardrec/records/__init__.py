"""A sharded store of training rows with random access, in MindSpore's MindRecord format."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from shardrec.records.maintenance import reindex, verify
    from shardrec.records.mindspore_api import FileReader, FileWriter, MindPage
    from shardrec.records.writer import Writer

__all__ = [
    "PK",
    "FileReader",
    "FileWriter",
    "MindPage",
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
    "reindex",
    "verify",
]

# These load Numba, which takes longer than opening a set does.
_ON_DEMAND = {
    "Writer": "writer",
    **dict.fromkeys(["reindex", "verify"], "maintenance"),
    **dict.fromkeys(["FileReader", "FileWriter", "MindPage"], "mindspore_api"),
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)
