"""How long the light commands take from start to end: the median of 15 runs of each.

The sources are compiled first, as pip does when it installs them. The exit status is 1 if
`shardrec --help` takes 0.3 s or more.
"""

import argparse
import compileall
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import shardrec

ROOT = Path(__file__).parent.parent
COMMANDS = [
    "--help",
    "train --help",
    "config show examples/coupon/deepfm.config",
    "records info tests/data/mindrecord/arrays/data.mindrecord",
]


def clocks() -> tuple[float, float]:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), used.ru_utime + used.ru_stime


def seconds(arguments: str) -> tuple[float, float]:
    """By the clock, and of the processor."""
    command, before = [sys.executable, "-m", "shardrec", *arguments.split()], clocks()
    subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    after = clocks()
    return after[0] - before[0], after[1] - before[1]


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    compileall.compile_dir(Path(shardrec.__file__).parent, quiet=1)
    elapsed = {}
    for arguments in COMMANDS:
        runs = [seconds(arguments) for _ in range(15)]
        elapsed[arguments], cpu = map(median, zip(*runs, strict=True))
        print(f"{elapsed[arguments]:.3f} s, {cpu:.3f} s of CPU: shardrec {arguments}")
    sys.exit(elapsed["--help"] >= 0.3)
