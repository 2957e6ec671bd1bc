"""Fuzz the project's parsers: `python tests/fuzz/run.py TARGET... --seconds 600 --seed 1`."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz.campaign import TARGETS, fuzz


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", choices=TARGETS, metavar="TARGET", help="%(choices)s")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU, without compiling")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int, help="run only the case of this number")
    parser.add_argument("--out", type=Path, default=Path("runs/fuzz"), help="for failing inputs")
    given = parser.parse_args()
    cases = range(sys.maxsize) if given.case is None else range(given.case, given.case + 1)
    found = False
    for name in given.targets:
        report = fuzz(name, given.seed, cases, given.seconds, given.out)
        print(report, flush=True)
        found |= bool(report.findings)
    return int(found)


if __name__ == "__main__":
    sys.exit(main())
