"""RTP's text files: labels beside a packed column, or for RTPInputV2, names with their values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import ConfigError, DataError
from shardrec.kernels.line_scanners import scan_pairs
from shardrec.sources.cells import Faults, Field, coerce
from shardrec.sources.files import File
from shardrec.sources.formats.csv_file import Head
from shardrec.sources.formats.csv_text import Span
from shardrec.sources.formats.lines import NamedLines, plain_text
from shardrec.sources.formats.named_rows import NamedRows, open_named
from shardrec.sources.formats.named_values import Cells
from shardrec.sources.formats.rtp import cut, unpack
from shardrec.sources.layout import Layout
from shardrec.sources.reader import Piece, Request, Rows, Selection, batch_of

_PACKED = "features"  # With `no_used_N`, this is EasyRec's name in the output of predict.
_ROWS_EXAMINED = 20


def open_rtp(files: Sequence[File], request: Request) -> list["RtpFile"]:
    return [RtpFile(file, request) for file in files]


def open_rtp_pairs(files: Sequence[File], request: Request) -> list[NamedRows]:
    return open_named([_Pairs(file, request.layout) for file in files], request)


class _Pairs(NamedLines):
    unreadable = (
        r"this is not pairs of name\003value joined by \002. For labels beside one packed "
        "column, set data_config.input_type: RTPInput."
    )

    def run_scanner(
        self, data: np.ndarray, out: np.ndarray, *results: np.ndarray
    ) -> tuple[int, int]:
        return scan_pairs(data, *results)

    def decode(self, cells: Cells, name: str, faults: Faults) -> tuple[Cells, pa.Array]:
        if cells.counts.max(initial=0) > 1:  # A name that is repeated has its values joined.
            joined = pc.binary_join(cells.as_lists(cells.values), b",")
            cells = Cells(joined, np.ones_like(cells.counts), cells.marks)
        return cells, cells.values


class RtpFile:
    def __init__(self, file: File, request: Request) -> None:
        self._layout = layout = request.layout
        self.name = file.path
        self.files: Sequence[File] = [file]
        self.split_count = self.estimated_rows = 0
        self._text = plain_text(file, replace(layout, separator=layout.rtp_separator))
        head, first = Head(self._text, layout), int(layout.with_header)
        if len(head) <= first:
            return
        examined = range(first, min(len(head), _ROWS_EXAMINED))
        widths = [len(head.cells(row)) for row in reversed(examined) if head.row(row).strip(b" ")]
        self._width = mode(widths or [1])
        where = f"{file.path}, line {head.line(0)}"
        *plain, self._packed_place = _places(layout, head, self._width, where)

        names = list(dict.fromkeys([*layout.labels, *layout.fields]))
        named = dict(zip(plain, names, strict=False))
        self._packed = [
            field
            for name, field in layout.fields.items()
            if name not in layout.labels and name not in named.values()
        ]
        packed_name = f"packed_{_PACKED}" if _PACKED in layout.fields else _PACKED
        named[self._packed_place] = packed_name
        found = [named.get(place, f"no_used_{place}") for place in range(self._width)]
        if request.keep is None:
            request = replace(request, keep=tuple(found))
        if lacking := [n for n in request.columns if n in layout.labels and n not in found]:
            raise DataError(
                f"{where}: no column holds the label {lacking[0]}. Check data_config.rtp_separator,"
                " and give selected_cols the place of each label and then of the packed column."
            )
        self._names = [*found, *(field.name for field in self._packed)]
        self._selection = Selection.by_name(request, self._names, where)
        self.schema = pa.schema((n, layout.fields[n].type) for n in self._selection.columns)
        self.kept_schema = pa.schema((name, pa.string()) for name in self._selection.kept)

        self._row_bytes = (head.offset(len(head)) - head.offset(first)) / (len(head) - first)
        self.split_count, size = self._text.begin_at(head.offset(first))
        self.estimated_rows = round(size / self._row_bytes)

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        for span in self._text.spans(split):
            yield Piece(span.size, round(span.size / self._row_bytes), partial(self._load, span))

    def _load(self, span: Span) -> Rows:
        lines, layout = _lines(span.read())[0], self._layout
        places = sorted(
            {self._packed_place, *(p for p in self._selection.places if p < self._width)}
        )
        columns, counts = cut(lines, layout.rtp_separator, self._width, places)
        faults = {
            row: f"found {counts[row]} columns, but the first lines have {self._width}. No value "
            f"may hold data_config.rtp_separator, which is {layout.rtp_separator!r}. For a title "
            "or header, set skip_lines."
            for row in np.flatnonzero(counts != self._width).tolist()
        }
        outer = {self._names[place]: text for place, text in zip(places, columns, strict=True)}

        def batch(names: Sequence[str], field_of: Callable[[str], Field]) -> pa.RecordBatch:
            typed = {n: coerce(outer[n], field_of(n), faults) for n in names if n in outer}
            if len(typed) < len(names):
                fields = [field_of(field.name) for field in self._packed]
                packed = outer[self._names[self._packed_place]]
                typed |= unpack(packed, fields, layout.separator, names, faults)
            return batch_of([typed[name] for name in names], names, len(lines))

        table = batch(list(self._selection.columns), layout.fields.__getitem__)
        kept_names = [self._names[place] for place in self._selection.kept.values()]
        kept = batch(kept_names, lambda name: Field(name, pa.string(), ""))
        kept = batch_of(kept.columns, self.kept_schema.names, len(lines))
        return Rows(table, kept, faults, partial(self._locate, span.find))

    def _locate(self, find: Callable[[], tuple[int, bytes]], row: int) -> str:
        line, text = find()
        return f"{self.name}, line {line + _lines(text)[1][row]}"


def _lines(text: bytes) -> tuple[pa.Array, np.ndarray]:
    """The lines that are not blank, and the number of each from 0."""
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = pc.split_pattern(pa.array([text], pa.binary()), "\n").values
    numbers = np.flatnonzero(pc.match_substring_regex(lines, "[^ ]").to_numpy(zero_copy_only=False))
    return lines.take(numbers), numbers


def _places(layout: Layout, head: Head, width: int, where: str) -> list[int]:
    """Where a line holds the columns of `selected_cols`."""
    chosen = layout.selected_cols
    if not chosen:
        places = list(range(width))
    elif all(column.isdecimal() for column in chosen):
        places = list(map(int, chosen))
    elif layout.with_header:
        header = [name.strip() for name in head.cells(0)]
        places = list(
            Selection.by_name(Request(layout, chosen, ()), header, where).columns.values()
        )
    elif len(chosen) == width:  # A table's selected columns, saved as they are.
        places = list(range(width))
    else:
        raise DataError(
            f"{where}: found {width} columns, but data_config.selected_cols names {len(chosen)}. "
            'Give their places from 0, as in "0,3", or set with_header; and check rtp_separator.'
        )
    if max(places) >= width:
        raise DataError(
            f"{where}: found {width} columns, but data_config.selected_cols asks for the one at "
            f"{max(places)}, counting from 0. Check it, and data_config.rtp_separator, which is "
            f"{layout.rtp_separator!r}."
        )
    if len(set(places)) < len(places) or len(places) > len(layout.fields):
        raise ConfigError(
            "data_config.selected_cols\n  Give each label's column once, and then the packed one."
        )
    return places
