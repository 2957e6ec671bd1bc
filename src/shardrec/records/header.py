"""The JSON at the start of a shard: its schema, the names of its set, and where its rows lie."""

import json
import zlib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from shardrec.errors import DataError, InputError
from shardrec.records.schema import Schema

MAX_SHARDS = 1000
HEADER_SIZE, MIN_HEADER_SIZE, MAX_HEADER_SIZE = 1 << 24, 1 << 14, 1 << 27
PAGE_SIZE, MIN_PAGE_SIZE, MAX_PAGE_SIZE = 1 << 25, 1 << 15, 1 << 28
CHECKSUM_VERSION = 1
ENTRY_SIZE = 16  # In the row table: the raw record's offset and checksum, then the blob's.

_SEAL = b'{"shardrec_crc32":"%08x",'
_SEAL_SIZE = len(_SEAL % 0)


class NotFound(DataError):
    """A path that leads to no file that we can read, as against a file that is damaged."""


class Extent(NamedTuple):
    """The bytes of one row group in a page."""

    page: int
    begin: int
    end: int


class Group(NamedTuple):
    raw: Extent
    blob: Extent
    first_row: int
    rows: int


@dataclass(frozen=True)
class Header:
    schema: Schema
    names: tuple[str, ...]
    index: tuple[str, ...] = ()
    description: str = ""
    header_size: int = HEADER_SIZE
    page_size: int = PAGE_SIZE
    version: str = "3.0"
    shard_id: int = 0
    groups: tuple[Group, ...] = ()
    checksums: bool = True
    set_id: str = ""  # A digest of the rows first written; MindSpore's sets have none.

    @property
    def rows(self) -> int:
        return self.groups[-1].first_row + self.groups[-1].rows if self.groups else 0

    def page_offset(self, page: int) -> int:
        return self.header_size + page * self.page_size

    def used_bytes(self) -> dict[int, int]:
        """The bytes in use in each page."""
        extents = sorted(extent for group in self.groups for extent in (group.raw, group.blob))
        return {extent.page: extent.end for extent in extents}

    def table_offset(self) -> int:
        """Where the row table starts: at the first multiple of 16 past the last record."""
        page, used = max(self.used_bytes().items())
        return -(-(self.page_offset(page) + used) // ENTRY_SIZE) * ENTRY_SIZE

    def encode(self) -> bytes:
        """The start of the file: the length of the JSON, and the JSON."""
        blob_names = [field.name for field in self.schema.blobs]
        definitions = self.schema.definitions()
        content = {
            "shardrec": {"version": CHECKSUM_VERSION, "set_id": self.set_id},
            "compression_size": 0,
            "header_size": self.header_size,
            "index_fields": [{"index_field": name, "schema_id": 0} for name in self.index] or None,
            "page": self._pages() or None,
            "page_size": self.page_size,
            "schema": [
                {"blob_fields": blob_names, "desc": self.description, "schema": definitions}
            ],
            "shard_addresses": self.names,
            "shard_id": self.shard_id,
            "statistics": None,
            "version": self.version,
        }
        rest = json.dumps(content, separators=(",", ":")).encode()[1:]
        return (_SEAL_SIZE + len(rest)).to_bytes(8, "little") + _SEAL % zlib.crc32(rest) + rest

    def _pages(self) -> list[dict[str, Any]]:
        pages: dict[int, dict[str, Any]] = {}
        raw_type_id = 0

        def add(page: int, kind: str, type_id: int, start: int, end: int) -> None:
            pages[page] = {
                "page_id": page,
                "shard_id": self.shard_id,
                "page_type": kind,
                "page_type_id": type_id,
                "start_row_id": start,
                "end_row_id": end,
                "row_group_ids": [],
            }

        for number, (raw, blob, first_row, rows) in enumerate(self.groups):
            add(blob.page, "BLOB_DATA", number, first_row, first_row + rows)
            if raw.page not in pages:
                add(raw.page, "RAW_DATA", raw_type_id, 0, 0)
                raw_type_id = raw.page + 1
            for extent, group_id in ((blob, 0), (raw, number)):
                pages[extent.page]["row_group_ids"].append({"id": group_id, "offset": extent.begin})
                pages[extent.page]["page_size"] = extent.end
        return [pages[page] for page in sorted(pages)]


def shard_names(stem: str, count: int) -> tuple[str, ...]:
    digits = len(str(count - 1))
    return (stem,) if count == 1 else tuple(f"{stem}{i:0{digits}}" for i in range(count))


def stem_of(name: str, count: int) -> str:
    """The name of a set of `count` shards, given the name of one of them."""
    return name if count == 1 else name[: -len(str(count - 1))]


def check_header_size(size: Any) -> int:
    return _check_size("header_size", size, MIN_HEADER_SIZE, MAX_HEADER_SIZE)


def check_page_size(size: Any) -> int:
    return _check_size("page_size", size, MIN_PAGE_SIZE, MAX_PAGE_SIZE)


def _check_size(name: str, size: Any, least: int, most: int) -> int:
    if type(size) is not int or not least <= size <= most or size % 4:
        raise InputError(f"{name} is {size!r}. Use a multiple of 4 from {least} to {most}.")
    return size


def parse_header(path: Path, data: memoryview) -> Header:
    """Read the header from a whole file's bytes. No number in it is trusted."""
    length = int.from_bytes(data[:8], "little")
    try:
        _require(0 < length <= MAX_HEADER_SIZE - 8 and data[8:9] != b"\0", "it has no length")
        _require(8 + length <= len(data), "the file ends within it")
        text = bytes(data[8 : 8 + length])
        content = json.loads(text.decode())
        sealed = "shardrec" in content or "shardrec_crc32" in content
        if sealed:
            seal = _SEAL % zlib.crc32(text[_SEAL_SIZE:])
            _require(text.startswith(seal), "its checksum does not match")
            if (version := content["shardrec"]["version"]) != CHECKSUM_VERSION:
                raise DataError(f"{path}: has checksums of version {version}. Upgrade shardrec.")
        header = _from_json(content, sealed)
        _require(8 + length <= header.header_size, "it is longer than header_size")
    except DataError:
        raise
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        if data[-7:] == b"ENCRYPT":
            raise NotFound(
                f"{path}: is encrypted, which shardrec does not read. "
                "Have MindSpore write it again with no key set."
            ) from None
        if data[:15] == b"SQLite format 3":
            raise NotFound(f"{path}: is an index. Name the data file, without .db.") from None
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(
            f"{path}: header: {cause}. This is not a MindRecord file, or it is damaged or was "
            "never committed. Check the path, or restore the file."
        ) from None
    return header


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _from_json(content: dict[str, Any], sealed: bool) -> Header:
    version, names, shard_id = content["version"], content["shard_addresses"], content["shard_id"]
    _require(version in ("2.0", "3.0"), f"version {version!r} is neither 2.0 nor 3.0")
    _require(
        isinstance(names, list) and type(shard_id) is int and 0 <= shard_id < len(names),
        "shard_id is not a place in shard_addresses",
    )
    names = tuple(name.rpartition("/")[2] if isinstance(name, str) else "" for name in names)
    _require(all(names) and len(set(names)) == len(names), "shard_addresses is not a list of names")
    (entry,) = content["schema"]
    schema = Schema(entry["schema"])
    page_size = check_page_size(content["page_size"])
    return Header(
        schema=schema,
        names=names,
        index=schema.check_index(field["index_field"] for field in content["index_fields"] or ()),
        description=str(entry["desc"]),
        header_size=check_header_size(content["header_size"]),
        page_size=page_size,
        version=version,
        shard_id=shard_id,
        groups=_groups(content["page"] or [], page_size),
        checksums=sealed,
        set_id=str(content["shardrec"]["set_id"]) if sealed else "",
    )


def _groups(pages: list[dict[str, Any]], page_size: int) -> tuple[Group, ...]:
    raws: dict[int, Extent] = {}
    blobs = []
    for number, page in enumerate(pages):
        used, wrong = page["page_size"], f"the entry of page {number} is wrong"
        _require(page["page_id"] == number and type(used) is int and 0 <= used <= page_size, wrong)
        if page["page_type"] == "BLOB_DATA":
            blobs.append((page, Extent(number, 0, used)))
            continue
        _require(page["page_type"] == "RAW_DATA", wrong)
        starts = [(group["offset"], group["id"]) for group in page["row_group_ids"] or ()]
        for (begin, group_id), (end, _) in pairwise([*starts, (used, -1)]):
            _require(type(begin) is int and 0 <= begin <= end and group_id not in raws, wrong)
            raws[group_id] = Extent(number, begin, end)
    groups, first_row = [], 0
    for page, blob in blobs:
        wrong = f"the entry of page {blob.page} is wrong"
        _require(page["page_type_id"] in raws and page["start_row_id"] == first_row, wrong)
        raw, rows = raws.pop(page["page_type_id"]), page["end_row_id"] - first_row
        # A record takes eight bytes or more, so the count of rows is bounded by the file's size.
        _require(type(rows) is int and 0 <= 8 * rows <= min(blob.end, raw.end - raw.begin), wrong)
        _require(rows > 0 or blob.end == 0, wrong)
        if rows:
            groups.append(Group(raw, blob, first_row, rows))
        first_row += rows
    _require(not raws, "a row group has no blob page")
    return tuple(groups)
