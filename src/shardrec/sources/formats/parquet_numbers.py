"""Small Parquet files of many number columns, where Arrow spends most on setting each one up.

Nothing here raises. What is unusual or damaged gives None, and is left to Arrow.
"""

import threading
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.kernels import parquet
from shardrec.kernels.parquet import CHUNK, FIELDS, FILE, GROUP, META

MIN_COLUMNS, MAX_ROWS = 32, 2048
_PHYSICAL = {pa.int32(): 1, pa.int64(): 2, pa.float32(): 4, pa.float64(): 5}
_SNAPPY = 1


class Footer(NamedTuple):
    """That of a file with one row group."""

    form: bytes
    """All but the counts and the row group, so files of equal forms have one schema."""
    rows: int
    size: int
    chunks: np.ndarray
    """Each column's ColumnMetaData, by field id."""


def footer_size(tail: bytes) -> int:
    """With the eight bytes that end the file."""
    return int.from_bytes(tail[-8:-4], "little") + 8


def parse_footer(tail: bytes, columns: int) -> Footer | None:
    if not tail.endswith(b"PAR1") or footer_size(tail) > len(tail):
        return None
    data = np.frombuffer(bytearray(memoryview(tail)[-footer_size(tail) : -8]), np.uint8)
    found = np.empty((2 + 2 * columns, FIELDS), np.int64)
    end, count = parquet.walk(data, 0, FILE, found, np.empty((parquet.DEPTH, 5), np.int64))
    file, group, outer, chunks = found[0], found[1], found[2::2], found[3::2]
    is_sound = (
        (end, count, group[0]) == (len(data), len(found), GROUP)
        and 0 < file[3] == group[3] <= MAX_ROWS
        and min(file[2], group[2]) >= 0
        and (outer[:, 0] == CHUNK).all()
        and (outer[:, [1, 8, 9]] == -1).all()  # Not in another file, nor encrypted.
        and (chunks[:, 0] == META).all()
        and (chunks[:, 5] == group[3]).all()
        and min(outer[:, 2].min(), chunks[:, 1:8].min(), chunks[:, 9].min()) >= 0
    )
    if not is_sound:
        return None
    form = data[: file[2]].tobytes() + data[file[4] :].tobytes()
    return Footer(form, int(group[3]), int(group[2]), chunks)


class NumberReader:
    """Reads the columns at `places` from files of one schema."""

    def __init__(self, found: pa.Schema, places: list[int]) -> None:
        fields = [found.field(place) for place in places]
        self._places, self._count = np.array(places), len(found)
        self.schema = pa.schema((field.name, field.type) for field in fields)
        self._physical = np.array([_PHYSICAL[field.type] for field in fields])
        self._forms = np.array([(field.type.byte_width, field.nullable) for field in fields])
        self._blanks: dict[int, tuple[np.ndarray, int, np.ndarray]] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, found: pa.Schema, places: list[int]) -> "NumberReader | None":
        types = found.types
        suits = len(places) >= MIN_COLUMNS and all(
            pa.types.is_primitive(types[at]) and types[at] in _PHYSICAL for at in places
        )
        return cls(found, places) if suits and not any(map(pa.types.is_nested, types)) else None

    def _blank(self, rows: int) -> tuple[np.ndarray, int, np.ndarray]:
        """The head and the size of an IPC message with room for the rows, and its columns' starts.

        Arrow makes a batch of such a message ten times faster than of separate arrays.
        """
        rows = 1 << (rows - 1).bit_length()
        with self._lock:
            if rows not in self._blanks:
                zeros = [pa.repeat(pa.scalar(0, kind), rows) for kind in self.schema.types]
                message = pa.record_batch(zeros, schema=self.schema).serialize()
                columns = pa.ipc.read_record_batch(message, self.schema).columns
                starts = np.array([own.buffers()[1].address for own in columns]) - message.address
                head = np.frombuffer(message, np.uint8)[: starts.min()].copy()
                self._blanks[rows] = head, message.size, starts
            return self._blanks[rows]

    def read(self, data: bytes) -> tuple[pa.RecordBatch, int] | None:
        """A whole file's rows, and the count of nulls among them."""
        if not (footer := parse_footer(data, self._count)):
            return None
        rows, own = footer.rows, footer.chunks[self._places]
        codecs, sizes, pages, words = own[:, 4], own[:, 7], own[:, 9], own[:, 11]
        firsts = np.where((words > 0) & (words < pages), words, pages)
        if (
            (own[:, 1] != self._physical) | (codecs > _SNAPPY) | (firsts + sizes > len(data))
        ).any():
            return None
        head, size, starts = self._blank(rows)
        out, levels = np.zeros(size, np.uint8), np.empty((len(own), rows), np.int64)
        out[: len(head)] = head
        scratch = (
            np.empty((2, 16 * rows + 64), np.uint8),
            np.empty(rows, np.int64),
            np.empty((2, FIELDS), np.int64),
            np.empty((parquet.DEPTH, 5), np.int64),
        )
        chunks = np.ascontiguousarray(np.column_stack([firsts, sizes, codecs, self._forms, starts]))
        nulls = parquet.decode(
            np.frombuffer(bytearray(data), np.uint8), chunks, scratch, levels, out
        )
        if nulls < 0:
            return None
        batch = pa.ipc.read_record_batch(pa.py_buffer(out), self.schema).slice(0, rows)
        return _with_nulls(batch, levels) if nulls else batch, nulls


def _with_nulls(batch: pa.RecordBatch, levels: np.ndarray) -> pa.RecordBatch:
    columns = batch.columns
    for at in np.flatnonzero(~levels.all(axis=1)):
        valid = pa.py_buffer(np.packbits(levels[at], bitorder="little"))
        buffers = [valid, columns[at].buffers()[1]]
        columns[at] = pa.Array.from_buffers(columns[at].type, len(batch), buffers)
    return pa.record_batch(columns, schema=batch.schema)
