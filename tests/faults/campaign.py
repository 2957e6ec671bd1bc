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
from functools import cache, partial
from itertools import cycle
from random import Random
from unittest import mock

from faults.jobs import JOBS, Inputs
from faults.victims import BALLAST, Fault

MOST_FAULTS_IN_A_ROUND = 3
MOST_LOSSES = 10


class Report:
    def __init__(self):
        self.places = defaultdict(lambda: defaultdict(Counter))
        """How many faults struck: by their kind, the job, and what it was doing."""
        self.statuses = defaultdict(Counter)
        self.losses = []

    def note(self, kind, job, outcome):
        self.places[kind][job][outcome.place] += 1
        self.statuses[kind][outcome.status] += 1

    def count(self, kind, job):
        return self.places.get(kind, {}).get(job, Counter()).total()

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
            self.unbroken = job.run()
            assert self.unbroken.status == 0, self._unbroken.log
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
        operation = random.randrange(self.unbroken.operations)
        if kind == "signal":
            return Fault(random.choice(["SIGINT", "SIGTERM"]), operation)
        if kind == "rival":
            return Fault("SIGSTOP", random.choice([operation, operation % 12]))  # Or near the lock.
        anywhere = 0, random.uniform(0, self.unbroken.seconds)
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


class Campaign:
    """`folder` is for the inputs. The jobs work on `disk`."""

    def __init__(self, folder, disk, seed):
        inputs, self._seed, self.report = Inputs(folder), seed, Report()
        self._rehearsed = cache(lambda form: Rehearsed(form(inputs), disk))
        self._turns = {name: cycle(forms) for name, forms in JOBS.items()}

    def at_random(self, name, kind, count):
        """Until so many faults have struck. One that comes after its job's end does not count."""
        random = Random(f"{self._seed} {name} {kind}")
        while (left := count - self.report.count(kind, name)) and self._goes_on():
            form = self._rehearsed(next(self._turns[name]))
            faults = [form.draw(kind, random) for _ in range(min(left, MOST_FAULTS_IN_A_ROUND))]
            self._round(name, kind, form, faults)

    def at_each_operation(self, name):
        for form in map(self._rehearsed, dict.fromkeys(JOBS[name])):
            for operation in range(form.unbroken.operations):
                if self._goes_on():
                    self._round(name, "kill at each operation", form, [Fault("SIGKILL", operation)])

    def _goes_on(self):
        return len(self.report.losses) < MOST_LOSSES

    def _round(self, name, kind, form, faults):
        try:
            form.round(faults, partial(self.report.note, kind, name))
        except Exception:
            job = type(form.job).__name__
            self.report.losses.append(f"{job}, after {faults}:\n{traceback.format_exc()}")


def campaign(folder, disk, names, counts, each_operation, seed):
    """`counts` are by kind of fault, and are shared out among the jobs that `names` lists."""
    own = Campaign(folder, disk, seed)
    # A trial's process is forked too, in place of importing torch anew.
    forking = multiprocessing.get_context("fork")
    with mock.patch("multiprocessing.get_context", return_value=forking):
        for name in names:
            for kind, count in counts.items():
                share = count * (name == "training") if kind == "rival" else count / len(names)
                own.at_random(name, kind, math.ceil(share))
            if each_operation:
                own.at_each_operation(name)
    return own.report
