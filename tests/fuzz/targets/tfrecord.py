"""TFRecord files, with right checksums around wrong messages too, against protobuf."""

import gzip
import struct
import zlib

import numpy as np
from fuzz.fences import fence_arguments
from fuzz.mutations import EDGES, mutated_bytes, varint
from fuzz.rows import layout_of, read_rows
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from shardrec.errors import DataError
from shardrec.kernels import named_values
from shardrec.kernels import tfrecord as kernels
from shardrec.sources.files import File
from shardrec.sources.formats import tfrecord
from shardrec.sources.formats.named_values import list_items
from shardrec.sources.formats.tfrecord_encoder import framed

SCHEMA = """
name: "fuzzed.proto" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: 3 type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: 3 type: TYPE_FIXED32 } }
message_type { name: "Ints" field { name: "value" number: 1 label: 3 type: TYPE_UINT64 } }
message_type { name: "Feature" oneof_decl { name: "kind" }
  field { name: "texts" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "floats" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "ints" number: 3 type_name: "Ints" oneof_index: 0 } }
message_type { name: "Entry" field { name: "key" number: 1 type: TYPE_BYTES }
  field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Map" field { name: "entry" number: 1 label: 3 type_name: "Entry" } }
message_type { name: "Example" field { name: "map" number: 1 type_name: "Map" } }
message_type { name: "Steps" field { name: "step" number: 1 label: 3 type_name: "Feature" } }
message_type { name: "ListEntry" field { name: "key" number: 1 type: TYPE_BYTES }
  field { name: "value" number: 2 type_name: "Steps" } }
message_type { name: "ListMap" field { name: "entry" number: 1 label: 3 type_name: "ListEntry" } }
message_type { name: "Batch" field { name: "map" number: 2 type_name: "ListMap" } }
"""
FIELDS = "n:INT64 x:FLOAT id:STRING v:INT64 tags:STRING"
TEXTS, FLOATS, INTS = 1, 2, 3
KINDS = {"n": INTS, "x": FLOATS, "id": TEXTS, "v": INTS, "tags": TEXTS}
LISTS = ("v", "tags")


class Target:
    def __init__(self, folder, patch):
        self.path = folder / "rows.tfrecord"
        pool = descriptor_pool.DescriptorPool()
        pool.Add(text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorProto()))
        types = map(pool.FindMessageTypeByName, ("Example", "Batch"))
        self.messages = [message_factory.GetMessageClass(one) for one in types]
        self.patch = patch
        fence_arguments(
            patch, kernels, "find_head", "find_records", "scan_examples", "decode_varints"
        )

    def draw(self, rng):
        batched, encoder = rng.random() < 0.4, _Encoder(rng, rng.choice([0, 0, 0.01, 0.04]))
        sizes = [rng.randint(1, 3) if batched else 1 for _ in range(rng.choice([1, 2, 8]))]
        records = [[_row(rng) for _ in range(size)] for size in sizes]
        data = b"".join(framed(encoder.message(rows, batched)) for rows in records)
        is_sound = not encoder.rate and rng.random() < 0.5
        stored = rng.choice([bytes] * 4 + [zlib.compress, lambda it: gzip.compress(it, mtime=0)])
        if not is_sound and not encoder.rate:
            match rng.randrange(3):
                case 0:
                    data = mutated_bytes(rng, data)
                case 1:  # A length that its checksum vouches for.
                    length = struct.pack("<Q", rng.choice(EDGES) % 2**64)
                    data += framed(length)[12:] + rng.choice([b"", data])
                case _:
                    return batched, data, mutated_bytes(rng, stored(data)), None, rng.random()
        rows = [row for rows in records for row in rows] if is_sound else None
        return batched, data, stored(data), rows, rng.random()

    def check(self, case):
        batched, data, stored, expected, roll = case
        self._compare_with_protobuf(data, batched)
        self.patch.setattr(tfrecord, "SPLIT_BYTES", 128 if roll < 0.3 else 1 << 20)
        self.path.write_bytes(stored)
        kind = "BatchTFRecordInput" if batched else "TFRecordInput"
        lists = LISTS if expected or roll < 0.7 else ()
        layout = layout_of(
            FIELDS, input_type=kind, list_fields=lists, ignore_error=roll % 0.1 < 0.05
        )
        try:
            rows = read_rows(layout, self.path, None if roll % 0.02 < 0.005 else ())
            if not batched and roll % 0.05 < 0.02:
                for batch in tfrecord.read_tfrecord(File(str(self.path), len(stored))):
                    batch.validate(full=True)
        except DataError as error:
            assert expected is None, "a sound file was refused"
            assert str(self.path) in str(error)
            raise
        assert expected in (None, rows)

    def _compare_with_protobuf(self, raw, batched):
        """Whatever record the scanner accepts must have the values that protobuf finds in it."""
        data, bounds = np.frombuffer(raw, np.uint8), tfrecord._bounds(raw)
        outcomes = np.empty(len(bounds) - 1, np.int64)
        items = list_items(
            0, lambda out: kernels.scan_examples(data, bounds, batched, out, outcomes)
        )
        found = [
            (row, raw[a:b], _value(raw[c:d], mark)) for row, a, b, c, d, mark in items.tolist()
        ]
        expected, first = [], 0
        for start, stop, rows in zip(bounds, bounds[1:], outcomes.tolist(), strict=False):
            if rows > 0:
                message = self.messages[batched].FromString(raw[start + 12 : stop - 4])
                for entry in message.map.entry:
                    for row, one in enumerate(
                        entry.value.step if batched else [entry.value], first
                    ):
                        values = getattr(one, one.WhichOneof("kind") or "ints").value
                        expected += [(row, entry.key, value) for value in values or [None]]
            first += max(rows, 1)
        assert found == expected


