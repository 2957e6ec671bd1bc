import gzip
import json
import math
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer
from typer.testing import CliRunner

from shardrec import records
from shardrec.cli import records as command
from shardrec.errors import DataError, InputError
from shardrec.sources.conversion import convert
from shardrec.sources.formats import csv_text

TABLE = {"id": ["007", "é,\n"], "n": [2**60, -1], "x": [0.5, 2.0], "tags": [[1, 2], []]}
# Written by TensorFlow's TFRecordWriter: {id: "007", n: 3, v: [0.5, 1.5]}, then {id: "é", v: []}.
FROM_TENSORFLOW = bytes.fromhex(
    "300000000000000095f5d05f0a2e0a0d0a02696412070a050a033030370a0a0a016e12051a030a01030a110a"
    "0176120c120a0a080000003f0000c03f94e883e919000000000000008bf108280a170a0c0a02696412060a04"
    "0a02c3a90a070a017612021200afb0ce5a"
)


def run(folder, source, destination="out", **options):
    convert(str(folder / source), str(folder / destination), **options)
    return folder / destination


def stored(path):
    columns = pa.Table.from_batches(records.open(path).batches()).to_pydict()
    return {
        name: ["NaN" if isinstance(v, float) and math.isnan(v) else v for v in values]
        for name, values in columns.items()
    }


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.tfrecord", "a.csv", "a.tsv"])
def test_a_set_survives_the_way_out_and_back(tmp_path, name):
    with records.Writer(tmp_path / "set", shards=2) as writer:
        writer.write(pa.table(TABLE))
    run(tmp_path, "set", name)
    expected = TABLE | ({"tags": ["1,2", ""]} if name.endswith("sv") else {})
    assert stored(run(tmp_path, name)) == expected


def test_csv_types_hold_for_the_last_block_too(tmp_path, small_pieces):
    last = f"007,0.5,,{2**64},1e5,1"
    (tmp_path / "a.csv").write_text("id,x,gap,long,e,n\n" + "1,1,1,1,1,1\n" * 300 + last)
    ends = {name: (cells[0], cells[-1]) for name, cells in stored(run(tmp_path, "a.csv")).items()}
    assert repr(ends) == repr(
        {
            "id": ("1", "007"),
            "x": (1.0, 0.5),
            "gap": (1.0, "NaN"),
            "long": ("1", str(2**64)),
            "e": (1.0, 1e5),
            "n": (1, 1),
        }
    )


def test_converted_csv_trains_on_the_same_rows(tmp_path, layout, read):
    text = f"y,id,n,big,price\n1,007,3,{2**60 + 1},1.25\n0,,,,\n"
    (tmp_path / "a.csv").write_text(text)
    fields = "y:INT32 id=none n=? big:INT64=4 price:FLOAT=9"
    assert read(layout(fields, "input_type: MindRecordInput"), run(tmp_path, "a.csv")) == read(
        layout(fields, "with_header: true"), tmp_path / "a.csv"
    )
    assert run(tmp_path, "out", "back.csv").read_text() == text


def test_json_keys_and_types_may_change_between_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_text, "PIECE_BYTES", 8)
    rows = [
        {"id": 7, "day": "2020-01-02", "v": [], "m": [[1, 2]]},
        {"id": "007", "v": [0.5], "m": [[3, 4], [5, 6]], "late": True},
    ]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    assert stored(run(tmp_path, "a.jsonl.gz")) == {
        "id": ["7", "007"],
        "day": ["2020-01-02", ""],
        "v": [[], [0.5]],
        "m": [[[1, 2]], [[3, 4], [5, 6]]],
        "late": ["NaN", 1.0],
    }


def test_parquet_nulls_become_empty_values(tmp_path):
    table = {"n": [1, None], "d": [date(2020, 1, 2), None], "v": [[1], None], "b": [b"\xff", None]}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    assert stored(run(tmp_path, "a.parquet")) == {
        "n": [1.0, "NaN"],
        "d": ["2020-01-02", ""],
        "v": [[1], []],
        "b": [b"\xff", b""],
    }


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_tensorflows_records_are_read(tmp_path, pack):
    (tmp_path / "a.tfrecord").write_bytes(pack(FROM_TENSORFLOW))
    expected = {"id": ["007", "é"], "n": [3.0, "NaN"], "v": [[0.5, 1.5], []]}
    assert stored(run(tmp_path, "a.tfrecord")) == expected


def test_any_damage_to_a_tfrecord_is_noticed(tmp_path):
    for at in range(0, len(FROM_TENSORFLOW), 3):
        flipped = bytearray(FROM_TENSORFLOW)
        flipped[at] ^= 0x40
        for data in (flipped, FROM_TENSORFLOW[: -1 - at % 30]):
            (tmp_path / "a.tfrecord").write_bytes(data)
            with pytest.raises(DataError, match=r"a\.tfrecord, record [12]: "):
                run(tmp_path, "a.tfrecord", "b.jsonl")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a;b\n1;2\n", "--separator ';'"),
        ("a.csv", "Title\na,b\n1,2\n", "--skip_lines"),
        ("a.csv", "Title,,\n,,\na,b,c\n1,2,\n", "line 1: .* a title .*--skip_lines 2"),
        ("a.csv", "sep=,\na,b,c\n1,2,3\n", "line 1: .* a title .*--skip_lines 1"),
        ("a.csv", "a,b\n1,2\n3\n", r"line 3: found 1 columns.*Complete the row\.$"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.jsonl", '{"a": 1}\n\n{"a"\n', "line 3: not JSON"),
        ("a.jsonl", '{"a": [1]}\n{"a": 2}\n', "line 2: field a"),
        ("a.dat", "a,b\n1,2\n", r"must end in \.csv"),
    ],
)
def test_a_failed_conversion_names_the_cause_and_leaves_nothing(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=message):
        run(tmp_path, name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_header_above_an_unnamed_index_is_no_title(tmp_path):
    (tmp_path / "a.csv").write_text(",a\n0,x\n1,y\n")
    run(tmp_path, "a.csv", "b.jsonl")
    assert (tmp_path / "b.jsonl").read_text().splitlines()[1] == '{"":1,"a":"y"}'


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    for name in ("out", "out.jsonl"):
        run(tmp_path, "a.csv", name)
        with pytest.raises(InputError, match="exists already"):
            run(tmp_path, "a.csv", name)
        run(tmp_path, "a.csv", name, overwrite=True)


def test_the_command_passes_its_flags_on(tmp_path):
    (tmp_path / "a.csv").write_bytes("Café\nid\tn\n1.10\t1\n2\t2\n".encode("cp1252"))
    app = typer.Typer()
    app.command()(command.convert)
    flags = r"--shards 2 --index n --text id --separator \t --encoding cp1252 --skip_lines 1 --json"
    result = CliRunner().invoke(app, [f"{tmp_path}/a.csv", f"{tmp_path}/out", *flags.split()])
    assert json.loads(result.stdout)["rows"] == 2
    assert stored(tmp_path / "out") == {"id": ["1.10", "2"], "n": [1, 2]}
    info = records.open(tmp_path / "out").info()
    assert (len(info["shards"]), info["index_fields"]) == (2, ["n"])
