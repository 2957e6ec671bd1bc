"""Columns of dates and times, as seconds since 1970 in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.sources.cells import EMPTY_WORDS, Faults, as_text, show

UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
GAPS = [word.lower() for word in EMPTY_WORDS]
GAPS += ["nan", "nat", "?", "-", "--", ".", "missing", "unknown", "nil", "n.a."]


def format_fault(time_format: str) -> str | None:
    """Why this cannot be a field's `time_format`, if it cannot."""
    if not time_format or time_format in UNITS:
        return None
    with suppress(ValueError, re.error):
        datetime.strptime(datetime.now(UTC).strftime(time_format), time_format)
        if "%" in time_format:
            return None
    return f'{show(time_format)} is neither a pattern such as "%d/%m/%Y" nor s, ms, us or ns.'


def to_seconds(column: pa.Array, time_format: str, faults: Faults) -> np.ndarray:
    """NaN for an empty cell. ISO 8601 is read whatever the format, since Arrow's dates give it."""
    is_pattern = "%" in time_format
    if not is_pattern and pa.types.is_integer(column.type):
        return column.to_numpy(zero_copy_only=False) / UNITS.get(time_format, 1)
    text = pc.utf8_trim_whitespace(as_text(column))
    text = pc.if_else(
        pc.is_in(pc.ascii_lower(text), pa.array(GAPS)), pa.scalar(None, pa.string()), text
    )
    if not is_pattern:
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64()).to_numpy(zero_copy_only=False) / UNITS.get(
                time_format, 1
            )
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


def _by_arrow(text: pa.Array, pattern: str) -> np.ndarray:
    """The quick road, which gives NaN for what it cannot read."""
    stamps = pa.nulls(len(text), pa.timestamp("us"))
    if pattern:
        stamps = pc.strptime(text, pattern, "us", error_is_null=True)
    for zone in () if pattern else (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            stamps = text.cast(pa.timestamp("us", zone))
            break
    return stamps.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6


def _by_python(cell: str, time_format: str) -> float:
    for read in (
        lambda: datetime.strptime(cell, time_format),
        lambda: datetime.fromtimestamp(float(cell) / UNITS[time_format or "s"], UTC),
        lambda: datetime.fromisoformat(cell.removesuffix(" UTC")),
    ):
        with suppress(ValueError, KeyError, OverflowError, OSError):
            moment = read()
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return np.nan
