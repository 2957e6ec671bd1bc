"""A Hive table as rows. The server says where its files are, and those are read directly."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError
from shardrec.sources.cells import Faults, Field
from shardrec.sources.files import File, files_in
from shardrec.sources.formats.csv_file import CsvFile
from shardrec.sources.formats.parquet_file import ParquetFile
from shardrec.sources.formats.rtp import unpack
from shardrec.sources.hive.catalog import HOW_TO_COPY, Server, Storage, TableName, session, storages
from shardrec.sources.layout import Layout
from shardrec.sources.names import match_names
from shardrec.sources.reader import Piece, Reader, Request, Rows, Selection, batch_of
from shardrec.sources.source import Source, source_of

if TYPE_CHECKING:
    from shardrec.config.ledger import View

logger = logging.getLogger("shardrec")


@dataclass(frozen=True)
class HiveTable:
    server: Server
    name: TableName

    @classmethod
    def from_config(cls, hive: View) -> HiveTable:
        if not 0 < hive.port < 2**16:
            raise hive.error(f"{hive.port} is not a port.", "port")
        text = hive.require("table_name")
        try:
            name = TableName.parse(text, hive.database)
        except ValueError as error:
            to_files = f"To read files, replace {hive.path} with {hive.path[5:]}_path."
            raise hive.error(f"{error} {to_files}", "table_name") from None
        return cls(Server(hive.require("host"), hive.port, hive.username), name)

    def __str__(self) -> str:
        return str(self.name)

    def columns(self) -> list[str]:
        return list(self._stored()[0][0].columns)

    def _stored(self) -> list[tuple[Storage, list[File]]]:
        with session(self.server) as query:
            found = [(one, files_in(one.location)) for one in storages(query, self.name)]
        if empty := [storage.location for storage, files in found if not files]:
            cause = f"{self.name}: no file can be seen from here in {empty[0]}"
            if len(empty) == len(found):
                raise DataError(f"{cause}. Fill the table, or give this machine access to it.")
            logger.warning("%s (%d of %d partitions).", cause, len(empty), len(found))
        return found

    def open(self, request: Request) -> Source:
        readers = [
            _HiveFile(file, storage, request, str(self.name))
            for storage, files in self._stored()
            for file in files
            if file.size
        ]
        return source_of(str(self.name), request, readers)


def table_or_files(root: View, path: str) -> HiveTable | str:
    """As in EasyRec, beside a Hive input a sampler's `db.table` is a table of that server."""
    is_table = re.fullmatch(r"\w+\.\w+(/\w+=[^/,]+)*", path) and not Path(path).exists()
    if not (is_table and root.raw.WhichOneof("train_path") == "hive_train_input"):
        return path
    return replace(HiveTable.from_config(root.hive_train_input), name=TableName.parse(path, ""))


def _delimiter(storage: Storage, default: str, *names: str) -> str:
    """As Hive reads it: the number of a byte, or else the first character."""
    text = next((storage.settings[name] for name in names if storage.settings.get(name)), default)
    return chr(int(text)) if re.fullmatch("[0-9]{1,3}", text) and int(text) < 128 else text[0]


def _open_stored(file: File, storage: Storage, names: Sequence[str], table: str) -> Reader:
    """A reader that passes the named columns through as they are stored."""
    settings = storage.settings
    if "parquet" in storage.serde.lower():
        return ParquetFile(file, Request(Layout({}), (), tuple(names)))
    is_text = storage.serde.endswith("LazySimpleSerDe")
    if not (is_text and settings.get("inputformat", "").endswith(".TextInputFormat")):
        form = settings.get("inputformat", "") if is_text else storage.serde
        raise DataError(f"{table}: only text and Parquet are read, not {form}. {HOW_TO_COPY}")
    for name in ("escape.delim", "skip.footer.line.count"):
        if settings.get(name, "0") != "0":
            raise DataError(f"{table}: text with {name} is not read. {HOW_TO_COPY}")
    for name in names:
        if re.match("(array<)?(map|struct|uniontype)<|array<array<", kind := storage.columns[name]):
            raise DataError(f"{table}: column {name} is a {kind}. Flatten it.")
    layout = Layout(
        {name: Field(name, pa.string(), "") for name in storage.columns},
        input_type="CSVInputEx",  # To Hive, quotes are text.
        separator=_delimiter(storage, "1", "field.delim", "serialization.format"),
        encoding=settings.get("serialization.encoding", "utf-8"),
        skip_lines=int(settings.get("skip.header.line.count", 0)),
    )
    return CsvFile(file, Request(layout, (), tuple(names)))


