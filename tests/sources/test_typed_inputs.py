from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrec.errors import DataError
from shardrec.sources import conform, open_source, windows
from shardrec.sources.times import to_seconds

ID = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
IDS = pa.array([bytes(16), UUID(ID).bytes, None], pa.uuid())
CONVERSIONS = [
    ("x:INT32=9", pa.array([1.0, None, float("nan")]), [1, 9, 9]),
    ("x:INT64", pa.array([" 7", "NA", "true"], pa.large_string()), [7, 0, 1]),
    ("x:INT32", pa.array([Decimal("2.00")]), [2]),
    ("x:FLOAT=2", pa.array([2**40 + 1, None]), [2.0**40, 2.0]),
    ("x:DOUBLE", pa.array([True, False]), [1.0, 0.0]),
    ("x:BOOL=true", pa.array([0, 1, None]), [False, True, True]),
    ("x=none", pa.array(["a", "", None]).dictionary_encode(), ["a", "none", "none"]),
    ("x", pa.array([3.0, 1e15, 0.5, float("nan")]), ["3", "1000000000000000", "0.5", ""]),
    ("x", pa.array([b"ab"]), ["ab"]),
    ("x:INT32=4", pa.nulls(1), [4]),
    ("x", pa.array([[1, 2], None, []], pa.large_list(pa.int8())), [["1", "2"], [], []]),
    ("x:FLOAT=5", pa.array([[1, None]], pa.list_(pa.int64(), 2)), [[1.0, 5.0]]),
    ("x=none", IDS[1:], [ID, "none"]),
    ("x", pa.ListArray.from_arrays([0, 0, 2], IDS[1:]), [[], [ID, ""]]),
    ("x:FLOAT", pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)), [[1, 0], [0, 1]]),
]
FAULTS = [
    ("x:INT32", pa.array([1, 2**31]), "out of range"),
    ("x:INT64", pa.array([1, 2**63], pa.uint64()), "out of range"),
    ("x:INT64", pa.array([1, 1.5]), "not a whole number"),
    ("x:BOOL", pa.array([1, 2]), "not true, false"),
    ("x:FLOAT", pa.array([["1", "2", "3"], ["4", "a"]]), "'a' is not a number"),
    ("x", pa.array([b"a", b"\xff"]), "not UTF-8"),
]


@pytest.mark.parametrize(("field", "column", "expected"), CONVERSIONS)
def test_columns_take_the_declared_type(tmp_path, layout, read, field, column, expected):
    declared, table = layout(field), pa.table({"other": column, " X": column})
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(declared, tmp_path / "a.parquet") == [(value,) for value in expected]
    typed = conform(declared, table, ["x"])["x"]
    assert typed.to_pylist() == expected
    assert typed.type in (declared.fields["x"].type, pa.list_(declared.fields["x"].type))


@pytest.mark.parametrize(("field", "column", "cause"), FAULTS)
def test_a_value_that_does_not_fit_is_named(tmp_path, layout, read, field, column, cause):
    pq.write_table(pa.table({"x": column}), tmp_path / "a.parquet")
    with pytest.raises(DataError, match=f"a.parquet, row 2: field x: .*{cause}"):
        read(layout(field), tmp_path / "a.parquet")
    with pytest.raises(DataError, match=f"^row 2: field x: .*{cause}"):
        conform(layout(field), {"x": column}, ["x"])


def test_parquet_columns_are_kept_in_their_own_types(tmp_path, layout):
    table = pa.table({"x": [1, None], "a": [{"b": 1}, None], "a.b": pa.array([1, 2], pa.date64())})
    pq.write_table(table, tmp_path / "part-0")
    source = open_source(layout("x", "input_type: ParquetInput"), str(tmp_path), ["x"], None)
    [window] = windows(source, batch_size=4)
    assert source.estimated_rows() == 2
    assert window.kept.to_pydict() == table.to_pydict()


def test_a_file_of_the_other_format_names_the_setting(tmp_path, layout, read):
    pq.write_table(pa.table({"x": ["a"]}), tmp_path / "table")
    (tmp_path / "text").write_text("a\n")
    with pytest.raises(DataError, match="input_type: ParquetInput"):
        read(layout("x"), tmp_path / "table")
    with pytest.raises(DataError, match="input_type: CSVInput"):
        read(layout("x", "input_type: ParquetInput"), tmp_path / "text")


