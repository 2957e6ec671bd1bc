"""Rows that come as Arrow batches, and from no file: a table in memory, or a user's own source."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from shardrec.errors import DataError
from shardrec.sources.files import File
from shardrec.sources.reader import PIECE_BYTES, Piece, Request, Rows, Selection, batch_of

_SAMPLED_ROWS = 16


def sliced(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, in batches of about a piece's size or less."""
    for batch in batches:
        rows = max(len(batch) * PIECE_BYTES // max(batch.nbytes, 1), 1)
        yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))


def digest_of(rows: int, samples: Iterable[pa.RecordBatch]) -> str:
    """Tells one data set from another, as sizes and sampled bytes do for files."""
    seen = [(batch[:_SAMPLED_ROWS].to_pydict(), len(batch)) for batch in samples]
    return hashlib.sha256(repr((rows, seen)).encode()).hexdigest()[:32]


class ArrowBatches:
    """`read` gives a split's batches, the same ones each time, and the number of its first row."""

    def __init__(
        self,
        name: str,
        request: Request,
        found: pa.Schema,
        read: Callable[[int], tuple[int, Iterable[pa.RecordBatch]]],
        split_count: int,
        rows: int,
    ) -> None:
        self.name, self.split_count, self.estimated_rows = name, split_count, rows
        self.files: Sequence[File] = []
        self._layout, self._found, self._read = request.layout, found, read
        self._selection = Selection.by_name(request, found.names, name)
        self.schema, self.kept_schema = self._selection.schemas(found, request.layout, name)

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        first_row, batches = self._read(split)
        for batch in batches:
            if not batch.schema.equals(self._found):
                raise DataError(
                    f"{self.name}, row {first_row + 1}: the columns or their types change here. "
                    "Give every batch the same schema."
                )
            yield Piece(batch.nbytes, len(batch), partial(self._convert, batch, first_row))
            first_row += len(batch)

    def _convert(self, batch: pa.RecordBatch, first_row: int) -> Rows:
        places, name = self._selection.places, self.name
        chosen = batch.select(places) if places else batch_of([], [], len(batch))
        return self._selection.rows(
            chosen, self._layout, lambda row: f"{name}, row {first_row + row + 1}"
        )
