"""A set of files, opened by their formats and seen as one list of splits."""

import hashlib
import os
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from shardrec.errors import ConfigError, DataError, suggest
from shardrec.logins import hide_logins
from shardrec.sources.file_columns import open_all
from shardrec.sources.files import File, find_files, split_paths
from shardrec.sources.formats.criteo_binary import open_criteo
from shardrec.sources.formats.csv_file import open_csv
from shardrec.sources.formats.json_lines import open_json_lines
from shardrec.sources.formats.mindrecord_set import MindRecordSet, find_shards, open_mindrecord
from shardrec.sources.formats.parquet_file import open_parquet
from shardrec.sources.formats.rtp_file import open_rtp, open_rtp_pairs
from shardrec.sources.formats.tfrecord import open_tfrecord
from shardrec.sources.layout import Layout
from shardrec.sources.names import match_names
from shardrec.sources.partitions import require_success
from shardrec.sources.plugins import open_plugin, plugin_for
from shardrec.sources.reader import Piece, Reader, Request
from shardrec.sources.side_tables.joins import Joins, Misses

POSITION_VERSION = 1  # Raise it whenever the same position would name other rows.
_WHOLE_BYTES, _SAMPLED_BYTES = 32 << 20, 4096


@dataclass(frozen=True)
class Format:
    """A file's ending chooses its format; failing that, the config's input type does."""

    open: Callable[[Sequence[File], Request], Sequence[Reader]]
    input_types: tuple[str, ...]
    endings: tuple[str, ...]
    find: Callable[[str], list[File]] = find_files


_TEXT = (".csv", ".tsv", ".csv.gz")
# A vendor's table, once it is saved to a file, is in the layout that its input type declares.
_AS_CSV = ("OdpsInput", "OdpsInputV2", "OdpsInputV3", "DataHubInput", "DummyInput")
_AS_RTP = ("OdpsRTPInput", "OdpsRTPInputV2")

FORMATS = [
    Format(open_csv, ("CSVInput", "CSVInputV2", "CSVInputEx", *_AS_CSV), _TEXT),
    Format(open_parquet, ("ParquetInput", "ParquetInputV2", "ParquetInputV3"), (".parquet",)),
    # A model that trained on a service scores files that hold the same rows.
    Format(open_csv, ("KafkaInput", "HiveInput"), ()),
    Format(open_parquet, ("HiveParquetInput",), ()),
    Format(open_mindrecord, ("MindRecordInput",), (".mindrecord",), find_shards),
    Format(open_json_lines, ("JsonLinesInput",), (".jsonl", ".jsonl.gz", ".ndjson")),
    Format(
        open_tfrecord,
        ("TFRecordInput", "BatchTFRecordInput"),
        (".tfrecord", ".tfrecords", ".tfrecord.gz"),
    ),
    Format(open_rtp, ("RTPInput", "HiveRTPInput", *_AS_RTP), _TEXT),
    Format(open_rtp_pairs, ("RTPInputV2",), _TEXT),
    Format(open_criteo, ("CriteoInput",), ()),
]


