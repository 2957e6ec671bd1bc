"""A source as a stream of windows, each good for a whole number of batches."""

from bisect import bisect_right
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError, InputError
from shardrec.sources.blocks import Blocks, Cursor, Shuffle
from shardrec.sources.reader import Locate, Rows, batch_of, take
from shardrec.sources.skipping import Tally
from shardrec.sources.source import POSITION_VERSION, Source

Position = dict[str, Any]
"""Where a stream stands, as plain JSON."""


class _Stretch(NamedTuple):
    """`count` consecutive entries of an order, the first of which is at `start`."""

    start: Position
    count_: int

    def after(self, used: int) -> "_Stretch":
        return _Stretch({**self.start, "used": self.start["used"] + used}, self.count_ - used)


@dataclass(frozen=True)
class Window:
    """Rows in memory. `order` lists the rows of `table` and `kept` to use, in order."""

    table: pa.RecordBatch
    kept: pa.RecordBatch
    order: np.ndarray
    _origins: "_Origins" = field(repr=False)
    _stretches: list[_Stretch] = field(repr=False)
    _end: Position = field(repr=False)

    def locate(self, row: int) -> str:
        """The file and line of a row of `table`. Slow; meant for error messages."""
        return self._origins.locate(int(row))

    def position(self, used: int) -> Position:
        """Where the stream stands once the first `used` entries of `order` are consumed."""
        rest = _after(self._stretches, int(used))
        return dict(rest[0].start if rest else self._end)


@dataclass(frozen=True)
class _Origins:
    """Row i came from row rows[i] of the block whose pieces start at `starts`."""

    starts: list[int]
    locators: list[Locate]

    def locate(self, row: int) -> str:
        index = bisect_right(self.starts, row) - 1
        return self.locators[index](row - self.starts[index])

    def of(self, rows: np.ndarray) -> "_Origins":
        """The origins of some rows, holding on to none of the others."""
        starts, locators = [], []
        for place, row in enumerate(rows.tolist()):
            index = bisect_right(self.starts, row) - 1
            starts.append(place)
            locators.append(_Fixed.of(self.locators[index], row - self.starts[index]))
        return _Origins(starts, locators)


class _Fixed(NamedTuple):
    locate: Locate
    row: int

    @classmethod
    def of(cls, locate: Locate, row: int) -> "_Fixed":
        return locate if isinstance(locate, cls) else cls(locate, row)

    def __call__(self, _: int) -> str:
        return self.locate(self.row)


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
) -> Iterator[Window]:
    """Stream the source `epochs` times, or without end for 0. Batches span windows and epochs.

    With `shuffle`, `shuffle_rows` limits the shuffle to runs of that many rows in file order.
    `start` resumes with exactly the rows that an unbroken run would have given next.
    """
    if batch_size < 1:
        raise InputError(f"batch_size is {batch_size}, but must be 1 or more.")
    mix = Shuffle(None, None)
    if shuffle:
        mix = Shuffle(seed % 2**64, None if shuffle_rows is None else max(shuffle_rows, 1))
    stream = _Stream(source, mix, batch_size, epochs, start)
    with ThreadPoolExecutor(max(threads, 1), "shardrec-read") as pool:
        try:
            while not stream.ended:
                # No name holds the window, so it is freed as soon as the caller lets go.
                yield from stream.advance(pool)
        finally:
            stream.tally.report()


class _Stream:
    """The state between windows: the next block, and the rows left over from the last."""

    def __init__(
        self, source: Source, shuffle: Shuffle, batch_size: int, epochs: int, start: Position | None
    ) -> None:
        self._source, self._shuffle = source, shuffle
        self._batch_size, self._epochs = batch_size, epochs
        cursor, self._used, seen, skipped = Cursor(0), 0, 0, 0
        if start is not None:
            self._check(start)
            cursor = Cursor(start["epoch"], start["group"], start["piece"])
            self._used, seen, skipped = start["used"], start["seen"], start["skipped"]
        self._blocks = Blocks(source, shuffle, cursor)
        self.tally = Tally(source, seen, skipped, loud=True)
        self._left: Window | None = None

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
        window = replace(window, order=window.order[:whole])
        if self._shuffle.seed is None:
            window = replace(window, table=window.table[:whole], kept=window.kept[:whole])
        return [window]

    def _join(self, pool: ThreadPoolExecutor) -> Window:
        """The rows left over, and then those of the next block."""
        cursor, start, left = self._blocks.cursor, self._position(), self._left
        parts = self._load(pool)
        order = self._shuffle.permutation(cursor, sum(len(part.table) for part in parts))
        order, self._used = order[self._used :], 0
        stretches = [_Stretch(start, len(order))]

        offset = len(left.order) if left else 0
        bounds = np.cumsum([offset, *(len(part.table) for part in parts)])
        origins = _Origins(bounds[:-1].tolist(), [part.locate for part in parts])
        tables, kept = [part.table for part in parts], [part.kept for part in parts]
        if left:
            tables, kept = [left.table, *tables], [left.kept, *kept]
            order = np.concatenate([left.order, order + offset])
            stretches = left._stretches + stretches
            before = left._origins
            origins = _Origins(before.starts + origins.starts, before.locators + origins.locators)
        window = Window(
            _concatenate(tables, self._source.schema),
            _concatenate(kept, self._source.kept_schema),
            order,
            origins,
            stretches,
            self._position(),
        )
        if start["used"] and self._shuffle.seed is None:
            # Unshuffled, a window's table is exactly its rows.
            skip = start["used"]
            shifted = _Origins([at - skip for at in origins.starts], origins.locators)
            table, passed = window.table[skip:], window.kept[skip:]
            return replace(window, table=table, kept=passed, order=order - skip, _origins=shifted)
        return window

    def _load(self, pool: ThreadPoolExecutor) -> list[Rows]:
        epoch = self._blocks.cursor.epoch
        loaded = pool.map(lambda piece: piece.load(), self._blocks.take())
        parts = [self.tally.sift(rows) for rows in loaded]
        at_end = self._blocks.cursor.epoch > epoch
        self.tally.check(at_end)
        if at_end:
            self.tally.report()
            self.tally = Tally(self._source, 0, 0, loud=False)
            self._blocks = Blocks(self._source, self._shuffle, self._blocks.cursor)
        return parts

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
        if not self._source.can_resume(start):
            raise DataError(
                f"{self._source.name}: the saved position belongs to other files. "
                "Restore those, or read these from their start."
            )
        if (start["seed"], start["shuffle_rows"]) != (self._shuffle.seed, self._shuffle.rows):
            raise InputError(
                "The saved position belongs to another order of rows. Restore shuffle, "
                "shuffle_buffer_size and the seed, or read the files from their start."
            )


def _after(stretches: list[_Stretch], used: int) -> list[_Stretch]:
    for index, stretch in enumerate(stretches):
        if used < stretch.count_:
            return [stretch.after(used), *stretches[index + 1 :]]
        used -= stretch.count_
    return []


def _tail(window: Window, used: int) -> Window:
    """A copy of the rows after the first `used`, which lets the rest of the window be freed."""
    rows = window.order[used:]
    table, kept, order = take(window.table, rows), take(window.kept, rows), np.arange(len(rows))
    stretches = _after(window._stretches, used)
    return Window(table, kept, order, window._origins.of(rows), stretches, window._end)


def _concatenate(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.RecordBatch:
    if not schema.names:
        return batch_of([], [], sum(map(len, batches)))
    if not batches:
        return pa.RecordBatch.from_pylist([], schema)
    return pa.concat_batches([batch.select(schema.names) for batch in batches])
