"""Whether a column of text holds numbers or times, and how it writes them."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.sources.cells import EMPTY_WORDS, Faults, Field, coerce
from shardrec.sources.times import EXCEL, GAPS, UNITS, to_seconds
from shardrec.workbench.drafting.text import Settings, quoted

_KNOWN_EMPTY = [word.lower() for word in EMPTY_WORDS]
_SIGNS = "$€£¥₹%\u00a0\u202f"  # The last two are spaces that group thousands.
_NUMBER_LIKE = rf"(?i)^([\d\s.,'+{_SIGNS}-]+(e[+-]?\d+)?|[+-]?inf)$"
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf)$"
_GROUPED = r"^[+-]?(\d+|[1-9]\d{{0,2}}([{0}]\d{{3}})+)([{1}]\d+)?$"
_DIGITS = rf"[{_SIGNS}]?\d[\d.,]*[{_SIGNS}]?"
_ODD_NEGATIVE = rf"^(\x{{2212}}{_DIGITS}|\({_DIGITS}\)|{_DIGITS}-)$"  # U+2212 is the minus sign.
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_DAYS = [
    *(f"%d{mark}%m{mark}{year}" for year in ("%y", "%Y") for mark in "/.-"),
    *(f"%m{mark}%d{mark}{year}" for year in ("%y", "%Y") for mark in "/-"),
    *(f"%Y{mark}%m{mark}%d" for mark in "/.-"),
    *["%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"],
]
_PATTERNS = ["%Y-%m", "%d/%b/%Y:%H:%M:%S %z", *(day + clock for day in _DAYS for clock in _CLOCKS)]
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "ds", "day", "at", "epoch"}
_EXCEL_1910, _EXCEL_1990, _EXCEL_2050 = 3654, 32_874, 54_789


class Numbers(NamedTuple):
    values: np.ndarray
    """NaN where a cell is empty."""
    spelling: Settings
    """What the field must say to read them."""
    doubt: str = ""


def words_of(name: str) -> list[str]:
    """`userID_2` has the words user and id."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def is_missing(text: pa.Array) -> np.ndarray:
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return pc.is_in(folded, pa.array(GAPS)).to_numpy(zero_copy_only=False)


def all_match(text: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(text, pattern).false_count


def read_numbers(text: pa.Array, separator: str) -> Numbers | None:
    """`separator` is the file's. Where it is a semicolon, 1,234 has a decimal comma."""
    distinct = pc.unique(pc.utf8_trim_whitespace(text))
    missing = is_missing(distinct)
    strays = ~missing & ~pc.match_substring_regex(distinct, _NUMBER_LIKE).to_numpy(False)
    doubt = ""
    if strays.any():  # Such as "on request" among prices.
        if strays.sum() > 3 or len(distinct) <= 100:
            return None
        missing = missing | strays
        doubt = f"{', '.join(map(quoted, distinct.filter(strays).to_pylist()))} counts as empty"
    if not len(cells := distinct.filter(~missing)):
        return None
    signs = "".join(sign for sign in _SIGNS if pc.match_substring(cells, sign).true_count)
    cells = pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, f"[{_SIGNS}]", ""))
    comma = False
    if not all_match(cells, _PLAIN):
        point, comma = (all_match(cells, _GROUPED.format(*m)) for m in ((",' ", "."), (". ", ",")))
        if not (point or comma):
            return None
        if point and comma:
            comma = separator == ";"
            if pc.match_substring(cells, ",").true_count:
                doubt = f"its comma is read as {'a decimal mark' if comma else 'for thousands'}"
        marks = ". " if comma else ",' "
        signs += "".join(mark for mark in marks if pc.match_substring(cells, mark).true_count)
    empty = sorted(w for w in distinct.filter(missing).to_pylist() if w.lower() not in _KNOWN_EMPTY)
    field, faults = Field("", pa.float64(), np.nan, "", tuple(empty), signs, comma), Faults()
    values = coerce(text, field, faults).to_numpy()
    spelling = {"empty_values": empty, "ignored_characters": signs, "decimal_comma": comma}
    return None if faults else Numbers(values, {k: v for k, v in spelling.items() if v}, doubt)


def odd_negatives(text: pa.Array) -> str:
    """Why these are no numbers, if it is only that negative ones are written as in accounts."""
    cells = pc.unique(pc.utf8_trim_whitespace(text))
    is_odd = pc.match_substring_regex(cells, _ODD_NEGATIVE)
    if is_odd.true_count and read_numbers(cells.filter(pc.invert(is_odd)), ""):
        example = quoted(cells.filter(is_odd)[0].as_py())
        return f"it writes negative numbers as in {example}. Write them as in -12.5"
    return ""


def time_formats(name: str, text: pa.Array, numbers: Numbers | None) -> list[str]:
    """The values of `time_format` that read every cell. Several disagree on what they mean."""
    cells = pc.unique(pc.utf8_trim_whitespace(text))
    cells = cells.filter(~is_missing(cells))
    if numbers:
        return _formats_of_numbers(
            name, cells, np.nanmin(numbers.values), np.nanmax(numbers.values)
        )
    if not len(cells) or not all_match(cells, r"^\w{1,9}[-/. ]\w.{1,32}\d(Z| UTC| ?[AaPp][Mm])?$"):
        return []
    readings: dict[bytes, str] = {}
    for time_format in ["", *_PATTERNS]:
        if _reads(cells[:1], time_format) and _reads(cells, time_format):
            seconds = to_seconds(cells, time_format, {})
            if np.nanmin(seconds) > -1e10:  # Arrow takes 24 for a year of four digits.
                readings.setdefault(seconds.tobytes(), time_format)
            if not time_format:
                break
    return list(readings.values())


def _formats_of_numbers(name: str, cells: pa.Array, least: float, most: float) -> list[str]:
    """A number is a time only if its name says so, or it has no name."""
    words = words_of(name)
    is_named = bool(_TIME_WORDS & {*words} or re.fullmatch(r"(?i).*time(stamp)?", name))
    if not (is_named or re.fullmatch(r"(?i)c\d+", name)):
        return []
    for pattern, digits in (("%Y%m%d", 8), ("%Y%m%d%H%M%S", 14)):
        if all_match(cells, rf"^(19|20)\d{{{digits - 2}}}$") and _reads(cells, pattern):
            return [pattern]
    formats = [unit for unit, size in UNITS.items() if 3e8 < least / size <= most / size < 3e9]
    # Numbers this small are often something else: a duration, or days since 1970.
    earliest = _EXCEL_1910 if "date" in words else _EXCEL_1990
    if is_named and least >= earliest and _EXCEL_1990 <= most < _EXCEL_2050:
        formats = [EXCEL]
    return [time_format for time_format in formats if _reads(cells, time_format)]


def _reads(cells: pa.Array, time_format: str) -> bool:
    faults: Faults = {}
    to_seconds(cells, time_format, faults)
    return not faults
