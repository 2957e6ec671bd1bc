"""JSON Lines. Arrow's own reader is not used: it turns text into dates, and rounds long ids."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.kernels.line_scanners import scan_json
from shardrec.kernels.named_values import DECIMAL, INTEGER, KINDS, LISTED, NESTED, TRUTH, TWICE
from shardrec.sources.cells import EXACT_IN_FLOAT, TYPES, Faults, Field, coerce
from shardrec.sources.files import File
from shardrec.sources.formats.lines import NamedLines
from shardrec.sources.formats.named_rows import NamedRows, blame_unlisted, open_named, refuse, scans
from shardrec.sources.formats.named_values import Cells, blame
from shardrec.sources.layout import Layout
from shardrec.sources.reader import Request, batch_of


def open_json_lines(files: Sequence[File], request: Request) -> list[NamedRows]:
    return open_named([_JsonLines(file, request) for file in files], request)


class _JsonLines(NamedLines):
    unreadable = (
        "not JSON, or not one whole object. Write one object a line. "
        "To pass over a title or header, set data_config.skip_lines."
    )

    def __init__(self, file: File, request: Request) -> None:
        super().__init__(file, request.layout)
        self._converted = request.columns

    def run_scanner(
        self, data: np.ndarray, out: np.ndarray, *results: np.ndarray
    ) -> tuple[int, int]:
        return scan_json(data, out, *results)

    def decode(self, cells: Cells, name: str, faults: Faults) -> tuple[Cells, pa.Array]:
        """Values stay text, as in a CSV file."""
        if cells.mark & NESTED and name in self._converted:
            cause = f"field {name} is nested, but a field takes plain values or flat lists."
            blame(cells.marks & NESTED, f"{cause} Flatten it.", faults)
        return cells, cells.values


def read_json_lines(file: File, layout: Layout) -> Iterator[pa.RecordBatch]:
    """A batch has the keys and the types of its own lines, so batches may differ."""
    for scan in scans(_JsonLines(file, Request(layout, (), None))):
        faults: Faults = {}
        found = zip(scan.names, scan.cells(scan.names), strict=True)
        columns = [_as_written(cells, name, faults) for name, cells in found]
        refuse(scan, faults)
        yield batch_of(columns, scan.names, scan.rows)


def _as_written(cells: Cells, name: str, faults: Faults) -> pa.Array:
    blame(cells.marks & TWICE, f"field {name} is given twice. Remove one.", faults)
    column = cells.as_lists(cells.values)
    values = coerce(column, Field(name, TYPES["STRING"], ""), faults).values
    if faults:  # The batch will be refused, and a bad value is no longer JSON.
        return column
    if cells.mark & NESTED:
        try:
            values = _nested(values, cells.mark & KINDS)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            cause = f"field {name}: its nested values cannot be stored ({error}). Flatten them."
            blame(cells.marks & NESTED, cause, faults)
    else:
        values = _plain(values, cells.mark & KINDS)
    if not cells.mark & LISTED:
        return cells.as_single(values)
    blame_unlisted(cells, name, faults)
    return cells.as_lists(values)


def _nested(text: pa.Array, kinds: int) -> pa.Array:
    if kinds != NESTED:
        raise ValueError("plain values stand beside them")
    return pa.array(json.loads(f"[{','.join(text.to_pylist())}]"))


def _plain(text: pa.Array, kinds: int) -> pa.Array:
    """In the type of all the values, or else as text."""
    if not kinds:
        return pa.nulls(0)
    if kinds == TRUTH:
        return text.cast(pa.bool_())
    if kinds == INTEGER:
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64())
    elif not kinds & ~(INTEGER | DECIMAL):
        numbers = text.cast(pa.float64())
        is_whole = pc.match_substring_regex(text, r"^-?\d+$")
        if not pc.and_(is_whole, pc.greater_equal(pc.abs(numbers), EXACT_IN_FLOAT)).true_count:
            return numbers
    return text
