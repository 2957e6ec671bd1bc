"""We read what MindSpore wrote, and a plain reader reads what we write."""

import json
import struct

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from records.reference import (
    FIXTURES,
    SMALL,
    load_fixture,
    make_rows,
    plain,
    query,
    read_by_index,
    read_header,
    write,
    write_payloads,
)
from support import SHARED, needs_shared

from shardrec import records
from shardrec.errors import DataError
from shardrec.records import files

ALL_FIXTURES = [
    *(pytest.param(p.parent, id=p.parent.name) for p in sorted(FIXTURES.glob("*/meta.json"))),
    *(
        pytest.param(p.parent, id=f"shared-{p.parent.name}", marks=needs_shared)
        for p in sorted(SHARED.glob("mindrecord/fixtures/*/meta.json"))
    ),
]


def exactly(rows):
    """As text, which tells -0.0 from 0.0 and 3 from 3.0."""
    return json.dumps(plain(rows), sort_keys=True)


@pytest.mark.parametrize("mode", ["fast", "lazy", "slow"])
@pytest.mark.parametrize("folder", ALL_FIXTURES)
def test_fixtures_read_back_exactly_in_every_load_mode(folder, mode, monkeypatch):
    monkeypatch.setattr(files, "LAZY_ROWS", 10**6 if mode == "fast" else 0)
    monkeypatch.setattr(files, "SLOW_ROWS", 0 if mode == "slow" else 10**6)
    path, meta, expected = load_fixture(folder)
    data = records.open(path)
    info = data.info()
    assert (info["load_mode"], info["schema"]) == (mode, meta["schema"])
    assert [shard["rows"] for shard in info["shards"]] == meta["rows_per_shard"]
    assert (info["index_fields"], info["description"]) == (meta["index_fields"], meta["desc"])
    backwards = data.take(np.arange(len(data))[::-1])
    backwards.validate(full=True)
    assert exactly(backwards.to_pylist()) == exactly(expected[::-1])
    assert exactly(data) == exactly(expected)
    for name in meta["schema"]:
        assert exactly(data.select([name])) == exactly({name: row[name]} for row in expected)
    assert records.verify(path)["faults"] == []


@pytest.mark.parametrize("folder", ALL_FIXTURES)
def test_a_plain_reader_gets_the_fixtures_rows_from_our_copies(folder, tmp_path):
    path, meta, expected = load_fixture(folder)
    shards, index = meta["shard_count"], meta["index_fields"]
    write(tmp_path / "x", records.open(path).batches(7), None, shards=shards, index=index)
    paths = records.open(tmp_path / "x").paths
    assert exactly(row for path in paths for row in read_by_index(path)) == exactly(expected)
    assert records.verify(paths[-1]) == {
        "ok": True,
        "faults": [],
        "rows": len(expected),
        "checksums": True,
    }
    columns = "SELECT name FROM pragma_table_info('INDEXES')"
    their_index = tmp_path / "theirs.db"
    their_index.write_bytes(path.with_name(f"{path.name}.db").read_bytes())
    assert query(paths[0], columns) == query(tmp_path / "theirs", columns)


def test_integer_arrays_are_packed_as_narrowly_as_mindspore_packs_them(tmp_path):
    path, meta, _ = load_fixture(FIXTURES / "extreme_ints")
    ours = write(tmp_path / "x", list(records.open(path)), meta["schema"])
    blob_page = slice(1 << 14, (1 << 14) + read_header(path)["page"][0]["page_size"])
    assert ours.read_bytes()[blob_page] == path.read_bytes()[blob_page]


def values(kind, shape):
    if shape:
        sizes = st.tuples(*(st.integers(0, 6) if size < 0 else st.just(size) for size in shape))
        return arrays(kind, sizes)
    bits = 32 if "32" in kind else 64
    numbers = {
        "int": st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1),
        "flo": st.floats(width=bits),
    }
    return (numbers | {"str": st.text(max_size=40), "byt": st.binary(max_size=20)})[kind[:3]]


@st.composite
def tables(draw):
    numeric = st.sampled_from(["int32", "int64", "float32", "float64"])
    shapes = st.sampled_from([[], [], [], [], [-1], [3], [2, -1], [-1, 2], [2, -1, 2], [1, 2]])
    kinds = st.tuples(numeric, shapes) | st.tuples(
        st.sampled_from(["string", "bytes"]), st.just([])
    )
    fields = draw(st.dictionaries(st.text("aB_1", min_size=1, max_size=40), kinds, min_size=1))
    rows = draw(
        st.lists(st.fixed_dictionaries({n: values(*f) for n, f in fields.items()}), max_size=4)
    )
    schema = {n: {"type": kind} | ({"shape": s} if s else {}) for n, (kind, s) in fields.items()}
    return schema, rows * draw(st.sampled_from([1, 70]))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(tables())
