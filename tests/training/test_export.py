import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import ROOT, status_of

import shardrec
from shardrec.artifacts.catalogue_bounds import is_in_bounds
from shardrec.artifacts.export_dir import versions
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import open_stored
from shardrec.config import edit
from shardrec.errors import InputError

ROWS = [{"user": f"u{n}", "item": n % 40, "price": n / 100} for n in range(100)]


def scores(model):
    predictor = model if isinstance(model, shardrec.Predictor) else shardrec.load(model, threads=1)
    return predictor.predict(ROWS)["probs"].to_pylist()


def run(capsys, *arguments):
    return status_of([*arguments, "--json", "--threads=1"]), json.loads(capsys.readouterr().out)


def test_commands_take_a_bundle_or_a_folder_of_versions(project, capsys):
    project.train("run")
    assert run(capsys, "export", "run", "--export_dir", "one")[1]["path"] == "one"
    _, added = run(capsys, "export", "run", "--export_dir", "many", "--versioned")
    assert added["path"] == f"many/{added['version']}"
    shardrec.promote("many")
    assert shardrec.load("many").version == added["version"]
    expected = run(capsys, "eval", "run")
    for path in ("run", "one", "many"):
        assert run(capsys, "eval", path) == expected
        run(capsys, "predict", path, "--input_path=eval.csv", f"--output_path={path}.csv")
        assert Path(f"{path}.csv").read_text() == Path("run.csv").read_text()


def test_an_export_replaces_a_bundle_that_is_in_use(project):
    project.train("run")
    first = shardrec.export("run/checkpoints/step-000000010", "out")
    held = shardrec.load("out", threads=1)
    second = shardrec.export("run", "out")
    assert int(second.version) > int(first.version)
    assert scores(held) == scores("run/checkpoints/step-000000010") != scores("run")
    assert scores("out") == scores("run")
    assert len(list(Path("out").iterdir())) == 2


def exported_steps(folder):
    return [shardrec.load(path).step for path in versions(Path(folder))]


@pytest.mark.parametrize(
    ("export_config", "steps"),
    [
        ("", {"final": [30, 40]}),
        ("exports_to_keep: 1", {"final": [40]}),
        ('exporter_type: "latest"', {"latest": [40]}),
        ('exporter_type: "latest" exports_to_keep: 3', {"latest": [20, 30, 40]}),
        ('exporter_type: "none"', {}),
    ],
)
def test_training_exports_what_export_config_asks(project, export_config, steps):
    for last in (30, 40, 40):
        edits = {"export_config": export_config, "num_steps": last}
        project.train("run", edits, continue_train=True)
    assert {path.name: exported_steps(path) for path in Path("run").glob("export/*")} == steps
    for kind in steps:
        assert scores(f"run/export/{kind}") == scores("run")


def test_the_best_export_is_the_best_checkpoint_with_its_averages(project):
    best = 'exporter_type: "best" best_exporter_metric: "loss" metric_bigger: true'
    project.train("run", {"export_config": best, "optimizer_config[0].use_moving_average": True})
    assert exported_steps("run/export/best") == project.steps("run/best") != [30]
    assert scores("run/export/best") == scores("run/best")


def test_overwrite_deletes_the_old_runs_exports_and_updates(project):
    project.train("run", {"incr_save_config.dense_save_steps": 5})
    project.train("run", {"num_steps": 3}, overwrite=True)
    assert exported_steps("run/export/final") == [3]
    assert not list(Path("run/incr_save").iterdir())


def test_a_bundle_stands_alone_with_its_assets_schema_and_real_rows(project):
    Path("words.txt").write_text("u1\nu2\n")
    Path("notes.txt").write_text("hello")
    config = project.config("run", {"export_config": 'asset_files: "!notes.txt"'})
    config.feature_config.features[0].ClearField("hash_bucket_size")
    config.feature_config.features[0].vocab_file = "words.txt"
    config.model_config.feature_groups[0].feature_names.remove("price")
    shardrec.train(config, threads=1)
    expected, lines = scores("run"), Path("train.csv").read_text()
    shardrec.export("run", "wide", config=edit(config, {"export_config.filter_inputs": False}))
    next(Path("run/export/final").iterdir()).rename("moved")
    shutil.rmtree("run")
    for name in ("words.txt", "notes.txt", "train.csv"):
        Path(name).unlink()

    predictor = shardrec.load("moved")
    assert scores(predictor) == expected
    assert [path.read_text() for path in Path("moved").glob("*/assets/notes.txt")] == ["hello"]
    assert predictor.input_schema == [
        {"name": "user", "type": "STRING", "default": "", "required": True},
        {"name": "item", "type": "INT32", "default": 0, "required": True},
    ]
    unused = {"name": "price", "type": "FLOAT", "default": 0, "required": False}
    assert shardrec.load("wide").input_schema == [*predictor.input_schema, unused]
    assert len(predictor.example_rows) == 16
    assert all(
        f",{user},{item}," in lines for user, item in map(dict.values, predictor.example_rows)
    )


