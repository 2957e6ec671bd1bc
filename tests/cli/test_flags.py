"""How flags may be written, what --help says, and what the light commands import."""

import subprocess
import sys

import pytest
import typer
from support import DATA, ROOT, status_of

from shardrec.cli.app import app
from shardrec.cli.spelling import split_arguments
from shardrec.errors import InputError

TREE = typer.main.get_command(app)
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
        (["config", "show", ROOT / "examples/coupon/deepfm.config"], {"google.protobuf"}),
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
