"""Incremental updates as the files of a folder, named NUMBER-step-STEP.update."""

import os
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from shardrec.artifacts.update import MAX_HEADER_BYTES, Header
from shardrec.errors import RetryableError
from shardrec.whole_files import remove_abandoned, replacing, sync

_NAME = re.compile(r"([0-9]{1,18})-step-[0-9]+\.update")


class Entry(NamedTuple):
    """An update that has yet to be read."""

    name: str
    position: int
    first_line: bytes
    read: Callable[[], bytes]


def _listing(folder: Path) -> list[tuple[int, str]]:
    """Each update's number and file name, in the order of writing."""
    matches = map(_NAME.fullmatch, os.listdir(folder) if folder.is_dir() else ())  # noqa: PTH208
    return sorted((int(match[1]), match[0]) for match in matches if match)


class FolderWriter:
    """If `keep_seconds` is not 0, it deletes updates of that age that a checkpoint covers."""

    def __init__(self, folder: Path, keep_seconds: int = 0) -> None:
        self._folder, self._keep_seconds = folder, keep_seconds
        self._number = max((number for number, _ in _listing(folder)), default=0)
        remove_abandoned(folder)

    def write(self, header: Header, data: bytes) -> int:
        """Returns its position. That is the time, so it rises even if old files are deleted."""
        now = time.time_ns() // 10**6
        self._number = max(self._number + 1, now)
        path = self._folder / f"{self._number}-step-{header.step:09}.update"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as hidden:
                hidden.write_bytes(data)
            sync(self._folder)
            if self._keep_seconds and header.after_checkpoint:
                self._delete_before(now - 1000 * self._keep_seconds)
        except OSError as error:
            raise RetryableError(f"{path}: cannot be written: {error.strerror}.") from None
        return self._number

    def _delete_before(self, position: int) -> None:
        for number, name in _listing(self._folder):
            if number < position:
                (self._folder / name).unlink(missing_ok=True)


class FolderReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def after(self, position: int) -> Iterator[Entry]:
        """Also those that were given before: a file that was missing may have come since."""
        try:
            for number, name in _listing(self._folder):
                if number > position:
                    path = self._folder / name
                    with path.open("rb") as file:
                        line = file.readline(MAX_HEADER_BYTES)
                    yield Entry(str(path), number, line, partial(_read, path))
        except OSError as error:
            raise _unreadable(error) from None

    def close(self) -> None:
        """Nothing is held open."""


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _unreadable(error) from None


def _unreadable(error: OSError) -> RetryableError:
    return RetryableError(f"{error.filename}: cannot be read: {error.strerror}.")
