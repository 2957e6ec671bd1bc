"""Files of ids and their vectors: Parquet, or text with an id and its numbers on each line."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.types import is_floating

from shardrec.errors import DataError
from shardrec.sources.cells import is_list
from shardrec.sources.files import File, find_files

_NUMBERS_AT_ONCE = 1 << 19
_MAX_HEAD_LINES = 10
_BETWEEN, _AROUND = r"[\s,;|\"']+", " \t\r\n,;|\"'[]"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NAME_OF_IDS = re.compile(r"(?i)|.*(id|key|word|name|item|user|index)")


class Vectors(NamedTuple):
    ids: pa.Array
    values: np.ndarray
    """float32 [ids, width], all finite."""
    locate: Callable[[int], str]


def read_vectors(paths: str, width: int) -> Iterator[Vectors]:
    """A bounded number at a time, from a file, a glob or a folder."""
    at_once = max(_NUMBERS_AT_ONCE // width, _MAX_HEAD_LINES)
    for file in find_files(paths):
        read = _from_parquet if _is_parquet(file) else _from_text
        with file.reading():
            yield from read(file, width, at_once)


def estimated_vectors(paths: str) -> int:
    count = 0
    for file in find_files(paths):
        with file.reading():
            if _is_parquet(file):
                count += pq.read_metadata(file.open()).num_rows
            elif head := file.read(0, 1 << 20):
                count += head.count(b"\n") * file.size // len(head)
    return count


def _is_parquet(file: File) -> bool:
    return file.read(0, 4) == b"PAR1"


def _numbers_in(texts: pa.Array) -> pa.Array:
    return pc.split_pattern_regex(pc.utf8_trim(texts, _AROUND), _BETWEEN)


def _checked(ids: pa.Array, lists: pa.Array, width: int, locate: Callable[[int], str]) -> Vectors:
    counts = pc.list_value_length(lists).fill_null(0).to_numpy()
    if len(wrong := np.flatnonzero(counts != width)):
        found = int(counts[wrong[0]])
        hint = " Decimals take a point, not a comma." * (found == 2 * width)
        raise DataError(
            f"{locate(wrong[0])}: {found} values follow the id, and the feature's embedding_dim is"
            f" {width}. Make them agree.{hint}"
        )
    cells = numbers = lists.flatten()
    if pa.types.is_string(cells.type):
        numbers = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "nan")
    values = numbers.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    if len(wrong := np.flatnonzero(~np.isfinite(values))):
        cause = f"{cells[wrong[0]].as_py()!r:.60} is not a finite number. Correct it."
        raise DataError(f"{locate(wrong[0] // width)}: {cause}")
    return Vectors(ids, values.reshape(-1, width), locate)


def _from_parquet(file: File, width: int, at_once: int) -> Iterator[Vectors]:
    start = 0
    for batch in pq.ParquetFile(file.open(), pre_buffer=False).iter_batches(at_once):
        kinds = batch.schema.types
        at = next((i for i, k in enumerate(kinds) if not is_list(k) and not is_floating(k)), None)
        rest = [column for place, column in enumerate(batch.columns) if place != at]
        if at is None or not (len(rest) == 1 or (rest and all(is_floating(c.type) for c in rest))):
            raise DataError(
                f"{file.path}: has the columns {', '.join(batch.schema.names[:10])}. Give it one of"
                " ids, and one of lists or a column of floats for each number."
            )
        if is_floating(rest[0].type):
            values = np.stack([column.to_numpy(zero_copy_only=False) for column in rest], axis=1)
            lists = pa.FixedSizeListArray.from_arrays(values.ravel(), len(rest))
        else:
            lists = rest[0] if is_list(rest[0].type) else _numbers_in(rest[0].cast(pa.string()))
        ids = batch.column(at).cast(pa.string()).fill_null("")
        yield _checked(ids, lists, width, _locator(file, "row", start + np.arange(len(batch))))
        start += len(batch)


def _locator(file: File, unit: str, places: np.ndarray) -> Callable[[int], str]:
    return lambda row: f"{file.path}, {unit} {places[row] + 1}"


def _separator(line: str) -> str:
    unquoted = re.sub(r'^"([^"]|"")*"', "", line)
    return "\t" if "\t" in line else next(iter(re.findall("[,;|]", unquoted)), " ")


def _is_heading(line: str, width: int) -> bool:
    """A title, a header, or the counts with which word2vec starts a file."""
    name, _, rest = line.strip().partition(_separator(line))
    cells = re.split(_BETWEEN, rest.strip(_AROUND))
    if not any(re.match(_NUMBER, cell) or cell.lower() == "nan" for cell in cells):
        return True
    if width > 1 and name.isdecimal() and cells == [str(width)]:
        return True
    is_numbered = any(cells == [str(n + first) for n in range(width)] for first in (0, 1))
    return width > 1 and is_numbered and bool(_NAME_OF_IDS.fullmatch(name.strip('"')))


def _from_text(file: File, width: int, at_once: int) -> Iterator[Vectors]:
    stream = pa.input_stream(file.open(), "gzip" if file.path.endswith(".gz") else None)
    start, separator = 0, ""
    with io.TextIOWrapper(stream, "utf-8-sig") as text:
        while lines := _next_lines(file, text, at_once):
            first = 0
            if not separator:
                head = enumerate(lines[:_MAX_HEAD_LINES])
                first = next((at for at, line in head if not _is_heading(line, width)), 0)
                separator = re.escape(_separator(lines[first]))
            block = pa.array(lines, pa.string())
            places = np.flatnonzero(pc.not_equal(pc.utf8_trim(block, _AROUND), ""))
            places = places[places >= first]
            pattern = f'(?s)^(?:"(?P<quoted>(?:[^"]|"")*)"|(?P<bare>[^{separator}]*))(?P<rest>.*)'
            quoted, bare, rest = pc.extract_regex(block.take(places), pattern).flatten()
            ids = pc.binary_join_element_wise(pc.replace_substring(quoted, '""', '"'), bare, "")
            yield _checked(ids, _numbers_in(rest), width, _locator(file, "line", start + places))
            start += len(lines)


def _next_lines(file: File, text: io.TextIOWrapper, count: int) -> list[str]:
    try:
        return list(islice(text, count))
    except UnicodeError:
        raise DataError(f"{file.path}: is neither Parquet nor UTF-8 text. Save it so.") from None
