"""Files of one format into another, streamed: to MindRecord and back."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from shardrec import records, stores
from shardrec.errors import DataError, InputError, suggest
from shardrec.sources.cells import nan_as_null
from shardrec.sources.files import File
from shardrec.sources.formats.csv_file import USUAL_SEPARATORS, refuse_title
from shardrec.sources.formats.json_lines import read_json_lines
from shardrec.sources.formats.mindrecord_set import find_shards
from shardrec.sources.formats.tfrecord import read_tfrecord
from shardrec.sources.formats.tfrecord_encoder import TfRecordEncoder
from shardrec.sources.inference import Column, FeatureColumn, TextColumn
from shardrec.sources.layout import Layout
from shardrec.sources.skipping import HOW_TO_SKIP
from shardrec.sources.source import Source, no_rows, open_files
from shardrec.sources.stream import windows
from shardrec.sources.writers import open_writer, write_whole

_log = logging.getLogger("shardrec")
_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".tfrecord": "tfrecord",
    ".tfrecords": "tfrecord",
}
Batches = Callable[[], Iterator[pa.RecordBatch]]


def convert(
    source: str,
    destination: str,
    *,
    shards: int = 1,
    index: Collection[str] = (),
    text: Collection[str] = (),
    separator: str | None = None,
    encoding: str = "utf-8",
    skip_lines: int = 0,
    overwrite: bool = False,
) -> int:
    """Convert, and give the number of rows. A name with no known ending is MindRecord.

    The fields in `text` are stored as text, whatever they look like.
    """
    files = [file for file in find_shards(source) if file.size]
    formats = {_format(file.path) for file in files}
    if not files:
        raise no_rows(source)
    if len(formats) > 1:
        raise InputError(f"{source}: these are {' and '.join(sorted(formats))} files. Choose one.")
    if separator is None:
        separator = "\t" if _ending(files[0].path) == ".tsv" else ","
    layout = Layout({}, "CSVInput", separator, True, encoding, skip_lines)
    if fault := layout.fault():
        raise InputError(f"--{fault[0]}: {fault[1]}")

    form = formats.pop()
    to_csv = _format(destination) == "csv"
    count = 0
    with _destination(destination, shards, index, separator, overwrite) as writer, _as_flags():
        read, column = _reader(form, source, files, layout)
        as_stored = form == "mindrecord" and not text
        for batch in read() if as_stored else _settled(read, column, text, source):
            writer.write(_without_nan(batch) if to_csv else batch)
            count += len(batch)
    return count


def _ending(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def _format(path: str) -> str:
    # TensorFlow's tools number their shards after the ending: train.tfrecord-00000-of-00004.
    return _FORMATS.get(_ending(path).partition("-")[0], "mindrecord")


def _destination(
    path: str, shards: int, index: Collection[str], separator: str, overwrite: bool
) -> AbstractContextManager[Any]:
    form, is_remote = _format(path), stores.is_remote(path)
    if form == "mindrecord":
        if is_remote:
            raise InputError(f"{path}: MindRecord is written to local files. Copy them afterwards.")
        return records.Writer(path, None, shards, index, overwrite)
    if shards != 1 or index:
        raise InputError(f"{path}: --shards and --index are for MindRecord, and this is {form}.")
    if not overwrite and (stores.file_at(path) if is_remote else Path(path).exists()):
        raise InputError(f"{path}: exists already. Pass --overwrite, or choose another name.")
    if form == "tfrecord" and not path.lower().endswith(".gz"):
        return write_whole(path, TfRecordEncoder)
    return open_writer(path, separator)


def _reader(
    form: str, name: str, files: list[File], layout: Layout
) -> tuple[Batches, type[Column]]:
    if form == "jsonl":
        return lambda: (b for file in files for b in read_json_lines(file, layout)), Column
    if form == "tfrecord":
        return lambda: (batch for file in files for batch in read_tfrecord(file)), FeatureColumn
    input_type = {"csv": "CSVInput", "parquet": "ParquetInput", "mindrecord": "MindRecordInput"}
    try:
        source = open_files(replace(layout, input_type=input_type[form]), name, files, (), None)
    except DataError as error:
        if form != "mindrecord":
            raise
        endings = ", ".join(_FORMATS)
        raise DataError(f"{error} A file of another format must end in {endings}.") from None

    if form != "csv":
        return partial(_kept, source), Column
    first, *others = source.kept_schema.names
    for other in () if others else USUAL_SEPARATORS:
        if other in first and other != " ":
            raise DataError(
                f"{name}: the header is one column, {first!r}. Try --separator {other!r}."
            )
    refuse_title(files[0], layout)
    # Calling a column the label makes the reader leave out a spreadsheet's empty rows.
    source = open_files(replace(layout, labels=(first,)), name, files, (), None)
    return partial(_kept, source), TextColumn


def _kept(source: Source) -> Iterator[pa.RecordBatch]:
    return (window.kept for window in windows(source, batch_size=1, threads=pa.cpu_count()))


def _settled(
    read: Batches, column_class: type[Column], text: Collection[str], name: str
) -> Iterator[pa.RecordBatch]:
    """The batches under one schema, with no nulls. Reads them twice."""
    columns: dict[str, Column] = {}
    rows = 0
    for batch in read():
        rows += len(batch)
        for field, values in zip(batch.schema.names, batch.columns, strict=True):
            columns.setdefault(field, column_class(field)).see(values)
    if not columns:
        raise no_rows(name)
    targets = {field: column.target(rows) for field, column in columns.items()}
    for field in text:
        if field not in columns:
            raise InputError(f"--text: there is no field {field}. {suggest(field, columns)}")
        targets[field] = pa.string()
    if gaps := [f for f, c in columns.items() if c.present < rows and targets[f] == pa.float64()]:
        _log.warning("Stored as float64, with NaN for missing values: %s", ", ".join(gaps))

    for batch in read():
        found, converted = dict(zip(batch.schema.names, batch.columns, strict=True)), {}
        for field, column in columns.items():
            try:
                converted[field] = column.convert(
                    found.get(field, pa.nulls(len(batch))), targets[field]
                )
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise DataError(
                    f"{name}: field {field} cannot be {targets[field]}: {error}"
                ) from None
        yield pa.record_batch(converted)


def _without_nan(batch: pa.RecordBatch) -> pa.RecordBatch:
    """NaN stands for an empty cell, and is written as one."""
    return pa.record_batch(list(map(nan_as_null, batch.columns)), names=batch.schema.names)


@contextmanager
def _as_flags() -> Iterator[None]:
    """The readers' errors name config fields, which are flags here."""
    try:
        yield
    except DataError as error:
        message = str(error).removesuffix(HOW_TO_SKIP)
        raise DataError(
            re.sub(r"data_config\.(separator|encoding|skip_lines):?", r"--\1", message)
        ) from None
