"""MindRecord's headers, pages, row tables and indexes, with checksums wrong, right or absent."""

import contextlib
import json
import shutil
import sqlite3
import struct
import zlib
from itertools import pairwise

import numpy as np
import pyarrow as pa
from fuzz.fences import fenced
from fuzz.mutations import EDGES, mutated_bytes, mutated_json
from records import reference

from shardrec import records
from shardrec.errors import DataError
from shardrec.kernels.checksum import crc32c
from shardrec.records import codec, shard
from shardrec.records.columns import to_arrow, to_python
from shardrec.records.schema import TYPES, Schema

PARTS = ["header"] * 4 + ["header bytes", "page", "page", "page", "table", "cut", "db", "cell"]
SHAPES = [[-1], [-1], [2], [2, -1], [-1, 3], [1, 2]]


class Target:
    def __init__(self, folder, patch):
        self.folder, self.seeds = folder / "set", []
        patch.setattr(shard, "map_file", lambda path: pa.py_buffer(fenced(path.read_bytes())))
        patch.setattr(codec, "allocate", lambda size: fenced(bytes(size + -size % 8))[:size])
        for name, count, shards in (("few", 9, 1), ("pages", 450, 1), ("shards", 20, 2)):
            rows = reference.make_rows(count)
            reference.write(folder / name / "x", rows, shards=shards, index=["label", "score"])
        reference.write(folder / "text" / "x", [{"s": "é" * n} for n in range(70)], None)
        for home in [*sorted(folder.iterdir()), *sorted(reference.FIXTURES.glob("*/"))]:
            names = [db.stem for db in sorted(home.glob("*.db"))]
            files = {n: (home / n).read_bytes() for name in names for n in (name, f"{name}.db")}
            self.seeds.append((names, files, _plain(records.open(home / names[0]))))

    def draw(self, rng):
        if rng.random() < 0.6:
            return "records", *_records(rng)
        which = rng.randrange(len(self.seeds))
        names, files, _ = self.seeds[which]
        name, resealed = rng.choice(names), rng.random() < 0.8
        patches, size, sql = [], None, None
        for part in rng.sample(PARTS, rng.choice([1, 1, 1, 2])):
            data, header = files[name], _header(files[name])
            pages = [(_start(header, page), page["page_size"]) for page in header["page"]]
            if part == "header":
                text = json.dumps(_changed_header(rng, header)).encode()
                patches.append((name, 0, _sealed(text) if resealed else reference.framed(text)))
            elif part == "cut":
                start, used = rng.choice([pages[-1], *pages])
                size = rng.choice([start + rng.randint(0, used), len(data) - rng.randint(1, 20)])
            elif part == "cell":
                column = rng.choice(
                    ["ROW_ID", "PAGE_ID_RAW", "PAGE_OFFSET_BLOB", "score_0", "label_0"]
                )
                value = rng.choice(["NULL", "-1", "'x'", "x'ff'", "1e400", "CAST(x'ff' AS TEXT)"])
                sql = (
                    name,
                    f"UPDATE INDEXES SET {column} = {value} WHERE ROW_ID = {rng.randrange(5)}",
                )
            else:
                file = f"{name}.db" if part == "db" else name
                start, used = {
                    "header bytes": (0, 8 + int.from_bytes(data[:8], "little")),
                    "page": rng.choice(pages),
                    "table": (len(data) - 144, 144),
                    "db": rng.choice(
                        [(0, 130), (rng.randrange(4096, len(files[file]) + 1, 4096) - 500, 500)]
                    ),
                }[part]
                start += rng.randrange(max(used - 60, 1))
                patches.append((file, start, mutated_bytes(rng, files[file][start:][:60], False)))
        use = rng.choice(["read"] * 4 + ["verify"] * 3 + ["reindex", "append"])
        return "files", which, name, patches, size, sql, resealed, use

    def check(self, case):
        (_check_records if case[0] == "records" else self._check_files)(*case[1:])

    def _check_files(self, which, name, patches, size, sql, resealed, use):
        _, files, rows = self.seeds[which]
        header, path = _header(files[name]), self.folder / name
        files = {file: bytearray(data) for file, data in files.items()}
        for file, start, data in patches:
            files[file][start : start + len(data)] = data
        if resealed and "shardrec" in header:
            _reseal_rows(files[name], header)
        files[name] = files[name][:size]
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        for file, data in files.items():
            (self.folder / file).write_bytes(data)
        if sql:
            with contextlib.suppress(sqlite3.Error, UnicodeError):
                reference.query(self.folder / sql[0], sql[1])
        is_vouched_for = use == "verify" and records.verify(path)["ok"]
        if use == "reindex":
            records.reindex(path)
        elif use == "append":
            with records.Writer.append(path) as writer:
                writer.write(
                    added := records.open(path).take(range(min(len(records.open(path)), 1)))
                )
        try:
            data = records.open(path)
            found = _plain(data)
            for field in data.schema:
                data.select([field]).take(np.arange(len(data))[::-2]).validate(full=True)
        except DataError:
            assert not is_vouched_for, "verify passed a set that cannot be read"
            raise
        if "shardrec" in header and not resealed and data.info()["checksums"]:
            assert found[: len(found) - (len(added) if use == "append" else 0)] == rows


