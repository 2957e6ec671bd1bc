"""The manual's commands that are not run here, and the checks that they get instead."""

import argparse
import ast
import os
import re
import runpy
import sys
import tomllib
from contextlib import suppress
from functools import partialmethod
from importlib import import_module
from pathlib import Path
from unittest import mock

import typer
from support import ROOT
from torch.distributed.run import get_args_parser

from shardrec.cli.app import app
from shardrec.cli.spelling import split_arguments
from shardrec.config import edit, parse_config
from shardrec.config.edits import edits_from_flags

# A pattern that is searched for in a command or a Python block, and why that cannot run here.
NOT_RUN = {
    r"^(\S*pip install|python -m venv) ": "It installs packages.",
    r"^(make |\.ci/run|python -m pytest |pytest )": "CI runs it, and this test is a part of that.",
    r"^python benchmarks/": "A benchmark takes minutes, and some need a peer or licensed data.",
    r"^python tests/(faults|fuzz)/run\.py": "It takes many minutes. Its folder has a short form.",
    r"^python tests/oracle/record\.py": "It needs EasyRec and TensorFlow 2.12.",
    r"--device cuda": "It needs a GPU.",
    r"^torchrun --nnodes": "It needs several hosts. tests/cluster/test_two_hosts.py has two.",
    r"^shardrec .*s3://": "It needs a store. tests/services/test_object_stores.py starts one.",
    r"^from pyspark": "It needs a JVM. tests/services/test_spark.py starts one.",
}


def is_listed(text):
    return any(re.search(pattern, text) for pattern in NOT_RUN)


def subcommand(words):
    """The command that the first words name, and the words after them."""
    command, words = typer.main.get_command(app), list(words)
    while words and hasattr(command, "get_command") and not words[0].startswith("-"):
        command = command.get_command(None, name := words.pop(0))
        assert command, f"There is no command {name}."
    return command, words


def _check_shardrec(arguments):
    flags, overrides = split_arguments(typer.main.get_command(app), arguments)
    command, flags = subcommand(flags)
    command.make_context(command.name, flags)
    edit(parse_config(""), edits_from_flags(overrides))


class _Parsed(Exception):
    pass


def check_script(script, arguments):
    """Run a script up to the point where its own parser has accepted the arguments."""
    script = ROOT / script
    if "argparse" not in script.read_text(encoding="utf-8"):
        assert not any(word.startswith("--") for word in arguments), f"{script} takes no flags."
        return

    parse = argparse.ArgumentParser.parse_known_args

    def stop_after_parsing(parser, takes_others):
        _, others = parse(parser, arguments)
        assert takes_others or not others, f"{script} does not take {others}."
        raise _Parsed

    with (
        mock.patch.multiple(
            argparse.ArgumentParser,
            parse_args=partialmethod(stop_after_parsing, False),
            parse_known_args=partialmethod(stop_after_parsing, True),
        ),
        mock.patch.object(sys, "path", [str(script.parent), *sys.path]),
        mock.patch.dict(os.environ),
        suppress(_Parsed),
    ):
        runpy.run_path(str(script), run_name="__main__")


def _check_pytest(arguments):
    for word in arguments:
        assert not word.startswith("tests") or (ROOT / word.split("::")[0]).exists(), word


def check_command(words):
    match words:
        case ["shardrec", *arguments]:
            _check_shardrec(arguments)
        case ["torchrun", *arguments]:
            parsed = get_args_parser().parse_args(arguments)
            check_command([parsed.training_script, *parsed.training_script_args])
        case ["pytest", *arguments] | ["python", "-m", "pytest", *arguments]:
            _check_pytest(arguments)
        case ["python", "-m", *_]:
            pass
        case ["python", script, *arguments]:
            check_script(script, arguments)
        case ["make", target, *_]:
            assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.MULTILINE), target
        case [pip, "install", *arguments] if pip.endswith("pip"):
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            for extras in re.findall(r"\[(.+?)\]", " ".join(arguments)):
                assert set(extras.split(",")) <= project["optional-dependencies"].keys(), extras
        case [program, *_]:
            assert Path(ROOT, program).is_file(), program


def check_python(text):
    """It parses, and what it imports from shardrec is there."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("shardrec"):
            for name in node.names:
                assert hasattr(import_module(node.module), name.name), name.name
