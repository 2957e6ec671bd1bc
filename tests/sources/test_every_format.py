"""The same rows give the same model, and the same scores, whichever way they arrive."""

import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv
from support import status_of

import shardrec
import shardrec.records
from shardrec.config import edit, parse_config
from shardrec.config.schema import DatasetConfig
from shardrec.errors import DataError
from shardrec.sources import as_path, open_source, windows
from shardrec.sources.formats.tfrecord_encoder import TfRecordEncoder, framed
from shardrec.sources.source import FORMATS
from shardrec.sources.writers import write_whole
from shardrec.workbench.checking.check import check

CONFIG = """
model_dir: "model"
data_config {
  batch_size: 16 num_epochs: 2 label_fields: "y"
  input_fields { input_name: "y" input_type: INT32 }
  input_fields { input_name: "user" default_val: "new" }
  input_fields { input_name: "level" input_type: INT64 }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "tags" }
  input_fields { input_name: "seen" }
  input_fields { input_name: "vector" }
  input_fields { input_name: "map" }
}
feature_config {
  features { input_names: "user" hash_bucket_size: 50 embedding_dim: 4 }
  features { input_names: "level" num_buckets: 9 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature boundaries: [2, 5] embedding_dim: 4 }
  features { input_names: "vector" feature_type: RawFeature raw_input_dim: 2 }
  features { input_names: "tags" feature_type: TagFeature hash_bucket_size: 50 embedding_dim: 4 }
  features { input_names: "seen" feature_type: SequenceFeature hash_bucket_size: 50
    embedding_dim: 4 sequence_combiner { attention {} } }
  features { input_names: ["user", "level"] feature_name: "both" feature_type: ComboFeature
    hash_bucket_size: 50 embedding_dim: 4 }
  features { input_names: ["user", "map"] feature_name: "found" feature_type: LookupFeature
    kv_separator: ":" hash_bucket_size: 50 embedding_dim: 4 }
  features { input_names: "price" feature_name: "dear" feature_type: ExprFeature
    expression: "price > 3" }
}
model_config {
  model_class: "MultiTower"
  feature_groups { group_name: "all"
    feature_names: ["user", "level", "price", "vector", "tags", "seen", "both", "found", "dear"] }
  multi_tower { towers { input: "all" dnn { hidden_units: 8 } } final_dnn { hidden_units: 4 } }
}
train_config { optimizer_config { adam_optimizer {
  learning_rate { constant_learning_rate { learning_rate: 0.05 } } } } }
eval_config { metrics_set { auc {} } }
"""
ROWS = [
    {
        "y": n * 7 % 3 % 2,
        "user": ["007", "7", "é", ""][n % 4],
        "level": n % 9,
        "price": n % 29 / 4,
        "tags": [f"t{tag}" for tag in range(n % 4)],
        "seen": [f"i{(n + step) % 7}" for step in range(n % 5 + 1)],
        "vector": [n / 8, 0.5],
        "map": f"007:a{n % 3}|é:b",
    }
    for n in range(60)
]
TEXT = [
    {k: "|".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in row.items()}
    for row in ROWS
]


def lines(path, rows):
    path.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")


def tfrecord(path):
    with write_whole(path, TfRecordEncoder) as writer:
        writer.write(pa.RecordBatch.from_pylist(ROWS))


def sized(number, data):
    size = [len(data)] if len(data) < 128 else [len(data) & 127 | 128, len(data) >> 7]
    return bytes([number << 3 | 2, *size]) + data


def batched_tfrecord(path):
    def entry(name, rows):
        steps = (sized(1, sized(1, sized(1, row[name].encode()))) for row in rows)
        return sized(1, sized(1, name.encode()) + sized(2, b"".join(steps)))

    batches = (TEXT[start : start + 4] for start in range(0, len(TEXT), 4))
    messages = (sized(2, b"".join(entry(name, rows) for name in TEXT[0])) for rows in batches)
    path.write_bytes(b"".join(map(framed, messages)))


def mindrecord(path):
    with shardrec.records.Writer(path) as writer:
        writer.write(pa.Table.from_pylist(TEXT))


def packed(row):
    return row["y"] + ";" + ",".join(list(row.values())[1:])


def pairs(row):
    return "\x02".join(f"{name}\x03{value}" for name, value in row.items())


WRITERS = {
    "CSVInput": lambda path: lines(path, (",".join(row.values()) for row in TEXT)),
    "ParquetInput": lambda path: pq.write_table(pa.Table.from_pylist(ROWS), path, 7),
    "MindRecordInput": mindrecord,
    "JsonLinesInput": lambda path: lines(path, map(json.dumps, ROWS)),
    "TFRecordInput": tfrecord,
    "BatchTFRecordInput": batched_tfrecord,
    "RTPInput": lambda path: lines(path, map(packed, TEXT)),
    "RTPInputV2": lambda path: lines(path, map(pairs, TEXT)),
    "OdpsRTPInput": lambda path: lines(path, map(packed, TEXT)),
}