def _value(data, mark):
    if mark & named_values.VOID:
        return None
    if mark & named_values.VARINT:
        return sum((byte & 127) << 7 * at for at, byte in enumerate(data)) % 2**64
    return data if mark & named_values.TEXT else int.from_bytes(data, "little")


def _row(rng):
    def number():
        return rng.choice([rng.randrange(200), -rng.choice(EDGES[:-4]) % 2**63, -1, -(2**63)])

    def text():
        return rng.choice(["a", "é", "word", "7", "long" * 40])

    return {
        **{"n": number(), "x": rng.randint(-9, 9) / 4, "id": text()},
        "v": [number() for _ in range(rng.choice([0, 1, 2, 20]))],
        "tags": [text() for _ in range(rng.choice([0, 1, 3]))],
    }


class _Encoder:
    """Writes a message, and at the given rate spoils a field while its lengths stay right."""

    def __init__(self, rng, rate):
        self.rng, self.rate = rng, rate

    def sized(self, number, data):
        rng, tag = self.rng, number << 3 | 2
        if rng.random() >= self.rate:
            return varint(tag) + varint(len(data)) + data
        match rng.randrange(7):
            case 0 | 1:
                data = mutated_bytes(rng, data)
            case 2:
                tag = rng.choice([rng.randrange(40), tag + 2**32, tag + 2**63])
            case 3:
                return varint(tag) + varint(rng.choice([len(data) + 1, *EDGES])) + data
            case 4:
                return self.sized(number, data) * rng.choice([0, 2])
            case 5:  # A longer spelling of the same tag.
                return bytes([tag | 128, *[128] * rng.choice([0, 3]), 0]) + varint(len(data)) + data
            case _:
                data += self.feature(rng.choice([TEXTS, FLOATS, INTS]), [])
        return varint(tag) + varint(len(data)) + data

    def feature(self, kind, values):
        values = values if isinstance(values, list) else [values]
        if self.rng.random() < self.rate:
            kind, values = self.rng.choice([(TEXTS, ["x"]), (FLOATS, [0.5, 1]), (INTS, [3])])
        if kind == TEXTS:
            return self.sized(kind, b"".join(self.sized(1, text.encode()) for text in values))
        parts = [struct.pack("<f", value) if kind == FLOATS else varint(value) for value in values]
        if self.rng.random() < 0.2:
            tag = b"\x0d" if kind == FLOATS else b"\x08"
            return self.sized(kind, b"".join(tag + part for part in parts))
        return self.sized(kind, self.sized(1, b"".join(parts)))

    def message(self, rows, batched):
        entries = []
        for name in self.rng.sample(list(KINDS), len(KINDS)):
            features = [self.feature(KINDS[name], row[name]) for row in rows]
            value = b"".join(self.sized(1, one) for one in features) if batched else features[0]
            halves = [self.sized(1, name.encode()), self.sized(2, value)]
            entries.append(self.sized(1, b"".join(self.rng.sample(halves, 2))))
        return self.sized(2 if batched else 1, b"".join(entries))
