"""Damaged files give an error that says where, and never wrong rows, a crash or a huge buffer."""

import ctypes
import json
import mmap
import os
import random
import re

import numpy as np
import pytest
from records.reference import (
    SCHEMA,
    copy_fixture,
    edit_header,
    framed,
    make_rows,
    plain,
    query,
    read_header,
    write,
    write_payloads,
)
from support import status_of

from shardrec import records
from shardrec.errors import DataError
from shardrec.records import header as header_module
from shardrec.records.codec import BlobCodec, Fault, ScalarCodec
from shardrec.records.schema import Schema


def used_offsets(path):
    """The bytes that mean something: of the header, of the pages, and of the row table."""
    header, size = read_header(path), path.stat().st_size
    pages = []
    for page in header["page"]:
        start = header["header_size"] + page["page_id"] * header["page_size"]
        pages += range(start, start + page["page_size"])
    table = range(size - 16 * max(page["end_row_id"] for page in header["page"]), size)
    parts = [range(8 + int.from_bytes(path.read_bytes()[:8], "little")), pages, pages]
    return [*parts, table] if "shardrec" in header else parts


def read_all(path):
    data = records.open(path)
    return data.take(np.arange(len(data)))


def test_of_1000_flips_and_truncations_each_is_reported(tmp_path):
    write(tmp_path / "x", make_rows(600), shards=2)
    paths = records.open(tmp_path / "x").paths
    originals = {path: (path.read_bytes(), used_offsets(path)) for path in paths}
    rng = random.Random(0)
    for _ in range(1000):
        path = rng.choice(paths)
        original, parts = originals[path]
        data, offset = bytearray(original), rng.choice(rng.choice(parts))
        if rng.random() < 0.2:
            del data[offset:]
        else:
            data[offset] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
        with pytest.raises(DataError) as error:
            read_all(paths[0])
        assert re.match(rf"{path}: (header|page \d|the row table after page \d)", str(error.value))
        path.write_bytes(original)
    assert plain(read_all(paths[0]).to_pylist()) == plain(make_rows(600))


def test_every_bit_of_the_headers_seal_is_guarded(tmp_path):
    path = write(tmp_path / "x", make_rows(3))
    original = path.read_bytes()
    for bit in range(8 * original.index(b"set_id")):
        data = bytearray(original)
        data[bit // 8] ^= 1 << bit % 8
        with pytest.raises(DataError, match="header"):
            header_module.parse_header(path, memoryview(data))


def test_rows_that_change_places_together_with_their_checksums_are_caught(tmp_path):
    path = write(tmp_path / "x", [{"a": 1}, {"a": 2}], None)
    data = bytearray(path.read_bytes())
    first, second = data.index(b"\xa1a\xd0\x01") + 3, data.index(b"\xa1a\xd0\x02") + 3
    data[first], data[second] = 2, 1
    data[-28:-24], data[-12:-8] = data[-12:-8], data[-28:-24]
    path.write_bytes(data)
    with pytest.raises(DataError, match="row 0: the checksum"):
        records.open(path)[0]


@pytest.mark.parametrize("name", ["arrays", "all_types", "blob_only", "extreme_ints"])
def test_fuzzed_files_without_checksums_give_valid_arrow_or_an_error(tmp_path, name):
    path, _, _ = copy_fixture(name, tmp_path)
    original, parts, rng, refused = path.read_bytes(), used_offsets(path), random.Random(1), 0
    for _ in range(250):
        data = bytearray(original)
        for _ in range(rng.choice([1, 1, 4])):
            offset, size = rng.choice(rng.choice(parts)), rng.choice([1, 1, 4, 8])
            data[offset : offset + size] = rng.choice([b"\xff" * size, rng.randbytes(size)])
        path.write_bytes(data)
        try:
            batch = read_all(path)
        except DataError as error:
            assert str(path.parent) in str(error)
            refused += 1
        else:
            batch.validate(full=True)
            assert batch.nbytes < 8 * len(original)
    assert 0 < refused < 250


def test_any_value_in_a_header_gives_an_error_or_the_true_rows(tmp_path):
    path, _, expected = copy_fixture("multi_page", tmp_path)
    header = read_header(path)

    def changed(node):
        yield from (None, -1, 0, 3, 2**70, 1.5, True, "x", [], {}, [[]])
        if isinstance(node, dict):
            yield from (node | {key: new} for key in node for new in changed(node[key]))
        elif isinstance(node, list) and node:
            yield from ([*node[:-1], new] for new in changed(node[-1]))

    read = 0
    for content in changed(header):
        with path.open("r+b") as file:
            file.write(framed(json.dumps(content).encode()))
        try:
            rows = plain(read_all(path).to_pylist())
        except DataError:
            continue
        # With no checksum, a header that lists no pages is simply that of an empty shard.
        assert rows == (expected if content["page"] else []), content
        read += 1
    assert read > 0


def test_kernels_read_nothing_past_a_mangled_record(tmp_path):
    """Each record ends where a page that cannot be read begins, so one byte too many is fatal."""
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    fence = memory.ctypes.data + mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), mmap.PAGESIZE, 0) == 0
    schema = Schema(SCHEMA | {"the_last_long_name": {"type": "string"}})
    row = make_rows(1, 19)[0] | {"the_last_long_name": "y" * 40}
    path = write(tmp_path / "x", [row], schema.definitions())
    ((raw_end, blob_end),) = query(
        path, "SELECT PAGE_OFFSET_RAW_END, PAGE_OFFSET_BLOB_END FROM INDEXES"
    )
    data, rng, outcomes = path.read_bytes(), random.Random(2), set()
    for wanted in (schema.fields, ["the_last_long_name", "vector"]):
        scalars, blobs = ScalarCodec(schema, wanted), BlobCodec(schema, wanted, "3.0")
        for _ in range(10_000):
            is_raw = rng.random() < 0.5
            record = bytearray(data[3 << 14 :][:raw_end] if is_raw else data[1 << 14 :][:blob_end])
            for _ in range(rng.randrange(3)):
                tag = rng.choice([rng.randrange(256), rng.randrange(0xCA, 0xE0), 0])
                record[rng.randrange(8, len(record))] = tag
            del record[rng.choice([len(record), rng.randrange(8, len(record))]) :]
            memory[mmap.PAGESIZE - len(record) : mmap.PAGESIZE] = record
            spans = np.array([[fence - len(record)], [len(record)], [-1]])
            try:
                scalars.decode(spans) if is_raw else blobs.decode(spans)
                outcomes.add((is_raw, "read"))
            except Fault:
                outcomes.add((is_raw, "refused"))
    assert len(outcomes) == 4