def test_a_missing_asset_stops_a_run_before_it_starts(project):
    with pytest.raises(InputError, match=r"gone\.txt: this asset"):
        project.train("run", {"export_config": 'asset_files: "gone.txt"'})
    assert not project.steps("run")


def test_a_bundle_holds_no_secret_of_the_config(project):
    project.train("run")
    config = project.config("run")
    config.datahub_train_input.akSecret = config.datahub_train_input.akId = "hunter2"
    config.eval_input_path = "s3://me:hunter2@bucket/a.csv,s3://bucket/b.csv?token=hunter2"
    config.train_config.incr_save_config.kafka.consumer.config_global = "sasl.password=hunter2"
    shardrec.export("run", "out", config=config)
    assert not any(b"hunter2" in file.read_bytes() for file in Path("out").rglob("*.*"))
    stored = shardrec.load("out").config.eval_input_path
    assert stored == "s3://***@bucket/a.csv,s3://bucket/b.csv?token=***"


@pytest.mark.parametrize(
    ("precision", "dtype", "error"), [("fp16", "f2", 2**-11), ("int8", "i1", 1 / 254)]
)
def test_rounded_tables_stay_mapped_and_their_cost_is_measured(
    project, capsys, precision, dtype, error
):
    project.train("run", {"incr_save_config.dense_save_steps": 5})
    _, result = run(capsys, "export", "run", "--export_dir=out", f"--precision={precision}")
    before, after = shardrec.evaluate("run"), shardrec.evaluate("out")
    assert result["metrics"]["auc"] == after["auc"]
    assert result["metric_changes"]["loss"] == after["loss"] - before["loss"] != 0

    tables, trained = load_model(open_stored("out")).tables, project.weights("run")
    assert tables.stores[0].frozen.rows.dtype == dtype
    assert isinstance(tables.stores[0].frozen.rows.base.mapping, np.memmap)
    for name, table in tables.tables.items():
        off = np.abs(tables.rows(name, np.arange(table.buckets)) - trained[name]).max(1)
        assert (off <= 1.001 * error * np.abs(trained[name]).max(1)).all() and off.any()

    shardrec.export("run/checkpoints/step-000000010", "early", precision=precision)
    (follower := shardrec.Follower("early")).poll()
    assert scores(follower.predictor) == pytest.approx(scores("out"), abs=1e-6)


def test_easyrecs_flags_are_accepted_or_refused(project, capsys):
    project.train("run")
    Path("a.txt").write_text("a")
    flags = ["export", "--pipeline_config_path=run/pipeline.config", "--export_dir=out"]
    flags += ["--versioned", "--verbose=true", "--asset_files=a.txt", "--export_done_file=DONE"]
    run(capsys, *flags)
    _, result = run(
        capsys, *flags, "--clear_export", "--checkpoint_path=run/checkpoints/step-000000020"
    )
    assert exported_steps("out") == [20]
    assert Path(result["path"], "DONE").exists() and list(Path("out").rglob("a.txt"))
    for wrong, cause in [
        ("--redis_url=here", "not supported"),
        ("--oss_path=there", "not supported"),
        ("--format=onx", "Did you mean onnx"),
        ("--precision=int4", "int8"),
        ("--keep=0", "above 0"),
    ]:
        status, printed = run(capsys, *flags, wrong)
        assert status == 2 and cause in printed["error"]


@pytest.mark.parametrize("name", ["wals", "two_tower", "sasrec"])
def test_a_bundle_recommends_as_its_model_dir(project, name):
    random = np.random.default_rng(0)
    rows = (f"{n % 30},{random.integers(40)},4,{n}\n" for n in range(400))
    Path("ratings.csv").write_text("userId,movieId,rating,timestamp\n" + "".join(rows))
    edits = {"model_dir": "run", "train_input_path": "ratings.csv", "data_config.num_epochs": 1}
    shardrec.train(
        shardrec.load_config(ROOT / f"examples/retrieval/{name}.config", edits), threads=1
    )
    shardrec.export("run", "out")
    expected, metrics = shardrec.load("run").recommend(3), shardrec.evaluate("run")
    for path in ["out"] + ["run/export/final"] * (name != "wals"):
        found = shardrec.load(path).recommend(3)
        assert list(found.items) == list(expected.items) and len(found.items) == 10
        assert shardrec.evaluate(path) == metrics

    file = next(Path("out").rglob("catalogue.safetensors"))
    arrays = load_file(file)
    for array in ("history/items", "history/offsets", "held_out/items"):
        save_file(arrays | {array: arrays[array] + 1000}, "forged")
        assert is_in_bounds(file) and not is_in_bounds(Path("forged"))
