"""A bounded sample of a source's rows, taken apart from any stream."""

from collections import deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardrec.sources.reader import PIECE_BYTES, Piece
from shardrec.sources.source import Source

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_MOST_PIECES = 64


class Spread:
    """The sound rows of pieces from all over a source, up to `most_bytes` if that is given.

    Side tables are not yet joined, so that the caller can do that for just the rows that it keeps.
    """

    def __init__(self, source: Source, most_bytes: int | None = 8 * PIECE_BYTES) -> None:
        self._source, self._most_bytes = source, most_bytes
        self.is_whole = True
        """Whether every row was read."""
        self.rows = 0
        """The source's, estimated unless it was read whole. Both are set once the pass ends."""
        self.first_fault = ""
        """The first bad row that was left out, unless `ignore_error` allows that."""

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        size = expected = 0
        for count, piece in enumerate(self._pieces()):
            if self._most_bytes and (size >= self._most_bytes or count == _MOST_PIECES):
                self.is_whole = False
                # The reader's estimate is from the first lines, and these rows correct it.
                self.rows = self.rows * (self._source.estimated_rows() or 0) // max(expected, 1)
                return
            loaded = piece.load()
            if loaded.faults and not (self.first_fault or self._source.layout.ignore_error):
                row = min(loaded.faults)
                self.first_fault = f"{loaded.locate(row)}: {loaded.faults[row]}"
            table = without(loaded.table, list(loaded.faults))
            size, expected = size + piece.size, expected + piece.rows
            self.rows += len(table)
            if len(table):
                yield table

    def _pieces(self) -> Iterator[Piece]:
        """Any number of the first splits in this order lie evenly over the source."""
        order = np.argsort(np.arange(self._source.split_count) * _GOLDEN_RATIO % 1).tolist()
        turns = deque(self._source.pieces(split, 0) for split in order)
        while turns:
            if piece := next(turns[0], None):
                yield piece
                turns.rotate(-bool(self._most_bytes))  # A whole pass has one split open at a time.
            else:
                turns.popleft()


def without(table: pa.RecordBatch, rows: list[int]) -> pa.RecordBatch:
    return table.take(np.delete(np.arange(len(table)), rows)) if rows else table


class Reservoir:
    """Keeps a uniform sample of the rows that it is given: those that draw the lowest lots."""

    def __init__(self, size: int) -> None:
        self._size, self._random, self._bar = size, np.random.default_rng(0), 1.0
        self._parts: list[tuple[pa.RecordBatch, np.ndarray, np.ndarray]] = []
        self._added = 0

    def add(self, table: pa.RecordBatch) -> None:
        lots = self._random.random(len(table))
        kept = np.flatnonzero(lots < self._bar)
        table = table.take(kept) if len(kept) < len(table) else table
        self._parts.append((table, lots[kept], np.full(len(kept), self._added)))
        self._added += 1
        if sum(len(part[0]) for part in self._parts) > 4 * self._size:
            self.rows()

    def rows(self) -> tuple[pa.RecordBatch, np.ndarray]:
        """In random order, each with the number of the table that it came in."""
        tables, lots, origins = zip(*self._parts, strict=True)
        drawn = np.concatenate(lots)
        kept = np.argsort(drawn)[: self._size]
        table, origin = pa.concat_batches(tables).take(kept), np.concatenate(origins)[kept]
        self._parts = [(table, drawn[kept], origin)]
        self._bar = drawn[kept[-1]] if len(kept) == self._size else 1.0
        return table, origin
