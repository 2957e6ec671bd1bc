"""The mapped shards behind an open set and all its views."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shardrec.errors import DataError
from shardrec.records.discovery import check_readable, find_listed
from shardrec.records.shard import Shard

if TYPE_CHECKING:
    from shardrec.records.store import Store

LAZY_ROWS, SLOW_ROWS = 5_000_000, 100_000_000


class Files:
    """Another process is sent the paths, and maps the files anew."""

    def __init__(self, shards: list[Shard]) -> None:
        check_readable(shards)
        self.shards, self.schema = shards, shards[0].header.schema
        self.rows = sum(shard.header.rows for shard in shards)
        self.mode = "slow" if self.rows > SLOW_ROWS else "lazy" if self.rows > LAZY_ROWS else "fast"
        groups = [group for shard in shards for group in shard.header.groups]
        self.stored_bytes = (
            sum(g.raw.end - g.raw.begin for g in groups),
            sum(g.blob.end for g in groups),
        )
        self._absolute_paths = [shard.path.absolute() for shard in shards]

    @cached_property
    def store(self) -> "Store":
        from shardrec.records.store import Store  # Loads Numba, which opening does not need.

        return Store(self.shards, self.mode)

    def __getstate__(self) -> tuple[list[Path], list[Any]]:
        return self._absolute_paths, [shard.header for shard in self.shards]

    def __setstate__(self, state: tuple[list[Path], list[Any]]) -> None:
        paths, headers = state
        shards = find_listed(paths)
        for shard, header in zip(shards, headers, strict=True):
            if shard.header != header:
                raise DataError(f"{shard.path}: has changed since it was opened. Open it again.")
        Files.__init__(self, shards)
