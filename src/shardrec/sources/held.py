"""A source's rows held in one table, and a source of their numbers in it.

The numbers come in pieces of the same measures as the rows did. So a stream shuffles, skips and
resumes over them exactly as it would over the files.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from shardrec.sources.dealing import NO_COLUMNS, SERIALS
from shardrec.sources.reader import Piece, Rows, batch_of, take
from shardrec.sources.side_tables.joins import Joins, Misses
from shardrec.sources.source import Source
from shardrec.sources.stream import Screen


@dataclass(frozen=True)
class Held:
    table: pa.RecordBatch
    """The good rows in file order, with what side tables add."""
    numbers: Source


class _Numbers(Source):
    def __init__(self, source: Source, splits: list[list[Piece]]) -> None:
        vars(self).update(vars(source), fingerprint=source.fingerprint)
        self.schema, self.kept_schema, self.joins = SERIALS, NO_COLUMNS, Joins()
        self._splits, self._estimate = splits, source.estimated_rows()

    def estimated_rows(self) -> int | None:
        return self._estimate

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        return iter(self._splits[split])


def hold(
    source: Source, screen: Screen, most_rows: Callable[[pa.RecordBatch], float], threads: int
) -> Held | None:
    """None if there are too many rows, or one that a stream must refuse in its own time.

    `most_rows` judges by the first piece, so that data which is too large is hardly read.
    """

    def load(entry: tuple[int, Piece]) -> Rows:
        rows = entry[1].load()
        if source.layout.ignore_error:
            return replace(rows, faults=screen(source.joined(rows.table)) | rows.faults)
        return rows

    splits = [list[Piece]() for _ in range(source.split_count)]
    waiting = ((split, p) for split in range(len(splits)) for p in source.pieces(split, None))
    tables, count, limit = list[pa.RecordBatch](), 0, 0.0
    misses = Misses(source.joins, source.name)
    with ThreadPoolExecutor(threads, "shardrec-read") as pool:
        while entries := list(islice(waiting, 4 * threads if count else 1)):
            for (split, piece), rows in zip(entries, pool.map(load, entries), strict=True):
                if rows.faults and not source.layout.ignore_error:
                    return None
                numbers = np.full(len(rows.table), -1)
                good = np.delete(np.arange(len(numbers)), list(rows.faults))
                numbers[good] = count + np.arange(len(good))
                table = take(rows.table, good) if rows.faults else rows.table
                tables.append(source.joined(table.select(source.schema.names), misses))
                if len(good) and not count:
                    limit = most_rows(tables[-1])
                count += len(good)
                if count and max(count, source.estimated_rows() or 0) > limit:
                    return None
                numbered, kept = pa.record_batch([numbers], SERIALS), batch_of([], [], len(numbers))
                stand_in = partial(Rows, numbered, kept, rows.faults, rows.locate, rows.blank)
                splits[split].append(replace(piece, load=stand_in))
    misses.report()
    return Held(pa.concat_batches(tables), _Numbers(source, splits)) if count else None
