"""Trying things in a child process whose memory and CPU time are capped."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

from shardrec.errors import InputError

MEMORY = 3 << 30
SECONDS = 10
"""Of CPU time for one attempt. A refusal takes a small part of that."""


class OutOfTime(BaseException):
    pass


def _out_of_time(*_):
    raise OutOfTime


def outcome(attempt, *arguments, seconds=SECONDS):
    """ "worked", "refused: MESSAGE" or "failed: ERROR"."""
    signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        attempt(*arguments)
    except InputError as error:
        return f"refused: {error}"
    except (Exception, OutOfTime) as error:
        return f"failed: {error!r:.200}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "worked"


def report(outcomes):
    """The child's main function: it prints each pair of a name and an outcome as it comes."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (900, 900))  # For a loop that heeds no signal.
    for pair in outcomes:
        print(json.dumps(pair), flush=True)


def outcomes_of(module, folder):
    """Run `tests/limits/MODULE.py` in a folder, and return its outcomes by name."""
    paths = [str(Path(__file__).parent.parent), *sys.path]
    done = subprocess.run(
        [sys.executable, "-m", f"limits.{module}"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{done.stdout[-500:]}\n{done.stderr[-2000:]}"
    return dict(map(json.loads, done.stdout.splitlines()))