def test_any_table_survives_as_dicts_and_as_arrow(tmp_path_factory, table):
    schema, rows = table
    folder = tmp_path_factory.mktemp("any")
    first = records.open(write(folder / "dicts", rows, schema))
    assert exactly(first) == exactly(read_by_index(folder / "dicts")) == exactly(rows)
    batch = first.take(range(len(rows)))
    batch.validate(full=True)
    second = records.open(write(folder / "arrow", [batch[:1], batch[1:]], None))
    assert (second.schema, exactly(second)) == (schema, exactly(rows))


@pytest.mark.parametrize("size", [31, 32, 255, 256, 65_535, 65_536])
def test_strings_on_both_sides_of_every_length_prefix(tmp_path, size):
    rows = [{"s": "x" * size, "t" * min(size, 300): 1}] * 2
    path = write(tmp_path / "x", rows, None, page_size=1 << 17)
    assert list(records.open(path)) == list(read_by_index(path)) == rows


def test_pages_are_filled_and_raw_pages_shared_between_groups(tmp_path):
    rows = make_rows(3000)
    path = write(tmp_path / "x", rows, index=["name", "score"])
    assert plain(read_by_index(path)) == plain(records.open(path)) == plain(rows)
    pages = read_header(path)["page"]
    assert max(len(page["row_group_ids"]) for page in pages) > 1
    assert max(page["page_size"] for page in pages) in range(32_700, SMALL["page_size"] + 1)
    assert query(path, "SELECT name_0, score_0 FROM INDEXES") == [
        (row["name"], row["score"]) for row in rows
    ]


def test_keys_in_any_order_and_wide_encodings_are_read(tmp_path):
    schema = {"a": {"type": "int32"}, "b": {"type": "string"}, "c": {"type": "float64"}}
    a, b, c = b"\xa1a\x07", b"\xa1b\xa2hi", b"\xa1c\xca" + struct.pack(">f", 0.5)
    wide = b"\xd9\x01a\xcf" + (7).to_bytes(8, "big") + b"\xa1b\xdb\0\0\0\x02hi" + c
    raws = [b"\x83" + a + b + c, b"\x83" + c + b + a, b"\xdf\0\0\0\x03" + wide, b"\x83" + b + a + c]
    data = records.open(write_payloads(tmp_path / "x", schema, raws))
    assert list(data) == [data[i] for i in range(4)] == [{"a": 7, "b": "hi", "c": 0.5}] * 4


@pytest.mark.parametrize(
    ("encoded", "value"),
    [
        (b"\xcc\xff", 255),
        (b"\xcd\xff\xff", 65_535),
        (b"\xce\xff\xff\xff\xff", 2**32 - 1),
        (b"\xd0\x80", -128),
        (b"\xd2\x80\0\0\0", -(2**31)),
    ],
)
def test_rows_of_one_layout_keep_their_signs(tmp_path, encoded, value):
    path = write_payloads(tmp_path / "x", {"a": {"type": "int64"}}, [b"\x81\xa1a" + encoded] * 200)
    assert records.open(path).take(range(200))["a"].equals(pa.array([value] * 200))


@pytest.mark.parametrize(
    ("kind", "encoded", "cause"),
    [
        ("int32", b"\xce\x80\0\0\x05", "does not fit the type"),
        ("int64", b"\xcf" + b"\xff" * 8, "does not fit the type"),
        ("string", b"\xa2\xc3\x28", "do not match the schema"),
        ("float32", b"\xa1x", "do not match the schema"),
    ],
)
def test_a_stored_value_that_its_field_cannot_hold_is_named(tmp_path, kind, encoded, cause):
    path = write_payloads(tmp_path / "x", {"a": {"type": kind}}, [b"\x81\xa1a" + encoded])
    with pytest.raises(DataError, match=rf"x: page 1, row 0, field a \({kind}\): .*{cause}"):
        records.open(path)[0]


@pytest.mark.parametrize(
    ("shards", "first", "last"), [(1, "x", "x"), (10, "x0", "x9"), (11, "x00", "x10")]
)
def test_shards_are_named_as_mindspore_names_them(tmp_path, shards, first, last):
    data = records.open(write(tmp_path / "x", make_rows(7), shards=shards))
    assert (data.paths[0].name, data.paths[-1].name, len(data.paths)) == (first, last, shards)
    assert plain(data) == plain(make_rows(7))
