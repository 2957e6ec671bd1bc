"""Parquet files. Small row groups are read together, and large ones in slices."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from shardrec.errors import DataError
from shardrec.sources.files import File
from shardrec.sources.formats.parquet_numbers import Footer, NumberReader, footer_size, parse_footer
from shardrec.sources.reader import PIECE_BYTES, Locate, Piece, Request, Rows, Selection, batch_of

_MAGIC = b"PAR1"
_SLICE_BYTES = 4 * PIECE_BYTES
_VALUE_BYTES = 8


class _Split(NamedTuple):
    groups: range
    first_row: int
    rows: int
    size: int


class _Columns(NamedTuple):
    """What files of one schema share."""

    found: pa.Schema
    selection: Selection
    names: list[str]
    schemas: tuple[pa.Schema, pa.Schema]
    numbers: NumberReader | None
    is_final: bool
    """Whether what `numbers` reads needs no converting, unless it has nulls."""

    @classmethod
    def of(cls, found: pa.Schema, request: Request, where: str) -> "_Columns":
        selection = Selection.by_name(request, found.names, where)
        places, fields = selection.places, request.layout.fields
        schemas = selection.schemas(found, request.layout, where)
        numbers = NumberReader.of(found, places)
        is_final = (
            numbers is not None
            and numbers.schema.equals(schemas[0])
            and not (selection.kept or any(fields[it].empty_values for it in selection.columns))
        )
        names = [found.field(place).name for place in places]
        return cls(found, selection, names, schemas, numbers, is_final)


def open_parquet(files: Sequence[File], request: Request) -> list["ParquetFile"]:
    opened: list[ParquetFile] = []
    for file in files:
        opened.append(ParquetFile(file, request, opened[-1] if opened else None))
    return opened


def read_footer(file: File) -> pq.FileMetaData:
    if file.read(0, len(_MAGIC)) != _MAGIC:
        raise DataError(
            f"{file.path}: this is not a Parquet file. "
            "If it is text, name it .csv or set data_config.input_type: CSVInput."
        )
    with file.reading(), file.open() as stream:
        reader = pq.ParquetReader()  # `read_metadata` would also index the columns, in Python.
        reader.open(stream, arrow_extensions_enabled=True)
        return reader.metadata


@lru_cache(maxsize=16)
def _recent_footer(reader: "ParquetFile") -> pq.FileMetaData:
    """Footers are large, so those of a thousand files are not all kept."""
    return read_footer(reader.file)


class ParquetFile:
    def __init__(self, file: File, request: Request, previous: "ParquetFile | None" = None) -> None:
        self.name, self.file, self._layout = file.path, file, request.layout
        self.files: Sequence[File] = [file]
        self._columns: _Columns
        self._form: bytes | None
        small = previous and self._small_footer(previous._columns)
        if previous and small and small.form == previous._form:
            self._columns, self._form = previous._columns, previous._form
            size = max(small.size, small.rows * len(small.chunks) * _VALUE_BYTES)
            self._splits, self.estimated_rows = [_Split(range(1), 0, small.rows, size)], small.rows
        else:
            footer = _recent_footer(self)
            with file.reading():
                found = footer.schema.to_arrow_schema()
                if previous and previous._columns.found.equals(found):
                    self._columns = previous._columns
                else:
                    self._columns, small = _Columns.of(found, request, file.path), None
                self._splits, self.estimated_rows = list(_splits(footer)), footer.num_rows
            self._form = small.form if small else None
        self.schema, self.kept_schema = self._columns.schemas
        self.split_count = len(self._splits)

    def _small_footer(self, columns: _Columns) -> Footer | None:
        """Only a series of like files gets here, so a lone one never waits for the compiler."""
        file = self.file
        if not columns.numbers or file.is_remote or not 8 < file.size <= _SLICE_BYTES:
            return None
        with file.reading(), file.open() as stream:
            size = footer_size(stream.read_at(8, file.size - 8))
            if size > file.size or stream.read_at(len(_MAGIC), 0) != _MAGIC:
                return None
            return parse_footer(stream.read_at(size, file.size - size), len(columns.found))

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        part = self._splits[split]
        if part.size <= _SLICE_BYTES:
            yield Piece(part.size, part.rows, partial(self._load_whole, part))
            return
        first_row = part.first_row
        for batch in self._batches(part, max(part.rows * _SLICE_BYTES // part.size, 1)):
            size = part.size * len(batch) // part.rows
            yield Piece(size, len(batch), partial(self._convert, batch, first_row))
            first_row += len(batch)

    def _batches(self, part: _Split, rows: int) -> Iterator[pa.RecordBatch]:
        # Without a buffer, or with pre-buffering, Arrow reads a row group whole. With one, it
        # takes as much memory as a damaged page claims, so a small group is read without.
        buffer_size = PIECE_BYTES if self.file.is_remote else 64 << 10
        with self.file.reading(), self._naming_large_pages(), self.file.open() as stream:
            parquet = pq.ParquetFile(
                stream,
                metadata=_recent_footer(self),
                buffer_size=buffer_size if part.size > _SLICE_BYTES else 0,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            names = self._columns.names
            is_all = len(names) == len(self._columns.found)
            wanted, found = None if is_all else names, 0
            for batch in parquet.iter_batches(rows, part.groups, wanted, use_threads=False):
                found += len(batch)
                yield batch if is_all else batch.select(names)
            if found != part.rows:  # Arrow passes over a page whose type it does not know.
                raise pa.ArrowInvalid(f"found {found:,} rows where its footer lists {part.rows:,}")

    @contextmanager
    def _naming_large_pages(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowMemoryError as error:
            raise DataError(
                f"{self.name}: a page needs more memory than there is ({error}). If the file is "
                "damaged, copy it again. If not, write it with smaller pages."
            ) from None

    def _load_whole(self, part: _Split) -> Rows:
        numbers, file = self._columns.numbers, self.file
        if self._form and numbers and (read := numbers.read(file.read(0, file.size))):
            batch, nulls = read
            if nulls or not self._columns.is_final:
                return self._convert(batch, 0)
            return Rows(batch, batch_of([], [], len(batch)), {}, self._locator(0))
        first, *more = self._batches(part, part.rows)
        return self._convert(pa.concat_batches([first, *more]) if more else first, part.first_row)

    def _convert(self, batch: pa.RecordBatch, first_row: int) -> Rows:
        return self._columns.selection.rows(batch, self._layout, self._locator(first_row))

    def _locator(self, first_row: int) -> Locate:
        name = self.name
        return lambda row: f"{name}, row {first_row + row + 1}"


def _splits(footer: pq.FileMetaData) -> Iterator[_Split]:
    start = first_row = rows = size = 0
    for index in range(footer.num_row_groups):
        group = footer.row_group(index)
        if not 0 <= group.num_rows < 2**48:
            raise pa.ArrowInvalid(f"its footer gives a row group {group.num_rows:,} rows")
        rows += group.num_rows
        # The recorded size is that of dictionary codes, far below that of the values.
        size += max(group.total_byte_size, group.num_rows * footer.num_columns * _VALUE_BYTES)
        if rows and (size >= PIECE_BYTES or index + 1 == footer.num_row_groups):
            yield _Split(range(start, index + 1), first_row, rows, size)
            start, first_row, rows, size = index + 1, first_row + rows, 0, 0
