"""What a file format provides. A file has splits, which can be read in any order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError, suggest
from shardrec.sources.cells import Faults, coerce, typed_as
from shardrec.sources.files import File
from shardrec.sources.layout import Layout
from shardrec.sources.names import match_names
from shardrec.sources.ordinary_types import ordinary, ordinary_type

PIECE_BYTES = 1 << 20
_OR_DEFAULT = "\n  If some files rightly lack it, set allow_missing: true on its input field."

Locate = Callable[[int], str]
"""Says where a row came from. It may be slow, and it must not keep the rows alive."""


@dataclass(frozen=True)
class Request:
    """The columns to convert, and those to pass through (None: all of the file's)."""

    layout: Layout
    columns: tuple[str, ...]
    keep: tuple[str, ...] | None


@dataclass(frozen=True)
class Rows:
    """Typed rows, with the same rows of the columns passed through. Faulty rows are among them."""

    table: pa.RecordBatch
    kept: pa.RecordBatch
    faults: Faults
    locate: Locate
    blank: int = 0  # Rows of separators alone, already left out.
    numbers: np.ndarray | None = None  # The rows' places, if a piece's rows depend on the seed.


@dataclass(frozen=True)
class Piece:
    """About PIECE_BYTES of input that any thread can load. Its measures are estimates."""

    size: int
    rows: int
    load: Callable[[], Rows]


class Reader(Protocol):
    """One file of some format. Making it checks whatever is cheap to check."""

    name: str
    files: Sequence[File]
    schema: pa.Schema
    kept_schema: pa.Schema
    split_count: int
    estimated_rows: int

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        """The pieces of a split. A format with random access may deal rows out by the seed."""


def batch_of(columns: Sequence[pa.Array], names: Sequence[str], rows: int) -> pa.RecordBatch:
    """A record batch that has the right length even with no columns."""
    if columns:
        return pa.RecordBatch.from_arrays(columns, names=names)
    return pa.RecordBatch.from_arrays([pa.nulls(rows)], names=[""]).select([])


@dataclass(frozen=True)
class Selection:
    """The places in a file of the columns to convert, and of those to pass through."""

    columns: dict[str, int]
    kept: dict[str, int]

    @classmethod
    def by_name(cls, request: Request, found: Sequence[str], where: str) -> "Selection":
        wanted = list(dict.fromkeys([*request.columns, *(request.keep or ())]))
        try:
            places = match_names(wanted, found)
        except ValueError as error:
            raise DataError(f"{where}: {error}") from None
        if missing := [name for name in wanted if name not in places]:
            more = f" (nor {', '.join(missing[1:6])})" if missing[1:] else ""
            hint, layout = suggest(missing[0], found), request.layout
            if where.lower().endswith(".parquet") and missing[0] not in layout.labels:
                hint += _OR_DEFAULT * (missing[0] in request.columns)
            raise DataError(f"{where}: there is no column {missing[0]}{more}. {hint}")
        columns = {name: places[name] for name in request.columns}
        if request.keep is not None:
            return cls(columns, {name: places[name] for name in request.keep})
        declared = {place: name for name, place in columns.items()}
        kept: dict[str, int] = {}
        for place, name in enumerate(found):
            name = declared.get(place, name)
            kept[f"{name}_{place + 1}" if name in kept else name] = place
        return cls(columns, kept)

    @property
    def places(self) -> list[int]:
        return sorted({*self.columns.values(), *self.kept.values()})

    def schemas(self, found: pa.Schema, layout: Layout, where: str) -> tuple[pa.Schema, pa.Schema]:
        """The schemas of the converted and the kept columns of a file that has types."""
        types = found.types
        try:
            typed = [(n, typed_as(types[at], layout.fields[n])) for n, at in self.columns.items()]
        except ValueError as error:
            raise DataError(f"{where}: {error}") from None
        kept = [(name, ordinary_type(types[at])) for name, at in self.kept.items()]
        return pa.schema(typed), pa.schema(kept)

    def rows(self, batch: pa.RecordBatch, layout: Layout, locate: Locate) -> Rows:
        """Convert a batch whose columns are those at `places`."""
        found = dict(zip(self.places, batch.columns, strict=True))
        faults: Faults = {}
        typed = [
            coerce(found[at], layout.fields[name], faults) for name, at in self.columns.items()
        ]
        table = batch_of(typed, list(self.columns), len(batch))
        kept = [ordinary(found[at]) for at in self.kept.values()]
        return Rows(table, batch_of(kept, list(self.kept), len(batch)), faults, locate)


def take(batch: pa.RecordBatch, rows: np.ndarray | slice) -> pa.RecordBatch:
    if isinstance(rows, slice):
        return batch[rows]
    return batch.take(rows) if batch.num_columns else batch_of([], [], len(rows))
