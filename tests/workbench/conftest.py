import json
import shutil
from typing import NamedTuple

import pytest
from support import DATA, status_of


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def shardrec(capsys):
    """Runs a command line in this process."""

    def run(*arguments):
        return Outcome(status_of(arguments), *capsys.readouterr())

    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder: a small config, its rows, and what EasyRec made of them."""
    shutil.copytree(DATA / "imports", tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"
