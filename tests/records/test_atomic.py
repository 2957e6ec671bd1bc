"""A write that is killed, or meets a full disk or another writer, leaves one whole set."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from records.reference import SCHEMA, ids, listing, make_rows, write
from support import ROOT

from shardrec import records
from shardrec.errors import DataError, RetryableError

OLD, NEW = list(range(30)), list(range(100, 140))


def run(job, folder, change="", mount=None):
    """`mount` is a command that mounts the folder, for the second process alone."""
    command = [sys.executable, "-m", "records.interrupted", job, str(folder), change]
    if mount:
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        if not shutil.which("unshare") or subprocess.run([*private, mount, folder]).returncode:
            pytest.skip("needs unshare, to mount a private disk")
        command = [*private, f'{mount} && exec "$@"', str(folder), *command]
    done = subprocess.run(command, cwd=ROOT / "tests", stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def ids_or_none(path):
    try:
        return ids(records.open(path))
    except DataError as error:
        assert "no such file" in str(error)
        return None


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        ("create", None, NEW),
        ("overwrite", OLD, NEW),
        ("merge", OLD, NEW),
        ("append", OLD, OLD + NEW),
    ],
)
def test_a_kill_at_any_step_leaves_the_old_set_or_the_new(tmp_path, change, old, new):
    assert run("kill_at_each_step", tmp_path, change) == 0
    folders = sorted(tmp_path.glob("killed-*"))
    found = [ids_or_none(folder / "x") for folder in folders]
    assert found == [old] * found.count(old) + [new] * found.count(new)
    assert min(found.count(old), found.count(new)) > 5
    for folder, rows in zip(folders, found, strict=True):
        visible = {name: data for name, data in listing(folder).items() if name[0] != "."}
        assert visible == listing(tmp_path / ("warm" if rows == new else "start"))
        write(folder / "x", make_rows(1), overwrite=True)
        assert sorted(listing(folder)) == ["x", "x.db"]


def test_a_half_moved_set_is_whole_in_a_read_only_folder_and_closed_to_mindspore(tmp_path):
    run("kill_at_each_step", tmp_path, "overwrite")
    found = run("read_each", tmp_path, mount='mount --bind -o ro "$0" "$0"')
    assert found == [OLD] * found.count(OLD) + [NEW] * found.count(NEW)
    whole = [listing(tmp_path / name).items() for name in ("start", "warm")]
    half_moved = 0
    for folder in tmp_path.glob("killed-*"):
        files = listing(folder)
        if not any(files.items() >= state for state in whole):
            half_moved += 1
            assert not {"x0.db", "x1.db"} <= set(files)
    assert half_moved > 3


@pytest.mark.parametrize("change", ["overwrite", "append"])
def test_a_file_that_cannot_grow_changes_nothing(tmp_path, change):
    outcomes = run("limit_file_size", tmp_path, change)
    assert {status for status, _ in outcomes} == {3, 0}
    assert all("Nothing was changed" in message for status, message in outcomes if status)


def test_a_full_disk_changes_nothing(tmp_path):
    outcomes = run("fill_disk", tmp_path, mount='mount -t tmpfs -o size=64m none "$0"')
    assert [status for status, _ in outcomes] == [3, 3, 3, 3, 0]
    assert "less than 10 MB" in outcomes[0][1]
    assert "disk is full" in outcomes[3][1]  # The data fitted, and the index did not.


def test_a_second_writer_is_turned_away(tmp_path):
    path = write(tmp_path / "x", make_rows(4), shards=2)
    script = "import sys; from shardrec import records; records.Writer.append(sys.argv[1])"
    with records.Writer(path, SCHEMA, overwrite=True) as writer:
        other = subprocess.run([sys.executable, "-c", script, f"{path}1"], capture_output=True)
        assert b"another writer has this set" in other.stderr
        with pytest.raises(RetryableError, match="another writer"):
            records.reindex(path)
        write(tmp_path / "y", make_rows(1))
        writer.write(make_rows(2, 7))
    assert ids(records.open(path)) == [7, 8]


def test_readers_see_one_whole_set_while_it_is_overwritten(tmp_path):
    path = write(tmp_path / "x", make_rows(8), shards=4)
    early = records.open(path)

    def overwrite():
        for turn in range(1, 16):
            write(path, make_rows(8, 8 * turn), shards=2 + turn % 3, overwrite=True)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(overwrite)
        while not writing.done():
            found = ids(records.open(path))
            assert found == list(range(found[0], found[0] + 8))
        writing.result()
    assert ids(early) == list(range(8))


def test_an_exception_or_a_dropped_writer_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), records.Writer(tmp_path / "x") as writer:
        writer.write(make_rows(3))
        raise KeyboardInterrupt
    records.Writer(tmp_path / "y").write(make_rows(3))
    assert listing(tmp_path) == {}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_discard_its_parents_write(tmp_path):
    with records.Writer(tmp_path / "x") as writer:
        writer.write({"id": 1})
        if (child := os.fork()) == 0:
            writer.abort()
            os._exit(0)
        os.waitpid(child, 0)
    assert ids(records.open(tmp_path / "x")) == [1]