def _plain(data):
    return [repr(row) for row in reference.plain(data)]


def _header(data):
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def _start(header, page):
    return header["header_size"] + page["page_id"] * header["page_size"]


def _changed_header(rng, header):
    header = {key: value for key, value in header.items() if key != "shardrec_crc32"}
    groups = [group for page in header["page"] for group in page["row_group_ids"]]
    blobs = [page for page in header["page"] if page["page_type"] == "BLOB_DATA"]
    if rng.random() < 0.1 and len(blobs) > 1:  # Row groups in another order than their bytes.
        key, owners = rng.choice([("id", groups), ("page_type_id", blobs)])
        one, other = rng.sample(owners, 2)
        one[key], other[key] = other[key], one[key]
        return header
    key = rng.choice(["page", "page", "schema", None, None])
    return header | {key: mutated_json(rng, header[key])} if key else mutated_json(rng, header)


def _sealed(text):
    if b'"shardrec"' in text:
        text = b'{"shardrec_crc32":"%08x",' % zlib.crc32(text[1:]) + text[1:]
    return reference.framed(text)


def _reseal_rows(data, header):
    """Give each entry of the row table the checksum of the bytes that it now stands for."""
    pages = header["page"]
    blobs = [page for page in pages if page["page_type"] == "BLOB_DATA"]
    raws = [page for page in pages if page["page_type"] == "RAW_DATA"]
    table = len(data) - 16 * blobs[-1]["end_row_id"]
    entries, whole = np.frombuffer(data, "<u4", offset=table).reshape(-1, 2, 2), memoryview(data)
    for blob in blobs:
        (raw,) = (p for p in raws if blob["page_type_id"] in (g["id"] for g in p["row_group_ids"]))
        later = [g["offset"] for g in raw["row_group_ids"] if g["id"] > blob["page_type_id"]]
        rows = range(blob["start_row_id"], blob["end_row_id"])
        for side, page, end in (
            (0, raw, [*later, raw["page_size"]][0]),
            (1, blob, blob["page_size"]),
        ):
            offsets = [*entries[rows, side, 0].tolist(), end]
            own = whole[_start(header, page) :]
            sums = [crc32c(own[a:b]) for a, b in pairwise(offsets)]
            entries[rows, side, 1] = np.array(sums) ^ rows


def _records(rng):
    """Rows in every encoding that the format allows, one of which may be spoilt."""
    schema = {}
    for name in rng.sample(
        ["a", "b", "id", "seven77", "eight888", "k" * 17, "n" * 40], rng.randint(1, 5)
    ):
        schema[name] = {"type": (kind := rng.choice(TYPES))}
        if kind not in ("string", "bytes") and rng.random() < 0.35:
            schema[name]["shape"] = rng.choice(SHAPES)
    fields, variety = Schema(schema), rng.choice([0, 0, 0.1, 1])
    styles, sides = {name: rng.randrange(4) for name in schema}, ([], [])
    for _ in range(rng.choice([1, 1, 2, 3, 3, 9] * 3 + [130])):
        entries = [
            _string(rng, field.name, rng.random() < variety / 4)
            + _scalar(
                rng, field.type, rng.randrange(4) if rng.random() < variety else styles[field.name]
            )
            for field in fields.scalars
        ]
        if rng.random() < variety / 4:
            rng.shuffle(entries)
        head = struct.pack(">BH", 0xDE, len(entries)) if rng.random() < variety / 4 else None
        sides[0].append((head or bytes([0x80 + len(entries)])) + b"".join(entries))
        blobs = [_blob(rng, field) for field in fields.blobs]
        sides[1].append(b"".join(len(it).to_bytes(8) * (len(blobs) > 1) + it for it in blobs))
    if is_spoilt := rng.random() < 0.8:
        side = sides[rng.choice([0] * len(fields.scalars) + [1] * len(fields.blobs))]
        row = rng.randrange(len(side))
        side[row] = mutated_bytes(rng, side[row])
    wanted = list(schema) if rng.random() < 0.6 else rng.sample(list(schema), 1)
    return schema, *sides, wanted, is_spoilt


