"""Batches out to a CSV, TSV, Parquet or JSON Lines file, which appears only once it is whole."""

import base64
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shardrec import stores
from shardrec.errors import DataError, InputError
from shardrec.sources.cells import is_list, list_offsets
from shardrec.whole_files import replacing, writing

_ROW_GROUP_BYTES = 32 << 20


class Encoder(Protocol):
    def write(self, batch: pa.RecordBatch) -> None: ...

    def close(self) -> None: ...


class Writer:
    """Takes the batches of one file. All must have the same columns."""

    def __init__(self, path: Path, encoder: Encoder) -> None:
        self._path, self._encoder = path, encoder

    def write(self, batch: pa.RecordBatch) -> None:
        with _writing(self._path):
            self._encoder.write(batch)


@contextmanager
def open_writer(path: str | os.PathLike[str], separator: str = ",") -> Iterator[Writer]:
    """Write a file in the format that its ending names. `separator` is for .csv."""
    encoders: dict[str, Callable[[BinaryIO], Encoder]] = {
        ".csv": lambda stream: _Csv(stream, separator),
        ".tsv": lambda stream: _Csv(stream, "\t"),
        ".parquet": _Parquet,
        ".jsonl": _JsonLines,
    }
    if (encoder := encoders.get(Path(path).suffix.lower())) is None:
        raise InputError(
            f"{path}: end the name in one of {', '.join(encoders)} to choose a format."
        )
    with write_whole(path, encoder) as writer:
        yield writer


@contextmanager
def write_whole(
    path: str | os.PathLike[str], make_encoder: Callable[[BinaryIO], Encoder]
) -> Iterator[Writer]:
    """Write a file, locally or in a store, with an encoder of any format."""
    with stores.written(path) as file, _write_local(file, make_encoder) as writer:
        yield writer


@contextmanager
def _write_local(path: Path, make_encoder: Callable[[BinaryIO], Encoder]) -> Iterator[Writer]:
    """Write under a hidden name, and rename on success."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name a file.")
    with ExitStack() as placing:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            stream = placing.enter_context(replacing(path)).open("xb")
        encoder = make_encoder(stream)
        try:
            yield Writer(path, encoder)
            with _writing(path):
                encoder.close()
                stream.flush()
                placing.close()
        except BaseException:
            with suppress(OSError, pa.ArrowException):
                encoder.close()
            raise
        finally:
            with suppress(OSError):  # Closing retries the write that failed.
                stream.close()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        with writing(path):
            yield
    except pa.ArrowNotImplementedError as error:
        raise DataError(
            f"{path}: this format cannot hold a column ({error}). Use .parquet."
        ) from None


class _Parquet:
    """Gathers small batches, since each write makes a row group."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._writer: pq.ParquetWriter | None = None
        self._waiting: list[pa.RecordBatch] = []
        self._size = 0

    def write(self, batch: pa.RecordBatch) -> None:
        self._waiting.append(batch)
        self._size += batch.nbytes
        if self._size >= _ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        try:
            if self._waiting or self._writer is None:
                self._flush()
        finally:
            if self._writer is not None:
                self._writer.close()

    def _flush(self) -> None:
        table = pa.Table.from_batches(self._waiting) if self._waiting else pa.table({})
        self._waiting, self._size = [], 0
        self._writer = self._writer or pq.ParquetWriter(self._stream, table.schema)
        self._writer.write_table(table)


class _Csv:
    """Arrow's own writer takes no long separator, and quotes either all text or none."""

    def __init__(self, stream: BinaryIO, separator: str) -> None:
        self._stream, self._separator = stream, separator
        self._special = "[" + "".join(f"\\x{{{ord(c):x}}}" for c in f'{separator}"\r\n') + "]"
        self._started = False

    def write(self, batch: pa.RecordBatch) -> None:
        if not self._started:
            self._started = True
            self._write([pa.array([name]) for name in batch.schema.names])
        self._write([_cell_text(column) for column in batch.columns])

    def close(self) -> None:
        pass

    def _write(self, columns: list[pa.Array]) -> None:
        cells = []
        for column in columns:
            # An empty line would not be read back as a row.
            pattern = self._special if len(columns) > 1 else f"{self._special}|^$"
            special = pc.match_substring_regex(column, pattern)
            if special.true_count:
                quoted = _join('"', pc.replace_substring(column, '"', '""'), '"')
                column = pc.if_else(special, quoted, column)
            cells.append(column)
        _write_lines(self._stream, pc.binary_join_element_wise(*cells, self._separator))


class _JsonLines:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, batch: pa.RecordBatch) -> None:
        _write_lines(self._stream, _json(batch.to_struct_array()))

    def close(self) -> None:
        pass


def _join(*parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _write_lines(stream: BinaryIO, lines: pa.Array) -> None:
    if len(lines):
        lines = _join(lines, "\n")
        _, offsets, text = lines.buffers()
        stream.write(text[: int(np.frombuffer(offsets, np.int32)[len(lines)])])


def _join_items(column: pa.Array, spell: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The items of each list, spelled and joined by commas."""
    items = spell(column.flatten())
    return pc.binary_join(pa.ListArray.from_arrays(list_offsets(column), items), ",")


def _plain(column: pa.Array) -> pa.Array:
    """Dictionaries decoded, and bytes as base64."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if "binary" in str(column.type) and not pa.types.is_nested(column.type):
        cells = [cell and base64.b64encode(cell) for cell in column.to_pylist()]
        return pa.array(cells, pa.string())
    return column


def _cell_text(column: pa.Array) -> pa.Array:
    column = _plain(column)
    if is_list(column.type):
        return _join_items(column, _cell_text)
    if pa.types.is_struct(column.type):
        return _json(column)
    return column.cast(pa.string()).fill_null("")


def _json(column: pa.Array) -> pa.Array:
    """Each value as JSON text. JSON has no NaN or infinity, so those are null."""
    column = _plain(column)
    kind = column.type
    if is_list(kind):
        text = _join("[", _join_items(column, _json), "]")
    elif pa.types.is_struct(kind):
        members = [
            _join(json.dumps(field.name, ensure_ascii=False) + ":", _json(values))
            for field, values in zip(kind, column.flatten(), strict=True)
        ]
        text = _join("{", pc.binary_join_element_wise(*members, ","), "}")
    elif pa.types.is_floating(kind):
        text = pc.if_else(pc.is_finite(column), column.cast(pa.string()), "null")
        # Without a point, a reader would take a column of whole floats for integers.
        text = pc.if_else(pc.utf8_is_digit(pc.utf8_ltrim(text, "-")), _join(text, ".0"), text)
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        text = column.cast(pa.string())
    else:
        text = column.cast(pa.string())
        if pc.match_substring_regex(text, r'["\\\x00-\x1f]').true_count:
            text = pa.array([json.dumps(cell, ensure_ascii=False) for cell in text.to_pylist()])
        else:
            text = _join('"', text, '"')
    return pc.if_else(column.is_valid(), text, "null") if column.null_count else text
