import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrec import records
from shardrec.config import parse_config
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError
from shardrec.sources import Layout, open_source, windows
from shardrec.sources.files import find_files
from shardrec.sources.formats.tfrecord_encoder import TfRecordEncoder
from shardrec.sources.writers import write_whole


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(path, content="1\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        Path(path).write_text(content)
    else:
        pq.write_table(pa.table(content), path)


def found(paths):
    return [file.path for file in find_files(paths)]


def passed_through(layout, paths):
    source = open_source(layout, paths, (), None)
    return [row for window in windows(source, batch_size=1) for row in window.kept.to_pylist()]


@pytest.mark.parametrize("spelling", ["{}{}{}", "{}-{}-{}", "{}/{}/{}"])
@pytest.mark.parametrize("form", ["t/dt={{{}..{}}}", "t/dt={}..{}/*.csv"])
def test_a_range_holds_each_day_across_the_ends_of_months(spelling, form):
    days = ["2028 02 27", "2028 02 28", "2028 02 29", "2028 03 01", "2028 03 02"]
    days = [spelling.format(*day.split()) for day in days]
    for day in days:
        put(f"t/dt={day}/a.csv")
    assert found(form.format(days[1], days[3])) == [f"t/dt={day}/a.csv" for day in days[1:4]]


def test_each_missing_or_empty_day_is_named():
    put("t/20261230/a.csv")
    put("t/20261231/_SUCCESS")
    put("t/20270102/a.csv", "")
    with pytest.raises(DataError, match=r"no data for 20261231, 20270101, 20270102\. "):
        found("t/{20261230..20270102}")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("t/{20260102..20260101}", "runs forwards"),
        ("t/{10000101..90000101}", "at most 10,000 days"),
        ("t/{20260227..20260230}", "20260230 is not a day"),
        ("{20260101..20260102}/{20260103..20260104}", "two ranges"),
    ],
)
def test_a_range_that_makes_no_sense_is_refused(path, cause):
    with pytest.raises(DataError, match=cause):
        found(path)


@pytest.mark.parametrize("path", ["t", "t/*", "t/*/*", "t/**/*"])
def test_markers_are_skipped_by_folders_and_globs(path):
    for name in ["a.csv", "_SUCCESS", "_metadata", ".a.crc", "a.crc", "a.done", "_temporary/b"]:
        put(f"t/dt=1/{name}")
    assert found(path) == ["t/dt=1/a.csv"]
    assert found("t/*/_temp*/*") == ["t/dt=1/_temporary/b"]


@pytest.mark.parametrize("path", ["t", "t/*"])
def test_as_in_spark_a_key_may_start_with_an_underscore_and_a_copy_is_awaited(path):
    put("t/_day=1/a.csv")
    put("t/_day=1/b.csv._COPYING_")
    assert found(path) == ["t/_day=1/a.csv"]


def test_a_link_that_leads_nowhere_is_not_passed_over():
    put("t/a.csv")
    Path("t/b.csv").symlink_to("unmounted/b.csv")
    with pytest.raises(DataError, match=r"t/b\.csv: cannot be opened"):
        found("t")


def test_a_success_marker_can_be_required_of_each_day(layout, read):
    strict = layout("y", "require_success_marker: true")
    for name in ["_SUCCESS", "dt=20260101/_SUCCESS", "dt=20260101/h=1/a", "dt=20260102/h=1/a"]:
        put(f"t/{name}")
    assert read(strict, "t/dt=20260101") == read(strict, "./t/dt=20260102/h=1/a") == [("1",)]
    with pytest.raises(DataError, match="t/dt=20260102/h=1: has no _SUCCESS"):
        read(strict, "t/dt={20260101..20260102}")


def write_as(kind, path, y):
    Path(path).parent.mkdir(parents=True)
    if kind == "mindrecord":
        with records.Writer(path, None, 2) as writer:
            writer.write(pa.record_batch({"y": [y]}))
    elif kind == "tfrecord":
        with write_whole(Path(path), TfRecordEncoder) as writer:
            writer.write(pa.record_batch({"y": [y]}))
    else:
        texts = {"csv": f"{y}\n", "header": f"y\n{y}\n", "jsonl": json.dumps({"y": y})}
        put(path, texts.get(kind, {"y": [y]}))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("csv", ""),
        ("header", "with_header: true"),
        ("parquet", ""),
        ("jsonl", ""),
        ("tfrecord", ""),
        ("mindrecord", "input_type: MindRecordInput"),
    ],
)
def test_folders_give_columns_in_every_format(layout, read, kind, settings):
    write_as(kind, f"t/dt=20260131/Land=a%2Fb/p.{kind}", 1)
    write_as(kind, f"t/dt=20260201/Land=__HIVE_DEFAULT_PARTITION__/p.{kind}", 2)
    declared, days = layout("dt:INT32 y:INT64 land=none", settings), "t/dt={20260131..20260201}"
    assert read(declared, days) == [(20260131, 1, "a/b"), (20260201, 2, "none")]
    assert read(declared, days, ["dt"]) == [(20260131,), (20260201,)]
    rows = passed_through(layout("y:INT64", settings), days)
    assert [(row["dt"], row["Land"]) for row in rows] == [("20260131", "a/b"), ("20260201", None)]


def test_a_files_own_column_wins_and_a_folders_is_checked(layout, read):
    put("t/n=7/a.csv", "1,5\n")
    put("t/n=7/b.csv", "2\n")
    put("t/n=7/c.parquet", {"N": [6], "y": [3]})
    assert read(layout("y:INT32 n:INT32"), "t") == [(1, 5), (2, 7), (3, 6)]
    put("t/n=x/a.csv")
    with pytest.raises(DataError, match=r"n=x/a\.csv: in a folder's name, field n: 'x' is not a"):
        read(layout("y:INT32 n:INT32"), "t")


def test_parquet_columns_may_be_added_reordered_and_widened(layout, read):
    put("t/1.parquet", {"id": pa.array([1], pa.int32()), "x": pa.array([0.5], pa.float32())})
    put("t/2.parquet", {"new": ["a"], "x": [1.5], "id": [2**40]})
    assert read(layout("id:INT64 x:FLOAT"), "t") == [(1, 0.5), (2**40, 1.5)]
    assert passed_through(layout("id:INT64"), "t") == [
        {"id": 1, "x": 0.5, "new": None},
        {"id": 2**40, "x": 1.5, "new": "a"},
    ]
    with pytest.raises(DataError, match=r"1\.parquet: there is no column new.*\n.*allow_missing"):
        read(layout("id:INT64 new"), "t")


def test_a_column_that_may_be_missing_gets_its_default(read):
    def declared(labels=""):
        text = f"""data_config {{ {labels}
            input_fields {{ input_name: "id" input_type: INT64 }}
            input_fields {{ input_name: "new" default_val: "-" allow_missing: true }}
            input_fields {{ input_name: "tags" allow_missing: true }} }}"""
        return Layout.from_config(Ledger(parse_config(text)).root.data_config)

    put("t/1.parquet", {"id": [1]})
    put("t/2.parquet", {"tags": [["a", "b"]], "new": ["x"], "id": [2]})
    assert read(declared(), "t") == [(1, "-", []), (2, "x", ["a", "b"])]
    with pytest.raises(ConfigError, match="The label new has no default"):
        declared('label_fields: "new"')
