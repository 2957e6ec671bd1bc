"""CSV and TSV files: the header, and the checks that tell a wrong setting from a bad row."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError
from shardrec.sources.cells import parse_cell, show
from shardrec.sources.files import File
from shardrec.sources.formats.csv_parser import NOT_UTF8, CsvParser
from shardrec.sources.formats.csv_text import CsvText, count_lines
from shardrec.sources.layout import Layout
from shardrec.sources.reader import Piece, Request, Selection

USUAL_SEPARATORS = [",", "\t", ";", "|", "\x01", "\x02", "::", " "]
_ROWS_EXAMINED = 20


def open_csv(files: Sequence[File], request: Request) -> list["CsvFile"]:
    return [CsvFile(file, request) for file in files]


class Head:
    """The first rows of a file."""

    def __init__(self, text: CsvText, layout: Layout) -> None:
        self._text = text
        self._bytes, self._offset, self._line = text.head(layout.skip_lines)
        starts, stops = text.quotes(self._bytes).rows()
        filler = b' \t"' + text.separator if layout.with_header else b" "
        first = next(
            (at for at, a in enumerate(starts) if self._bytes[a : stops[at]].strip(filler)),
            len(starts),
        )
        self._starts, self._stops = starts[first:].tolist(), stops[first:].tolist()

    def __len__(self) -> int:
        return len(self._starts)

    def row(self, row: int) -> bytes:
        return self._bytes[self._starts[row] : self._stops[row]]

    def cells(self, row: int) -> list[str]:
        line, width = self.row(row), len(self._text.separator)
        bounds = np.concatenate([[-width], self._text.quotes(line).separators(), [len(line)]])
        cells = [line[a + width : b].decode(errors="replace") for a, b in pairwise(bounds.tolist())]
        if not self._text.quoting:
            return cells
        return [c[1:-1].replace('""', '"') if c[:1] == c[-1:] == '"' else c for c in cells]

    def line(self, row: int) -> int:
        return self._line + count_lines(self._bytes[: self._starts[row]])

    def offset(self, row: int) -> int:
        """Where a row starts in the file's text; past the last row, where the head ends."""
        return self._offset + (self._starts[row] if row < len(self) else len(self._bytes))


class CsvFile:
    def __init__(self, file: File, request: Request) -> None:
        layout = request.layout
        self.name = file.path
        self.files: Sequence[File] = [file]
        self.split_count = self.estimated_rows = 0
        self._text = CsvText(file, layout)
        head = Head(self._text, layout)
        if not head:
            return
        where = f"{file.path}, line {head.line(0)}"
        if layout.with_header:
            names = head.cells(0)
            try:
                selection = Selection.by_name(request, [name.strip() for name in names], where)
            except DataError:
                if cause := _why_no_header(head, layout):
                    raise DataError(f"{where}: {cause}") from None
                raise
            _warn_of_padding(head, layout, where)
        else:
            names = list(layout.fields)
            if cause := _why_no_data(head, layout):
                raise DataError(f"{where}: {cause}")
            selection = Selection.by_name(request, names, file.path)
        self.schema = pa.schema((name, layout.fields[name].type) for name in selection.columns)
        self.kept_schema = pa.schema((name, pa.string()) for name in selection.kept)
        labelled = _known(names, layout.labels) > 0
        self._parser = CsvParser(self._text, layout, selection, len(names), labelled)

        first = int(layout.with_header)
        if len(head) > first:
            self._row_bytes = (head.offset(len(head)) - head.offset(first)) / (len(head) - first)
            self.split_count, size = self._text.begin_at(head.offset(first))
            self.estimated_rows = round(size / self._row_bytes)

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        for span in self._text.spans(split):
            rows = round(span.size / self._row_bytes)
            yield Piece(span.size, rows, partial(self._parser.load, span))


def refuse_title(file: File, layout: Layout) -> None:
    """Where no names are known to look for: a lone first cell, above rows that fill several."""
    head = Head(CsvText(file, layout), layout)
    rows = [head.cells(row) for row in range(min(len(head), _ROWS_EXAMINED))]
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    if filled and filled[0] == 1 < filled[-1] and rows[0][0].strip():
        header = next(row for row, count in enumerate(filled) if count >= filled[-1])
        raise DataError(
            f"{file.path}, line {head.line(0)}: {_title(head, header, 'header')} "
            "If it is the header, name each column."
        )


