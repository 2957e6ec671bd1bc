import json
import shutil
from typing import NamedTuple

import pytest
from support import DATA

from shardrec.cli.app import main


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
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder: a small config, its rows, and what EasyRec made of them."""
    shutil.copytree(DATA / "imports", tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"
