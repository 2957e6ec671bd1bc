"""One epoch as a series of blocks: the rows that are in memory, and shuffled, together.

A block depends only on the files, the shuffle settings and its cursor. Batch size, thread count
and the number of epochs play no part, which is what makes a resume exact.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from shardrec.sources.reader import Piece, Rows
from shardrec.sources.source import Source

SHUFFLED_BYTES, SHUFFLED_ROWS = 64 << 20, 1 << 20
ORDERED_BYTES, ORDERED_ROWS = 8 << 20, 1 << 17
_MOST_BYTES = 512 << 20  # Whatever size is asked for: an Arrow text column holds 2 GB.
# A gzip file or a large row group is read from start to end, so several are read side by side.
_SIDE_BY_SIDE = 4
# A block takes in a remainder up to this share, so that no epoch ends on a few like rows.
_STRETCH = 1.25


class Cursor(NamedTuple):
    """Where a block starts: the group of splits read side by side, and the piece within it."""

    epoch: int
    group: int = 0
    piece: int = 0


@dataclass(frozen=True)
class Shuffle:
    """File order (no seed), file order shuffled within runs of `rows`, or a full shuffle."""

    seed: int | None
    rows: int | None

    def permutation(self, cursor: Cursor, count: int) -> np.ndarray:
        if self.seed is None:
            return np.arange(count)
        random = np.random.default_rng([self.seed, 1, *cursor])
        if self.rows is None or self.rows >= count:
            return random.permutation(count)
        order = np.arange(count)
        whole = count - count % self.rows
        runs = order[:whole].reshape(-1, self.rows)
        random.permuted(runs, axis=1, out=runs)
        random.shuffle(order[whole:])
        return order

    def weight(self, piece: Piece) -> float:
        """The share of a block that a piece fills."""
        if self.seed is not None and self.rows is None:
            return max(piece.size / SHUFFLED_BYTES, piece.rows / SHUFFLED_ROWS)
        ordered = max(piece.size / ORDERED_BYTES, piece.rows / ORDERED_ROWS)
        if self.rows is None:
            return ordered
        return max(min(ordered, piece.rows / self.rows), piece.size / _MOST_BYTES)


class _Entry(NamedTuple):
    cursor: Cursor
    split: int
    piece: Piece


class Blocks:
    """Plans the blocks of an epoch, from a cursor on. `cursor` is where the next one starts."""

    def __init__(self, source: Source, shuffle: Shuffle, cursor: Cursor) -> None:
        self.cursor = cursor
        self._shuffle = shuffle
        self._entries = _entries(source, shuffle, cursor)
        self._ahead: deque[_Entry] = deque()

    def read(self, pool: Executor, load: Callable[[Piece], Rows]) -> Iterable[Rows]:
        return pool.map(load, self.take())

    def take(self) -> list[Piece]:
        """The next block's pieces in file order, so small data shuffles alike in every format."""
        weight = self._shuffle.weight
        total = sum(weight(entry.piece) for entry in self._ahead)
        while total <= _STRETCH or len(self._ahead) < 2:
            if (entry := next(self._entries, None)) is None:
                break
            self._ahead.append(entry)
            total += weight(entry.piece)
        block, filled = [], 0.0
        while self._ahead and (total <= _STRETCH or filled < 1):
            block.append(self._ahead.popleft())
            filled += weight(block[-1].piece)
        if not self._ahead:
            self._ahead.extend(islice(self._entries, 1))
        self.cursor = self._ahead[0].cursor if self._ahead else Cursor(self.cursor.epoch + 1)
        return [entry.piece for entry in sorted(block, key=lambda entry: entry.split)]


def _entries(source: Source, shuffle: Shuffle, start: Cursor) -> Iterator[_Entry]:
    splits, width, seed = np.arange(source.split_count), 1, None
    if shuffle.seed is not None and shuffle.rows is None:
        random = np.random.default_rng([shuffle.seed, 0, start.epoch])
        random.shuffle(splits)
        width, seed = _SIDE_BY_SIDE, int(random.integers(2**63))
    for group in range(start.group, -(-len(splits) // width)):
        chosen = splits[group * width : (group + 1) * width].tolist()
        turns = deque((split, source.pieces(split, seed)) for split in chosen)
        number = 0
        while turns:
            split, pieces = turns.popleft()
            if (piece := next(pieces, None)) is None:
                continue
            turns.append((split, pieces))
            if (cursor := Cursor(start.epoch, group, number)) >= start:
                yield _Entry(cursor, split, piece)
            number += 1
