"""Putting an export in its place, whole or not at all."""

import fcntl
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shardrec.artifacts.bundle import DATA_FOLDER, GRAPH, MANIFEST, read_manifest
from shardrec.artifacts.mirror import publishing, refresh
from shardrec.artifacts.pointer import in_service
from shardrec.errors import DataError, InputError
from shardrec.whole_files import sync, writing

Write = Callable[[Path, str], None]
"""Fills an empty folder with a bundle of that version."""

TRAINING_EXPORTS = ("final", "latest", "best")
_PARTIAL = ".export-partial"
_DOOMED = ".deleted-"
_VERSION = re.compile(r"[0-9]{1,18}")


def versions(folder: Path) -> list[Path]:
    """The folders that are named by a number and have a manifest, from the oldest to the newest."""
    return [path for path in _numbered(folder) if (path / MANIFEST).exists()]


def _numbered(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("[0-9]*") if _VERSION.fullmatch(path.name)]
    return sorted(found, key=lambda path: int(path.name))


def export_into(folder: Path, write: Write) -> str:
    """Make the folder a bundle, in the place of any that it is now. Returns the version."""
    with publishing(folder), _staging(folder) as partial:
        last, had_graph = _version_in(folder), _has_graph(folder)
        write(partial, version := _next_version(last))
        _sync_all(partial)
        [data] = _data_folders(partial)
        stale = _data_folders(folder)
        data.rename(folder / data.name)
        if (partial / GRAPH).exists():
            (partial / GRAPH).replace(folder / GRAPH)
        elif had_graph:
            (folder / GRAPH).unlink(missing_ok=True)
        sync(folder)
        (partial / MANIFEST).replace(folder / MANIFEST)
        sync(folder)
        for old in stale:
            shutil.rmtree(old, ignore_errors=True)
    return version


def export_version(folder: Path, write: Write, keep: int = 0) -> str:
    """Add a version. If `keep` is not 0, delete all but that many and those in service."""
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder}: is a bundle. Give another folder, or leave out --versioned.")
    with publishing(folder), _staging(folder) as partial:
        last = max((int(path.name) for path in _numbered(folder)), default=0)
        write(partial, version := _next_version(last))
        _sync_all(partial)
        partial.rename(folder / version)
        sync(folder)
        refresh(folder)
        for old in versions(folder)[:-keep]:
            if old not in in_service(folder):
                remove_version(old)
    return version


def remove_version(path: Path) -> None:
    """By way of a hidden name, so that no reader finds half of it."""
    shutil.rmtree(path.rename(path.with_name(f"{_DOOMED}{secrets.token_hex(8)}")))


def _next_version(last: int) -> str:
    """The Unix time, as EasyRec has it, unless that would not be the highest."""
    return str(max(int(time.time()), last + 1))


def _data_folders(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if DATA_FOLDER.fullmatch(path.name)]


def _has_graph(folder: Path) -> bool:
    with suppress(DataError):
        return read_manifest(folder)["onnx_crc32"] is not None
    return False


def _version_in(folder: Path) -> int:
    """0 if there is no whole bundle. A folder that holds other things instead is refused."""
    with suppress(DataError):
        return int(read_manifest(folder)["version"])
    ours = {folder / _PARTIAL, *(data := _data_folders(folder))}
    ours |= {folder / GRAPH} if data else set()
    if (data and (folder / MANIFEST).is_file()) or ours.issuperset(folder.iterdir()):
        return 0
    way_out = "Add --versioned" if versions(folder) else "Give a new or empty folder"
    raise InputError(f"{folder}: holds other files, and is not a bundle. {way_out}.")


def _sync_all(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        sync(path)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Other exports to this folder wait, and so do moves of its pointer."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """An empty, hidden folder inside this one, which is locked meanwhile."""
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        cause = f"cannot be made a folder: {error.strerror}. Give another --export_dir."
        raise InputError(f"{folder}: {cause}") from None
    partial = folder / _PARTIAL
    with writing(folder, "run it again. Any earlier export is whole"), locked(folder):
        try:
            for abandoned in (partial, *folder.glob(f"{_DOOMED}*")):
                shutil.rmtree(abandoned, ignore_errors=True)
            partial.mkdir(parents=True)
            yield partial
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()  # Only if nothing came of it.
