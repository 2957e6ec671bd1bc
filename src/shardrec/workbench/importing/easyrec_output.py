"""What EasyRec's `predict` writes: delimited text under a header, in parts, or JSON lines."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from shardrec.errors import DataError

# Vectors come as JSON lists, or as text joined by commas and bars.
_PUNCTUATION = str.maketrans('[],|"', "     ")
_SEPARATOR = re.compile(r'[^\w/.\-" ]+')
_PART = re.compile(r"part-(\d+)(\.csv)?")

Values = list[float | str]


class Row(NamedTuple):
    place: str
    outputs: dict[str, Values]
    names: Collection[str]
    """All of its columns, outputs or not."""


def read_rows(path: Path, widths: Mapping[str, int]) -> Iterator[Row]:
    """The rows in the order of the input. `widths` has the numbers a row of each output wanted."""
    if not path.is_dir():
        return _file_rows(path, widths)
    numbered = [(int(m[1]), file) for file in path.iterdir() if (m := _PART.fullmatch(file.name))]
    if not numbered:
        raise DataError(f"{path}: holds no part-0.csv. Give EasyRec's --output_path.")
    # EasyRec deals the rows out to its workers in turn, and each writes one part.
    turns = zip_longest(*(_file_rows(file, widths) for _, file in sorted(numbered)))
    return (row for turn in turns for row in turn if row)


def values_in(cell: object) -> Values:
    return [_value(word) for word in str(cell).translate(_PUNCTUATION).split()]


def _value(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:  # A matching model gives the item's id back among its outputs.
        return word


def _file_rows(path: Path, widths: Mapping[str, int]) -> Iterator[Row]:
    # Only names and numbers are read, so the encoding of the copied input columns cannot matter.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        numbered = ((f"{path}, line {n}", line.rstrip("\n")) for n, line in enumerate(file, 1))
        lines = ((place, line) for place, line in numbered if line.strip())
        if (first := next(lines, None)) is None:
            return
        if first[1].lstrip().startswith("{"):
            yield from (_json_row(*line, widths) for line in chain([first], lines))
        else:
            header = _Header(*first, widths)
            yield from (header.row(*line) for line in lines)


def _wanted(place: str, names: Collection[str], widths: Mapping[str, int]) -> list[str]:
    if not (wanted := [name for name in widths if name in names]):
        raise DataError(
            f"{place}: names none of the outputs {', '.join(widths)}.\n"
            "  Give EasyRec's output as it wrote it: UTF-8, with a header first or as JSON lines."
        )
    return wanted


def _json_row(place: str, line: str, widths: Mapping[str, int]) -> Row:
    try:
        cells = dict(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        raise DataError(f"{place}: is not a JSON object. Give one object a line.") from None
    names = _wanted(place, cells, widths)
    return Row(place, {name: values_in(cells[name]) for name in names}, cells)


class _Header:
    def __init__(self, place: str, line: str, widths: Mapping[str, int]) -> None:
        found, spelled = _SEPARATOR.search(line), {name.lower(): name for name in widths}
        self._separator, self._widths = found[0] if found else " ", widths
        names = [name.strip('" ') for name in line.split(self._separator)]
        self._names = [
            name if name in widths else spelled.get(name.lower(), name) for name in names
        ]
        wanted = _wanted(place, self._names, widths)
        self._places = dict(sorted(((n, self._names.index(n)) for n in wanted), key=lambda p: p[1]))

    def row(self, place: str, line: str) -> Row:
        cells = line.split(self._separator)
        if len(cells) == len(self._names):
            outputs = {name: values_in(cells[at]) for name, at in self._places.items()}
            return Row(place, outputs, self._names)
        # EasyRec quotes nothing, so a cell may hold the separator. But it writes the outputs first,
        # and we know how many numbers each has.
        if len(cells) < len(self._names) or max(self._places.values()) >= len(self._places):
            raise DataError(
                f"{place}: has {len(cells)} cells, and the header has {len(self._names)}.\n"
                "  Have EasyRec write it again, with its default --output_sep."
            )
        words, outputs = " ".join(cells).translate(_PUNCTUATION).split(), {}
        for name in self._places:
            own, words = words[: self._widths[name]], words[self._widths[name] :]
            outputs[name] = values_in(" ".join(own))
        return Row(place, outputs, self._names)