def _packed_column(layout: Layout, found: Sequence[str], table: str) -> tuple[str, list[Field]]:
    """The last of `selected_cols` holds each field that is not among the others."""
    *plain, packed = layout.selected_cols or (*layout.labels, found[-1])
    if packed.lower() not in found:
        raise DataError(
            f"{table}: there is no column {packed}, which data_config.selected_cols names. "
            f"Choose from: {', '.join(found)}."
        )
    others = {name.lower() for name in plain}
    return packed.lower(), [f for f in layout.fields.values() if f.name.lower() not in others]


class _HiveFile:
    """The rows that a query would give: with the partition's columns, nulls and arrays."""

    def __init__(self, file: File, storage: Storage, request: Request, table: str) -> None:
        self.name, self._storage, self._layout = file.path, storage, request.layout
        self.files: Sequence[File] = [file]
        found = [*storage.columns, *storage.partition]
        self._packed, self._inside = "", list[Field]()
        if self._layout.input_type == "HiveRTPInput":
            self._packed, self._inside = _packed_column(self._layout, list(storage.columns), table)
        inside = {field.name for field in self._inside}
        self._unpacked = [name for name in request.columns if name in inside]
        plain = tuple(name for name in request.columns if name not in inside)
        self._selection = Selection.by_name(replace(request, columns=plain), found, table)
        self._names = [found[place] for place in self._selection.places]
        read = [name for name in found if name in storage.columns and name in self._names]
        read += [self._packed] if self._packed and self._packed not in read else []
        self._stored = _open_stored(file, storage, read or found[:1], table)
        self.split_count = self._stored.split_count
        self.estimated_rows = self._stored.estimated_rows
        self._order = list(request.columns)
        if self.split_count:
            empty = pa.RecordBatch.from_pylist([], self._stored.kept_schema)
            types = {name: self._column(name, empty).type for name in self._names}
            schema = pa.schema((name, types.get(name, pa.null())) for name in found)
            typed, self.kept_schema = self._selection.schemas(schema, self._layout, table)
            fields = [*typed, *(pa.field(field.name, field.type) for field in self._inside)]
            places = match_names(self._order, [field.name for field in fields])
            self.schema = pa.schema(fields[place] for place in places.values())

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        for piece in self._stored.pieces(split, seed):
            yield replace(piece, load=partial(self._load, piece))

    def _load(self, piece: Piece) -> Rows:
        stored = piece.load()
        columns = [self._column(name, stored.kept) for name in self._names]
        batch = batch_of(columns, self._names, len(stored.kept))
        rows = self._selection.rows(batch, self._layout, stored.locate)
        typed = dict(zip(rows.table.schema.names, rows.table.columns, strict=True))
        faults: Faults = rows.faults | stored.faults
        if self._packed:
            packed = self._column(self._packed, stored.kept)
            typed |= unpack(packed, self._inside, self._layout.separator, self._unpacked, faults)
        table = batch_of([typed[name] for name in self._order], self._order, len(batch))
        return replace(rows, table=table, faults=faults)

    def _column(self, name: str, stored: pa.RecordBatch) -> pa.Array:
        storage = self._storage
        if name in storage.partition:
            return pa.repeat(pa.scalar(storage.partition[name], pa.string()), len(stored))
        if isinstance(self._stored, ParquetFile):
            return stored[name]
        column = self._with_nulls(stored[name])
        if not storage.columns[name].startswith("array<"):
            return column
        # Hive 2 misspells the setting.
        between = _delimiter(storage, "2", "collection.delim", "colelction.delim")
        items = pc.split_pattern(pc.if_else(pc.equal(column, ""), None, column), between)
        return pa.ListArray.from_arrays(items.offsets, self._with_nulls(items.values))

    def _with_nulls(self, text: pa.Array) -> pa.Array:
        is_null = pc.equal(text, self._storage.settings.get("serialization.null.format", "\\N"))
        return pc.if_else(is_null, None, text) if is_null.true_count else text
