"""One stream for many ranks. Each parses a part of the input, and they deal the rows out.

Every rank orders and batches the whole stream, but as serial numbers that stand in for the rows.
So N ranks see exactly the batches of one process with N times their batch size, and have one
position, which any other number of ranks can resume from.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.cluster.ranks import Ranks
from shardrec.errors import DataError
from shardrec.sources.blocks import Blocks, Cursor, Shuffle
from shardrec.sources.reader import Locate, Piece, Rows, batch_of, take
from shardrec.sources.source import Source
from shardrec.sources.window import Position, Window

SERIALS, NO_COLUMNS = pa.schema([("serial", pa.int64())]), pa.schema([])


def to_parcel(batches: Sequence[pa.RecordBatch]) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    if batches:
        with pa.ipc.new_stream(sink, batches[0].schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    return sink.getvalue()


def from_parcel(parcel: np.ndarray) -> list[pa.RecordBatch]:
    return list(pa.ipc.open_stream(pa.py_buffer(parcel))) if len(parcel) else []


def rank_of_rows(count: int, batch_size: int, ranks: int) -> np.ndarray:
    """Who gets each of so many rows: the ranks take a batch each, in turn."""
    return (np.arange(count) // batch_size % ranks).astype(np.uint16)


def reunited(own: pa.RecordBatch, batch_size: int, ranks: Ranks) -> pa.RecordBatch:
    """From a row for each that a window dealt to each rank, give the leader all, in order."""
    parcels = ranks.collect(to_parcel([part]) for part in [own] if len(part))
    if not (others := [part for parcel in parcels for part in from_parcel(parcel)]):
        return own
    rows = pa.concat_batches([own, *others])
    dealt = np.argsort(rank_of_rows(len(rows), batch_size, ranks.size), kind="stable")
    return rows.take(np.argsort(dealt))


@dataclass(frozen=True)
class _Hand(Window):
    """This rank's rows of a window. It may have none for the stream's last step."""

    _whole: Window
    _places: np.ndarray  # For each row of `table`, its place in the whole window's order.

    @property
    def total(self) -> int:
        return self._whole.total

    def locate(self, row: int) -> str:
        return self._whole.locate(int(self._whole.order[self._places[row]]))

    def position(self, used: int) -> Position:
        return self._whole.position(used)


class _Lot(NamedTuple):
    """Serial numbers that were given out together, and by its first, each part that is here."""

    serials: range
    parts: dict[int, Rows]


class Dealer:
    def __init__(self, source: Source, ranks: Ranks, batch_size: int) -> None:
        self.ranks, self._batch_size = ranks, batch_size
        self._schema, self._kept_schema = source.schema, source.kept_schema
        self._lots, self._next = deque[_Lot](), 0

    def number(self, parts: Sequence[Rows | None], locators: Sequence[Locate]) -> list[Rows]:
        """Stand-ins for parts of the input, each of which one rank has read and others have not.

        They must be dealt before those of any later call.
        """
        own = [
            (
                index,
                len(part.table),
                [(int(row), why) for row, why in part.faults.items()],
                part.blank,
            )
            for index, part in enumerate(parts)
            if part
        ]
        first, held, stand_ins = self._next, {}, []
        described = sorted(entry for theirs in self.ranks.gather(own) for entry in theirs)
        for (_, count, faults, blank), part, locate in zip(described, parts, locators, strict=True):
            if part:
                held[self._next] = part
            serials = pa.record_batch([np.arange(self._next, self._next + count)], SERIALS)
            stand_ins.append(Rows(serials, batch_of([], [], count), dict(faults), locate, blank))
            self._next += count
        self._lots.append(_Lot(range(first, self._next), held))
        return stand_ins

    def deal(self, whole: Window) -> Window:
        """From a window of stand-ins, this rank's real rows."""
        ranks, serials = self.ranks, whole.table.column(0).to_numpy()[whole.order]
        least, outgoing = serials.min(), [list[pa.RecordBatch]() for _ in range(ranks.size)]
        while self._lots[0].serials.stop <= least:
            self._lots.popleft()
        for rank, rows in self._sorted_out(serials):
            outgoing[rank].append(rows)
        own, outgoing[ranks.rank] = outgoing[ranks.rank], []
        for parcel in ranks.exchange(list(map(to_parcel, outgoing)), "input"):
            own += from_parcel(parcel)
        fields = [*self._schema, *self._kept_schema]
        if own:
            *columns, places = map(pa.concat_arrays, zip(*(b.columns for b in own), strict=True))
        else:
            *columns, places = *(pa.array([], field.type) for field in fields), pa.array([], "i8")
        width, count, places = len(self._schema), len(places), places.to_numpy()
        table = batch_of(columns[:width], self._schema.names, count)
        kept = batch_of(columns[width:], self._kept_schema.names, count)
        order = np.argsort(places)
        if len(serials) == len(whole.table) and (np.diff(whole.order) == 1).all():
            # As for one process, an unshuffled window's table is exactly the rows to use.
            table, kept, places = take(table, order), take(kept, order), places[order]
            order = np.arange(count)
        return _Hand(table, kept, order, whole, places)

    def _sorted_out(self, serials: np.ndarray) -> Iterator[tuple[int, pa.RecordBatch]]:
        """The wanted rows of each part by their ranks, with their places as a last column."""
        base, size = self._lots[0].serials.start, self.ranks.size
        place_of = np.full(self._next - base, -1)
        place_of[serials - base] = np.arange(len(serials))
        rank_at = rank_of_rows(len(serials), self._batch_size, size)
        for first, part in (entry for lot in self._lots for entry in lot.parts.items()):
            places = place_of[first - base :][: len(part.table)]
            if not len(rows := np.flatnonzero(places >= 0)):
                continue
            rows = rows[np.argsort(rank_at[places[rows]], kind="stable")]
            columns = part.table.select(self._schema.names).columns
            columns += [*part.kept.select(self._kept_schema.names).columns, pa.array(places)]
            wanted = pa.record_batch(columns, list(map(str, range(len(columns))))).take(rows)
            bounds = np.searchsorted(rank_at[places[rows]], np.arange(size + 1)).tolist()
            for rank in np.flatnonzero(np.diff(bounds)).tolist():
                yield rank, wanted[bounds[rank] : bounds[rank + 1]]


