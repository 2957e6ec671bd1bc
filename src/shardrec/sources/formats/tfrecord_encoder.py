"""Writing TFRecord files of tf.train.Example, without TensorFlow."""

import logging
import struct
from functools import cache
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from shardrec.kernels.checksum import masked_crc32c
from shardrec.sources.cells import is_list, list_offsets

_LISTS = {"bytes_list": pa.binary(), "float_list": pa.float32(), "int64_list": pa.int64()}
# A map is a repeated entry on the wire.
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
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""


@cache
def _example_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack("<I", masked_crc32c(data))


def framed(message: bytes) -> bytes:
    """A message as a record of the file."""
    return _with_checksum(struct.pack("<Q", len(message))) + _with_checksum(message)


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
            self._stream.write(framed(example.SerializeToString()))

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
