"""Second processes for test_atomic.py: `python -m records.interrupted JOB FOLDER [CHANGE]`."""

import itertools
import json
import os
import resource
import shutil
import signal
import sys
from pathlib import Path

from records.reference import ids, listing, make_rows, write

from shardrec import records
from shardrec.errors import ShardrecError

OLD, NEW = make_rows(30), make_rows(40, 100)


def append(path, rows):
    with records.Writer.append(path) as writer:
        writer.write(rows)


CHANGES = {
    "create": lambda path, rows: write(path, rows, shards=2),
    "overwrite": lambda path, rows: write(path, rows, shards=2, overwrite=True),
    "merge": lambda path, rows: write(path, rows, overwrite=True),
    "append": append,
}


def prepare(folder, change):
    folder.mkdir()
    if change != "create":
        write(folder / "x", OLD, shards=3)
    return folder


def kill_at_each_step(root, change):
    """Leaves a folder for each file operation of the change, killed just before it."""
    start = prepare(root / "start", change)
    CHANGES[change](shutil.copytree(start, root / "warm") / "x", NEW)  # Loads the kernels once.
    for step in itertools.count():
        folder = shutil.copytree(start, root / f"killed-{step:03}")
        if (child := os.fork()) == 0:
            steps = itertools.count()

            def count(event, arguments, steps=steps, last=step):
                opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
                changes = event in ("os.rename", "os.remove", "os.rmdir", "sqlite3.connect")
                if (opens_to_write or changes) and next(steps) == last:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(count)
            CHANGES[change](folder / "x", NEW)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            return status


def attempt(folder, change, rows):
    before = listing(folder)
    try:
        CHANGES[change](folder / "x", rows)
    except ShardrecError as error:
        assert listing(folder) == before
        return [error.exit_status, str(error)]
    assert ids(records.open(folder / "x"))[-len(rows) :] == ids(rows)
    assert records.verify(folder / "x")["ok"]
    return [0, ""]


def limit_file_size(root, change):
    """The outcome under each of a range of limits on a file's size."""
    outcomes, (_, hard) = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    attempt(prepare(root / "warm", change), change, NEW)
    for limit in [0, 10, 17_000, 49_200, 49_500, 50_000, 50_500, 51_000, 52_000, 1 << 20]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
        folder = prepare(root / str(limit), change)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
        outcomes.append(attempt(folder, change, NEW))
    return outcomes


def fill_disk(root, _):
    """`root` is a small disk. The outcomes with less and less of it taken by another file."""
    outcomes = []
    rows = [row | {"name": "n" * 4000} for row in make_rows(4000, 100)]
    for free in (5, 12, 20, 29, 50):
        folder = root / str(free)
        write(folder / "x", OLD, index=["name"], page_size=1 << 24)
        (root / "ballast").write_bytes(bytes(shutil.disk_usage(root).free - (free << 20)))
        outcomes.append(attempt(folder, "append", rows))
        (root / "ballast").unlink()
        shutil.rmtree(folder)
    return outcomes


def read_each(root, _):
    """The ids in each folder of `root`, which is read-only."""
    assert not os.access(root, os.W_OK)
    return [ids(records.open_matches(sorted(f.glob("x*")))) for f in sorted(root.glob("killed*"))]


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (kill_at_each_step, limit_file_size, fill_disk, read_each)}
    print(json.dumps(jobs[sys.argv[1]](Path(sys.argv[2]), sys.argv[3])))
