"""Files as they are saved, mistakes, and the README's own commands."""

import csv
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import ROOT

LINES = ["town,age,y", *(f"t{row % 7},{row % 31},{row % 3 % 2}" for row in range(90))]
CLEAN = "\n".join(LINES) + "\n"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), []),
        *((CLEAN.replace(",", mark), []) for mark in (";", "\t", "|", "::", ", ", " ")),
        ("Sales; by town\n\n" + CLEAN, []),
        ("Sales,,\n,,\n" + CLEAN + ",,\n", []),
        (CLEAN.partition("\n")[2], ["--columns=town,age,y"]),
        (CLEAN.replace("town,age,y", "a,b,c"), ["--columns=town,age,y"]),
    ],
    ids=range(11),
)
def test_each_form_gives_the_clean_files_model(text, flags, init, train):
    results = []
    for content, more in ((CLEAN, []), (text, flags)):
        Path("rows.txt").write_text(content, encoding="utf-8", newline="")
        features = init("rows.txt", "--label=y", *more)["config"].feature_config
        results.append((features, train("model.config", "--train_config.num_steps=2")["loss"]))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (CLEAN, "--label=ages", "Did you mean age?"),
        (CLEAN.partition("\n")[2], "--label=y", 'use these names: c0="t0", c1="0", c2="0"'),
        (CLEAN, "--label=c2", 'there is no column "c2"'),
        (CLEAN, "--label=town=t9", 'is never "t9"'),
        (CLEAN, "--label=town>3", "does not hold numbers"),
        (CLEAN, "--label=age>99", "the same in every row"),
        (CLEAN, "--label=y --model=mmoe", "takes several labels"),
        (CLEAN, "--label=y --model=deepfn", "Did you mean deepfm?"),
        (CLEAN, "--label=y --ignore=town,age", "no column is left"),
        (CLEAN, "--label=y --ignore=twon", "Did you mean town?"),
        (CLEAN, "--label=y --time=town", "not all times"),
        (CLEAN, "--label=y --eval_input_path=gone.csv", "no file matches"),
        (CLEAN, "--user=town", "--user and --item"),
        (CLEAN, "--user=town --item=age", "Name it with --time"),
        (CLEAN.replace("t1", "é").encode("cp1252"), "--label=y", "Set --encoding"),
        (CLEAN + "a,b\n" * 9, "--label=y", "line 92: found 2 columns"),
        ("\n".join(LINES[:9]), "--label=y", "8 rows are too few"),
        (LINES[0], "--label=y", "there are no rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_mistake_gets_its_cause_and_writes_nothing(content, flags, message, shardrec):
    Path("rows.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    done = shardrec("init", "rows.csv", *flags.split())
    assert (done.status, message in done.err) == (2, True), done.err
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


def test_no_file_is_replaced_unasked_and_the_data_never(shardrec):
    Path("rows.csv").write_text(CLEAN)
    Path("model.config").write_text("mine")
    assert "exists already" in shardrec("init", "rows.csv", "--label=y").err
    assert shardrec("init", "rows.csv", "--label=y", "--output=rows.csv", "--overwrite").status == 2
    assert (Path("rows.csv").read_text(), Path("model.config").read_text()) == (CLEAN, "mine")


def test_the_readmes_commands_serve_a_good_model(shardrec, serving):
    shutil.copytree(ROOT / "examples", "examples")
    block = re.search(r"```sh\n(pip .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    install, copy, *commands, serve = (shlex.split(it, comments=True) for it in block.splitlines())
    assert install[:2] == ["pip", "install"]
    subprocess.run(copy, check=True)
    for program, *arguments in commands:
        done = shardrec(*arguments)
        assert (program, done.status) == ("shardrec", 0), done.err
        if arguments[0] == "train":
            assert float(re.search(r"^auc +(\S+)", done.out, re.MULTILINE)[1]) >= 0.80
    with Path(copy[-1]).open() as data, Path("scores.csv").open() as scores:
        rows, expected = list(csv.DictReader(data))[:50], list(csv.DictReader(scores))[:50]
    with serving(*serve[1:]) as client:
        served = client.post("/predict", json={"rows": rows}).json()["outputs"]["probs"]
    np.testing.assert_allclose(served, [float(row["probs"]) for row in expected], atol=1e-5)
