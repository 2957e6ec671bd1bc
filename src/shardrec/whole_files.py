"""Files that appear whole or not at all, and that outlast a loss of power."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def sync(path: Path) -> None:
    """Wait until the disk has a file's contents, or a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a hidden name to write to. If that goes well, the file is synced and becomes `path`."""
    hidden = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield hidden
        sync(hidden)
        hidden.replace(path)
    finally:
        with suppress(OSError):
            hidden.unlink()
