"""A model's side tables beside its weights: each an Arrow stream and its CRC-32, to be mapped."""

import errno
import zlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from shardrec.errors import DataError, NewerFormatError, require_known_format
from shardrec.sources.cells import Field
from shardrec.sources.side_tables.joins import Joins
from shardrec.sources.side_tables.keyed_rows import KeyedRows
from shardrec.whole_files import replacing

FORMAT_VERSION = 1


def side_file(number: int) -> str:
    return f"side-table-{number}.arrows"


def packed(batch: pa.RecordBatch) -> pa.Buffer:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue()


def unpacked(data: pa.Buffer) -> pa.RecordBatch:
    """It copies nothing. Our kernels trust the offsets of text, so those are checked."""
    (batch := pa.ipc.open_stream(data).read_next_batch()).validate(full=True)
    return batch


def write_side_table(path: Path, keyed: KeyedRows) -> None:
    """In the place of any that is there, whole or not at all."""
    data = packed(keyed.batch.replace_schema_metadata({"format_version": str(FORMAT_VERSION)}))
    with replacing(path) as hidden, hidden.open("wb") as file:
        file.writelines([data, zlib.crc32(data).to_bytes(4)])


def write_side_tables(folder: Path, joins: Joins) -> None:
    for number, table in enumerate(joins.tables):
        write_side_table(folder / side_file(number), table.keyed)


def map_side_table(path: Path, fields: Sequence[Field]) -> KeyedRows:
    if not KeyedRows.fits(batch := read_side_table(path), fields):
        raise _damaged(path)
    return KeyedRows(batch)


def read_side_table(path: Path) -> pa.RecordBatch:
    try:
        with pa.memory_map(str(path)) as file:
            data, checksum = file.read_buffer(max(file.size() - 4, 0)), file.read(4)
        if zlib.crc32(data).to_bytes(4) == checksum:
            batch = unpacked(data)
            version = int(batch.schema.metadata[b"format_version"])
            require_known_format(path, version, FORMAT_VERSION)
            return batch.replace_schema_metadata()
    except NewerFormatError:
        raise
    except OSError as error:  # Arrow's complaints about a stream have no number.
        if error.errno not in (None, errno.ENOENT):
            raise
    except (pa.ArrowException, KeyError, TypeError, ValueError, StopIteration):
        pass
    raise _damaged(path)


def _damaged(path: Path) -> DataError:
    return DataError(f"{path}: is missing or damaged. Restore it, or train again.")
