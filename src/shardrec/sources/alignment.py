"""Gives files one schema, although their folders hold some columns, and others come and go."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from shardrec.errors import DataError
from shardrec.sources.cells import Faults, coerce, is_list
from shardrec.sources.reader import Piece, Reader, Request, Rows, batch_of

Constants = Mapping[str, str | None]
"""Columns that are not in a file, each with the one value that its rows take."""


def without(request: Request, names: Constants) -> Request:
    """What is left to ask of the file itself."""

    def others(columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in columns if name not in names)

    fields = {name: field for name, field in request.layout.fields.items() if name not in names}
    keep = None if request.keep is None else others(request.keep)
    return Request(replace(request.layout, fields=fields), others(request.columns), keep)


def aligned(opened: Sequence[tuple[Reader, Constants]], request: Request) -> list[Reader]:
    """A column that is passed through takes its widest type, and is null where a file lacks it."""
    opened = [(reader, constants) for reader, constants in opened if reader.split_count]
    schemas = {id(reader.schema): reader.schema for reader, _ in opened}.values()
    is_whole = all(schema.names == [*request.columns] for schema in schemas)
    if request.keep == () and is_whole and not any(constants for _, constants in opened):
        return [reader for reader, _ in opened]
    converted = {field.name: field.type for reader, _ in opened for field in reader.schema}
    found: dict[str, set[pa.DataType]] = {name: set() for name in request.keep or ()}
    for reader, constants in opened:
        for field in reader.kept_schema:
            found.setdefault(field.name, set()).add(field.type)
        if request.keep is None:
            found |= {name: set() for name in constants if name not in found}
    kept = {name: _widest(types) for name, types in found.items()}
    readers = [_Aligned(*pair, request, converted, kept) for pair in opened]
    return [reader.inner if reader.changes_nothing else reader for reader in readers]


def _widest(types: set[pa.DataType]) -> pa.DataType | None:
    """None if no one type holds them all."""
    schemas = [pa.schema([("", kind)]) for kind in types or [pa.string()]]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


class _Aligned:
    def __init__(
        self,
        inner: Reader,
        constants: Constants,
        request: Request,
        converted: Mapping[str, pa.DataType],
        kept: Mapping[str, pa.DataType | None],
    ) -> None:
        self.inner, self.name, self.files = inner, inner.name, inner.files
        self.split_count, self.estimated_rows = inner.split_count, inner.estimated_rows
        self._constants, self._cells = constants, dict[str, pa.Scalar]()
        for name in constants.keys() & request.columns:
            cell, faults = pa.array([constants[name]], pa.string()), Faults()
            if cell.null_count and is_list(converted.get(name)):
                cell = pa.nulls(1, converted[name])
            self._cells[name] = coerce(cell, request.layout.fields[name], faults)[0]
            if faults:
                raise DataError(f"{self.name}: in a folder's name, {faults[0]}")
        types = {field.name: field.type for field in inner.schema}
        types |= {name: cell.type for name, cell in self._cells.items()}
        self.schema = pa.schema((name, types[name]) for name in request.columns)
        own = {field.name: field.type for field in inner.kept_schema}
        self.kept_schema = pa.schema(
            (name, kind or own.get(name, pa.null())) for name, kind in kept.items()
        )
        self.changes_nothing = (self.schema, self.kept_schema) == (inner.schema, inner.kept_schema)

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        for piece in self.inner.pieces(split, seed):
            yield replace(piece, load=partial(self._load, piece))

    def _load(self, piece: Piece) -> Rows:
        rows = piece.load()
        count, cells, names = len(rows.table), self._cells, self.schema.names
        typed = [pa.repeat(cells[n], count) if n in cells else rows.table[n] for n in names]
        kept = [self._passed(field, rows.kept) for field in self.kept_schema]
        table, passed = batch_of(typed, names, count), batch_of(kept, self.kept_schema.names, count)
        return replace(rows, table=table, kept=passed)

    def _passed(self, field: pa.Field, own: pa.RecordBatch) -> pa.Array:
        try:
            if field.name in own.schema.names:
                return own[field.name].cast(field.type)
            if (value := self._constants.get(field.name)) is None:
                return pa.nulls(len(own), field.type)
            return pa.repeat(pa.scalar(value).cast(field.type), len(own))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise DataError(
                f"{self.name}: column {field.name} does not fit {field.type}, which other files"
                f" have ({error}). Write the files alike."
            ) from None