def test_unlike_or_damaged_parquet_files_are_refused(tmp_path, layout, read):
    pq.write_table(pa.table({"x": ["a"]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [["a"]]}), tmp_path / "b.parquet")
    with pytest.raises(DataError, match=r"b\.parquet: column x is list.*string in .*a\.parquet"):
        read(layout("x"), tmp_path)
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-20])
    with pytest.raises(DataError, match=r"b\.parquet: the file is damaged"):
        read(layout("x"), tmp_path)


MIXED = {
    "id": [7, "007", None, 3.0],
    "n": ["1", 2.0, np.nan, True],
    "tags": [[1, "b"], None, [], ""],
}


@pytest.mark.parametrize(
    "data",
    [
        MIXED,
        pd.DataFrame(MIXED, dtype=object),
        [{key: cells[i] for key, cells in MIXED.items() if cells[i] is not None} for i in range(4)],
    ],
    ids=["columns", "pandas", "rows"],
)
def test_python_values_may_be_mixed_or_missing(layout, data):
    assert conform(layout("id=? n:INT32=5 tags"), data, ["id", "n", "tags"]).to_pydict() == {
        "id": ["7", "007", "?", "3"],
        "n": [1, 2, 5, 1],
        "tags": [["1", "b"], [], [], []],
    }


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2**70, 2**60 + 1], [str(2**70), str(2**60 + 1)]),
        (["a", 1.5, True], ["a", "1.5", "true"]),
        (pd.Series([1, None], dtype="Int64"), ["1", ""]),
        (pd.Series(["a", None], dtype="category"), ["a", ""]),
        (np.eye(2), [["1", "0"], ["0", "1"]]),
        ([], []),
    ],
)
def test_values_become_the_text_that_a_file_would_hold(layout, values, expected):
    assert conform(layout("x"), {"x": values}, ["x"])["x"].to_pylist() == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"item": 1, "usr": 2}], "no column user. Did you mean usr"),
        ({"item": [1], "user": [1, 2]}, "column user has 2 rows"),
        ({"item": "a", "user": "b"}, "single value"),
        ([["a", "b"]], "row 1: found list"),
        ([{"item": 1, "user": 1}, {"item": {"a": 1}}], "row 2: field item: found dict"),
        ({"item": [[1], "a"], "user": [1, 2]}, "row 2: field item: other rows hold lists"),
        ({"item": ["\ud800"], "user": [1]}, "row 1: field item"),
        ({"item": [[[1]]], "user": [1]}, "flat lists"),
    ],
)
def test_malformed_tables_are_refused(layout, data, message):
    with pytest.raises(DataError, match=message):
        conform(layout("item user"), data, ["item", "user"])


def test_polars_categories_are_read(layout):
    column = pa.DictionaryArray.from_arrays([1, None], pa.array(["a", "b"], pa.string_view()))
    assert conform(layout("x"), {"x": column}, ["x"])["x"].to_pylist() == ["b", ""]


def test_views_and_uuids_are_passed_through_as_text_beside_a_skipped_row(tmp_path, layout):
    columns = {
        "y": ["bad", "1", "0"],
        "id": IDS,
        "view": pa.array(["a", "b", None], pa.string_view()),
        "views": pa.array([["a"], None, ["b", None]], pa.list_(pa.string_view())),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    lenient = layout("y:INT32", "ignore_error: true max_skipped_share: 0.5")
    source = open_source(lenient, str(path), ["y"], ["id", "view", "views"])
    [window] = windows(source, batch_size=1)
    expected = {"id": [ID, None], "view": ["b", None], "views": [None, ["b", None]]}
    assert window.kept.to_pydict() == expected and window.kept.schema == source.kept_schema


def test_a_year_of_two_digits_is_not_taken_for_antiquity():
    seconds = to_seconds(pa.array(["1/1/1970", "1/2/24"]), "%d/%m/%Y", faults := {})
    assert seconds[0] == 0 and list(faults) == [1]
