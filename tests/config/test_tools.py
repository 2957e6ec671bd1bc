"""config edit, diff, convert and boundaries, as a user runs them."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SHARED, needs_shared, status_of

import shardrec
from shardrec.config import edit, load_config, parse_config
from shardrec.config.rewriting import rewritten
from shardrec.workbench import boundaries

CONFIG = """\
# The top.
train_input_path: "rows.csv"  # Not "#1".
data_config {
  with_header: true
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "age" input_type: INT32 }
  input_fields { input_name: "flat" input_type: INT32 }
}
feature_config {
  # Scaled.
  features { input_names: "price" feature_type: RawFeature embedding_dim: 4 max_val: 1000 }
  features { input_names: "age" hash_bucket_size: 50 embedding_dim: 4 shared_names: "flat" }
}
model_config {
  deepfm {
    dnn {
      hidden_units: 64  # Wide,
      hidden_units: 32  # then narrow.
    }
  }
}
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.config").write_text(CONFIG)
    rows = [f"{price},{price % 3},7" for price in range(1000)]
    Path("rows.csv").write_text("\n".join(["price,age,flat", *rows]))

    def run(*arguments, status=0):
        code = status_of(["config", *arguments, "--json"])
        out, run.err = capsys.readouterr()
        assert code == status, run.err
        found = json.loads(out)
        return found.get("error") or {d["path"]: (d["old"], d["new"]) for d in found["differences"]}

    return run


def test_an_edit_changes_only_its_own_text(run):
    changed = run("edit", "a.config", "--data_config.with_header=false", "--model_dir", "m")
    assert changed == {"model_dir": (None, "m"), "data_config.with_header": (True, False)}
    wanted = CONFIG.replace("header: true", "header: false") + 'model_dir: "m"\n'
    assert Path("a.config").read_text() == wanted


def test_an_edit_keeps_links_modes_and_line_ends(run):
    (real := Path("real.config")).write_bytes(CONFIG.replace("\n", "\r\n").encode())
    real.chmod(0o600)
    Path("link.config").symlink_to(real)
    run("edit", "link.config", "--model_config.deepfm.dnn.hidden_units=[8]")
    assert Path("link.config").is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert b"hidden_units: [8]  # Wide,\r\n" in real.read_bytes()
    assert load_config(real).model_config.deepfm.dnn.hidden_units == [8]


def test_a_failed_edit_leaves_the_file(run):
    assert "hidden_units" in run("edit", "a.config", "--model_config.deepfm.dnn.hidden=1", status=2)
    assert Path("a.config").read_text() == CONFIG


def test_an_edit_that_drops_a_comment_keeps_the_old_file(run):
    run("edit", "a.config", "--edit_config_json", '{"model_config": "dcn {}"}')
    (backup,) = Path().glob("a.config.*.bak")
    assert backup.read_text() == CONFIG and f"{backup}" in run.err


@pytest.mark.parametrize(
    "text",
    [
        "",
        "train_config<num_steps:1,num_steps:2;seed:3>train_config:{}",
        "model_dir: \"a\" '}#' train_config { optimizer_config: [{}, {adam_optimizer {}}] }",
        "train_config { gradient_clipping_by_norm: -1e-3 } # No line end",
        "train_config {\n  # Nothing yet.\n}",
        'kafka_train_input { topic: "t" } train_config{freeze_gradient:"a" freeze_gradient:"b"}',
    ],
)
@pytest.mark.parametrize(
    "edits",
    [
        {"train_config.num_steps": 5, "train_config.seed": 1, "model_dir": "é"},
        {"train_config": "{optimizer_config {} optimizer_config {} optimizer_config {}}"},
        {"train_input_path": "rows", "train_config.freeze_gradient": []},
    ],
)
def test_any_spelling_is_rewritten_to_the_new_config(text, edits):
    config = edit(parse_config(text), edits)
    assert parse_config(rewritten(text, config)) == config