def config_in(folder, **data_config):
    edits = {f"data_config.{name}": value for name, value in data_config.items()}
    return edit(parse_config(CONFIG), {"model_dir": str(folder / "model"), **edits})


def train(config, **data):
    return shardrec.train(config, threads=1, progress=False, **data)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    config, table = config_in(tmp_path_factory.mktemp("table")), pa.Table.from_pylist(TEXT)
    metrics = train(config, train_data=table, eval_data=table).metrics
    scores = shardrec.load(config.model_dir, threads=1).predict(table)["probs"].to_pylist()
    assert len(set(scores)) > 50
    return config.model_dir, metrics, scores


def test_each_input_type_has_a_format():
    readable = [name for form in FORMATS for name in form.input_types]
    assert sorted(readable) == sorted(DatasetConfig.InputType.keys())


@pytest.mark.parametrize("kind", WRITERS)
def test_a_format_trains_checks_and_scores_alike(tmp_path, reference, kind):
    WRITERS[kind](path := tmp_path / "rows")
    config = config_in(tmp_path, input_type=kind)
    config.train_input_path = config.eval_input_path = str(path)
    assert check(config, threads=1).rows == {"train": 60, "eval": 60}
    assert train(config).metrics == reference[1]
    model = shardrec.load(config.model_dir, threads=1)
    model.predict_files(path, tmp_path / "out.parquet", reserved_cols=None)
    scored = pq.read_table(tmp_path / "out.parquet")
    assert scored["probs"].to_pylist() == reference[2]
    assert list(map(int, scored["y"].to_pylist())) == [row["y"] for row in ROWS]


@pytest.mark.parametrize(
    "data", [ROWS, pa.Table.from_pylist(ROWS).to_pandas()], ids=["dicts", "pd"]
)
def test_tables_train_and_evaluate_alike(tmp_path, reference, data):
    assert train(config_in(tmp_path), train_data=data, eval_data=data).metrics == reference[1]
    assert shardrec.evaluate(reference[0], data, threads=1)["loss"] == reference[1]["loss"]
    with pytest.raises(DataError, match="this was a table in memory"):
        shardrec.evaluate(reference[0], threads=1)


def criteo_files(folder, rows):
    folder.mkdir()
    np.arange(rows, dtype="<i4").tofile(folder / "0_label.bin")
    np.arange(rows * 13, dtype="<f4").tofile(folder / "0_dense.bin")
    (2**32 - 1 - np.arange(rows * 26)).astype("<u4").tofile(folder / "0_category.bin")


