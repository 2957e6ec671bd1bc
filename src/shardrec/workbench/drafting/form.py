"""How a file that no config describes is laid out: its format, separator, title and header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from shardrec.errors import DataError, InputError, suggest
from shardrec.sources import Field, Layout
from shardrec.sources.files import File
from shardrec.sources.formats.csv_file import USUAL_SEPARATORS, Head
from shardrec.sources.formats.csv_text import CsvText
from shardrec.sources.formats.mindrecord_set import find_shards
from shardrec.sources.source import FORMATS, no_rows
from shardrec.workbench.drafting.text import Settings, Word, quoted

_STARTS = {
    rb"PAR1\x15": "ParquetInput",
    rb"(?s)...\0{5}\{\"": "MindRecordInput",
    rb"\{\"": "JsonLinesInput",
}
_ROWS_EXAMINED = 40
_NUMBER = re.compile(r"\s*[+-]?[\d.]+\s*")


def find_layout(
    path: str, named: Sequence[str], separator: str | None, encoding: str, names: Sequence[str] = ()
) -> Layout:
    """The header is the first row to hold one of the columns that the user `named`.

    A file with none has the columns `names`, or else c0, c1 and so on.
    """
    layout = Layout({}, "CSVInput", separator or ",", True, encoding)
    if fault := layout.fault():
        raise InputError(f"--{fault[0]}: {fault[1]}")
    if not (file := next((file for file in find_shards(path) if file.size), None)):
        raise no_rows(path)
    if (kind := _input_type(file)) != "CSVInput":
        return replace(layout, input_type=kind, with_header=False)
    layout, head, rows = _split(file, layout, [separator] if separator else USUAL_SEPARATORS)
    width = len(rows[-1])
    wanted = {name.strip().casefold() for name in named}
    for row, cells in enumerate([] if names else rows):
        if len(cells) == width and wanted & {cell.strip().casefold() for cell in cells}:
            return replace(layout, skip_lines=head.line(row) - 1)
    first = next(row for row, cells in enumerate(rows) if len(cells) == width)
    where, numbered = f"{file.path}, line {head.line(first)}", [f"c{at}" for at in range(width)]
    if names and len(set(names)) != width:
        raise DataError(f"{where}: found {width} columns. Give --columns as many distinct names.")
    is_header = _is_header(rows[first:])
    if not names and (is_header or wanted.isdisjoint(numbered)):
        cause = f"{where}: there is no column {quoted(named[0])}. {suggest(named[0], rows[first])}"
        shown = ", ".join(f"c{at}={quoted(cell)}" for at, cell in enumerate(rows[first][:50]))
        other = f"\n  If this is no header, give --columns, or use these names: {shown}."
        raise DataError(cause if is_header else cause + other)
    fields = {name: Field(name, pa.string(), "") for name in names or numbered}
    skipped = head.line(first) - 1 + is_header
    return replace(layout, fields=fields, with_header=False, skip_lines=skipped)


def form_settings(layout: Layout) -> Settings:
    """The fields of `data_config` that differ from their defaults."""
    return {
        "input_type": Word(layout.input_type),
        "with_header": layout.with_header or None,
        "separator": None if layout.separator == "," else layout.separator,
        "encoding": None if layout.encoding == "utf-8" else layout.encoding,
        "skip_lines": layout.skip_lines or None,
    }


def _input_type(file: File) -> str:
    for form in FORMATS:
        if file.path.lower().endswith(form.endings):
            return form.input_types[0]
    start = file.read(0, 10)
    return next((kind for magic, kind in _STARTS.items() if re.match(magic, start)), "CSVInput")


def _split(
    file: File, layout: Layout, separators: Sequence[str]
) -> tuple[Layout, Head, list[list[str]]]:
    """By the separator under which most rows are equally wide. The last row is of that width."""
    tried = []
    for separator in separators:
        form = replace(layout, separator=separator)
        if not (head := Head(CsvText(file, form), form)):
            raise no_rows(file.path)
        rows = [head.cells(row) for row in range(min(len(head), _ROWS_EXAMINED))]
        count, width = max((n, width) for width, n in Counter(map(len, rows)).items())
        while len(rows[-1]) != width:
            rows.pop()
        tried.append(((width > 1, count, separator != " ", width), form, head, rows))
    _, form, head, rows = max(tried, key=lambda one: one[0])
    later = [cell for cells in rows if len(cells) == len(rows[-1]) for cell in cells[1:]]
    if len(separators) > 1 and later and all(cell.startswith(" ") for cell in later):
        return _split(file, layout, [form.separator + " "])
    return form, head, rows


def _is_header(rows: list[list[str]]) -> bool:
    """Whether the first row has words above every column of numbers."""
    first, *rest = (cells for cells in rows if len(cells) == len(rows[0]))
    above = [cell for at, cell in enumerate(first) if all(_NUMBER.fullmatch(r[at]) for r in rest)]
    return bool(rest and any(above)) and not any(map(_NUMBER.fullmatch, above))