class SharedBlocks(Blocks):
    """Reads this rank's part of the pieces, and gives stand-ins for them all."""

    def __init__(self, source: Source, shuffle: Shuffle, cursor: Cursor, dealer: Dealer) -> None:
        if len(set(dealer.ranks.gather(source.fingerprint))) > 1:
            raise DataError(
                f"{source.name}: the ranks found different files. Give every rank all of the"
                " input, and they will divide it."
            )
        super().__init__(source, shuffle, cursor)
        self._dealer, self._ready = dealer, deque[tuple[list[Rows], Cursor]]()

    def read(self, pool: Executor, load: Callable[[Piece], Rows]) -> Iterable[Rows]:
        if not self._ready:
            self._read_ahead(pool, load)
        parts, self.cursor = self._ready.popleft()
        return parts

    def _read_ahead(self, pool: Executor, load: Callable[[Piece], Rows]) -> None:
        """As many blocks of the epoch as give every rank a piece."""
        ranks, epoch, pieces, blocks = self._dealer.ranks, self.cursor.epoch, list[Piece](), []
        while len(pieces) < ranks.size and self.cursor.epoch == epoch:
            pieces += (block := self.take())
            blocks.append((len(block), self.cursor))
        parts: list[Rows | None] = [None] * len(pieces)
        own = slice(ranks.rank, None, ranks.size)
        parts[own] = pool.map(load, pieces[own])
        stand_ins = iter(self._dealer.number(parts, list(map(_locator, pieces))))
        self._ready.extend((list(islice(stand_ins, count)), end) for count, end in blocks)


def _locator(piece: Piece) -> Locate:
    """Any rank may have to name a row, and then reads its piece to do so."""
    find = cache(lambda: piece.load().locate)
    return lambda row: find()(row)
