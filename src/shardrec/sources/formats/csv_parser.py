"""A piece of CSV text becomes typed rows: in one call if it can, else by slower roads."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from shardrec.errors import DataError
from shardrec.sources.cells import EMPTY_WORDS, Faults, show
from shardrec.sources.formats.csv_quotes import are_paired
from shardrec.sources.formats.csv_text import QUOTED_BYTES, CsvText, Span, count_lines
from shardrec.sources.formats.plain_csv import read_plain
from shardrec.sources.layout import Layout
from shardrec.sources.reader import Rows, Selection, batch_of

_STAND_INS = [bytes([byte]) for byte in [*range(31, 13, -1), *range(1, 9)]]
_NO_QUOTING = "If quotes are plain text in this file, set data_config.input_type: CSVInputEx."
NOT_UTF8 = "the text is not utf-8. Set data_config.encoding, for example to cp1252 or gbk."


def split_cells(
    text: bytes, source: CsvText, width: int, types: dict[int, pa.DataType]
) -> pa.RecordBatch:
    """The columns at the places in `types`. Raises ArrowInvalid at a row that does not fit."""
    separator = source.separator
    if len(separator) > 1 or separator == b"\0":  # Arrow splits at a single ASCII character.
        separator = next((byte for byte in _STAND_INS if byte not in text), b"")
        if not separator:
            raise DataError(f"{source.file.path}: this is binary data, not CSV.")
        text = text.replace(source.separator, separator)
    quoted = source.quoting and b'"' in text
    if not quoted and (plain := read_plain(text, separator[0], width, types)):
        return batch_of(plain, [str(place) for place in types], len(plain[0]))
    if not text or text.startswith(BOM_UTF8):  # Arrow would drop a mark that is no file's start.
        text = b"\n" + text
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(
            column_names=[str(place) for place in range(width)],
            use_threads=False,
            block_size=len(text) + 1,
        ),
        csv.ParseOptions(
            delimiter=separator.decode(), quote_char=quoted and '"', newlines_in_values=quoted
        ),
        csv.ConvertOptions(
            column_types={str(place): kind for place, kind in types.items()},
            include_columns=[str(place) for place in types] or ["-"],
            include_missing_columns=not types,
            null_values=EMPTY_WORDS,
        ),
    )
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
    if quoted and separator != source.separator:
        columns = [
            pc.replace_substring(c, separator, source.separator) if c.type == pa.string() else c
            for c in columns
        ]
    return batch_of(columns[: len(types)], table.column_names[: len(types)], len(table))


class CsvParser:
    """Parses the pieces of one file, whose rows have `width` cells."""

    def __init__(
        self, text: CsvText, layout: Layout, selection: Selection, width: int, labelled: bool
    ) -> None:
        self._text, self._layout, self._selection, self._width = text, layout, selection, width
        self._as_text = dict.fromkeys(selection.places, pa.string())
        self._as_declared = self._as_text | {
            place: layout.fields[name].type
            for name, place in selection.columns.items()
            if place not in selection.kept.values() and not layout.fields[name].is_respelled
        }
        # Spreadsheets save an empty row as separators. With no label it cannot be an example,
        # but in a file that has no labels it is a row of defaults to be scored.
        self._drops_empty = labelled and width > 1
        filler = b'(?:%b|[ \t"])' % re.escape(text.separator) if self._drops_empty else rb"[ \t]"
        self._blank = re.compile(filler + b"*+")

    def load(self, span: Span) -> Rows:
        text = span.read()
        locate = partial(self._locate, span.find)
        if self._is_plain(text):
            for types in (self._as_declared, self._as_text):
                with suppress(pa.ArrowInvalid):
                    batch = split_cells(text, self._text, self._width, types)
                    if self._may_hold_empty_row(batch):
                        break
                    return self._selection.rows(batch, self._layout, locate)
        return self._load_row_by_row(span, text)

    def _is_plain(self, text: bytes) -> bool:
        """Arrow forgives broken quotes, and would join rows without a word."""
        if not self._text.quoting or b'"' not in text:
            return True
        if are_paired(text, self._text.separator):
            return True
        quotes = self._text.quotes(text)
        return not quotes.ends_inside and not len(quotes.strays())

    def _may_hold_empty_row(self, batch: pa.RecordBatch) -> bool:
        if not self._drops_empty or not batch.num_columns:
            return False
        if any(not c.null_count and c.type != pa.string() for c in batch.columns):
            return False
        empty = True
        for column in sorted(batch.columns, key=lambda column: column.type == pa.string()):
            here = pc.equal(column, "") if column.type == pa.string() else column.is_null()
            empty = pc.and_(here, empty)
            if not empty.true_count:
                return False
        return True

    def _rows(self, text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Each row's start, stop and cell count, and the number of rows of empty cells."""
        quotes = self._text.quotes(text)
        starts, stops = quotes.rows()
        separators = quotes.separators()
        widths = np.searchsorted(separators, stops) - np.searchsorted(separators, starts) + 1
        first_bytes = np.frombuffer(text, np.uint8)[starts]
        filled = np.ones(len(starts), bool)
        for row in np.flatnonzero(np.isin(first_bytes, list(b' \t"' + self._text.separator))):
            if self._blank.fullmatch(text, starts[row], stops[row]):
                filled[row] = widths[row] == self._width and not self._drops_empty
        return starts[filled], stops[filled], widths[filled], int((widths[~filled] > 1).sum())

    def _load_row_by_row(self, span: Span, text: bytes) -> Rows:
        starts, stops, widths, blank = self._rows(text)
        lines = [text[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]
        locate = partial(self._locate, span.find)
        faults = self._quote_faults(text, starts, lines)
        for row in sorted(faults):
            if count_lines(lines[row]):
                # Where this row ends is unknown, so it cannot even be skipped.
                raise DataError(f"{locate(row)}: {faults[row]}")
        for row in np.flatnonzero(widths != self._width).tolist():
            faults.setdefault(row, self._miscount(lines[row], widths[row]))
        if not text.isascii():
            for row, line in enumerate(lines):
                try:
                    line.decode()
                except UnicodeDecodeError:
                    faults[row] = NOT_UTF8
        for row in faults:
            lines[row] = self._text.separator.join([b"0"] * self._width)
        batch = split_cells(b"\n".join(lines), self._text, self._width, self._as_text)
        rows = self._selection.rows(batch, self._layout, locate)
        return replace(rows, faults=rows.faults | faults, blank=blank)

    def _quote_faults(self, text: bytes, starts: np.ndarray, lines: list[bytes]) -> Faults:
        quotes = self._text.quotes(text)
        stray = 'a quoted cell goes on after its closing quote. Write a quote in a cell as "". '
        rows = np.searchsorted(starts, quotes.strays(), side="right") - 1
        faults = dict.fromkeys(rows[rows >= 0].tolist(), stray + _NO_QUOTING)
        if quotes.ends_inside and lines:
            faults[len(lines) - 1] = (
                f"a quote is not closed within {QUOTED_BYTES >> 10} KB. Close it. {_NO_QUOTING}"
            )
        return faults

    def _miscount(self, line: bytes, found: int) -> str:
        rule = "the header has" if self._layout.with_header else "input_fields declares"
        cure = "Quote any cell that holds the separator." if found > self._width else ""
        if self._layout.with_header and self._width == 1:
            cure += " If the first line is a title, set data_config.skip_lines."
        if not self._layout.with_header:
            cure += " With no header, input_fields must list every column."
        return (
            f"found {found} columns, but {rule} {self._width}: "
            f"{show(line[:200].decode(errors='replace'))}. {cure.strip() or 'Complete the row.'}"
        )

    def _locate(self, find: Callable[[], tuple[int, bytes]], row: int) -> str:
        line, text = find()
        start = self._rows(text)[0][row]
        return f"{self._text.file.path}, line {line + count_lines(text[:start])}"
