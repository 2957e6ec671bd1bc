import csv
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from shardrec.config import load_config


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    """Saves a dict of columns as CSV."""

    def write(columns, name="rows.csv", header=True, **form):
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            rows = zip(*columns.values(), strict=True)
            csv.writer(file, **form).writerows([list(columns)] * header + list(rows))
        return name

    return write


@pytest.fixture
def init(shardrec):
    """Gives what `init` reports, with its log under "log" and its config under "config"."""

    def init(data, *flags):
        done = shardrec("init", data, *flags, "--overwrite", "--json")
        assert done.status == 0, done.err
        return done.json | {"log": done.err, "config": load_config([*done.json["configs"]][-1])}

    return init


@pytest.fixture
def train(shardrec):
    def train(config="model.config", *flags):
        done = shardrec("train", config, *flags, "--overwrite", "--threads=1", "--json")
        assert done.status == 0, done.err
        assert "No effect" not in done.err
        return done.json["metrics"]

    return train


@pytest.fixture
def serving():
    """Runs `shardrec ARGUMENTS` on a free port, and gives a client of it."""

    @contextmanager
    def serving(*arguments):
        command = [sys.executable, "-m", "shardrec", *arguments, "--port=0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                log = ""
                while not (url := re.search(r"http://127\.0\.0\.1:\d+", log)):
                    log += (line := server.stderr.readline())
                    assert line, log
                with httpx.Client(base_url=url[0], timeout=120, trust_env=False) as client:
                    yield client
            finally:
                server.terminate()

    return serving
