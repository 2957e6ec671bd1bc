"""Runs a target's cases in a worker process, and starts another whenever a case kills it.

A target is a module in `targets/` with a class `Target`. Its constructor takes a scratch folder and
a `MonkeyPatch`. `draw(rng)` makes a case. `check(case)` returns if the case is accepted, and raises
an `InputError` if it is refused. Anything else is a finding.
"""

import faulthandler
import logging
import multiprocessing
import os
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from ctypes import Structure, c_double, c_int64
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest

TARGETS = sorted(path.stem for path in Path(__file__).with_name("targets").glob("[a-z]*.py"))
CASE_CPU_SECONDS = 10
CASE_CLOCK_SECONDS = 120
CASE_MEMORY = 2**30
PROCESS_MEMORY = 6 * 2**30


class Tally(Structure):
    """Shared with the worker, so that it outlives a crash. `case` is -1 until the first starts."""

    _fields_ = [
        *((name, c_int64) for name in ("case", "accepted", "refused")),
        ("cpu_seconds", c_double),
    ]


@dataclass
class Report:
    name: str
    seed: int
    tally: Tally
    findings: Counter
    saved: dict

    def __str__(self):
        tally = self.tally
        tried = tally.accepted + tally.refused + self.findings.total()
        accepted, refused = (count / max(tried, 1) for count in (tally.accepted, tally.refused))
        lines = [
            f"{self.name}, seed {self.seed}: {tried:,} cases in {tally.cpu_seconds:.0f} s of CPU, "
            f"{accepted:.0%} accepted, {refused:.0%} refused, {len(self.findings)} findings"
        ]
        lines += [f"  {n} x {cause}\n    {self.saved[cause]}" for cause, n in self.findings.items()]
        return "\n".join(lines)


def target_of(name, folder, patch):
    return import_module(name if "." in name else f"fuzz.targets.{name}").Target(folder, patch)


def case_of(target, seed, number):
    return target.draw(random.Random(f"{seed} {number}"))


def fuzz(name, seed, cases, seconds, out):
    """Try the cases of these numbers until the time is up. Save the first input of each cause."""
    context = multiprocessing.get_context("spawn")
    report = Report(name, seed, context.RawValue(Tally), Counter(), {})
    out.mkdir(parents=True, exist_ok=True)
    while cases and report.tally.cpu_seconds < seconds:
        report.tally.case = -1
        with tempfile.TemporaryDirectory() as scratch:
            receiver, sender = context.Pipe(duplex=False)
            job = (name, seed, cases, seconds, report.tally, Path(scratch), out, sender)
            worker = context.Process(target=_work, args=job, daemon=True)
            worker.start()
            sender.close()
            try:
                for finding in _until_closed(receiver):
                    _note(report, out, *finding)
            except KeyboardInterrupt:  # Ctrl-C ends this target early, with its report.
                worker.kill()
                worker.join()
                break
            worker.join()
            if worker.exitcode == 0:
                break
            if report.tally.case < 0:
                raise RuntimeError(f"The target {name} could not start.")
            stack, case = ((Path(scratch) / file).read_text() for file in ("stack", "case"))
        _note(report, out, _cause_of_death(worker.exitcode, stack), report.tally.case, stack, case)
        cases = range(report.tally.case + 1, cases.stop)
    return report


def _until_closed(receiver):
    try:
        while True:
            yield receiver.recv()
    except EOFError:
        return


def _note(report, out, cause, number, stack, case):
    report.findings[cause] += 1
    if cause not in report.saved:
        report.saved[cause] = out / f"{report.name}-seed{report.seed}-case{number}.txt"
        report.saved[cause].write_text(f"{stack}\n{case}\n", errors="backslashreplace")


def _cause_of_death(status, stack):
    kind = "hang" if -status in (signal.SIGPROF, signal.SIGALRM) else f"crash ({status})"
    own = re.search(r'File ".*/shardrec/(.*)", line \d+ in (.*)', stack)
    return f"{kind} in {own[1]}:{own[2]}" if own else kind


def _cause_of(error):
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "/shardrec/" in frame.filename] or frames
    return (
        f"{type(error).__name__} at {'/'.join(Path(own[-1].filename).parts[-2:])}:{own[-1].lineno}"
    )


def _work(name, seed, cases, seconds, tally, scratch, out, findings):
    # Numba's cache does not tell a checked kernel from an unchecked one.
    os.environ["NUMBA_CACHE_DIR"] = str(out.resolve() / "checked-kernels")
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1")
    os.environ["SHARDREC_RULE_TABLES"] = "off"
    from fuzz.watch import Watch

    from shardrec.errors import InputError

    logging.disable()
    warnings.simplefilter("ignore")
    sys.addaudithook(_forbid_connections)
    resource.setrlimit(resource.RLIMIT_DATA, (PROCESS_MEMORY, PROCESS_MEMORY))
    (scratch / "files").mkdir()
    target = target_of(name, scratch / "files", pytest.MonkeyPatch())

    with (scratch / "stack").open("w") as stack, (scratch / "case").open("w") as latest:
        faulthandler.enable(stack)
        for alarm in (signal.SIGPROF, signal.SIGALRM):
            faulthandler.register(alarm, stack, chain=True)
        watch = Watch(tally, CASE_CPU_SECONDS, CASE_CLOCK_SECONDS)
        for number in cases:
            case = case_of(target, seed, number)
            tally.case, peak = number, _peak_memory()
            shown = repr(case).encode(errors="backslashreplace")
            os.ftruncate(latest.fileno(), os.pwrite(latest.fileno(), shown, 0))
            try:
                with watch:
                    try:
                        target.check(case)
                        outcome = "accepted"
                    except InputError as error:
                        assert str(error), "an error without a message"
                        outcome = "refused"
                if _peak_memory() - peak > CASE_MEMORY:
                    raise MemoryError(f"The case took {_peak_memory() - peak:,} bytes.")
                setattr(tally, outcome, getattr(tally, outcome) + 1)
            except Exception as error:
                findings.send((_cause_of(error), number, traceback.format_exc(), repr(case)))
            if tally.cpu_seconds >= seconds:
                break


def _peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _forbid_connections(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise AssertionError(f"A case tried {event}.")
