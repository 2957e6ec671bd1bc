"""A `shardrec` command in a process of its own, which meets one fault at a chosen moment.

The process is forked from one that has imported everything and loaded the kernels, so that the
fault lands in the command's work and not in its start-up.
"""

import mmap
import os
import re
import shutil
import signal
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

from shardrec.cli import main

BALLAST = Path("../ballast")
_FILE_EVENTS = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "sqlite3.connect"}
_OPERATIONS, _PLACE, _CALLED_OFF = slice(0, 8), slice(8, 72), 72  # Parts of a victim's notes.
# The first that matches a frame of any thread names the place.
_PLACES = {
    "in the study's database": r"optuna/storages",
    "importing": r"importlib\._bootstrap",
    "loading kernels": r"numba/core/(caching|compiler)",
    "writing a checkpoint": r"checkpoint\.py:Draft|:ModelDir\.commit|:write_catalogue",
    "writing an export": r":export_(into|version)",
    "promoting": r":promote\b",
    "publishing an update": r":Publisher\.publish",
    "reloading": r":Watcher\._reload.*:Watcher\._load",
    "applying an update": r":Watcher\._update.*:(Follower\._apply|Follower\._model_of|Scorer)",
    "reading a model": r":(Checkpoint\.|Bundle\.|load_model)",
    "evaluating": r":\w+\._evaluate",
    "training": r":(Run\._train|WalsRun\._sweep)",
    "running trials": r":Search\.",
    "writing records": r"shardrec/(records/|sources/writers)",
    "serving": r"uvicorn/server",
    "looking for news": r":Watcher\._watch",
}


@dataclass(frozen=True)
class Fault:
    """It strikes after so much CPU time, counted from just before a file operation."""

    kind: str
    """The name of a signal, or "full" to fill the disk."""
    operation: int
    seconds: float = 0.0
    spare_bytes: int = 0
    """What a full disk has left."""


@dataclass(frozen=True)
class Outcome:
    status: int
    """Below 0 if a signal killed the process."""
    printed: str
    log: str
    place: str
    """What it was doing when the fault struck. Empty if it ended first."""
    operations: int
    seconds: float


class Victim:
    """It works in the current folder, whose parent is the disk that may be filled."""

    def __init__(self, arguments, fault=None):
        self._fault, self._operations, self._lines = fault, 0, []
        self._notes = mmap.mmap(-1, 128)  # Shared with the child, and written with no system call.
        printed, log = os.pipe(), os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            os.dup2(printed[1], 1)
            os.dup2(log[1], 2)
            os._exit(self._run(arguments))
        os.close(printed[1])
        os.close(log[1])
        self._printed, self._log = os.fdopen(printed[0]), os.fdopen(log[0])

    def await_line(self, pattern):
        """The first match in the log from here on, or None if the process ends without one."""
        for line in self._log:
            self._lines.append(line)
            if found := re.search(pattern, line):
                return found
        return None

    def await_stop(self):
        """Whether it has been stopped by a signal, and has not ended instead."""
        change = os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return change.si_code == os.CLD_STOPPED

    def terminate(self):
        """With SIGTERM, unless its fault is ending it. Any that is yet to come is called off."""
        self._notes[_CALLED_OFF] = 1
        if not (self._place() and self._fault.kind != "full"):
            os.kill(self.pid, signal.SIGTERM)

    def _place(self):
        return self._notes[_PLACE].rstrip(b"\0").decode()

    def outcome(self):
        """Once it has ended, and so have the processes that it started."""
        with self._log, self._printed:
            log, printed = "".join([*self._lines, *self._log]), self._printed.read()
        _, status, usage = os.wait4(self.pid, 0)
        status, seconds = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
        operations = int.from_bytes(self._notes[_OPERATIONS])
        return Outcome(status, printed, log, self._place(), operations, seconds)

    def _run(self, arguments):
        self.pid, self._folder = os.getpid(), str(Path.cwd())
        sys.setswitchinterval(1e-4)  # So that the fuse's thread is not kept waiting.
        sys.addaudithook(self._count)
        try:
            main(list(map(str, arguments)))
        except SystemExit as end:
            sys.stdout.flush()
            return end.code
        except BaseException:
            traceback.print_exc()
            return 1

    def _count(self, event, arguments):
        if event not in _FILE_EVENTS or os.getpid() != self.pid:
            return
        if (path := str(arguments[0])).startswith("/") and not path.startswith(self._folder):
            return
        number, self._operations = self._operations, self._operations + 1
        self._notes[_OPERATIONS] = self._operations.to_bytes(8)
        if self._fault and number == self._fault.operation:
            if self._fault.seconds:
                threading.Thread(target=self._burn_fuse, daemon=True).start()
            else:
                self._strike([sys._getframe()])

    def _burn_fuse(self):
        """By CPU time, so that a busy machine moves no fault towards the start."""
        end = time.process_time() + self._fault.seconds
        while (left := end - time.process_time()) > 0:
            time.sleep(left)
        self._strike(sys._current_frames().values())

    def _strike(self, frames):
        stacks = " ".join(
            f"{frame.f_code.co_filename}:{frame.f_code.co_qualname}"
            for top in frames
            for frame, _ in reversed(list(traceback.walk_stack(top)))
        )
        place = next((name for name in _PLACES if re.search(_PLACES[name], stacks)), "other work")
        if self._notes[_CALLED_OFF]:
            return
        self._notes[_PLACE] = place.encode().ljust(64, b"\0")
        if self._fault.kind != "full":
            os.kill(self.pid, signal.Signals[self._fault.kind])
            return
        with BALLAST.open("wb") as file:
            while (room := shutil.disk_usage(".").free - self._fault.spare_bytes) > 0:
                try:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, room)
                except OSError:  # The command took some of it meanwhile.
                    continue
