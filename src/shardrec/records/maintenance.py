"""Check a set from end to end, and make its indexes anew."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from shardrec.errors import DataError
from shardrec.records.discovery import StrPath, check_readable, find_set, set_path
from shardrec.records.header import NotFound
from shardrec.records.index import index_fault, write_index
from shardrec.records.journal import Staging, writing_errors
from shardrec.records.publish import redraft, stage_set
from shardrec.records.shard import Shard
from shardrec.records.store import BLOB, RAW, Store

_MOST_FAULTS = 100


def verify(path: StrPath) -> dict[str, Any]:
    """Check and decode every row, and compare the indexes with the data. Changes nothing.

    Gives `ok`, the first 100 `faults`, the number of `rows`, and whether all have `checksums`.
    """
    try:
        shards = find_set(path)
    except NotFound:
        raise
    except DataError as error:
        return {"ok": False, "faults": [str(error)], "rows": None, "checksums": None}
    faults = list(islice((fault for shard in shards for fault in _faults(shard)), _MOST_FAULTS))
    return {
        "ok": not faults,
        "faults": faults,
        "rows": sum(shard.header.rows for shard in shards),
        "checksums": all(shard.header.checksums for shard in shards),
    }


def _faults(shard: Shard) -> Iterator[str]:
    try:
        shard.check_size(shard.data.size)
    except DataError as error:
        yield str(error)
        return
    store, last = Store([shard], "fast"), ""
    for positions in store.runs(0, shard.header.rows):
        try:
            for side, fields in ((RAW, store.schema.scalars), (BLOB, store.schema.blobs)):
                if not fields:  # Nothing decodes a placeholder record.
                    store.records(side, positions)
            store.read(positions, tuple(store.schema.fields))
        except DataError as error:
            if str(error) != last:
                yield (last := str(error))
    if last:
        return
    remedy = "MindSpore cannot read the set until you run `shardrec records reindex`"
    index = Path(f"{shard.path}.db")
    if shard.renamed:
        old_name = shard.header.names[shard.header.shard_id]
        yield f"{shard.path}: was renamed from {old_name}. {remedy}."
    elif fault := index_fault(shard, index):
        yield f"{index}: {fault}. {remedy}."


def reindex(path: StrPath) -> list[Path]:
    """Make each shard's .db from its data, and give the paths of these.

    If any file was renamed, the data files are written again too, with their new names inside.
    """
    target = set_path(find_set(path))
    with writing_errors(target):
        staging = Staging(target)
        try:
            shards = find_set(path)  # Again, now that no other writer can change them.
            check_readable(shards)
            if any(shard.renamed for shard in shards):
                header = replace(shards[0].header, names=tuple(s.path.name for s in shards))
                stage_set(staging, header, [redraft(staging, header, shard) for shard in shards])
            else:
                for shard in shards:
                    write_index(shard, staging.files / f"{shard.path.name}.db")
            staging.commit()
        finally:
            staging.discard()
    return [Path(f"{shard.path}.db") for shard in shards]
