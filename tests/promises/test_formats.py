"""What each release stored still opens, and gives what it gave then. A newer format is refused."""

import json
import re
import shutil
from functools import partial

import pytest
from promises.examples import EXAMPLES, outcomes

from shardrec.errors import InputError

RELEASES = sorted(folder.name for folder in EXAMPLES.iterdir())


@pytest.fixture(params=RELEASES)
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(EXAMPLES / request.param, tmp_path / "copy"))
    return json.loads((folder / "expected.json").read_text())


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, f"{path}/{key}").items()}


@pytest.mark.parametrize("name", outcomes)
def test_a_stored_example_gives_what_was_recorded(expected, name):
    if name not in expected:
        pytest.skip("that release had no such format")
    found, recorded = leaves(outcomes[name]()), leaves(expected[name])
    # A result may gain fields, and processors round differently.
    close = partial(pytest.approx, rel=1e-3, abs=1e-4)
    wanted = {at: close(it) if isinstance(it, float) else it for at, it in recorded.items()}
    assert {at: found.get(at) for at in recorded} == wanted


@pytest.mark.parametrize(
    ("constant", "name"),
    [
        ("artifacts.checkpoint.FORMAT_VERSION", "checkpoint"),
        ("artifacts.side_table_files.FORMAT_VERSION", "checkpoint"),
        ("artifacts.evaluations.FORMAT_VERSION", "resumed_checkpoint"),
        ("features.statistics.FORMAT_VERSION", "statistics"),
        ("artifacts.bundle.FORMAT_VERSION", "bundle"),
        ("artifacts.catalogue_file.FORMAT_VERSION", "wals"),
        ("artifacts.pointer.FORMAT_VERSION", "versions"),
        ("artifacts.update.FORMAT_VERSION", "update"),
        ("workbench.tuning.study.FORMAT_VERSION", "resumed_study"),
        ("records.header.CHECKSUM_VERSION", "record_set"),
        ("artifacts.rule_tables.VERSION", "rule_tables"),
    ],
)
def test_a_reader_that_is_older_than_the_file_says_to_upgrade(
    expected, monkeypatch, constant, name
):
    monkeypatch.setattr(f"shardrec.{constant}", 0)
    with pytest.raises(InputError, match="Upgrade shardrec"):
        outcomes[name]()


def test_the_examples_name_no_machine():
    for file in filter(lambda path: path.is_file(), EXAMPLES.rglob("*")):
        paths = re.findall(rb'"(/[\w.-]+/[\w.-]+)', file.read_bytes())
        assert set(paths) <= {b"/tmp/shardrec-examples"}, file
