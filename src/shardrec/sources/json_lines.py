"""JSON Lines. Arrow's own reader is not used: it turns text into dates, and rounds long ids."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from shardrec.errors import DataError
from shardrec.sources.csv_text import ROW_BYTES
from shardrec.sources.files import File
from shardrec.sources.memory import as_arrow
from shardrec.sources.reader import PIECE_BYTES, batch_of


def read_json_lines(file: File) -> Iterator[pa.RecordBatch]:
    """A batch has the keys and the types of its own lines, so batches may differ."""
    rows: list[dict[str, Any]] = []
    numbers: list[int] = []
    size = 0
    with file.reading(), file.open() as raw:
        stream = io.BufferedReader(
            pa.input_stream(raw, "gzip" if file.path.endswith(".gz") else None)
        )
        for number, line in enumerate(iter(lambda: stream.readline(ROW_BYTES), b""), 1):
            if not line.removeprefix(codecs.BOM_UTF8).strip():
                continue
            rows.append(_parse(line, f"{file.path}, line {number}"))
            numbers.append(number)
            size += len(line)
            if size >= PIECE_BYTES:
                yield _batch(rows, numbers, file)
                rows, numbers, size = [], [], 0
    if rows:
        yield _batch(rows, numbers, file)


def _parse(line: bytes, where: str) -> dict[str, Any]:
    if len(line) >= ROW_BYTES:
        raise DataError(f"{where}: the line is longer than {ROW_BYTES >> 20} MB.")
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except UnicodeError:
        raise DataError(f"{where}: the encoding is not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise DataError(
            f"{where}: not JSON ({cause}). Write one object a line, in UTF-8."
        ) from None
    if not isinstance(row, dict):
        raise DataError(f"{where}: found {type(row).__name__}. Write one object a line.")
    return row


def _batch(rows: list[dict[str, Any]], numbers: list[int], file: File) -> pa.RecordBatch:
    def locate(row: int) -> str:
        return f"{file.path}, line {numbers[row]}"

    names = list(dict.fromkeys(key for row in rows for key in row))
    columns = [as_arrow([row.get(name) for row in rows], name, locate) for name in names]
    return batch_of(columns, names, len(rows))
