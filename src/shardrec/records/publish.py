"""The last steps of any write: give the drafts their headers and indexes, ready for the commit."""

from collections.abc import Sequence
from dataclasses import replace

from shardrec.errors import InputError
from shardrec.records.draft import Draft
from shardrec.records.header import MAX_HEADER_SIZE, Header
from shardrec.records.index import write_index
from shardrec.records.journal import Staging
from shardrec.records.shard import Shard, open_shard
from shardrec.records.store import Store
from shardrec.whole_files import sync


def stage_set(staging: Staging, common: Header, parts: Sequence[Draft | Shard]) -> None:
    """Stage a set's drafts. A part that is a shard already stays, unless all headers must grow."""

    def header_of(number: int, part: Draft | Shard) -> Header:
        return replace(common, shard_id=number, groups=part.header.groups, checksums=True)

    drafts = {number: part for number, part in enumerate(parts) if isinstance(part, Draft)}
    needed = max(len(header_of(number, draft).encode()) for number, draft in drafts.items())
    if needed > common.header_size:
        needed = max(len(header_of(number, part).encode()) for number, part in enumerate(parts))
        if needed > MAX_HEADER_SIZE:
            raise too_many_pages(staging)
        common = replace(common, header_size=min(2 << needed.bit_length(), MAX_HEADER_SIZE))
        for number, part in enumerate(parts):
            source = part.read_back() if isinstance(part, Draft) else part
            drafts[number] = redraft(staging, common, source)
            if isinstance(part, Draft):
                part.discard()
    syncs = []
    for number, draft in drafts.items():
        path = staging.files / common.names[number]
        draft.finish(header_of(number, draft), path)
        syncs.append(staging.disk.submit(sync, path))
        write_index(open_shard(path, path), path.with_name(f"{path.name}.db"))
    for synced in syncs:
        synced.result()


def redraft(staging: Staging, header: Header, shard: Shard) -> Draft:
    return Draft(staging, header).copy(Store([shard], "fast"), 0, shard.header.rows)


def too_many_pages(staging: Staging) -> InputError:
    return InputError(
        f"{staging.path}: the rows take more pages than the largest header can list. "
        "Use a larger page_size, or more shards."
    )
