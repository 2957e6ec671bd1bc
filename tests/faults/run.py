"""Kill, interrupt and starve real `shardrec` commands at random moments. See docs/faults.md.

python tests/faults/run.py --kills 200 --full_disks 50 --signals 50 --rivals 20 --seed 1
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_PRIVATE = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
_MOUNT = 'mount -t tmpfs -o size=32m none "$0"'
_DISK = "SHARDREC_FAULTS_DISK"


def can_mount():
    with tempfile.TemporaryDirectory() as disk:
        try:
            return subprocess.run([*_PRIVATE, _MOUNT, disk], capture_output=True).returncode == 0
        except FileNotFoundError:
            return False


def parse_flags():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=0, help="times to send SIGKILL")
    parser.add_argument("--full_disks", type=int, default=0, help="times to fill the disk")
    parser.add_argument("--signals", type=int, default=0, help="times to send SIGINT or SIGTERM")
    parser.add_argument("--rivals", type=int, default=0, help="times to start a second training")
    parser.add_argument("--each_operation", action="store_true", help="also kill before each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", default="training,export,tuning,records,serving")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser.parse_args()


def main():
    flags = parse_flags()
    if flags.full_disks and _DISK not in os.environ:
        if not can_mount():
            sys.exit("--full_disks needs `unshare --map-root-user`, to mount a disk of its own.")
        with tempfile.TemporaryDirectory() as disk:
            again = [*_PRIVATE, f'{_MOUNT} && exec "$@"', disk, sys.executable, *sys.argv]
            sys.exit(subprocess.run(again, env=os.environ | {_DISK: disk}).returncode)

    # A child that is forked after OpenMP has started threads hangs or dies in parallel code.
    os.environ |= {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1", "SHARDREC_RULE_TABLES": "off"}
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from faults.campaign import campaign

    counts = {"kill": flags.kills, "full": flags.full_disks, "signal": flags.signals}
    counts["rival"], jobs = flags.rivals, flags.jobs.split(",")
    with (
        tempfile.TemporaryDirectory() as inputs,
        tempfile.TemporaryDirectory(dir=os.environ.get(_DISK)) as disk,
    ):
        report = campaign(Path(inputs), Path(disk), jobs, counts, flags.each_operation, flags.seed)
    print(json.dumps(vars(report)) if flags.json else report)
    sys.exit(bool(report.losses))


if __name__ == "__main__":
    main()