@needs_shared
def test_easyrecs_samples_keep_their_comments():
    edits = {"train_config.num_steps": 7, "data_config.label_fields": ["a", "b"], "model_dir": "m"}
    for file in sorted((SHARED / "easyrec" / "configs").rglob("*.config"))[::8]:
        text = file.read_text()
        config = edit(parse_config(text), edits)
        new = rewritten(text, config)
        assert parse_config(new) == config and new.count("#") == text.count("#")


def test_converting_there_and_back_loses_only_comments(run):
    run("convert", "a.config", "a.json")
    assert "comments dropped: 5" in run.err
    assert json.loads(Path("a.json").read_text())["data_config"]["with_header"] is True
    run("convert", "a.json", "b.config")
    assert load_config("b.config", expand=False) == parse_config(CONFIG)
    assert run("diff", "a.config", "a.json") == {}


def test_diff_matches_elements_by_name_and_notices_their_order(run):
    other = load_config("a.config")
    del other.feature_config.features[0]
    other.feature_config.features[1].hash_bucket_size = 60
    other.data_config.input_fields.reverse()
    shardrec.config.save(other, "b.config")
    features = "feature_config.features[input_names[0]="
    found = run("diff", "a.config", "b.config")
    assert found.pop(f"{features}price]")[1] is None
    assert found == {
        "data_config.input_fields": (["price", "age", "flat"], ["flat", "age", "price"]),
        f"{features}flat].hash_bucket_size": (50, 60),
    }


def buckets(file, name, values):
    ids = shardrec.feature_ids(load_config(file), {"price": values, "age": values, "flat": values})
    return [row[0] for row in ids[name]]


def test_quantiles_fill_buckets_evenly_after_scaling(run):
    run("boundaries", "a.config", "--bins", "4")
    assert np.bincount(buckets("a.config", "price", range(1000))).tolist() == [250] * 4
    assert "# Scaled." in Path("a.config").read_text()


def test_few_values_get_a_bucket_each_and_one_value_none(run):
    run("boundaries", "a.config", "--features", "age,flat", "--output", "b.config")
    assert buckets("b.config", "age", [0, 1, 2]) == [0, 1, 2]
    assert "flat has a single value" in run.err
    assert load_config("b.config").feature_config.features[2].hash_bucket_size == 50


def test_a_sample_stands_for_the_whole_of_sorted_data(run, monkeypatch):
    monkeypatch.setattr(boundaries, "SAMPLED_ROWS", 5000)
    columns = {name: np.arange(300_000) for name in ("price", "age", "flat")}
    pq.write_table(pa.table(columns), "many.parquet", row_group_size=20_000)
    config = load_config("a.config", {"train_input_path": "many.parquet"})
    cuts = boundaries.from_quantiles(config, ["age"], 4).feature_config.features[1].boundaries
    np.testing.assert_allclose(cuts, [75_000, 150_000, 225_000], atol=6000)


def write_bins(rows):
    with Path("bins.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("feature", "json"), *rows])


def test_a_binning_table_gives_upper_edges(run):
    bins = [{"value": value} for value in ("(-inf,0.5]", "(0.5,2.0]", "(2.0,+inf)")]
    write_bins([(name, json.dumps({"bin": {"norm": bins}})) for name in ("age", "other")])
    run("boundaries", "a.config", "--table", "bins.csv")
    _, age, flat = load_config("a.config").feature_config.features
    assert (age.boundaries, age.hash_bucket_size, age.feature_type) == ([0.5, 2], 0, age.RawFeature)
    assert flat.hash_bucket_size == 50 and "no feature reads other" in run.err


def test_a_faulty_bin_is_named_by_its_line(run):
    write_bins([("age", '{"bin": {"norm": [{"value": "low"}, {"value": "high"}]}}')])
    assert "bins.csv, line 2" in run("boundaries", "a.config", "--table", "bins.csv", status=2)
