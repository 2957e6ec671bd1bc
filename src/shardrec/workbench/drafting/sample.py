"""A bounded sample of rows from all over the files, as text."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError, suggest
from shardrec.sources import Field, Layout, Source, open_source
from shardrec.sources.cells import coerce, typed_as
from shardrec.sources.formats.csv_parser import NOT_UTF8
from shardrec.sources.names import match_names
from shardrec.sources.reader import Rows
from shardrec.sources.source import no_rows
from shardrec.workbench.drafting.text import quoted

logger = logging.getLogger("shardrec")

MAX_ROWS, MAX_CELLS, MAX_BYTES = 200_000, 5_000_000, 128 << 20
MAX_PIECES = 100  # Of about 1 MB each.


@dataclass(frozen=True)
class Sample:
    path: str
    layout: Layout
    columns: dict[str, pa.Array]
    """Text, or lists of text."""
    unread: dict[str, str]
    """The columns that no field could hold, with the cause."""
    pieces: np.ndarray
    """For each row, the stretch of the files that it is from."""
    total: int
    """The files' rows: an estimate, if not all were read."""
    bad_share: float

    def __len__(self) -> int:
        return len(self.pieces)

    def name_of(self, given: str) -> str:
        """A column's name as the file spells it."""
        names = [*self.columns, *self.unread]
        if not (found := match_names([given], names)):
            cause = f"there is no column {quoted(given)}. {suggest(given, names)}"
            raise DataError(f"{self.path}: {cause}")
        if (name := names[found[given]]) in self.unread:
            raise DataError(f"{self.path}: {quoted(name)} cannot be used: {self.unread[name]}.")
        return name

    def distinct(self, values: pa.Array, rows: np.ndarray) -> int:
        """An estimate for the whole of the files, given values and the rows that they are from.

        It is Chao2 (Chao, 1987), which counts the stretches that hold a value and not the rows,
        so that a file that is sorted by that value makes it too high, and not far too low.
        """
        encoded = values.dictionary_encode()
        seen = len(encoded.dictionary)
        if not seen or self.total <= len(self):
            return seen
        stretches = int(self.pieces[-1]) + 1
        pairs = np.unique(
            encoded.indices.to_numpy().astype(np.int64) * stretches + self.pieces[rows]
        )
        once, twice = np.bincount(np.bincount(pairs // stretches), minlength=3)[1:3].tolist()
        unseen = min(once * (once - 1) / (2 * twice + 2), once * (self.total / len(self) - 1))
        return seen + round(unseen)


def take_sample(path: str, layout: Layout, max_bad_share: float = 0) -> Sample:
    """Up to that share of the rows may be malformed."""
    source = open_source(layout, path, (), None)
    names = source.kept_schema.names
    # Calling a column the label makes the reader leave out a spreadsheet's empty rows.
    source = open_source(replace(layout, labels=tuple(names)), path, (), None)
    estimate, random = source.estimated_rows() or 1, np.random.default_rng(0)
    most = min(MAX_ROWS, max(MAX_CELLS // len(names), 2000))
    parts, seen, bad, first_fault, is_whole = [], 0, 0, "", True
    for rows, stands_for in _spread(source, estimate):
        count, is_whole = len(rows.kept), is_whole and stands_for == 1
        seen, bad = seen + count, bad + len(rows.faults)
        if rows.faults and not first_fault:
            first_fault = f"{rows.locate(min(rows.faults))}: {rows.faults[min(rows.faults)]}"
        fitting = min(most, MAX_BYTES * count / max(rows.kept.nbytes, 1))
        chosen = random.random(count) < fitting * stands_for / estimate
        chosen[list(rows.faults)] = False
        parts.append(rows.kept.filter(chosen))
    if first_fault:
        if bad > max_bad_share * seen or first_fault.endswith(NOT_UTF8):
            raise DataError(first_fault)
        logger.warning("Training will skip bad rows, such as %s", first_fault)
    if seen == bad:
        raise no_rows(path)
    table, columns, unread = pa.concat_batches(parts), {}, _misnamed(names)
    for name in (name for name in names if name not in unread):
        if (text := _as_text(table[name])) is None:
            unread[name] = f"it holds {table[name].type}, which is not text, numbers or a list"
        else:
            columns[name] = text
    pieces = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    total = seen - bad if is_whole else estimate
    return Sample(path, layout, columns, unread, pieces, total, bad / seen)


def _spread(source: Source, total: int) -> Iterator[tuple[Rows, float]]:
    """Evenly spaced pieces, each with the number of pieces that it stands for.

    A compressed file is one split of many pieces, and is unpacked from start to end.
    """
    count = min(source.split_count, MAX_PIECES)
    for split in np.linspace(0, source.split_count - 1, count).round().astype(int).tolist():
        stride = 0
        for number, piece in enumerate(source.pieces(split, None)):
            inside = total / source.split_count / max(piece.rows, 1)
            stride = stride or max(math.floor(inside * count / MAX_PIECES), 1)
            if number % stride == 0:
                yield piece.load(), stride * source.split_count / count


def _misnamed(names: list[str]) -> dict[str, str]:
    """The reader calls a second column of one name NAME_PLACE."""
    unread: dict[str, str] = {name: "it has no name" for name in names if not name}
    for place, name in enumerate(names, 1):
        if (first := name.removesuffix(f"_{place}")) != name and first in names[: place - 1]:
            unread |= dict.fromkeys([first, name], "two columns have that name")
    return unread


def _as_text(column: pa.Array) -> pa.Array | None:
    field, faults = Field("", pa.string(), ""), dict[int, str]()
    with suppress(ValueError, pa.ArrowNotImplementedError):
        typed_as(column.type, field)
        text = coerce(column, field, faults)
        return None if faults else text
    return None
