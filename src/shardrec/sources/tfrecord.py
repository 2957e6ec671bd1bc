"""TFRecord files of tf.train.Example, without TensorFlow.

A record is its length (8 bytes), the length's checksum (4), the data, and the data's checksum (4).
"""

import logging
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from shardrec.errors import DataError
from shardrec.kernels.checksum import crc32c
from shardrec.sources.cells import is_list, list_offsets
from shardrec.sources.files import File
from shardrec.sources.reader import PIECE_BYTES, batch_of

RECORD_BYTES = 1 << 30
_HEAD = struct.Struct("<QI")
_LISTS = {"bytes_list": pa.binary(), "float_list": pa.float32(), "int64_list": pa.int64()}
# A map is a repeated entry on the wire. Field 2 is that of a SequenceExample, which we refuse.
_SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: 3 type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: 3 type: TYPE_FLOAT } }
message_type { name: "Ints" field { name: "value" number: 1 label: 3 type: TYPE_INT64 } }
message_type { name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "float_list" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "int64_list" number: 3 type_name: "Ints" oneof_index: 0 } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Features" field { name: "feature" number: 1 label: 3 type_name: "Entry" } }
message_type { name: "Example"
  field { name: "features" number: 1 type_name: "Features" }
  field { name: "sequences" number: 2 type: TYPE_BYTES } }
"""


@cache
def _example_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def _checksum(data: bytes) -> int:
    crc = crc32c(data)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _is_head(head: bytes) -> bool:
    return len(head) == _HEAD.size and _HEAD.unpack(head)[1] == _checksum(head[:8])


def _records(file: File) -> Iterator[tuple[str, bytes]]:
    start = file.read(0, _HEAD.size)
    packed = start.startswith(b"\x1f\x8b") and not _is_head(start)
    with file.reading(), file.open() as raw:
        stream = pa.input_stream(raw, "gzip" if packed else None, buffer_size=PIECE_BYTES)
        number = 0
        while head := stream.read(_HEAD.size):
            number += 1
            where = f"{file.path}, record {number}"
            if not _is_head(head):
                raise DataError(
                    f"{where}: the checksum of its length does not match. "
                    "The file is damaged or cut short, or is not a TFRecord file."
                )
            length = _HEAD.unpack(head)[0]
            if length > RECORD_BYTES:
                raise DataError(f"{where}: it claims {length:,} bytes, and the limit is 1 GB.")
            data = stream.read(length + 4) if packed or length < file.size else b""
            if len(data) < length + 4:
                raise DataError(f"{where}: the file is cut short. Copy it again.")
            if int.from_bytes(data[-4:], "little") != _checksum(data[:-4]):
                raise DataError(f"{where}: the checksum does not match. Copy the file again.")
            yield where, data[:-4]


def read_tfrecord(file: File) -> Iterator[pa.RecordBatch]:
    """Every feature as a column of lists, null where a record lacks it."""
    kinds: dict[str, str] = {}
    rows: list[dict[str, list[Any]]] = []
    size = 0
    for where, data in _records(file):
        rows.append(_parse(data, kinds, where))
        size += len(data) + _HEAD.size
        if size >= PIECE_BYTES:
            yield _batch(rows, kinds)
            rows, size = [], 0
    if rows:
        yield _batch(rows, kinds)


def _parse(data: bytes, kinds: dict[str, str], where: str) -> dict[str, list[Any]]:
    try:
        example = _example_class().FromString(data)
    except DecodeError:
        example = None
    if example is None or example.sequences or (data and not example.HasField("features")):
        raise DataError(f"{where}: this is not a tf.train.Example, the only kind that is read.")
    row = {}
    for entry in example.features.feature:
        name, feature = entry.key, entry.value
        if kind := feature.WhichOneof("kind"):
            if kinds.setdefault(name, kind) != kind:
                raise DataError(
                    f"{where}: feature {name} is a {kind} here, but a {kinds[name]} before. "
                    "Write it as one kind."
                )
            row[name] = getattr(feature, kind).value[:]
    return row


def _batch(rows: list[dict[str, list[Any]]], kinds: dict[str, str]) -> pa.RecordBatch:
    columns = [
        pa.array([row.get(name) for row in rows], pa.list_(_LISTS[kind]))
        for name, kind in kinds.items()
    ]
    return batch_of(columns, list(kinds), len(rows))


class TfRecordEncoder:
    """Takes columns with no nulls. Arrays of any shape are written flat."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._rounded: set[str] = set()

    def write(self, batch: pa.RecordBatch) -> None:
        columns = [self._lists(name, batch[name]) for name in batch.schema.names]
        for row in range(len(batch)):
            example = _example_class()()
            add = example.features.feature.add
            for name, kind, values, offsets in columns:
                held = getattr(add(key=name).value, kind)
                held.SetInParent()  # An empty list still has its kind.
                held.value.extend(values[offsets[row] : offsets[row + 1]])
            data = example.SerializeToString()
            head = _HEAD.pack(len(data), _checksum(len(data).to_bytes(8, "little")))
            self._stream.write(head + data + _checksum(data).to_bytes(4, "little"))

    def close(self) -> None:
        pass

    def _lists(self, name: str, values: pa.Array) -> tuple[str, str, list[Any], list[int]]:
        offsets = np.arange(len(values) + 1)
        while is_list(values.type):
            offsets, values = list_offsets(values)[offsets], values.flatten()
        kind = "int64_list" if pa.types.is_integer(values.type) else "bytes_list"
        if pa.types.is_floating(values.type):
            kind = "float_list"
            changed = pc.greater(pc.abs(pc.subtract(values.cast(pa.float32()), values)), 0)
            if changed.true_count and name not in self._rounded:
                self._rounded.add(name)
                logging.getLogger("shardrec").warning("%s is rounded to TFRecord's float32.", name)
        return name, kind, values.cast(_LISTS[kind]).to_pylist(), offsets.tolist()
