"""Rounds of a job: it meets faults, is run again until it ends, and must have lost nothing."""

import gc
import json
import math
import multiprocessing
import shutil
import signal
import traceback
from collections import Counter, defaultdict
from contextlib import chdir, contextmanager
from itertools import cycle
from random import Random
from unittest import mock

from faults.jobs import JOBS, Inputs
from faults.victims import BALLAST, Fault

MOST_FAULTS_IN_A_ROUND = 3


class Report:
    def __init__(self):
        self.places = defaultdict(lambda: defaultdict(Counter))
        """How many faults struck: by their kind, the job, and what it was doing."""
        self.statuses = defaultdict(Counter)
        self.losses = []

    def __str__(self):
        lines = [*self.losses]
        for kind, jobs in self.places.items():
            statuses = ", ".join(f"{n} x {status}" for status, n in self.statuses[kind].items())
            lines.append(f"{kind}: {self.statuses[kind].total()}, with statuses {statuses}")
            for job, places in jobs.items():
                counted = ", ".join(f"{count} {place}" for place, count in places.most_common())
                lines.append(f"  {job}: {counted}")
        return "\n".join([*lines, f"losses: {len(self.losses)}"])


class Rehearsed:
    """A job that has run once with no fault, which gives its length and its right result."""

    def __init__(self, job, disk):
        self.job, self._disk = job, disk
        with self._afresh():
            job.warm_up()
        gc.freeze()  # Or a victim's collections would copy all of this process's pages.
        with self._afresh():
            self._unbroken = job.run()
            assert self._unbroken.status == 0, self._unbroken.log
            self._expected = job.result()

    @contextmanager
    def _afresh(self):
        (folder := self._disk / "job").mkdir()
        try:
            with chdir(folder):
                self.job.prepare()
                yield
        finally:
            shutil.rmtree(folder)

    def draw(self, kind, random):
        """Anywhere in time, just before a file operation, or soon after one: a third each."""
        operation = random.randrange(self._unbroken.operations)
        if kind == "signal":
            return Fault(random.choice(["SIGINT", "SIGTERM"]), operation)
        if kind == "rival":
            return Fault("SIGSTOP", random.choice([operation, operation % 12]))  # Or near the lock.
        anywhere = 0, random.uniform(0, self._unbroken.seconds)
        moment = random.choice([anywhere, (operation, 0), (operation, random.uniform(0, 0.003))])
        if kind == "kill":
            return Fault("SIGKILL", *moment)
        return Fault("full", *moment, spare_bytes=4096 * random.choice([0, 0, 1, 4, 16]))

    def round(self, faults, note):
        """`note` gets the outcome of each fault that struck."""
        with self._afresh():
            for fault in [*faults, None]:
                outcome = self.job.run(fault)
                BALLAST.unlink(missing_ok=True)
                if outcome.place:
                    note(outcome)
                self._check_ending(fault if outcome.place else None, outcome)
                if outcome.status == 0:
                    break
                self.job.check()
            found, expected = self.job.result(), self._expected
            differing = [it for it in found | expected if found.get(it) != expected.get(it)]
            assert not differing, f"unlike an unbroken job's: {differing}"

    def _check_ending(self, fault, outcome):
        told = f"status {outcome.status} after {fault} in {outcome.place!r}:\n{outcome.log}"
        assert "Traceback" not in outcome.log, told
        if fault is None:
            assert outcome.status == 0, told
        elif fault.kind == "SIGKILL":
            assert outcome.status == -signal.SIGKILL, told
        elif outcome.status:  # A job may need no more room, or be past stopping.
            wanted = 3 if fault.kind in ("full", "SIGSTOP") else 128 + signal.Signals[fault.kind]
            assert outcome.status == wanted, told
            if self.job.reports_errors:
                assert outcome.log.count("error: ") == 1, told
                message = json.loads(outcome.printed or "{}").get("error")
                assert outcome.log.endswith(f"error: {message}\n"), told


def _try(name, forms, kind, count, seed, report):
    random, places = Random(f"{seed} {name} {kind}"), report.places[kind][name]

    def note(outcome):
        places[outcome.place] += 1
        report.statuses[kind][outcome.status] += 1

    for form in cycle(forms):
        if (left := count - places.total()) <= 0 or len(report.losses) >= 10:
            return
        faults = [form.draw(kind, random) for _ in range(min(left, MOST_FAULTS_IN_A_ROUND))]
        try:
            form.round(faults, note)
        except Exception:
            job = type(form.job).__name__
            report.losses.append(f"{job}, after {faults}:\n{traceback.format_exc()}")


def campaign(folder, disk, names, counts, seed):
    """`counts` are by kind of fault, and are shared out among the jobs that `names` lists."""
    inputs, report = Inputs(folder), Report()
    # A trial's process is forked too, in place of importing torch anew.
    forking = multiprocessing.get_context("fork")
    with mock.patch("multiprocessing.get_context", return_value=forking):
        for name in names:
            rehearsed = {job: Rehearsed(job(inputs), disk) for job in dict.fromkeys(JOBS[name])}
            forms = [rehearsed[job] for job in JOBS[name]]
            for kind, count in counts.items():
                share = count * (name == "training") if kind == "rival" else count / len(names)
                if share:
                    _try(name, forms, kind, math.ceil(share), seed, report)
    return report
