"""How flags may be written, what --help says, and what the light commands import."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from support import DATA, ROOT, status_of

from shardrec.cli.app import app
from shardrec.cli.spelling import split_arguments
from shardrec.errors import InputError

TREE = typer.main.get_command(app)
CONFIG = ROOT / "examples/coupon/deepfm.config"
HEAVY = {"torch", "numba", "numpy", "pyarrow", "google.protobuf"}


def commands(command=TREE, *words):
    yield words, command
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, *words, name)


def test_every_flag_of_every_command_may_be_written_with_dashes():
    for words, command in commands():
        for option in (it for it in command.params if it.param_type_name == "option"):
            name, value = option.opts[0], [] if option.is_flag else ["--a-b.c"]
            if name.endswith("_input_path"):
                value = ["a-b.csv"]
            given = [*words, name.replace("_", "-"), *value]
            assert split_arguments(TREE, given) == ([*words, name, *value], [])


@pytest.mark.parametrize(
    ("given", "flags", "overrides"),
    [
        ("train a --overwrite=True --continue_train=0", "train a --overwrite", ""),
        ("train a --eval_input_path b c --seed 1", "train a --eval_input_path b,c --seed 1", ""),
        ("train --eval_input_path b a", "train --eval_input_path b a", ""),
        ("config show --a.b 1 c --d[e=f].g=2", "config show c", "--a.b 1 --d[e=f].g=2"),
        ("eval m --eval_input_path a --eval-input-path=b", "eval m --eval_input_path a,b", ""),
        (
            "eval --model_dir m --eval_input_path a b",
            "eval --model_dir m --eval_input_path a,b",
            "",
        ),
        ("compare new --eval_input_path a old", "compare new --eval_input_path a old", ""),
        ("config convert b --pipeline-config-path a", "config convert a b", ""),
        ("records cat -- --a.b", "records cat -- --a.b", ""),
    ],
)
def test_easyrecs_spellings(given, flags, overrides):
    assert split_arguments(TREE, given.split()) == (flags.split(), overrides.split())


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("train a --overwrite=maybe", "is a switch"),
        ("train a --train_input_path --seed 1", "needs a path"),
        ("serve a --train_config.seed=1", "serve takes no edits"),
    ],
)
def test_spellings_that_are_refused(given, words):
    with pytest.raises(InputError, match=words):
        split_arguments(TREE, given.split())


def test_two_models_are_refused(capsys):
    assert status_of(["eval", "one", "--model_dir", "other"]) == 2
    assert "Both one and other" in capsys.readouterr().err


def test_every_command_takes_json_and_each_with_a_config_takes_edits():
    for words, command in commands():
        if not hasattr(command, "commands"):
            names = {name for it in command.params for name in (*it.opts, it.metavar)}
            assert "--json" in names, words
            assert "CONFIG" not in names or "--edit_config_json" in names, words


def test_an_override_comes_after_all_the_edits_even_if_one_has_its_path(tmp_path, capsys):
    (config := tmp_path / "two.config").write_text("feature_config { features {} features {} }")
    first, every = (f"feature_config.features[{it}].embedding_dim" for it in ("0", ":"))
    edits = "--edit_config_json", json.dumps({first: 1, every: 2}), f"--{first}=3"
    assert status_of(["config", "show", config, *edits, "--json"]) == 0
    features = json.loads(capsys.readouterr().out)["feature_config"]["features"]
    assert [feature["embedding_dim"] for feature in features] == [3, 2]


def test_the_gpus_are_chosen_before_the_ranks_meet(monkeypatch, capsys):
    def joined(*_):
        raise InputError(f"met with {os.environ['CUDA_VISIBLE_DEVICES']}")

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr("shardrec.cluster.launch.joined", joined)
    assert status_of(["train", CONFIG, "--nproc=2", "--gpu=2,3"]) == 2
    assert "met with 2,3" in capsys.readouterr().err


def test_a_usage_error_hides_a_login(capsys):
    assert status_of(["rollback", "folder", "s3://me:hunter2@bucket/a", "--json"]) == 2
    for text in capsys.readouterr():
        assert "s3://***@bucket/a" in text


def failing_with(error):
    def fail(*_):
        raise error

    return fail


def test_a_config_on_a_failing_disk_is_worth_a_retry(monkeypatch):
    monkeypatch.setattr(Path, "open", failing_with(OSError(errno.ESTALE, "Stale file handle")))
    assert status_of(["config", "show", CONFIG]) == 3


def test_a_fault_of_our_own_keeps_its_traceback_and_gives_the_json_error(monkeypatch, capsys):
    monkeypatch.setattr("shardrec.config.to_json", failing_with(KeyError("slip")))
    with pytest.raises(KeyError):
        status_of(["config", "show", CONFIG, "--json"])
    assert "slip" in json.loads(capsys.readouterr().out)["error"]


def test_help_gives_each_commands_summary_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for words, _ in commands():
        assert status_of([*words, "--help"]) == 0
        assert "...\n" not in capsys.readouterr().out.partition("Commands:")[2]


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        (["--help"], set()),
        (["train", "--help"], set()),
        (["config", "show", CONFIG], {"google.protobuf"}),
        (["records", "info", DATA / "mindrecord/arrays/data.mindrecord"], {"numpy", "pyarrow"}),
    ],
    ids=["help", "train", "config", "records"],
)
def test_light_commands_import_only_what_they_need(command, needed):
    command = [sys.executable, "-X", "importtime", "-m", "shardrec", *command]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported & HEAVY <= needed
