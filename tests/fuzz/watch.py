"""The time that cases take, and the alarms that end a worker whose case takes too much."""

import signal
import time

from numba.core import event


class Watch(event.Listener):
    """Entered for each case. It stands still while Numba compiles."""

    def __init__(self, tally, cpu_limit, clock_limit):
        self._tally, self._limits = tally, (cpu_limit, clock_limit)
        self._since = time.process_time()
        self._compilers = 0
        self._in_case = False
        event.register("numba:compiler_lock", self)

    def __enter__(self):
        self._in_case = True
        _set_alarms(*self._limits)

    def __exit__(self, *_):
        self._in_case = False
        _set_alarms(0, 0)
        self._count()

    def on_start(self, _):
        self._compilers += 1
        if self._compilers == 1:
            _set_alarms(0, 0)
            self._count()

    def on_end(self, _):
        self._compilers -= 1
        if self._compilers == 0:
            self._since = time.process_time()
            if self._in_case:
                _set_alarms(*self._limits)

    def _count(self):
        now = time.process_time()
        self._tally.cpu_seconds += now - self._since
        self._since = now


def _set_alarms(cpu_seconds, clock_seconds):
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    signal.setitimer(signal.ITIMER_REAL, clock_seconds)
