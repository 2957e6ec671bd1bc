"""train, eval, predict and config show, as a user runs them."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score
from support import ROOT, status_of

import shardrec
import shardrec.records

CONFIG = """
train_input_path: "train.csv" eval_input_path: "test.csv" model_dir: "model"
data_config {
  batch_size: 50 num_epochs: 4 label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "tags" }
}
feature_config {
  features { input_names: "user" hash_bucket_size: 1000 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature embedding_dim: 4 }
  features { input_names: "tags" feature_type: TagFeature vocab_file: "tags.txt" embedding_dim: 4 }
}
model_config {
  model_class: "DeepFM"
  feature_groups { group_name: "wide" feature_names: ["user", "price", "tags"] wide_deep: WIDE }
  feature_groups { group_name: "deep" feature_names: ["user", "price", "tags"] }
  deepfm { dnn { hidden_units: [8] use_bn: false } }
}
train_config {
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.05 } } }
  }
}
eval_config { metrics_set { auc {} } }
"""
NAMES = ["click", "user", "price", "tags"]


def write_job(folder):
    rng = np.random.default_rng(0)
    for name, count in (("train", 510), ("test", 200)):
        users, prices = rng.integers(0, 10, count), rng.normal(size=count).round(2)
        clicks = 3 * (users % 2) - 1.5 + prices + rng.normal(size=count) > 0
        tags = rng.choice(["a", "b|c", ""], count)
        rows = zip(clicks.astype(int), (f"00{user}" for user in users), prices, tags, strict=True)
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    (folder / "tags.txt").write_text("a\nb\nc\n")
    (folder / "job.config").write_text(CONFIG)


@pytest.fixture
def job(tmp_path, monkeypatch):
    write_job(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(job, capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        code = status_of([*arguments, "--json"])
        out, err = capsys.readouterr()
        assert code == status, err
        result = json.loads(out)
        if status:
            assert err.endswith(f"error: {result['error']}\n")
            return result["error"]
        return result

    return run


def test_train_eval_and_predict_agree_with_each_other_and_scikit_learn(run):
    trained = run("train", "job.config")
    assert (trained["steps"], trained["samples"]) == (41, 2040)
    assert trained["metrics"]["auc"] > 0.9
    evaluated = run("eval", "model")["metrics"]
    assert evaluated == json.loads(Path("model/eval_result.txt").read_text())
    assert evaluated == pytest.approx(trained["metrics"] | {"global_step": 41}, abs=1e-6)
    run("predict", "model", "--input_path", "test.csv", "--output_path", "out.csv")
    scored, given = (
        pd.read_csv("out.csv", dtype={"user": str}),
        pd.read_csv("test.csv", names=NAMES, dtype={"user": str}),
    )
    assert list(scored) == ["logits", "probs", *NAMES]
    pd.testing.assert_frame_equal(scored[NAMES], given)
    assert roc_auc_score(scored.click, scored.probs) == pytest.approx(evaluated["auc_exact"])
    in_python = shardrec.load("model").predict(given.drop(columns="click"))
    np.testing.assert_allclose(in_python["probs"], scored.probs, atol=1e-6)


def test_a_model_dir_needs_nothing_outside_it(run):
    run("train", "job.config")
    rows = [{"user": "001", "price": 0.5, "tags": "c"}, {"user": "never seen"}]
    before = shardrec.load("model").predict(rows)
    Path("tags.txt").unlink()
    shutil.move("model", "elsewhere")
    assert shardrec.load("elsewhere").predict(rows) == before
    assert shardrec.load("elsewhere").predict(pd.DataFrame(columns=NAMES)).num_rows == 0


def test_predict_with_a_header_needs_no_label_and_writes_the_chosen_columns(run):
    run("train", "job.config")
    Path("new.csv").write_text("tags,id,price,user\na,007,1,001\n,008,,\n")
    flags = "--with-header", "--reserved_cols=id", "--output_cols", "probs float"
    for name in ("out.parquet", "out.jsonl"):
        run("predict", "model", "--input_path=new.csv", f"--output_path={name}", *flags)
    table = pq.read_table("out.parquet")
    assert (table.column_names, table["id"].to_pylist()) == (["probs", "id"], ["007", "008"])
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [line["probs"] for line in lines] == pytest.approx(table["probs"].to_pylist())
    run(
        "predict",
        "model",
        "--input_path=new.csv",
        "--output_path=o.csv",
        r"--output_sep=\001",
        *flags,
    )
    assert list(pd.read_csv("o.csv", sep="\x01")) == ["probs", "id"]


def test_parquet_and_mindrecord_give_the_model_that_csv_gives(run):
    frame = pd.read_csv("train.csv", names=NAMES, dtype={"user": str}, keep_default_na=False)
    frame.to_parquet("train.parquet")
    with shardrec.records.Writer("train.mindrecord") as writer:
        writer.write(frame)
    scores = []
    for name, kind in (("csv", "CSV"), ("parquet", "Parquet"), ("mindrecord", "MindRecord")):
        paths = f"--train_input_path=train.{name}", f"--eval_input_path=train.{name}"
        edits = f"--data_config.input_type={kind}Input", "--data_config.shuffle=false"
        metrics = run("train", "job.config", f"--model_dir={name}", *paths, *edits)["metrics"]
        run("predict", name, f"--input_path=train.{name}", "--output_path=out.parquet")
        scores.append((metrics, pq.read_table("out.parquet")["logits"]))
    assert scores[0] == scores[1] == scores[2]


def test_flags_and_edits_apply_in_easyrecs_order(run):
    shown = run(
        "config", "show", "--train_config.num_steps", "7", "--pipeline-config-path", "job.config",
        "--train_input_path", "a.csv", "b.csv", "--model_dir=flag",
        "--edit_config_json", '{"model_dir": "edit", "train_config.num_steps": 5}',
        "--feature_config.features[input_names[0]=user].embedding_dim=9",
    )  # fmt: skip
    assert (shown["train_input_path"], shown["model_dir"]) == ("a.csv,b.csv", "edit")
    assert shown["train_config"]["num_steps"] == 7
    assert shown["feature_config"]["features"][0]["embedding_dim"] == 9


def test_rule_tables_are_set_in_the_config_and_change_no_result(run):
    rules = (
        'train_config { sharding { kernel: "pool" fraction: 0.1 } sharding { kernel: "update"'
        " rules { min_sizes: [2, 2] fraction: 0.2 } rules { min_sizes: [0, 0] fraction: 1 } } }"
    )
    Path("ruled.config").write_text(CONFIG + rules)
    assert (
        run("train", "ruled.config", "--model_dir=ruled")["metrics"]
        == run("train", "job.config")["metrics"]
    )
    Path("ruled.config").write_text(CONFIG + rules.replace("0.1", "1.5"))
    assert "train_config.sharding[0]" in run("train", "ruled.config", "--model_dir=bad", status=2)


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("1,001,0.5", ["train.csv, line 3", "3 columns"]),
        ("1,001,cheap,a", ["train.csv, line 3", "price", "cheap"]),
        ("2,001,0.5,a", ["train.csv, line 3", 'label "click"', "0 or 1"]),
    ],
)
def test_a_bad_row_is_named_and_the_mended_file_then_trains(run, line, parts):
    good = Path("train.csv").read_text()
    lines = good.splitlines()
    Path("train.csv").write_text("\n".join([*lines[:2], line, *lines[2:]]))
    message = run("train", "job.config", status=2)
    assert [part for part in parts if part not in message] == []
    Path("train.csv").write_text(good)
    assert run("train", "job.config")["steps"] == 41


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        (["--train_input_path=absent.csv"], ["absent.csv"]),
        (["--eval_input_path=absent.csv"], ["absent.csv"]),
        (["--train_input_path=empty.csv"], ["empty.csv", "no rows"]),
        (
            ["--model_config.feature_groups[1].feature_names[0]=usr"],
            ["job.config", 'feature_groups[1].feature_names ("deep")', "Did you mean user"],
        ),
        (["--feature_config.features[0].embedding_dim=8"], ["one embedding_dim", "8 for user"]),
        (["--model_config.model_class=Deepfm"], ["model_class", "Did you mean DeepFM"]),
        (["--data_config.num_epochs=0"], ["num_steps", "num_epochs"]),
        (["--train_config.num_step=1"], ["num_steps"]),
        (["--sed=1"], ["--sed", "--seed"]),
        (["--odps_config=x"], ["--odps_config is not supported"]),
        (["--device=tpu"], ["tpu"]),
    ],
)
def test_a_bad_setting_gets_one_message_and_leaves_no_checkpoint(run, arguments, parts):
    Path("empty.csv").touch()
    message = run("train", "job.config", *arguments, status=2)
    assert [part for part in parts if part not in message] == []
    assert not Path("model/checkpoints").exists()


def test_a_field_that_nothing_honours_is_refused(run):
    Path("job.config").write_text(CONFIG + "model_config { backbone { concat_blocks: 'x' } }")
    assert "model_config.backbone" in run("train", "job.config", status=2)


def test_scores_never_replace_their_input(run):
    run("train", "job.config")
    before = Path("test.csv").read_bytes()
    message = run("predict", "model", "--input_path=t*.csv", "--output_path=./test.csv", status=2)
    assert "would replace an input" in message
    assert Path("test.csv").read_bytes() == before


def test_a_checkpoint_is_as_readable_as_any_new_file(run):
    run("train", "job.config")
    modes = {file.stat().st_mode for file in Path("model/checkpoints").glob("*/*")}
    assert modes == {Path("job.config").stat().st_mode}


def test_scoring_without_a_model_says_so(run):
    assert "does not exist" in run("eval", "model", status=2)
    assert "holds no checkpoint" in run(
        "predict", ".", "--input_path=a", "--output_path=b.csv", status=2
    )


def test_the_demo_reaches_its_auc(run):
    example = ROOT / "examples" / "coupon"
    subprocess.run([sys.executable, example / "split.py", "runs/coupon"], check=True)
    assert len(pd.read_csv("runs/coupon/test.csv")) == 2536
    assert run("train", str(example / "deepfm.config"))["metrics"]["auc"] >= 0.80
