"""The short form of run.py. Its process is apart from this one, whose threads forbid forking."""

import json
import subprocess
import sys

import pytest
from faults.run import can_mount
from support import ROOT


def test_no_job_loses_anything_to_a_kill_a_signal_a_rival_or_a_full_disk():
    command = [sys.executable, ROOT / "tests/faults/run.py", "--json", "--seed=1"]
    command += ["--kills=15", "--signals=5", "--rivals=2"]
    has_disk = can_mount()
    done = subprocess.run(command + ["--full_disks=10"] * has_disk, stdout=subprocess.PIPE)
    report = json.loads(done.stdout)
    assert done.returncode == 0, "\n".join(report["losses"])
    assert [sum(places.values()) for places in report["places"]["kill"].values()] == [3] * 5
    assert report["statuses"]["kill"] == {"-9": 15}
    if not has_disk:
        pytest.skip("all passed but the full disk, which needs unshare to mount one")
    assert report["statuses"]["full"]["3"]
