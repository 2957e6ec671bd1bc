"""A source as a stream of windows, each good for a whole number of batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.cluster.ranks import ALONE, Ranks
from shardrec.errors import DataError, InputError
from shardrec.sources.blocks import Blocks, Cursor, Shuffle
from shardrec.sources.cells import Faults
from shardrec.sources.dealing import NO_COLUMNS, SERIALS, Dealer, SharedBlocks
from shardrec.sources.reader import Piece, Rows, batch_of, take
from shardrec.sources.side_tables.joined_windows import joining
from shardrec.sources.skipping import Tally
from shardrec.sources.source import POSITION_VERSION, Source
from shardrec.sources.window import Position, Window

_SHORT_ROWS = 2048  # Below it, a Python object for each column costs more than threads gain.

Stop = Callable[[], bool]
"""Asked again and again while a live source waits: whether to give up."""

Screen = Callable[[pa.RecordBatch], Faults]
"""Finds the rows that the reader of a stream could not use."""


class _Stretch(NamedTuple):
    """`length` consecutive entries of an order, the first of which is at `start`."""

    start: Position
    length: int

    def after(self, used: int) -> "_Stretch":
        return _Stretch({**self.start, "used": self.start["used"] + used}, self.length - used)


class LiveSource(Source, ABC):
    """Rows that keep arriving. They have no splits, and so no epochs and no shuffle."""

    fingerprint = ""

    def estimated_rows(self) -> None:
        return None

    @abstractmethod
    def windows(
        self,
        batch_size: int,
        endless: bool,
        start: Position | None,
        stop: Stop | None,
        screen: Screen | None,
        dealer: Dealer | None,
    ) -> Iterator[Window]:
        """The rows that are there now, or if `endless`, all that come until `stop` is true.

        With a `dealer`, they are its stand-ins.
        """


@dataclass(frozen=True)
class _Block(Window):
    _locators: np.ndarray = field(repr=False)  # For each row, the locator of its piece,
    _places: np.ndarray = field(repr=False)  # and its place in that piece.
    _stretches: list[_Stretch] = field(repr=False)
    _end: Position = field(repr=False)

    def locate(self, row: int) -> str:
        return self._locators[row](int(self._places[row]))

    def position(self, used: int) -> Position:
        rest = _after(self._stretches, int(used))
        return dict(rest[0].start if rest else self._end)


@joining
def windows(
    source: Source,
    *,
    batch_size: int,
    epochs: int = 1,
    shuffle: bool = False,
    shuffle_rows: int | None = None,
    seed: int = 0,
    start: Position | None = None,
    threads: int = 1,
    screen: Screen | None = None,
    stop: Stop | None = None,
    ranks: Ranks = ALONE,
) -> Iterator[Window]:
    """Stream the source `epochs` times, or without end for 0. Batches span windows and epochs.

    With `shuffle`, `shuffle_rows` limits the shuffle to runs of that many rows in file order.
    `start` resumes with exactly the rows that an unbroken run would have given next.
    With `ignore_error`, the rows that `screen` finds are skipped and counted like any bad row.
    Many `ranks` take a batch each in turn, and every one must read the stream to the same point.
    """
    if batch_size < 1:
        raise InputError(f"batch_size is {batch_size}, but must be 1 or more.")
    dealer, batch_size = Dealer(source, ranks, batch_size), batch_size * ranks.size
    shared, deal = (dealer, dealer.deal) if ranks.size > 1 else (None, lambda window: window)
    if isinstance(source, LiveSource):
        yield from map(deal, source.windows(batch_size, not epochs, start, stop, screen, shared))
        return
    mix = Shuffle(None, None)
    if shuffle:
        mix = Shuffle(seed % 2**64, None if shuffle_rows is None else max(shuffle_rows, 1))
    stream = _Stream(source, mix, batch_size, epochs, start, screen, shared)
    with ThreadPoolExecutor(max(threads, 1), "shardrec-read") as pool:
        try:
            while not stream.ended:
                ready = stream.advance(pool)
                if ready:
                    yield deal(ready.pop())  # Nothing here holds it, so the caller can free it.
        finally:
            stream.tally.report()


class _Stream:
    """The state between windows: the next block, and the rows left over from the last."""

    def __init__(
        self,
        source: Source,
        shuffle: Shuffle,
        batch_size: int,
        epochs: int,
        start: Position | None,
        screen: Screen | None,
        dealer: Dealer | None,
    ) -> None:
        self._source, self._shuffle = source, shuffle
        self._plan = partial(SharedBlocks, dealer=dealer) if dealer else Blocks
        self._schemas = (SERIALS, NO_COLUMNS) if dealer else (source.schema, source.kept_schema)
        self._screen = screen if source.layout.ignore_error else None
        self._batch_size, self._epochs = batch_size, epochs
        cursor, self._used, seen, skipped = Cursor(0), 0, 0, 0
        if start is not None:
            self._check(start)
            cursor = Cursor(start["epoch"], start["group"], start["piece"])
            self._used, seen, skipped = start["used"], start["seen"], start["skipped"]
        self._blocks = self._plan(source, shuffle, cursor)
        self.tally = Tally(source, seen, skipped, loud=True)
        self._left: _Block | None = None

    @property
    def ended(self) -> bool:
        return 0 < self._epochs <= self._blocks.cursor.epoch

    def advance(self, pool: ThreadPoolExecutor) -> list[Window]:
        """Read one block. Gives one window, or none if there is not yet a batch of rows."""
        window = self._join(pool)
        count = len(window.order)
        whole = count if self.ended else count - count % self._batch_size
        self._left = _tail(window, whole) if whole < count else None
        if not whole:
            return []
        if self._shuffle.seed is None:  # Then a window's table is exactly the rows to use.
            first = int(window.order[0])
            return [_narrow(window, slice(first, first + whole))]
        return [replace(window, order=window.order[:whole])]

    def _join(self, pool: ThreadPoolExecutor) -> _Block:
        """The rows left over, and then those of the next block."""
        cursor, start, left = self._blocks.cursor, self._position(), self._left
        parts = self._load(pool)
        order = self._shuffle.permutation(cursor, sum(len(part.table) for part in parts))
        order, self._used = order[self._used :], 0
        stretches = [_Stretch(start, len(order))]

        tables, kept = [part.table for part in parts], [part.kept for part in parts]
        counts = [len(table) for table in tables]
        locators = np.repeat(np.array([part.locate for part in parts], object), counts)
        places = np.concatenate([np.arange(count, dtype=np.int32) for count in [0, *counts]])
        if left:
            tables, kept = [left.table, *tables], [left.kept, *kept]
            order = np.concatenate([left.order, order + len(left.order)])
            locators = np.concatenate([left._locators, locators])
            places = np.concatenate([left._places, places])
            stretches = left._stretches + stretches
        table = _concatenate(tables, self._schemas[0], pool)
        passed = _concatenate(kept, self._schemas[1], pool)
        return _Block(table, passed, order, locators, places, stretches, self._position())

    def _load(self, pool: ThreadPoolExecutor) -> list[Rows]:
        epoch = self._blocks.cursor.epoch
        loaded = self._blocks.read(pool, self._screened)
        parts = [self.tally.sift(rows) for rows in loaded]
        at_end = self._blocks.cursor.epoch > epoch
        self.tally.check(at_end)
        if at_end:
            self.tally.report()
            self.tally = Tally(self._source, 0, 0, loud=False)
            self._blocks = self._plan(self._source, self._shuffle, self._blocks.cursor)
        return parts

    def _screened(self, piece: Piece) -> Rows:
        rows = piece.load()
        return (
            replace(rows, faults=self._screen(rows.table) | rows.faults) if self._screen else rows
        )

    def _position(self) -> Position:
        return {
            "version": POSITION_VERSION,
            "files": self._source.fingerprint,
            "seed": self._shuffle.seed,
            "shuffle_rows": self._shuffle.rows,
            **self._blocks.cursor._asdict(),
            "used": self._used,
            "seen": self.tally.seen,
            "skipped": self.tally.skipped,
        }

    def _check(self, start: Position) -> None:
        counts = [start.get(key) for key in (*Cursor._fields, "used", "seen", "skipped")]
        is_whole = all(
            isinstance(count, int | np.integer) and 0 <= count < 2**63 for count in counts
        )
        if not (is_whole and self._source.can_resume(start)):
            raise DataError(
                f"{self._source.name}: the saved position belongs to other files. "
                "Restore those, or read these from their start."
            )
        if (start.get("seed"), start.get("shuffle_rows")) != (
            self._shuffle.seed,
            self._shuffle.rows,
        ):
            raise InputError(
                "The saved position belongs to another order of rows. Restore shuffle, "
                "shuffle_buffer_size and the seed, or read the files from their start."
            )


def _after(stretches: list[_Stretch], used: int) -> list[_Stretch]:
    for index, stretch in enumerate(stretches):
        if used < stretch.length:
            return [stretch.after(used), *stretches[index + 1 :]]
        used -= stretch.length
    return []


def _tail(window: _Block, used: int) -> _Block:
    """A copy of the rows after the first `used`, which lets the rest of the window be freed."""
    return replace(_narrow(window, window.order[used:]), _stretches=_after(window._stretches, used))


def _narrow(window: _Block, rows: np.ndarray | slice) -> _Block:
    places = window._places[rows]
    return replace(
        window,
        table=take(window.table, rows),
        kept=take(window.kept, rows),
        order=np.arange(len(places)),
        _locators=window._locators[rows],
        _places=places,
    )


def _concatenate(
    batches: list[pa.RecordBatch], schema: pa.Schema, pool: ThreadPoolExecutor
) -> pa.RecordBatch:
    if not schema.names:
        return batch_of([], [], sum(map(len, batches)))
    if not batches:
        return pa.RecordBatch.from_pylist([], schema)
    is_short = sum(map(len, batches)) < _SHORT_ROWS * len(batches)
    if is_short and all(batch.schema.equals(schema) for batch in batches):
        return pa.concat_batches(batches)
    chunks = zip(*(batch.select(schema.names).columns for batch in batches), strict=True)
    return pa.RecordBatch.from_arrays(list(pool.map(pa.concat_arrays, chunks)), schema.names)
