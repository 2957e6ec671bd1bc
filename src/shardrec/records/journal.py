"""Replace several files of a folder as one step, whenever the process is killed.

A writer fills a hidden folder, and commits by renaming it. Only then are the files put in place.
If those moves are cut short, whoever comes next finishes them or, where the folder is read-only,
reads the new files where they lie.
"""

import errno
import fcntl
import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import IO

from shardrec.errors import RETRYABLE_ERRNOS, DataError, InputError, RetryableError
from shardrec.whole_files import sync

MIN_FREE_BYTES = 10 << 20
_VERSION = 1
_WRITING, _COMMITTED = ".shardrec-writing-", ".shardrec-committed-"


class Folder:
    """A folder's files as of its last commit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pending: dict[str, Path | None] = {}
        self.replaced_by: dict[str, str] = {}  # For a file that an unfinished commit removes.
        for journal in path.glob(_COMMITTED + "*"):
            staged, removed = _read_journal(journal)
            self.replaced_by |= removed
            self._pending |= dict.fromkeys(removed) | {file.name: file for file in staged}

    def source(self, name: str) -> Path | None:
        """Where the bytes of a file are, if it exists."""
        source = self._pending.get(name, self.path / name)
        return source if source and os.path.lexists(source) else None

    def names(self) -> list[str]:
        names = {file.name for file in self.path.iterdir()} | set(self._pending)
        return sorted(name for name in names if self._pending.get(name, True))


@contextmanager
def reading(path: Path) -> Iterator[Folder]:
    """Keep commits out of a folder while its files are opened."""
    with _locked(path, fcntl.LOCK_SH):
        found = Folder(path)
        if not any(path.glob(_COMMITTED + "*")):
            yield found
            return
    with suppress(OSError), _locked(path, fcntl.LOCK_EX):
        _finish_abandoned(path)
    with _locked(path, fcntl.LOCK_SH):
        folder = Folder(path)
        folder.replaced_by = found.replaced_by
        yield folder


class Staging:
    """Where the new files of the set `path` are written. One writer at a time can hold it."""

    def __init__(self, path: Path) -> None:
        self.path, self._pid = path, os.getpid()
        self._key = sha256(os.fsencode(path.name)).hexdigest()[:16]
        self.scratch = path.with_name(_WRITING + self._key)
        self.files = self.scratch / "files"
        self.disk = ThreadPoolExecutor(4)  # Writes and syncs while the work goes on.
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.parent, fcntl.LOCK_EX):
            _finish_abandoned(path.parent)
            if self.scratch.exists():
                with self._claim():
                    shutil.rmtree(self.scratch)  # Left by a writer that was killed.
            self.check_free_space()
            self.files.mkdir(parents=True)
            self._lock = self._claim()

    def _claim(self) -> IO[bytes]:
        if lock := _try_lock(self.scratch):
            return lock
        raise RetryableError(f"{self.path}: another writer has this set. Wait until it is done.")

    def check_free_space(self) -> None:
        if shutil.disk_usage(self.path.parent).free < MIN_FREE_BYTES:
            raise OSError(errno.ENOSPC, f"less than {MIN_FREE_BYTES >> 20} MB of disk is free")

    def commit(self, remove: Iterable[str] = ()) -> None:
        """Put everything in `files` into place, and remove the named files."""
        manifest = self.scratch / "manifest.json"
        content = {"version": _VERSION, "set": self.path.name, "remove": sorted(remove)}
        manifest.write_text(json.dumps(content))
        folder = self.path.parent
        for file in self.files.iterdir():  # Rows that were private stay so, in the index too.
            with suppress(FileNotFoundError):
                shutil.copymode(folder / file.name.removesuffix(".db"), file)
        for path in (*self.files.iterdir(), self.files, manifest, self.scratch):
            sync(path)
        with _locked(folder, fcntl.LOCK_EX), self._lock:
            _finish_abandoned(folder)
            journal = self.scratch.rename(folder / (_COMMITTED + self._key))
            try:
                sync(folder)
                _finish(journal)
            except OSError as error:
                raise RetryableError(
                    f"{self.path}: the new set is stored and shardrec reads it, but its files "
                    f"could not all be moved: {error.strerror}. Mend that and open the set."
                ) from error

    def discard(self) -> None:
        self.disk.shutdown(wait=False, cancel_futures=True)
        # A forked child, such as a data loader's worker, must leave its parent's files alone.
        if not self._lock.closed and os.getpid() == self._pid:
            with self._lock:
                # A traceback may keep a file mapped, and to delete it would then free no disk.
                with suppress(OSError):
                    for file in filter(Path.is_file, self.scratch.rglob("*")):
                        os.truncate(file, 0)
                shutil.rmtree(self.scratch, ignore_errors=True)


@contextmanager
def writing_errors(path: Path) -> Iterator[None]:
    """Report what the disk refuses in the user's terms."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        message = f"{path}: cannot be written: {cause}. Nothing was changed."
        if isinstance(error, OSError) and error.errno not in RETRYABLE_ERRNOS:
            raise InputError(f"{message} Use a folder that you can write to.") from error
        raise RetryableError(f"{message} Make room, and try again.") from error


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some shared file systems have no locks.
            fcntl.flock(descriptor, mode)
        yield
    finally:
        with suppress(OSError):  # Closing would not do if a fork has copied the descriptor.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _try_lock(folder: Path) -> IO[bytes] | None:
    """The lock that a live writer holds on its hidden folder, unless one does."""
    lock = (folder / "lock").open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    except OSError:  # No locks here.
        pass
    return lock


def _read_journal(journal: Path) -> tuple[list[Path], dict[str, str]]:
    """The files still to be moved, and for each name to be removed, the set that follows it."""
    try:
        manifest = json.loads((journal / "manifest.json").read_bytes())
        if manifest["version"] != _VERSION:
            raise ValueError(f"its version is {manifest['version']}")
        removed = {Path(name).name: Path(manifest["set"]).name for name in manifest["remove"]}
        return sorted((journal / "files").iterdir()), removed
    except FileNotFoundError:  # All was done, and the journal was being deleted.
        return [], {}
    except (ValueError, TypeError, KeyError) as error:
        raise DataError(
            f"{journal}: an unfinished write cannot be read: {error}. Upgrade shardrec."
        ) from None


def _finish_abandoned(folder: Path) -> None:
    for journal in folder.glob(_COMMITTED + "*"):
        if lock := _try_lock(journal):
            with lock:
                _finish(journal)


def _finish(journal: Path) -> None:
    """May be cut short and run again at any point."""
    folder = journal.parent
    staged, removed = _read_journal(journal)
    # Old indexes go first and new ones last. MindSpore knows of no journal but needs the indexes,
    # so it refuses a half-moved set, where it would otherwise mix old rows with new.
    indexes = [file for file in staged if file.suffix == ".db"]
    for name in (*(file.name for file in indexes), *removed):
        (folder / name).unlink(missing_ok=True)
    for file in sorted(staged, key=lambda file: file.suffix == ".db"):
        file.replace(folder / file.name)
    sync(folder)
    (journal / "manifest.json").unlink(missing_ok=True)
    shutil.rmtree(journal, ignore_errors=True)
