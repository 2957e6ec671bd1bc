"""The ways in which MindSpore 2.10 loses or misreads data, each shown not to be ours."""

import copy
import math
import shutil
import struct
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from records.reference import (
    FIXTURES,
    SCHEMA,
    copy_fixture,
    edit_header,
    ids,
    listing,
    make_rows,
    plain,
    query,
    read_by_index,
    read_header,
    write,
    write_payloads,
)

from shardrec import records
from shardrec.errors import DataError, InputError
from shardrec.records import FileReader, FileWriter


def file_write(path, schema, rows, shards=1):
    writer = FileWriter(path, shards)
    writer.add_schema(schema)
    writer.set_header_size(1 << 14)
    writer.set_page_size(1 << 15)
    writer.write_raw_data(rows)
    writer.commit()
    return path


@pytest.fixture
def ten(tmp_path):
    return records.open(write(tmp_path / "ten", make_rows(10), shards=2))


def test_01_a_flipped_bit_is_named_and_spares_the_other_rows(tmp_path):
    path = write(tmp_path / "x", make_rows(50))
    data = bytearray(path.read_bytes())
    data[data.index(bytes([40]) * 40) + 9] ^= 4
    path.write_bytes(data)
    rows = records.open(path)
    with pytest.raises(DataError, match="x: page 0, row 40: the checksum does not match"):
        rows[40]
    assert plain([rows[39], rows[41]]) == plain(make_rows(3, 39)[::2])


@pytest.mark.parametrize(("count", "fault"), [(20, "fewer rows"), (50, "disagrees")])
def test_02_an_index_from_another_run_misleads_no_read(tmp_path, count, fault):
    write(tmp_path / "other" / "x", make_rows(count, 1000), index=["label"])
    path = write(tmp_path / "x", make_rows(50), index=["label"])
    shutil.copy(tmp_path / "other" / "x.db", tmp_path)
    assert ids(records.open(path).where("label", 1)) == list(range(1, 50, 3))
    (message,) = records.verify(path)["faults"]
    assert "x.db: " in message
    assert fault in message


def test_03_renamed_files_with_no_index_are_read_and_mended(tmp_path):
    path, _, expected = copy_fixture("multi_shard", tmp_path)
    for number in range(4):
        path.with_name(f"data.mindrecord{number}.db").unlink()
        path.with_name(f"data.mindrecord{number}").rename(path.with_name(f"new{number}"))
    renamed = path.with_name("new2")
    assert plain(records.open(renamed)) == expected
    assert "renamed from data.mindrecord0" in records.verify(renamed)["faults"][0]
    records.reindex(renamed)
    assert records.verify(renamed)["ok"]
    assert read_header(renamed)["shard_addresses"] == ["new0", "new1", "new2", "new3"]
    assert query(renamed, "SELECT NAME FROM SHARD_NAME") == [("new2",)]
    assert plain(records.open(renamed)) == expected