def test_a_count_of_four_billion_elements_allocates_nothing(tmp_path):
    schema = {"v": {"type": "int64", "shape": [-1]}}
    path = write_payloads(tmp_path / "x", schema, [b"\x80"], [b"\xff" * 4 + bytes(100)])
    with pytest.raises(DataError, match=r"page 0, row 0, field v .* a length does not fit"):
        read_all(path)


def test_cat_prints_only_the_error_as_json_when_a_row_is_damaged(tmp_path, capsys):
    schema = {"v": {"type": "int64", "shape": [-1]}}
    path = write_payloads(tmp_path / "x", schema, [b"\x80"], [b"\xff" * 4 + bytes(100)])
    assert status_of(["records", "cat", path, "--json"]) == 2
    assert "page 0, row 0" in json.loads(capsys.readouterr().out)["error"]


def test_a_cut_is_found_in_whatever_order_a_page_holds_its_row_groups(tmp_path):
    schema = {"a": {"type": "int32"}, "b": {"type": "bytes"}}
    path = write(tmp_path / "x", [{"a": 1, "b": bytes(20_000)}] * 2, schema)
    first, raw, second = read_header(path)["page"]
    raw["row_group_ids"][0]["id"], raw["row_group_ids"][1]["id"] = 1, 0
    edit_header(path, page=[first, second | {"page_id": 1}, raw | {"page_id": 2}])
    os.truncate(path, (1 << 14) + (2 << 15) + raw["page_size"] - 1)
    with pytest.raises(DataError, match="page 2: the file is cut short"):
        records.open(path)


def test_text_that_is_not_utf8_is_refused_even_once_an_append_gave_it_a_checksum(tmp_path):
    path = write_payloads(tmp_path / "x", {"s": {"type": "string"}}, [b"\x81\xa1s\xa1\xff"])
    with records.Writer.append(path) as writer:
        writer.write({"s": "sound"})
    with pytest.raises(DataError, match="row 0, field s"):
        read_all(path)


def test_a_file_cut_while_it_is_open_gives_an_error(tmp_path):
    path = write(tmp_path / "x", make_rows(600))
    data = records.open(path)
    os.truncate(path, 20_000)
    with pytest.raises(DataError, match="page 0: the file is cut short"):
        data[599]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a MindRecord file"),
        (b"id,label\n1,2\n" * 9, "not a MindRecord file"),
        (framed(b"[" * 100_000), "not a MindRecord file"),
        (b"\0\0\1\0" + bytes(range(256)) + b"\0\0\0\0AES-GCMENCRYPT", "is encrypted"),
        (b"SQLite format 3\0" + bytes(100), "is an index"),
    ],
    ids=["empty", "csv", "nested", "encrypted", "index"],
)
def test_other_kinds_of_file_are_told_apart(tmp_path, content, message):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(DataError, match=message):
        records.open(tmp_path / "x")


def test_later_versions_are_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(header_module, "CHECKSUM_VERSION", 2)
        path = write(tmp_path / "x", make_rows(1))
    with pytest.raises(DataError, match="checksums of version 2"):
        records.open(path)
    edit_header(path, version="4.0")
    with pytest.raises(DataError, match=r"'4\.0' is neither 2\.0 nor 3\.0"):
        records.open(path)


def test_verify_reports_each_damaged_shard_placeholders_included(tmp_path):
    write(tmp_path / "x", [{"a": i} for i in range(30)], None, shards=3)
    with (tmp_path / "x0").open("r+b") as file:
        file.seek((1 << 14) + 9)
        file.write(b"\1")
    os.truncate(tmp_path / "x1", 49_160)
    query(tmp_path / "x2", "UPDATE INDEXES SET PAGE_OFFSET_RAW = 1 WHERE ROW_ID = 4")
    blob, cut, index = records.verify(tmp_path / "x")["faults"]
    assert "x0: page 0, row 0: the checksum" in blob
    assert "x1: page 1: the file is cut short" in cut
    assert "x2.db: disagrees with the data in PAGE_OFFSET_RAW of row 4" in index
    with pytest.raises(DataError, match="cut short"):
        records.reindex(tmp_path / "x")


def test_an_append_does_not_give_damaged_rows_fresh_checksums(tmp_path):
    path = write(tmp_path / "x", [{"s": "intact"}], None)
    path.write_bytes(path.read_bytes().replace(b"intact", b"broken"))
    with pytest.raises(DataError, match="checksum"):
        records.Writer.append(path)
