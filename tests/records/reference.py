"""MindRecord done slowly and plainly, as a check on the kernels, and files to test with."""

import base64
import json
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np
from support import DATA

from shardrec import records

FIXTURES = DATA / "mindrecord"
SMALL = {"header_size": 1 << 14, "page_size": 1 << 15}
SCHEMA = {
    "id": {"type": "int64"},
    "label": {"type": "int32"},
    "score": {"type": "float32"},
    "name": {"type": "string"},
    "history": {"type": "int64", "shape": [-1]},
    "vector": {"type": "float32", "shape": [2]},
    "picture": {"type": "bytes"},
}
NUMBERS = dict(zip(b"\xca\xcb\xcc\xcd\xce\xcf\xd0\xd1\xd2\xd3", "fdBHIQbhiq", strict=True))


def make_rows(count, start=0):
    return [
        {
            "id": i,
            "label": i % 3,
            "score": i / 4,
            "name": f"row {i} é" * (i % 4),
            "history": np.array([(-7) ** k for k in range(i % 20)], np.int64),
            "vector": np.array([i, -i], np.float32),
            "picture": bytes([i % 256]) * (i % 150),
        }
        for i in range(start, start + count)
    ]


def write(path, rows, schema=SCHEMA, **options):
    with records.Writer(path, schema, **(SMALL | options)) as writer:
        writer.write(rows)
    return path


def plain(rows):
    """Rows as in the fixtures' rows.jsonl."""

    def convert(value):
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        return value.tolist() if isinstance(value, np.ndarray) else value

    return [{name: convert(value) for name, value in row.items()} for row in rows]


def ids(rows):
    return [row["id"] for row in rows]


def listing(folder):
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def load_fixture(folder):
    """The first file, what meta.json says, and the expected rows."""
    meta = json.loads((folder / "meta.json").read_bytes())
    rows = [json.loads(line) for line in (folder / "rows.jsonl").read_bytes().splitlines()]
    return folder / meta["first_file"], meta, rows


def copy_fixture(name, folder):
    return load_fixture(shutil.copytree(FIXTURES / name, folder / name))


def read_header(path):
    data = Path(path).read_bytes()
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def edit_header(path, **changes):
    """Rewrite a header as MindSpore would, without our keys."""
    header = {k: v for k, v in read_header(path).items() if not k.startswith("shardrec")} | changes
    with Path(path).open("r+b") as file:
        file.write(framed(json.dumps(header).encode()))


def framed(payload):
    return struct.pack("<Q", len(payload)) + payload


def write_payloads(path, schema, raws, blobs=None, version="3.0"):
    """One shard of one row group, with no checksums and no index."""
    pages = [b"".join(map(framed, part)) for part in (blobs or [bytes(4)] * len(raws), raws)]
    entries = [
        {"page_id": number, "page_type": kind, "page_size": len(pages[number]), "end_row_id": end}
        | {"page_type_id": 0, "start_row_id": 0, "row_group_ids": [{"id": 0, "offset": 0}]}
        for number, (kind, end) in enumerate([("BLOB_DATA", len(raws)), ("RAW_DATA", 0)])
    ]
    header = SMALL | {"page": entries, "schema": [{"desc": "", "schema": schema}]}
    header |= {"index_fields": None, "shard_addresses": [path.name], "shard_id": 0}
    start = framed(json.dumps(header | {"version": version}).encode()).ljust(1 << 14, b"\0")
    path.write_bytes(start + pages[0].ljust(1 << 15, b"\0") + pages[1])
    return path


def query(path, sql):
    with closing(sqlite3.connect(f"{path}.db")) as database, database:
        return database.execute(sql).fetchall()


def read_by_index(path):
    """One shard's rows, found through its .db as MindSpore finds them."""
    header, data = read_header(path), Path(path).read_bytes()
    schema, blob_names = header["schema"][0]["schema"], header["schema"][0]["blob_fields"]

    def payload(page, start, stop):
        record = data[header["header_size"] + page * header["page_size"] :][start:stop]
        assert record == framed(record[8:])
        return record[8:]

    for entry in query(path, "SELECT * FROM INDEXES ORDER BY ROW_ID"):
        scalars, rest = unpack(payload(*entry[1:4]))
        assert not rest
        row, blob = {k: v for k, v in scalars.items() if k in schema}, payload(*entry[5:8])
        for name in blob_names:
            size = len(blob)
            if len(blob_names) > 1:
                size, blob = int.from_bytes(blob[:8], "big"), blob[8:]
            row[name], blob = blob_value(schema[name], blob[:size]), blob[size:]
        yield row


def unpack(data):
    """One MessagePack value, and the bytes after it."""
    tag, data = data[0], data[1:]
    if tag < 0x80 or tag >= 0xE0:
        return tag - 256 * (tag >> 7), data
    if tag in NUMBERS:
        code = ">" + NUMBERS[tag]
        return struct.unpack_from(code, data)[0], data[struct.calcsize(code) :]
    width = {0xD9: 1, 0xDA: 2, 0xDB: 4, 0xDE: 2}.get(tag, 0)
    size, data = int.from_bytes(data[:width], "big") if width else tag & 0x1F, data[width:]
    if tag >= 0xA0 and tag != 0xDE:
        return data[:size].decode(), data[size:]
    entries = {}
    for _ in range(size):
        key, data = unpack(data)
        entries[key], data = unpack(data)
    return entries, data


def blob_value(field, data):
    if field["type"] == "bytes":
        return data
    if field["type"].startswith("float"):
        return np.frombuffer(data, field["type"]).reshape(field["shape"])
    count, values = int.from_bytes(data[:4], "big"), []
    at = 4 + (count + 3) // 4
    for i in range(count):
        width = 1 << (data[4 + i // 4] >> (6 - 2 * (i % 4)) & 3)
        values.append(int.from_bytes(data[at : at + width], "little", signed=True))
        at += width
    assert at == len(data)
    return np.array(values, field["type"]).reshape(field["shape"])
