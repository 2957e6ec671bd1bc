"""Reading files that have no schema, since each record names its own values.

Which columns there are, and which of them hold lists, is settled by the first piece of the first
file. The config's `input_dim` overrules that.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import pyarrow as pa

from shardrec.errors import DataError, suggest
from shardrec.kernels.named_values import LISTED, TWICE
from shardrec.sources.cells import TYPES, Faults, Field, coerce
from shardrec.sources.files import File
from shardrec.sources.formats.named_values import Cells, Scan, blame
from shardrec.sources.names import fold
from shardrec.sources.reader import Piece, Request, Rows, batch_of


class Part(NamedTuple):
    size: int
    scan: Callable[[], Scan]


class Scanned(Protocol):
    """One file of such a format. `size` is about that of its records once unpacked."""

    file: File
    size: int
    split_count: int

    def parts(self, split: int) -> Iterator[Part]: ...

    def decode(self, cells: Cells, name: str, faults: Faults) -> tuple[Cells, pa.Array]:
        """The cells as they count in this format, and their values in any type."""


def scans(file: Scanned) -> Iterator[Scan]:
    """A whole file, in which a bad row is an error."""
    for split in range(file.split_count):
        for part in file.parts(split):
            scan = part.scan()
            refuse(scan, scan.faults)
            yield scan


def refuse(scan: Scan, faults: Faults) -> None:
    if faults:
        raise DataError(f"{scan.locate(min(faults))}: {faults[min(faults)]}")


def open_named(files: Sequence[Scanned], request: Request) -> list["NamedRows"]:
    for first, file in enumerate(files):
        for part in (part for split in range(file.split_count) for part in file.parts(split)):
            if (sample := part.scan()).rows:
                shape = _Shape(file, sample, request)
                return [NamedRows(one, shape, part.size / sample.rows) for one in files[first:]]
    return []


class _Shape:
    """Makes rows of one schema from any scan."""

    def __init__(self, file: Scanned, sample: Scan, request: Request) -> None:
        if not sample.names:
            refuse(sample, sample.faults)
        layout = request.layout
        self._fields = [layout.fields[name] for name in request.columns]
        declared = {fold(name): name for name in request.columns if name not in sample.names}
        every = [declared.get(fold(name), name) for name in sample.names]
        keep = list(dict.fromkeys(every if request.keep is None else request.keep))
        self._names = list(dict.fromkeys([*request.columns, *keep]))
        found = dict(zip(self._names, sample.cells(self._names), strict=True))
        _check_present(found, request, sample, file.file.path)

        self._lists, self._kept = set(layout.list_fields), list[Field]()
        self._bracketed = {name for name, cells in found.items() if cells.mark & LISTED}
        for name, cells in found.items():
            cells, values = file.decode(cells, name, {})
            if cells.mark & LISTED or cells.counts.max() > 1:
                self._lists.add(name)
            if name in keep:
                self._kept.append(_as_found(name, values))
        self._kept.sort(key=lambda field: keep.index(field.name))
        self.schema, self.kept_schema = self._schema(self._fields), self._schema(self._kept)

    def _schema(self, fields: Sequence[Field]) -> pa.Schema:
        return pa.schema(
            (field.name, pa.list_(field.type) if field.name in self._lists else field.type)
            for field in fields
        )

    def rows(self, file: Scanned, part: Part) -> Rows:
        scan = part.scan()
        faults, columns = dict(scan.faults), {}
        for name, cells in zip(self._names, scan.cells(self._names), strict=True):
            columns[name] = self._column(name, *file.decode(cells, name, faults), faults)

        def batch(fields: Sequence[Field]) -> pa.RecordBatch:
            typed = [_typed(columns[field.name], field, faults) for field in fields]
            return batch_of(typed, [field.name for field in fields], scan.rows)

        return Rows(batch(self._fields), batch(self._kept), faults, scan.locate)

    def _column(self, name: str, cells: Cells, values: pa.Array, faults: Faults) -> pa.Array:
        if cells.mark & TWICE:
            blame(cells.marks & TWICE, f"field {name} is given twice. Remove one.", faults)
        if name in self._bracketed:  # Text such as "a|b" would pass for a list of one.
            blame_unlisted(cells, name, faults)
        if name in self._lists:
            return cells.as_lists(values)
        if cells.counts.max(initial=0) > 1:
            cause = (
                f"field {name} holds a list here, but single values in the first rows. "
                "To read it as lists, set its input_dim above 1."
            )
            blame(cells.counts > 1, cause, faults)
        return cells.as_single(values)


def blame_unlisted(cells: Cells, name: str, faults: Faults) -> None:
    cause = f"field {name}: other rows hold lists, so this one must too."
    blame((cells.counts > 0) & (cells.marks & LISTED == 0), cause, faults)


def _as_found(name: str, values: pa.Array) -> Field:
    """A field that holds a column which is only passed through."""
    if values.type != pa.binary():
        return Field(name, values.type, None)
    try:
        values.cast(pa.string())
    except pa.ArrowInvalid:
        return Field(name, pa.binary(), None)
    return Field(name, pa.string(), "")


def _typed(column: pa.Array, field: Field, faults: Faults) -> pa.Array:
    if field.type in TYPES.values():
        return coerce(column, field, faults)
    kind = pa.list_(field.type) if pa.types.is_list(column.type) else field.type
    if column.type != kind:  # Numbers where the first rows had bytes pass through as text.
        column = coerce(column, Field(field.name, pa.string(), ""), faults)
    return column.cast(kind)


def _check_present(found: dict[str, Cells], request: Request, sample: Scan, where: str) -> None:
    """A record may leave a value out, but a name that none of so many has is likely misspelt."""
    absent = [name for name, cells in found.items() if not cells.mark]
    needed = {*request.layout.labels, *(request.keep or ())}
    for name in absent:
        if name in needed or len(absent) == len(found):
            raise DataError(
                f"{where}: there is no column {name} in the first {sample.rows:,} rows. "
                + suggest(name, sample.names)
            )
    if absent:
        logging.getLogger("shardrec").warning(
            "%s: the first %d rows lack %s. A row that lacks a field gets its default.",
            where,
            sample.rows,
            ", ".join(absent),
        )


class NamedRows:
    def __init__(self, file: Scanned, shape: _Shape, row_bytes: float) -> None:
        self._file, self._shape, self._row_bytes = file, shape, row_bytes
        self.name = file.file.path
        self.files: Sequence[File] = [file.file]
        self.schema, self.kept_schema = shape.schema, shape.kept_schema
        self.split_count = file.split_count
        self.estimated_rows = round(file.size / row_bytes)

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        for part in self._file.parts(split):
            rows = round(part.size / self._row_bytes)
            yield Piece(part.size, rows, partial(self._shape.rows, self._file, part))
