"""Each page's blocks are run in order, in a new folder that holds the sample files."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from docs.not_run import NOT_RUN, check_command, check_python, is_listed
from docs.pages import PAGES, Block, blocks, commands
from docs.terminal import Terminal
from support import DATA, ROOT, require

from shardrec.config import parse_config
from shardrec.models.backbone import registry

SHELLS = ("sh", "console")


def easyrec_files(terminal, monkeypatch):
    """What a user of EasyRec brings: its config, a trained model, some rows and their scores."""
    for name in ("pipeline.config", "rows.csv"):
        shutil.copy(DATA / "imports" / name, name)
    shutil.copytree(DATA / "imports" / "saved_model", "easyrec_model")
    shutil.copytree(DATA / "imports" / "scores", "easyrec_scores")


def checkout(terminal, monkeypatch):
    """A copy of the source to edit, with its compiled kernels. New processes import that."""
    require(find_spec("grpc_tools"), "needs grpcio-tools")
    for folder in ("src", "docs", "tests/oracle"):
        shutil.copytree(ROOT / folder, folder)
    Path("tests/data").symlink_to(DATA)
    monkeypatch.setenv("PYTHONPATH", os.fspath(Path("src").absolute()))
    terminal.in_process = False


MORE_FILES = {"migrating": easyrec_files, "adding_a_model": checkout}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "samples"
    subprocess.run([sys.executable, ROOT / "examples/samples/make.py", folder], check=True)
    return folder


@pytest.fixture
def terminal(samples, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "samples"))
    monkeypatch.setenv("SHARDREC_RULE_TABLES", str(tmp_path / "rule_tables.json"))
    monkeypatch.setattr(registry, "_registered", {})
    with Terminal(monkeypatch, capsys) as terminal:
        yield terminal


def outline(text):
    """Without its figures and spacing, which vary from machine to machine."""
    return " ".join(re.sub(r"[-+]?\d[\d,.]*(e[-+]\d+)?( [kMGT]?B)?", "0", text).split())


def run_command(terminal, command, shown):
    if is_listed(command):
        check_command(shlex.split(command, comments=True))
        return
    status, output = terminal.run(command)
    assert (status != 0) == any(line.startswith("error:") for line in shown), (command, output)
    for line in shown:
        assert outline(line) in outline(output), (command, output)


def apply_additions(diff, file):
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    text = file.read_text()
    assert text.count(before) == 1, f"{file} has changed"
    file.write_text(text.replace(before, "".join(line[1:] for line in lines)))


def check_manifests(text):
    for manifest in yaml.safe_load_all(text):
        if manifest["kind"] == "Job":
            for container in manifest["spec"]["template"]["spec"]["containers"]:
                check_command(container["command"])


PARSERS = {
    "protobuf": parse_config,
    "json": json.loads,
    "toml": tomllib.loads,
    "yaml": check_manifests,
    "python": check_python,
    "text": str,
}


def run_block(block, terminal, names):
    if block.language in SHELLS:
        for command, shown in commands(block):
            run_command(terminal, command, shown)
    elif block.language == "diff":
        apply_additions(block.text, Path(block.title))
    elif block.language == "python" and not (block.title or is_listed(block.text)):
        exec(block.text, names)
    else:
        assert block.language in PARSERS, f"Mark the block as one of {[*SHELLS, *PARSERS]}."
        if block.title:
            Path(block.title).write_text(block.text, encoding="utf-8")
        if not (block.title and block.language == "python"):
            PARSERS[block.language](block.text)


@pytest.mark.parametrize("page", [it for it in PAGES if any(blocks(it))], ids=lambda it: it.stem)
def test_a_pages_examples_work(page, terminal, monkeypatch):
    if page.stem in MORE_FILES:
        MORE_FILES[page.stem](terminal, monkeypatch)
    names = {"__name__": "__main__"}
    for block in blocks(page):
        try:
            run_block(block, terminal, names)
        except BaseException as error:
            error.add_note(f"In the block at {page.name}:{block.line}")
            raise


def test_each_reason_not_to_run_a_command_is_still_needed():
    every = [block for page in PAGES for block in blocks(page)]
    texts = [block.text for block in every if block.language == "python"]
    texts += [text for block in every if block.language in SHELLS for text, _ in commands(block)]
    assert [it for it in NOT_RUN if not any(re.search(it, text) for text in texts)] == []


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "shardrec train absent.config", "absent.config"),
        ("sh", "shardrec train model.config --device cuda --epochs 2", "--epochs"),
        ("sh", "python benchmarks/top_k.py --absent", "--absent"),
        ("sh", "make absent", "absent"),
        ("sh", "absent-program", "not known"),
        ("console", "$ shardrec config show model.config\nabsent", "absent"),
        ("protobuf", "absent: 1", "absent"),
        ("", "shardrec --help", "Mark the block"),
    ],
)
def test_a_wrong_example_fails(terminal, language, text, complaint):
    with pytest.raises((Exception, SystemExit), match=complaint):
        run_block(Block(language, None, text, 1), terminal, {})