def test_04_a_kill_while_overwriting_leaves_the_old_set(tmp_path):
    path = write(tmp_path / "x", make_rows(5))
    before = listing(tmp_path)
    script = (
        "import os, sys; from shardrec import records;"
        "writer = records.Writer(sys.argv[1], overwrite=True);"
        "writer.write({'id': 1}); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -9
    assert before.items() < listing(tmp_path).items()
    write(path, make_rows(5), overwrite=True)
    assert listing(tmp_path) == before  # What the killed writer left has gone.


def test_05_overwriting_with_fewer_shards_leaves_none_and_a_mix_is_refused(tmp_path):
    write(tmp_path / "x", make_rows(9), shards=3)
    third = (tmp_path / "x2").read_bytes()
    write(tmp_path / "x", make_rows(4, 100), shards=2, overwrite=True)
    assert sorted(listing(tmp_path)) == ["x0", "x0.db", "x1", "x1.db"]
    (tmp_path / "x2").write_bytes(third)
    for name in ("x0", "x1", "x2"):
        edit_header(tmp_path / name)
    with pytest.raises(DataError, match="x0: is not shard 0 of the set of x2"):
        records.open(tmp_path / "x2")


@pytest.mark.parametrize(
    ("field", "value"),
    [("score", 1), ("id", "7"), ("id", True), ("name", None), ("vector", [1, 2])],
)
def test_06_a_bad_row_raises_and_the_input_is_left_alone(tmp_path, field, value):
    rows = make_rows(4)
    rows[2][field] = value
    if value is None:
        del rows[2][field]
    before = copy.deepcopy(rows)
    with pytest.raises(DataError, match=f"x: row 2, field {field}: "):
        file_write(tmp_path / "x", SCHEMA, rows)
    assert plain(rows) == plain(before)


@pytest.mark.parametrize(
    "writer", [file_write, lambda path, schema, rows: write(path, rows, schema)]
)
@pytest.mark.parametrize(
    ("field", "value"), [({"type": "int32"}, 2**31 + 5), ({"type": "int32", "shape": [-1]}, 8)]
)
def test_07_what_a_field_cannot_hold_is_refused_at_the_write(tmp_path, writer, field, value):
    with pytest.raises(DataError, match=f"row 0, field a: .*{value}"):
        writer(tmp_path / "x", {"a": field}, [{"a": value}])


def test_08_nan_and_infinity_are_stored_in_an_indexed_field(tmp_path):
    values = [math.nan, math.inf, -math.inf, math.nan]
    path = file_write(tmp_path / "x", {"f": {"type": "float64"}}, [{"f": v} for v in values])
    data = records.open(path)
    np.testing.assert_array_equal([row["f"] for row in data], values)
    assert query(path, "SELECT f_0 FROM INDEXES") == [(None,), (math.inf,), (-math.inf,), (None,)]
    assert data.where("f", "nan").positions().tolist() == [0, 3]
    assert list(data.counts("f").values()) == [1, 1, 2]
    assert records.verify(path)["ok"]


def test_09_whole_tiny_and_huge_floats_stay_floats():
    rows = FileReader(FIXTURES / "all_types" / "data.mindrecord").get_next()
    assert {"3.0", "1e-09", "1e+30"} <= {repr(row["double"]) for row in rows}


def test_10_pk_gives_k_rows_of_each_class(ten):
    rows = list(ten.sample(records.PK("label", 2)))
    assert [row["label"] for row in rows] == [0, 0, 1, 1, 2, 2]
    assert len(set(ids(rows))) == 6


def test_11_a_cut_shuffle_repeats_no_row(ten):
    for seed in range(20):
        assert len(set(ids(ten.sample(records.Shuffle(seed), records.TopN(9))))) == 9


def test_12_an_empty_array_is_empty(tmp_path):
    schema = {name: {"type": name, "shape": [-1]} for name in ("int32", "float32")}
    data = records.open(write(tmp_path / "x", [{"int32": [], "float32": []}], schema))
    assert plain(data) == data.take([0]).to_pylist() == [{"int32": [], "float32": []}]


@pytest.mark.parametrize("values", [[b"", b""], [b"a", b"", b"b"]])
def test_13_an_empty_value_in_the_only_field_is_stored(tmp_path, values):
    rows = [{"b": value} for value in values]
    path = file_write(tmp_path / "x", {"b": {"type": "bytes"}}, rows)
    assert list(FileReader(path).get_next()) == list(read_by_index(path)) == rows


def test_14_a_last_string_that_ends_in_encrypt_is_no_encryption(tmp_path):
    schema, rows = {"s": {"type": "string"}}, [{"s": "ENCRYPT"}]
    theirs = write_payloads(tmp_path / "theirs", schema, [b"\x81\xa1s\xa7ENCRYPT"])
    assert theirs.read_bytes().endswith(b"ENCRYPT")
    assert list(records.open(theirs)) == rows
    file_write(tmp_path / "ours", schema, rows)
    assert not any((tmp_path / n).read_bytes().endswith(b"ENCRYPT") for n in ("ours", "ours.db"))


def test_15_indexed_columns_alone_give_the_same_values(tmp_path):
    rows = [{"f": 0.1 + 0.2, "s": "a\0b", "other": 1}]
    path = write(tmp_path / "x", rows, None, index=["f", "s"])
    assert records.open(path, ["f", "s"])[0] == {"f": 0.30000000000000004, "s": "a\0b"}


def test_16_values_keep_their_last_nuls(tmp_path):
    rows = [{"s": "a\0\0", "b": b"a\0\0"}] * 100
    data = records.open(write(tmp_path / "x", rows, None))
    assert list(data) == data.take(range(100)).to_pylist() == [data[0]] * 100 == rows


@pytest.mark.parametrize("sampler", [records.Subset, records.SubsetRandom])
@pytest.mark.parametrize("position", [12, 10, -1])
def test_17_a_subset_out_of_range_raises(ten, sampler, position):
    with pytest.raises(InputError, match=f"no row {position}: there are 10"):
        ten.sample(sampler([0, position]))


def test_18_every_epoch_draws_anew(ten):
    subset, cut = [records.SubsetRandom(range(8))], [records.Shuffle(), records.TopN(4)]
    assert len({tuple(ids(ten.sample(*subset, epoch=epoch))) for epoch in range(5)}) == 5
    seen = Counter(id_ for epoch in range(20) for id_ in ids(ten.sample(*cut, epoch=epoch)))
    assert len(seen) == 10


def test_19_the_size_of_a_sample_is_what_it_yields(ten):
    samplers = [records.TopN(2, start=12)]
    samplers += [records.WorkerShard(4, rank, "blocks", equal=False) for rank in range(4)]
    samples = [ten.sample(sampler) for sampler in samplers]
    assert [len(s) for s in samples] == [len(list(s)) for s in samples] == [0, 3, 3, 2, 2]


@pytest.mark.parametrize("shards", [1, 2])
def test_20_the_header_grows_to_list_the_pages(tmp_path, shards):
    rows = [{"b": bytes([i]) * 20_000} for i in range(250)]
    data = records.open(write(tmp_path / "x", rows, None, shards=shards))
    assert data.info()["header_size"] > 1 << 14
    assert list(data) == [row for path in data.paths for row in read_by_index(path)] == rows


def test_20_an_impossible_index_fails_before_any_row_is_written(tmp_path):
    writer = FileWriter(tmp_path / "x")
    writer.add_schema({"a": {"type": "int32"}, "A": {"type": "int32"}})
    with pytest.raises(InputError, match="A cannot be indexed: SQL ignores case"):
        writer.add_index(["a", "A"])
    writer.write_raw_data([{"a": 1, "A": 2}])
    writer.commit()
    assert list(records.open(tmp_path / "x")) == [{"a": 1, "A": 2}]


def test_21_the_same_rows_give_the_same_files_however_they_are_cut(tmp_path):
    rows = make_rows(1000)
    write(tmp_path / "one" / "x", rows, shards=3, index=["name"])
    write(tmp_path / "two" / "x", [rows[:1], rows[1:611], rows[611:]], shards=3, index=["name"])
    assert listing(tmp_path / "one") == listing(tmp_path / "two")
    assert ids(records.open(tmp_path / "one" / "x")) == list(range(1000))


def test_22_parallel_writer_gives_one_ordinary_set(tmp_path):
    writer = FileWriter(tmp_path / "x", 2)
    writer.add_schema(SCHEMA)
    writer.set_page_size(1 << 16)
    writer.set_header_size(1 << 15)
    for start in (0, 5, 10):
        writer.write_raw_data(make_rows(5, start), parallel_writer=True)
    writer.commit()
    data = records.open(tmp_path / "x0")
    assert ids(data) == list(range(15))
    assert (data.info()["page_size"], data.info()["header_size"]) == (1 << 16, 1 << 15)


def test_23_an_append_keeps_version_2(tmp_path):
    schema = {"v": {"type": "int32", "shape": [-1]}}
    blobs = [struct.pack("<3i", 1, -2, 70_000)]
    path = write_payloads(tmp_path / "x", schema, [b"\x81\xa2id\0"], blobs, version="2.0")
    with records.Writer.append(path) as writer:
        writer.write({"v": [5, 6]})
    assert read_header(path)["version"] == "2.0"
    assert struct.pack("<Q2i", 8, 5, 6) in path.read_bytes()
    assert plain(records.open(path)) == [{"v": [1, -2, 70_000]}, {"v": [5, 6]}]
