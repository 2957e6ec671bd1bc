"""Columns of dates and times, as seconds since 1970 in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.sources.cells import EMPTY_WORDS, Faults, as_text, show

UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
EXCEL = "excel"
"""The format of a spreadsheet's serial numbers, which count days from 30 December 1899."""
_EXCEL_1970, _DAY = 25_569, 86_400
GAPS = [word.lower() for word in EMPTY_WORDS]
GAPS += ["nan", "nat", "?", "-", "--", ".", "missing", "unknown", "nil", "n.a."]
_YEAR_1000 = datetime(1000, 1, 1, tzinfo=UTC).timestamp()


def format_fault(time_format: str) -> str | None:
    """Why this cannot be a field's `time_format`, if it cannot."""
    if time_format in ("", EXCEL, *UNITS):
        return None
    with suppress(ValueError, re.error):
        datetime.strptime(datetime.now(UTC).strftime(time_format), time_format)
        if "%" in time_format:
            return None
    pattern = 'a pattern such as "%d/%m/%Y"'
    return f"{show(time_format)} is neither {pattern} nor s, ms, us, ns or {EXCEL}."


def to_seconds(column: pa.Array, time_format: str, faults: Faults) -> np.ndarray:
    """NaN for an empty cell. ISO 8601 is read whatever the format, since Arrow's dates give it."""
    is_pattern = "%" in time_format
    if not is_pattern and pa.types.is_integer(column.type):
        return _of_numbers(column.to_numpy(zero_copy_only=False), time_format)
    text = pc.utf8_trim_whitespace(as_text(column))
    text = pc.if_else(
        pc.is_in(pc.ascii_lower(text), pa.array(GAPS)), pa.scalar(None, pa.string()), text
    )
    if not is_pattern:
        with suppress(pa.ArrowInvalid):
            return _of_numbers(text.cast(pa.float64()).to_numpy(zero_copy_only=False), time_format)
    seconds = _by_arrow(text, time_format if is_pattern else "")
    rows = np.flatnonzero(np.isnan(seconds) & text.is_valid().to_numpy(zero_copy_only=False))
    if len(rows):
        left = text.take(rows).dictionary_encode()
        found = [_by_python(cell, time_format) for cell in left.dictionary.to_pylist()]
        seconds[rows] = np.array(found)[left.indices.to_numpy()]
        like = time_format if is_pattern else "2024-05-31 14:30:00"
        for row in rows[np.isnan(seconds[rows])].tolist():
            cure = "Correct the cell, or set the field's time_format."
            faults.setdefault(row, f"{show(text[row].as_py())} is not a time like {like}. {cure}")
    return seconds


def _of_numbers(numbers: np.ndarray, time_format: str) -> np.ndarray:
    if time_format == EXCEL:  # Its fractions of a day are rounded: one o'clock is 0.04166666.
        return np.round((numbers - float(_EXCEL_1970)) * _DAY)
    return numbers / UNITS[time_format or "s"]


def _by_arrow(text: pa.Array, pattern: str) -> np.ndarray:
    """The quick road, which gives NaN for what it cannot read."""
    stamps = pa.nulls(len(text), pa.timestamp("us"))
    if pattern:
        stamps = pc.strptime(text, pattern, "us", error_is_null=True)
    for zone in () if pattern else (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            stamps = text.cast(pa.timestamp("us", zone))
            break
    seconds = stamps.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
    return np.where(seconds < _YEAR_1000, np.nan, seconds)  # To Arrow's %Y, 24 is the year 24.


def _by_python(cell: str, time_format: str) -> float:
    for read in (
        lambda: datetime.strptime(cell, time_format),
        lambda: datetime.fromtimestamp(_of_numbers(np.array([float(cell)]), time_format)[0], UTC),
        lambda: datetime.fromisoformat(cell.removesuffix(" UTC")),
    ):
        with suppress(ValueError, KeyError, OverflowError, OSError):
            moment = read()
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return np.nan