@pytest.fixture
def own_source(tmp_path, monkeypatch):
    """An installed package that offers the scheme count://."""
    (info := tmp_path / "counting-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: counting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[shardrec.sources]\ncount = counting:rows\n")
    (tmp_path / "counting.py").write_text(
        "import pyarrow as pa\n"
        "def rows(path):\n"
        "    for start in range(0, int(path.removeprefix('count://')), 20):\n"
        "        yield pa.record_batch({'Level': range(start, start + 20)})\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("counting", None)


@pytest.mark.parametrize("kind", [*WRITERS, "CriteoInput", "table", "own"])
def test_a_shuffled_read_resumes_exactly(tmp_path, layout, small_pieces, own_source, kind):
    data, column, expected = tmp_path / "rows", "vector", None
    fields, settings = " ".join(TEXT[0]), f"input_type: {kind} label_fields: 'y'"
    if kind == "CriteoInput":
        criteo_files(data, 60)
        fields, column, expected = "label:INT32", "label", list(range(60))
    elif kind == "own":
        data, settings, column, expected = "count://60", "", "level", sorted(map(str, range(60)))
    elif kind == "table":
        data, settings = ROWS, ""
    else:
        WRITERS[kind](data)
    with as_path(data, "rows") as path:
        source = open_source(layout(fields, settings), path, [column])

    def stream(**options):
        for window in windows(source, batch_size=4, **options):
            for used, row in enumerate(window.table[column].take(window.order).to_pylist(), 1):
                yield row, window.position(used)

    ordered = [row for row, _ in stream()]
    whole = list(stream(shuffle=True, epochs=2))
    first = [row for row, _ in whole[:60]]
    assert first != ordered and sorted(first) == (expected or sorted(ordered)) and len(whole) == 120
    for stop in (0, 17, 59, 83):
        rest = stream(shuffle=True, epochs=2, start=whole[stop][1], threads=2)
        assert [row for row, _ in rest] == [row for row, _ in whole[stop + 1 :]]


def test_criteos_files_train_by_their_three_paths(tmp_path, layout, read):
    criteo_files(folder := tmp_path / "data", 2)
    fields = layout("label:INT32 f13:FLOAT c1:INT64", "input_type: CriteoInput")
    assert read(fields, folder) == [(0, 12, -1), (1, 25, -27)]
    paths = " ".join(f'{k}_path: "{folder}/*{k}.bin"' for k in ("label", "dense", "category"))
    config = parse_config(f"binary_train_input {{ {paths} }}" + CONFIG.replace('"y"', '"label"'))
    config = parse_config(str(config).replace('"user"', '"c1"').replace('"price"', '"f1"'))
    edits = {"model_dir": str(tmp_path / "model"), "data_config.input_type": "CriteoInput"}
    config.model_config.feature_groups[0].feature_names[:] = ["c1", "f1"]
    assert train(edit(config, edits)).samples == 4
    (folder / "0_dense.bin").write_bytes(bytes(100))
    with pytest.raises(DataError, match=r"0_dense\.bin: it has 100 bytes, but the 2 rows"):
        read(fields, folder)


def test_dummy_input_lasts_for_the_steps(tmp_path):
    config = edit(config_in(tmp_path, input_type="DummyInput"), {"train_config.num_steps": 5})
    config.eval_input_path = "absent.csv"
    result = train(config)
    assert result.samples == 5 * 16 and result.metrics["loss"] > 0


def test_packed_parquet_wraps_ids_around(tmp_path):
    def ids(levels, input_type):
        rows = [ROWS[1] | {"level": level} for level in levels]
        config = config_in(tmp_path, input_type=input_type)
        del config.feature_config.features[2:]
        return shardrec.feature_ids(config, rows)["level"]

    assert ids([3, 22, -1], "ParquetInput") == [[3], [4], [8]]
    assert ids([[3, 22], []], "ParquetInputV2") == [[3, 4], []]
    assert ids([3, 22, -1], "ParquetInputV3") == [[3], [0], []]


def test_faults_of_features_and_labels_are_skipped_too(tmp_path, reference, caplog):
    rows = list(TEXT)
    for place, fault in [(3, {"y": "2"}), (9, {"vector": "1|2|3"}), (30, {"vector": "x"})]:
        rows.insert(place, TEXT[0] | fault)
    options = csv.WriteOptions(include_header=False)
    csv.write_csv(pa.Table.from_pylist(rows), path := tmp_path / "rows.csv", options)
    with pytest.raises(DataError, match=r"rows\.csv, line 10: feature"):
        train(config_in(tmp_path), train_data=path)
    with pytest.raises(DataError, match=r"3 of 63 rows read are bad.*line 4: label"):
        train(config_in(tmp_path, ignore_error=True), train_data=path)
    config = config_in(tmp_path, ignore_error=True, max_skipped_share=0.1)
    assert train(config, train_data=path, eval_data=path).metrics == reference[1]
    assert f"Skipped 3 of 63 rows: {path}, line 4; {path}, line 10; {path}, line 31" in caplog.text


def test_the_flags_say_how_rtp_rows_are_packed(tmp_path, monkeypatch):
    def run(*arguments):
        assert status_of(arguments) == 0

    def fg_json(name, *features):
        kind = {"feature_type": "id_feature", "hash_bucket_size": 50}
        entries = [{"feature_name": feature, **kind} for feature in features]
        (tmp_path / name).write_text(json.dumps({"features": entries}))

    monkeypatch.chdir(tmp_path)
    fg_json("fg.json", "user", "level")
    fg_json("later.json", "level", "added", "user")
    rows = TEXT[:8]
    lines(tmp_path / "a", ("id;{y};{user}\x02{level}".format(**row) for row in rows))
    lines(tmp_path / "b", ("{level}\x02x\x02{user}".format(**row) for row in rows))
    run(
        "config", "from-fg", "fg.json", "--label=y", "--model_type=deepfm", "--output_path=c.config"
    )
    config = shardrec.load_config("c.config")
    config.ClearField("feature_config")
    config.data_config.ClearField("input_fields")
    shardrec.config.save(config, "c.config")
    flags = ["--selected_cols=1,2", "--fg_json_path=fg.json", "--train_config.num_steps=2"]
    run("train", "c.config", "--model_dir=m", "--train_input_path=a", *flags)
    (tmp_path / "fg.json").unlink()
    run("predict", "m", "--input_path=a", "--output_path=a.parquet")
    flags = ["--selected_cols=0", "--fg_json_path=later.json"]
    run("predict", "m", "--input_path=b", "--output_path=b.parquet", *flags)
    first, second = (pq.read_table(f"{name}.parquet")["probs"].to_pylist() for name in "ab")
    assert first == second and len(set(first)) == 8
