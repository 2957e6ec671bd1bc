import json

import pytest
from support import status_of


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in this process and in an empty folder. Gives its status, object and log."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = status_of([*arguments, "--json"])
        printed, log = capfd.readouterr()
        result = json.loads(printed)
        if code:
            assert log.count("error: ") == 1 and log.endswith(f"error: {result['error']}\n")
        return code, result, log

    return run