class Source:
    """Open files, to be read through `windows`. `contents` identifies rows that are in no file."""

    joins = Joins()
    wanted: Collection[str] = ()
    """With side tables, the columns that were asked for. `schema` has only those of the files."""

    def __init__(
        self, name: str, layout: Layout, readers: Sequence[Reader], contents: str = ""
    ) -> None:
        self.name, self._contents = name, contents
        self.layout = layout
        self.schema = readers[0].schema
        self.kept_schema = readers[0].kept_schema
        self._readers = readers
        self._first_splits = [0, *accumulate(reader.split_count for reader in readers)]
        self.split_count = self._first_splits[-1]

    def estimated_rows(self) -> int | None:
        """The rows of one epoch: exact where the format records it, else from the first lines."""
        return sum(reader.estimated_rows for reader in self._readers) or None

    def reads(self, path: str | os.PathLike[str]) -> bool:
        """Whether the path names one of the files."""
        files = (file for reader in self._readers for file in reader.files)
        return os.path.realpath(path) in {os.path.realpath(file.path) for file in files}

    def stamps(self) -> list[tuple[str, int]]:
        """The local files' paths and times, which tell of changes that the fingerprint may miss."""
        files = (file for reader in self._readers for file in reader.files if not file.is_remote)
        return [(file.path, Path(file.path).stat().st_mtime_ns) for file in files]

    @property
    def is_dealt_by_seed(self) -> bool:
        """Whether the seed decides which rows a piece has."""
        return any(isinstance(it, MindRecordSet) and it.split_count > 1 for it in self._readers)

    def can_resume(self, position: Mapping[str, Any]) -> bool:
        """Whether the position was taken on these same files, read in the same way."""
        return (
            position.get("version") == POSITION_VERSION
            and position.get("files") == self.fingerprint
        )

    @cached_property
    def fingerprint(self) -> str:
        """Sizes and bytes, sampled if many, but no names or times, so that data may be moved."""
        layout = self.layout
        form = (layout.separator, layout.with_header, layout.skip_lines, layout.encoding)
        digest = hashlib.sha256((repr((form, self.split_count)) + self._contents).encode())
        files = [file for reader in self._readers for file in reader.files]
        is_small = sum(file.size for file in files) <= _WHOLE_BYTES
        for file in files:
            digest.update(str(file.size).encode())
            starts = (0, file.size // 2, max(file.size - _SAMPLED_BYTES, 0))
            for start in starts[: 1 if is_small else None]:
                digest.update(file.read(start, file.size if is_small else start + _SAMPLED_BYTES))
        return digest.hexdigest()[:32]

    def joined(self, rows: pa.RecordBatch, misses: Misses | None = None) -> pa.RecordBatch:
        """Rows of `schema`, with what side tables add. Windows have that already."""
        return self.joins.filled(rows, self.wanted, misses)

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        index = bisect_right(self._first_splits, split) - 1
        return self._readers[index].pieces(split - self._first_splits[index], seed)


class Place(Protocol):
    """Where rows are, if no list of paths can say it: a table in memory, or a service.

    It is hashable, and making one opens nothing.
    """

    def open(self, request: Request) -> Source: ...


Location = str | Place
"""A string is a comma-separated list of files, globs and folders."""

IN_MEMORY = "memory://"
LENT: ContextVar[Mapping[str, Place]] = ContextVar("lent")
"""The tables that the present call was given, by the paths that stand for them in its config."""


def open_source(
    layout: Layout, location: Location, columns: Collection[str], keep: Collection[str] | None = ()
) -> Source:
    """Open the rows at a location.

    `columns` are converted to their declared types. `keep` are passed through untouched; None
    stands for all the columns of the files. A column of a side table comes with its key.
    """
    if (joins := layout.joins).tables:
        source = open_source(layout.in_files, location, joins.sources(columns), keep)
        source.joins, source.wanted = joins, tuple(columns)
        source.fingerprint += "".join(f"+{table.keyed.checksum:08x}" for table in joins.tables)
        return source
    if isinstance(location, str) and location.startswith(IN_MEMORY):
        if location not in LENT.get({}):
            raise DataError(
                f"{location}: this was a table in memory. Give it again, or give files."
            )
        location = LENT.get()[location]
    if not isinstance(location, str):
        return location.open(_request(layout, columns, keep))
    if plugin := plugin_for(location):
        if not (opened := open_plugin(plugin, location, _request(layout, columns, keep))):
            raise no_rows(location)
        return Source(hide_logins(location), layout, [opened[0]], opened[1])
    refuse_vendor_path(location)
    files = _declared_format(layout, location).find(location)
    if layout.requires_success:
        require_success(location, files)
    return open_files(layout, location, files, columns, keep)


def overridden(layout: Layout, location: Location) -> Layout:
    """For files to be scored: where they have a column of a side table's, theirs is read."""
    if not layout.joins.fields:
        return layout
    names = open_source(layout, location, (), None).kept_schema.names
    try:
        return replace(
            layout, joins=layout.joins.without(match_names([*layout.joins.fields], names))
        )
    except ValueError as error:
        raise DataError(f"{location}: {error}") from None


def refuse_vendor_path(paths: str) -> None:
    if "odps://" in paths and not plugin_for(paths):
        raise ConfigError(
            f"{paths}\n  MaxCompute tables cannot be read. Export the table to a CSV or Parquet "
            "file, and give that as the path (--train_input_path, --eval_input_path). The rest of "
            "the config can stay."
        )


def _request(layout: Layout, columns: Collection[str], keep: Collection[str] | None) -> Request:
    for name in columns:
        if name not in layout.fields:
            raise ConfigError(
                f"data_config.input_fields: {name} is not declared. {suggest(name, layout.fields)}"
            )
    return Request(layout, tuple(dict.fromkeys(columns)), None if keep is None else tuple(keep))


def _declared_format(layout: Layout, paths: str) -> Format:
    # Shards' names end in digits, so a set shows its ending only in the path that names it.
    are_sets = all(part.rstrip("*").endswith(".mindrecord") for part in split_paths(paths))
    input_type = "MindRecordInput" if are_sets else layout.input_type
    return next(form for form in FORMATS if input_type in form.input_types)


def open_files(
    layout: Layout,
    paths: str,
    files: Sequence[File],
    columns: Collection[str],
    keep: Collection[str] | None,
) -> Source:
    declared, request = _declared_format(layout, paths), _request(layout, columns, keep)

    def format_of(file: File) -> Format:
        name = file.path.lower()
        return next((f for f in (declared, *FORMATS) if name.endswith(f.endings)), declared)

    files = [file for file in files if file.size]
    return source_of(paths, request, open_all(files, request, lambda file: format_of(file).open))


def source_of(name: str, request: Request, readers: Sequence[Reader]) -> Source:
    if not (readers := [reader for reader in readers if reader.split_count]):
        raise no_rows(name)
    for reader in readers[1:]:
        _check_alike(readers[0], reader)
    return Source(name, request.layout, readers)


def no_rows(paths: str) -> DataError:
    return DataError(
        f"{paths}: there are no rows. Check the path, and the job that wrote the data."
    )


def _check_alike(first: Reader, other: Reader) -> None:
    for ours, theirs in ((first.schema, other.schema), (first.kept_schema, other.kept_schema)):
        if ours.equals(theirs):
            continue
        types = dict(zip(theirs.names, theirs.types, strict=True))
        for field in ours:
            if types.get(field.name) != field.type:
                raise DataError(
                    f"{other.name}: column {field.name} is {types.get(field.name, 'missing')} "
                    f"here, but {field.type} in {first.name}. Read these files in separate runs, "
                    "or write them alike."
                )
        if extra := [name for name in types if name not in ours.names]:
            raise DataError(
                f"{other.name}: column {extra[0]} is not in {first.name}. "
                "Name the columns to keep, or write the files alike."
            )
