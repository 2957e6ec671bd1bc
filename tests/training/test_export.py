import json
from pathlib import Path

import pytest

import shardrec
from shardrec.cli.app import main

ROWS = [{"user": f"u{n}", "item": n % 40, "price": n / 100} for n in range(100)]


def scores(model):
    predictor = model if isinstance(model, shardrec.Predictor) else shardrec.load(model, threads=1)
    return predictor.predict(ROWS)["probs"].to_pylist()


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main([*arguments, "--json", "--threads=1"])
    return ending.value.code, json.loads(capsys.readouterr().out)


def test_commands_take_a_bundle_or_a_folder_of_versions(project, capsys):
    project.train("run")
    assert run(capsys, "export", "run", "--export_dir", "one")[1]["path"] == "one"
    _, added = run(capsys, "export", "run", "--export_dir", "many", "--versioned")
    assert added["path"] == f"many/{added['version']}"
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
