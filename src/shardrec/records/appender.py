"""Write a file in the way that suits the page cache and the disk."""

import os
from concurrent.futures import Executor, Future
from pathlib import Path

from shardrec.whole_files import sync

_HUGE_PAGE = 2 << 20


class Appender:
    """Writes consecutive bytes in aligned blocks of 2 MiB, while the caller makes the next ones.

    Linux then caches the file in huge pages, which are quicker to map and to read at random. A
    `lasting` file is also synced as it grows, which leaves little for the commit to wait for.
    """

    def __init__(self, path: Path, disk: Executor, lasting: bool) -> None:
        self._path, self._disk, self._lasting = path, disk, lasting
        self._offset, self._held = 0, bytearray()
        self._writing: Future[None] | None = None
        self._syncing: Future[None] | None = None

    def write(self, offset: int, data: memoryview) -> None:
        if offset != self._offset + len(self._held):
            self._send(b"")
            self._offset = offset
        whole = max(0, len(data) - (offset + len(data)) % _HUGE_PAGE)
        if whole:
            self._send(data[:whole])
            if self._lasting and (not self._syncing or self._syncing.done()):
                _wait(self._syncing)
                self._syncing = self._disk.submit(sync, self._path)
        self._held += data[whole:]

    def flush(self) -> None:
        self._send(b"")
        _wait(self._writing)

    def close(self) -> None:
        """Also raises what the last sync met: the system reports a failed write only once."""
        self.flush()
        _wait(self._syncing)

    def _send(self, more: memoryview | bytes) -> None:
        if size := len(self._held) + len(more):
            _wait(self._writing)
            self._writing = self._disk.submit(self._store, self._offset, self._held, more)
            self._offset, self._held = self._offset + size, bytearray()

    def _store(self, offset: int, held: bytearray, more: memoryview | bytes) -> None:
        with self._path.open("r+b") as file:
            written = os.pwritev(file.fileno(), [held, more], offset)
            if written < len(held) + len(more):  # To go on is the way to learn the cause.
                file.seek(offset + written)
                file.write((held + more)[written:])


def _wait(job: Future[None] | None) -> None:
    if job:
        job.result()