def _string(rng, text, wide):
    data = text.encode()
    if len(data) < 32 and not wide:
        return bytes([0xA0 + len(data)]) + data
    code = rng.randrange(3) if wide else 0
    return bytes([0xD9 + code]) + len(data).to_bytes(1 << code) + data


def _scalar(rng, kind, style):
    if kind == "string":
        return _string(rng, rng.choice("aé") * rng.choice([0, 1, 7, 15, 16, 17, 40]), style == 3)
    if kind.startswith("float"):
        return struct.pack(">Bd" if style % 2 else ">Bf", 0xCA + style % 2, rng.uniform(-9, 9))
    if rng.random() < 0.02 or style == 0:
        return struct.pack("b", rng.randrange(-32, 128))
    bits = min(8 << style, int(kind[3:]))
    if style == 2:
        return b"\xce" + rng.randrange(2**31).to_bytes(4)
    return bytes([0xD0 + style]) + (rng.getrandbits(bits) - 2 ** (bits - 1)).to_bytes(
        1 << style, signed=True
    )


def _blob(rng, field):
    count = field.unit * (rng.choice([0, 1, 2, 5]) if -1 in field.shape or not field.shape else 1)
    if field.dtype.kind != "i":
        return rng.randbytes(count * field.dtype.itemsize)
    codes = [rng.randrange(field.dtype.itemsize.bit_length()) for _ in range(count)]
    quads = [
        sum(c << 6 - 2 * k for k, c in enumerate(codes[at : at + 4])) for at in range(0, count, 4)
    ]
    values = [(rng.choice(EDGES) % 256 ** (1 << c)).to_bytes(1 << c, "little") for c in codes]
    return count.to_bytes(4) + bytes(quads) + b"".join(values)


def _check_records(definitions, raws, blobs, wanted, is_spoilt):
    schema = Schema(definitions)
    codecs = codec.ScalarCodec(schema, wanted), codec.BlobCodec(schema, wanted, "3.0")
    for decoder, payloads, by_hand in zip(
        codecs, (raws, blobs), (_raw_row, _blob_row), strict=True
    ):
        if not decoder.wanted:
            continue
        held = [fenced(reference.framed(payload)) for payload in payloads]
        spans = np.array(
            [[it.ctypes.data for it in held], [len(it) for it in held], [-1] * len(held)]
        )
        try:
            columns = decoder.decode(spans)
        except codec.Fault as fault:
            assert is_spoilt and 0 <= fault.index < len(held)
            raise DataError("refused") from None
        for field in decoder.wanted:
            to_arrow(field, columns[field.name]).validate(full=True)
            if is_spoilt and len(wanted) < len(definitions):
                continue  # The rest of the record was not looked at, and may be beyond reading.
            for value, payload in zip(to_python(field, columns[field.name]), payloads, strict=True):
                expected = by_hand(schema, field, payload)
                if field.type not in ("string", "bytes"):
                    value, expected = (
                        repr(np.array(it, field.type).tolist()) for it in (value, expected)
                    )
                assert value == expected


def _raw_row(schema, field, payload):
    """Finds the key as the format's readers do, without going past it."""
    rest = payload[{0xDE: 3, 0xDF: 5}.get(payload[0], 1) :]
    while True:
        key, rest = reference.unpack(rest)
        value, rest = reference.unpack(rest)
        if key == field.name:
            return value


def _blob_row(schema, field, payload):
    for other in schema.blobs:
        size = len(payload)
        if len(schema.blobs) > 1:
            size, payload = int.from_bytes(payload[:8]), payload[8:]
        if other is field:
            return reference.blob_value(schema.definitions()[field.name], payload[:size])
        payload = payload[size:]