def _known(cells: Sequence[str], names: Collection[str]) -> int:
    """How many of the names are among the cells."""
    return len({c.strip().casefold() for c in cells} & {name.casefold() for name in names})


def _setting(separator: str) -> str:
    """A separator as it is written in a config."""
    spelled = (c if c >= " " else r"\t" if c == "\t" else f"\\{ord(c):03o}" for c in separator)
    return f'data_config.separator: "{"".join(spelled)}"'


def _title(head: Head, row: int, what: str) -> str:
    return (
        f"{show(head.row(0).decode(errors='replace'))} looks like a title above the {what}. "
        f"Set data_config.skip_lines: {head.line(row) - 1}."
    )


def _warn_of_padding(head: Head, layout: Layout, where: str) -> None:
    """Spaces in text are kept, as in EasyRec, so `a, b` gives other ids than `a,b`."""
    cells = [cell for row in range(min(len(head), 2)) for cell in head.cells(row)[1:]]
    if cells and all(cell.startswith(" ") for cell in cells):
        logging.getLogger("shardrec").warning(
            "%s: a space follows each separator, and stays part of the text. To drop it, set %s.",
            where,
            _setting(layout.separator + " "),
        )


def _why_no_header(head: Head, layout: Layout) -> str | None:
    """The setting to blame when the first row lacks a needed name, if one is."""
    cells, examined = head.cells(0), range(min(len(head), _ROWS_EXAMINED))
    known = _known(cells, layout.fields)
    line = head.row(0).decode(errors="replace")
    for other in USUAL_SEPARATORS:
        if _known(line.replace('"', "").split(other), layout.fields) > max(known, 1):
            return f"the header's names are separated by {other!r}. Set {_setting(other)}."
    best = max(examined, key=lambda row: _known(head.cells(row), layout.fields))
    if best:
        return _title(head, best, "header")
    if "\ufffd" in line:
        return NOT_UTF8
    if not known:
        return (
            f"{show(line)} is not a header: it has none of the names in input_fields. "
            "Check data_config.with_header, separator and skip_lines."
        )
    return None


def _why_no_data(head: Head, layout: Layout) -> str | None:
    """The setting to blame when the first row is not a row of the declared fields, if one is."""
    cells, width = head.cells(0), len(layout.fields)
    if _known(cells, layout.fields) > min(width, len(cells)) / 2 or _is_all_names(head, layout):
        return (
            f"{show(head.row(0).decode(errors='replace'))} looks like a header. Set "
            "data_config.with_header: true to match columns by name, or skip_lines: "
            f"{head.line(0)} to pass over it."
        )
    if len(cells) == width:
        return None
    examined = range(min(len(head), _ROWS_EXAMINED))
    fitting = next((row for row in examined if len(head.cells(row)) == width), None)
    if fitting is None:
        line = head.row(examined[-1]).decode(errors="replace")
        for other in USUAL_SEPARATORS:
            if other != layout.separator and len(cells) == 1 and line.count(other) >= width - 1 > 0:
                return f"the columns are separated by {other!r}. Set {_setting(other)}."
    elif len(cells) == 1 and not layout.ignore_error:
        return f"found 1 column, but input_fields declares {width}. {_title(head, fitting, 'data')}"
    return None


def _is_all_names(head: Head, layout: Layout) -> bool:
    """Whether the first row has text in every number column, and the second in none."""
    if len(head) < 2 or layout.ignore_error:
        return False
    fields = list(layout.fields.values())
    numbers = [place for place, field in enumerate(fields) if field.type != pa.string()]

    def readable(cells: list[str]) -> int:
        count = 0
        for place in numbers:
            with suppress(ValueError):
                parse_cell(cells[place], pa.float64())
                count += 1
        return count

    first, second = head.cells(0), head.cells(1)
    if not len(first) == len(second) == len(fields) or len(numbers) < 2:
        return False
    return readable(first) == 0 and readable(second) == len(numbers)
