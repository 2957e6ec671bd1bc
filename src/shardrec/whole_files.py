"""Files that appear whole or not at all, and that outlast a loss of power."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shardrec.errors import RETRYABLE_ERRNOS, InputError, RetryableError

_HIDDEN = f".{'[0-9a-f]' * 16}.partial"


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


def remove_abandoned(folder: Path) -> None:
    """Delete what `replacing` left in processes that were killed. No other may be writing there."""
    for hidden in folder.glob(_HIDDEN):
        with suppress(OSError):
            hidden.unlink()


@contextmanager
def writing(path: Path, then: str = "run it again") -> Iterator[None]:
    """Turn a failure to write into the user's error, which names `path` and no hidden file."""
    try:
        yield
    except OSError as error:
        message = f"{path}: cannot be written: {error.strerror or error}."
        if error.errno in RETRYABLE_ERRNOS:
            raise RetryableError(f"{message} Free some space, then {then}.") from None
        raise InputError(f"{message} Check its permissions, or choose another path.") from None


def replace_text(path: Path, text: str, then: str = "run it again") -> None:
    with writing(path, then):
        with replacing(path) as hidden:
            hidden.write_text(text, encoding="utf-8")
        sync(path.parent)
