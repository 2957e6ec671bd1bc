import json

import pytest

from shardrec.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in this process and in an empty folder. Gives its status, object and log."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--json"])
        printed, log = capfd.readouterr()
        result = json.loads(printed)
        if ended.value.code:
            assert log.count("error: ") == 1 and log.endswith(f"error: {result['error']}\n")
        return ended.value.code, result, log

    return run
