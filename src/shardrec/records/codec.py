"""Columns to records and back: lays out the kernels' arguments and owns their outputs."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from shardrec.kernels import record_blobs, record_encode, record_scalars
from shardrec.kernels.record_locate import BAD_VALUE, OK, SIZE, TOO_LARGE, Outcome, gather
from shardrec.records.columns import Column, allocate, first_invalid_text, to_arrow
from shardrec.records.schema import NUMBER_TYPES, TYPES, Field, Schema


class Encoded(NamedTuple):
    """Record i is data[ends[i]:ends[i + 1]]."""

    data: np.ndarray
    ends: np.ndarray
    checksums: np.ndarray


class Fault(Exception):
    """What a kernel found, for the caller to name the file."""

    def __init__(self, code: int, index: int, field: Field | None = None) -> None:
        self.code, self.index, self.field = code, index, field


def check(outcome: Outcome, fields: list[Field]) -> None:
    code, index, field = outcome
    if code != OK:
        raise Fault(code, index, fields[field] if field >= 0 else None)


def copy_records(spans: np.ndarray) -> Encoded:
    ends = np.append(0, spans[SIZE].cumsum())
    records = Encoded(allocate(ends[-1]), ends, np.empty(spans.shape[1], np.uint32))
    check(gather(spans, records.data, records.checksums), [])
    return records


class ScalarCodec:
    """Raw records. Only the wanted fields are decoded."""

    def __init__(self, schema: Schema, wanted: Collection[str]) -> None:
        self._fields = schema.scalars
        chosen = [field for field in self._fields if field.name in wanted]
        self._strings = [field for field in chosen if field.type == "string"]
        self._numbers = [field for field in chosen if field.type != "string"]
        self.wanted = self._strings + self._numbers
        slots = {field.name: slot for slot, field in enumerate(self.wanted)}
        keys = [_pack_name(field.name) for field in self._fields]
        self._keys = np.frombuffer(b"".join(keys) + bytes(8), np.uint8)
        self._plan = np.empty((len(keys), 4), np.int64)
        self._width_codes = np.zeros(len(keys), np.int64)
        address = self._keys.ctypes.data
        for line, field, key in zip(self._plan, self._fields, keys, strict=True):
            line[:] = TYPES.index(field.type), address, len(key), slots.get(field.name, -1)
            address += len(key)

    def decode(self, spans: np.ndarray) -> dict[str, Column]:
        count = spans.shape[1]
        line_size = 64 * (count // 8 + 1 | 1)  # An odd number of cache lines, to spread the sets.
        out = allocate(len(self.wanted) * line_size).reshape(-1, line_size)
        total = int(spans[SIZE].sum()) if self._strings else 0
        if total >= 1 << 31:
            raise Fault(TOO_LARGE, 0)
        scratch = allocate(total + record_scalars.SPARE_SCRATCH)
        offsets = out[: len(self._strings)].view(np.int32)
        offsets[:, 0] = 0
        check(record_scalars.decode_scalars(spans, self._plan, out, scratch), self._fields)
        typed = {kind: out.view(kind)[:, :count] for kind in NUMBER_TYPES}
        columns = {
            field.name: Column(typed[field.type][slot])
            for slot, field in enumerate(self._numbers, len(self._strings))
        }
        if self._strings:
            sizes = offsets[:, count].tolist()
            text, start = allocate(sum(sizes)), 0
            record_scalars.join_text(scratch, offsets, count, text)
            for field, line, size in zip(self._strings, offsets, sizes, strict=True):
                columns[field.name] = Column(text[start : start + size], line[: count + 1])
                start += size
            if text.max(initial=0) > 0x7F:
                for field in self._strings:
                    bad_row = first_invalid_text(to_arrow(field, columns[field.name]))
                    if bad_row is not None:
                        raise Fault(BAD_VALUE, bad_row, field)
        return columns

    def encode(self, columns: Mapping[str, Column], count: int) -> Encoded:
        chosen = [columns[field.name] for field in self._fields]
        room = count * (13 + len(self._keys) + 9 * len(chosen)) + _ragged_bytes(chosen)
        kernel = partial(record_encode.encode_scalars, self._plan, self._width_codes)
        return _encode(kernel, chosen, count, room)


class BlobCodec:
    """Blob records. Only the wanted fields are decoded."""

    def __init__(self, schema: Schema, wanted: Collection[str], version: str) -> None:
        self._fields = schema.blobs
        self.wanted = [field for field in self._fields if field.name in wanted]
        slots = {field.name: slot for slot, field in enumerate(self.wanted)}
        self._plan = np.empty((len(self._fields), 5), np.int64)
        for line, field in zip(self._plan, self._fields, strict=True):
            shift = field.dtype.itemsize.bit_length() - 1
            packed = field.dtype.kind == "i" and version != "2.0"
            variable = -1 in field.shape or not field.shape
            line[:] = shift, packed, field.unit, variable, slots.get(field.name, -1)

    def decode(self, spans: np.ndarray) -> dict[str, Column]:
        count = spans.shape[1]
        bounds = np.empty((count, len(self.wanted), 2), np.int64)
        offsets = np.empty((len(self.wanted), count + 1), np.int32)
        check(record_blobs.measure_blobs(spans, self._plan, bounds, offsets), self._fields)
        columns = {
            field.name: Column(
                allocate(int(line[-1]) * field.dtype.itemsize).view(field.dtype), line
            )
            for field, line in zip(self.wanted, offsets, strict=True)
        }
        targets = np.array([column.values.ctypes.data for column in columns.values()], np.int64)
        check(record_blobs.decode_blobs(spans, self._plan, bounds, offsets, targets), self._fields)
        return columns

    def encode(self, columns: Mapping[str, Column], count: int) -> Encoded:
        chosen = [columns[field.name] for field in self._fields]
        room = count * (13 + 13 * len(chosen)) + _ragged_bytes(chosen) * 17 // 16
        return _encode(partial(record_encode.encode_blobs, self._plan), chosen, count, room)


def _pack_name(name: str) -> bytes:
    size = len(name)
    if size < 32:
        return bytes([0xA0 + size]) + name.encode()
    code = (size > 0xFF) + (size > 0xFFFF)
    return bytes([0xD9 + code]) + size.to_bytes(1 << code, "big") + name.encode()


def _ragged_bytes(columns: list[Column]) -> int:
    return sum(
        int(offsets[-1] - offsets[0]) * values.itemsize
        for values, offsets in columns
        if offsets is not None
    )


def _encode(kernel: Callable[..., None], columns: list[Column], count: int, room: int) -> Encoded:
    addresses = [[0 if part is None else part.ctypes.data for part in column] for column in columns]
    records = Encoded(allocate(room + 8), np.empty(count + 1, np.int64), np.empty(count, np.uint32))
    kernel(np.array(addresses, np.int64).reshape(-1, 2), *records)
    return records
