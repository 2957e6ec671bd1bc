"""What a writer takes, what it refuses, and how it appends."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from records.reference import SCHEMA, SMALL, copy_fixture, ids, listing, make_rows, plain, write

from shardrec import records
from shardrec.errors import DataError, InputError


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("int32", "bool int8 uint8 int16 uint16 int32"),
        ("int64", "uint32 int64 uint64"),
        ("float32", "float16 float32"),
        ("float64", "float64"),
    ],
)
def test_numpy_types_map_to_field_types(tmp_path, stored, given):
    columns = {kind: np.array([0, 1], kind) for kind in given.split()}
    rows = [{kind: column[i] for kind, column in columns.items()} for i in range(2)]
    for data in (pa.table(columns), pd.DataFrame(columns), rows):
        found = records.open(write(tmp_path / "x", data, None, overwrite=True))
        assert found.schema == {kind: {"type": stored} for kind in columns}
        assert list(found) == [dict.fromkeys(columns, 0), dict.fromkeys(columns, 1)]


def test_arrow_in_its_many_layouts(tmp_path):
    texts, lists = ["skip", "a", "", "é"], [[9], [1, 2], [], [3]]
    table = pa.table(
        {
            "large": pa.array(texts, pa.large_string()),
            "view": pa.array(texts, pa.string_view()),
            "coded": pa.array(texts).dictionary_encode(),
            "chunked": pa.chunked_array([texts[:2], texts[2:]]),
            "fixed": pa.array([b"ab", b"cd", b"\0\0", b"ef"], pa.binary(2)),
            "ids": pa.array(lists, pa.large_list(pa.int16())),
            "pairs": [[[0, 0]], [[1, 2], [3, 4]], [], [[5, 6]]],
        }
    ).slice(1)
    data = records.open(write(tmp_path / "x", table, None))
    assert data.take(range(3)).to_pylist() == table.to_pylist()
    assert data.schema["pairs"] == {"type": "int64", "shape": [-1, 2]}
    assert data.arrow_schema.names == table.column_names


def test_pandas_keeps_nan_arrays_and_a_named_index(tmp_path):
    frame = pd.DataFrame(
        {
            "x": [np.nan, 1.0],
            "city": pd.Categorical(["Oslo", "Lima"]),
            "n": pd.array([1, 2], "Int64"),
            "grid": [np.eye(2), np.ones((1, 2))],
        },
        index=pd.Index(["u", "v"], name="user"),
    )
    first, second = plain(records.open(write(tmp_path / "x", frame, None)))
    assert np.isnan(first["x"])
    assert second == {"user": "v", "x": 1.0, "city": "Lima", "n": 2, "grid": [[1.0, 1.0]]}


def test_a_generator_is_streamed_and_the_schema_inferred(tmp_path):
    def rows():
        for i in range(5000):
            assert writer.rows > i - 2100
            yield {"id": i, "x": i / 2 if i else 0, "ids": list(range(i % 3))}

    with records.Writer(tmp_path / "x") as writer:
        writer.write(rows())
    data = records.open(tmp_path / "x")
    assert (len(data), plain([data[-1]])) == (5000, [{"id": 4999, "x": 2499.5, "ids": [0]}])


def test_no_rows_make_an_empty_set(tmp_path):
    empty = pa.table({"a": pa.array([], pa.int32()), "v": pa.array([], pa.list_(pa.float32()))})
    data = records.open(write(tmp_path / "x", empty, None, shards=2))
    assert (len(data), list(data.batches()), data.take([]).schema) == (0, [], empty.schema)
    assert (data.counts("a"), len(data.where("a", 1))) == ({}, 0)
    assert records.verify(tmp_path / "x")["ok"]
    with pytest.raises(InputError, match="no rows to infer a schema from"):
        write(tmp_path / "y", [], None)


@pytest.mark.parametrize("as_arrow", [False, True])
@pytest.mark.parametrize(
    ("field", "values", "cause"),
    [
        ({"type": "int32"}, [1, None], "missing"),
        ({"type": "int32"}, [1, -(2**31) - 1], "int32 cannot hold -2147483649"),
        ({"type": "int64"}, np.array([1, 2**63], np.uint64), "int64 cannot hold"),
        ({"type": "float32"}, [1.0, 1e39], r"float32 cannot hold 1e\+39"),
        ({"type": "string"}, ["a", None], "missing"),
        ({"type": "bytes"}, [b"", bytes(1 << 15)], "Use a larger page_size"),
        ({"type": "int32", "shape": [-1]}, [[1, 2], [3, 2**31]], "int32 cannot hold"),
        ({"type": "int32", "shape": [-1]}, [[1, 2], [None]], "missing|found"),
        ({"type": "int32", "shape": [2]}, [[1, 2], [3]], "1 elements do not fit"),
        ({"type": "int32", "shape": [-1, 2]}, [[[1, 2]], [[1], [2, 3, 4]]], "nested|found"),
        ({"type": "int32", "shape": [2, -1]}, [[[1], [2]], [[1], [2, 3, 4]]], "nested|found"),
    ],
)
def test_a_value_that_does_not_fit_is_named(tmp_path, field, values, cause, as_arrow):
    data = pa.table({"a": values}) if as_arrow else [{"a": value} for value in values]
    with pytest.raises(DataError, match=f"x: row 1(, field a)?: .*({cause})"):
        write(tmp_path / "x", data, {"a": field})
    assert listing(tmp_path) == {}


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        ("int64", [{"a": 1}, {"a": 1.5}], "row 1, field a: found 1.5"),
        ("int64", [{"a": 1}, {"a": 1, "b": 2}], "row 1, field b: the schema has no such field"),
        ("int64", [{"a": 1}, 5], "row 1: found 5"),
        ("int64", pa.table({"a": [1.5]}), "field a: found double"),
        ("float64", [{"a": "1.5"}], "field a: found '1.5'"),
        ("string", [{"a": "\ud800"}], "field a: string cannot hold"),
        ("string", pa.table({"a": [b"x"]}), "field a: found binary"),
        ("string", pa.table({"a": pa.array([b"", b"\xff"]).view("string")}), "row 1.*not UTF-8"),
        ("bytes", [{"a": "x"}], "field a: found 'x'"),
        ("int64", "a.csv", "Give dicts, Arrow tables or pandas"),
    ],
)
def test_data_of_another_kind_is_refused(tmp_path, kind, data, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / "x", data, {"a": {"type": kind}})


@pytest.mark.parametrize("before", [0, 10])
def test_a_refused_call_adds_nothing_and_the_writer_goes_on(tmp_path, before):
    with records.Writer(tmp_path / "one" / "x", SCHEMA, **SMALL) as writer:
        writer.write(make_rows(before))
        with pytest.raises(DataError, match=f"row {before + 3000}, field label"):
            writer.write([*make_rows(3000, 1), {"id": 0}])
        writer.write(make_rows(5, before))
    assert plain(records.open(tmp_path / "one" / "x")) == plain(make_rows(before + 5))
    assert records.verify(tmp_path / "one" / "x")["ok"]
    with pytest.raises(InputError, match="is committed"):
        writer.write(make_rows(1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema": {"a-b": {"type": "int32"}}}, "only ASCII letters"),
        ({"schema": {"a": {"type": "int"}}}, "Did you mean int"),
        ({"schema": {"a": {"type": "int32", "size": 1}}}, "nothing else"),
        ({"schema": {"a": {"type": "string", "shape": [1]}}}, "only numbers"),
        *(
            ({"schema": {"a": {"type": "int32", "shape": shape}}}, "not a shape")
            for shape in ([], [0], [-1, -1], [-2], 3, [2**16, 2**16])
        ),
        ({"schema": {}}, "A schema maps"),
        ({"schema": pa.schema({"t": pa.timestamp("s")})}, "t is of type timestamp"),
        ({"schema": pa.schema([("a", pa.int8()), ("a", pa.int8())])}, "named twice"),
        ({"index": ["picture"]}, "picture cannot be indexed"),
        ({"index": ["nme"]}, "Did you mean name"),
        ({"schema": {"1a": {"type": "int32"}}, "index": ["1a"]}, "starts with a digit"),
        ({"schema": {"inc": {"type": "int32"}}, "index": ["inc"]}, "column of that name"),
        *(({"shards": shards}, "1 to 1000 shards") for shards in (0, 1001, "2")),
        *(({"page_size": size}, "multiple of 4") for size in (32_764, 32_769, 2**28 + 4)),
        *(({"header_size": size}, "multiple of 4") for size in (16_380, 2**27 + 4)),
    ],
)
def test_bad_settings_fail_at_once(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        records.Writer(tmp_path / "x", **({"schema": SCHEMA} | options))
    assert listing(tmp_path) == {}


def test_the_widest_index_that_sqlite_allows(tmp_path):
    rows = [{f"f{i}": i + row for i in range(1000)} for row in range(9)]
    path = write(tmp_path / "x", rows, None, index=list(rows[0])[:996], page_size=1 << 16)
    assert list(records.open(path)) == rows
    assert records.verify(path)["ok"]
    with pytest.raises(InputError, match="at most 996"):
        write(tmp_path / "y", rows, None, index=list(rows[0])[:997])


def test_too_many_pages_for_any_header_fail_during_the_write(tmp_path, monkeypatch):
    monkeypatch.setattr("shardrec.records.writer.MAX_HEADER_SIZE", 1 << 14)
    with pytest.raises(InputError, match="more pages than the largest header"):
        records.Writer(tmp_path / "x", **SMALL).write([{"b": bytes(20_000)}] * 50)


def test_existing_files_are_replaced_only_when_asked_and_only_if_they_are_the_sets(tmp_path):
    write(tmp_path / "x", make_rows(2), shards=2)
    write(tmp_path / "x7", make_rows(1))
    (tmp_path / "x8").write_text("notes")
    before = listing(tmp_path)
    for name, options, message in [
        ("x", {}, "x0: exists already"),
        ("x8", {}, "x8: exists already"),
        ("x1", {"overwrite": True}, "x1: is a shard of another set"),
        ("a;b", {}, "MindSpore cannot open"),
        ("x8/x", {}, "cannot be written"),
    ]:
        with pytest.raises(InputError, match=message):
            write(tmp_path / name, make_rows(1), **options)
    assert listing(tmp_path) == before
    write(tmp_path / "x", make_rows(1), overwrite=True)
    assert sorted(listing(tmp_path)) == ["x", "x.db", "x7", "x7.db", "x8"]


def test_an_append_to_mindspores_set_keeps_every_position_and_the_other_shards(tmp_path):
    path, _, expected = copy_fixture("multi_shard", tmp_path)
    first_shard, more = path.read_bytes(), list(records.open(path))[:9]
    last = path.with_name("data.mindrecord3")
    last.chmod(0o600)
    for _ in range(2):
        with records.Writer.append(path) as writer:
            writer.write(more)
    assert plain(records.open(path)) == expected + expected[:9] * 2
    assert path.read_bytes() == first_shard
    assert {file.stat().st_mode & 0o777 for file in path.parent.glob(f"{last.name}*")} == {0o600}
    assert records.verify(path)["ok"]


def test_an_append_that_outgrows_the_header_widens_every_shard(tmp_path):
    rows = [{"id": i, "b": bytes(20_000)} for i in range(130)]
    path = write(tmp_path / "x", rows[:4], None, shards=2)
    with records.Writer.append(path) as writer:
        writer.write(rows[4:])
    assert ids(records.open(path)) == list(range(130))
    assert records.verify(path)["ok"]


def test_rows_larger_than_the_write_buffers(tmp_path):
    rng = np.random.default_rng(0)
    rows = [{"b": rng.bytes(size)} for size in (5 << 20, 1, (2 << 20) - 8, 3 << 20, 0)]
    assert list(records.open(write(tmp_path / "x", rows, None, page_size=1 << 23))) == rows
