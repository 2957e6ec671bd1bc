"""A local folder that stands for one in an object store, so that other code sees only paths.

Manifests and settings are fetched at once. Any other file is a hole of the right size until its
checkpoint or bundle is opened. A manifest is sent last and deleted first, so no reader takes a
folder that is half there.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shardrec import stores
from shardrec.errors import RetryableError, ShardrecError

POINTER = "live.json"
_CHECKPOINT = "checkpoint.json"
_MANIFESTS = (_CHECKPOINT, "bundle.json")
_AT_ONCE = (*_MANIFESTS, "pipeline.config", "pipeline.pbtxt", "evaluations.json", POINTER)
_IN_CHECKPOINT = re.compile(r"(?:.*/)?checkpoints/step-\d+/")

_mirrors: dict[str, "_Mirror"] = {}
_lock = threading.RLock()


def local_folder(path: str | os.PathLike[str]) -> Path:
    """A local path as it is. For an address, its mirror, brought up to date."""
    if not stores.is_remote(path):
        return Path(os.fspath(path).removeprefix("file://"))
    with _lock:
        if (url := str(path).rstrip("/")) not in _mirrors:
            _mirrors[url] = _Mirror(url)
        _mirrors[url].pull()
        return _mirrors[url].path


def refresh(folder: Path) -> None:
    """If the folder is in a mirror, bring it up to date, and leave the rest of that alone."""
    with _lock:
        if mirror := _mirror_of(folder):
            mirror.pull("".join(f"{name}/" for name in folder.relative_to(mirror.path).parts))


def address_of(path: Path) -> str:
    """How another process can find what is at this path."""
    if mirror := _mirror_of(path):
        return "/".join([mirror.url, *path.relative_to(mirror.path).parts])
    return str(path.absolute())


def fetch(folder: Path) -> None:
    """If the folder is in a mirror, get all of its contents."""
    with _lock:
        if mirror := _mirror_of(folder):
            mirror.fill(folder)


def publish(folder: Path) -> None:
    """If the folder is in a mirror, send whatever has changed in that."""
    with _lock:
        if mirror := _mirror_of(folder):
            mirror.push()


@contextmanager
def publishing(folder: Path) -> Iterator[None]:
    """Make sure that the store takes files before the work starts, and publish after it."""
    if mirror := _mirror_of(folder):
        with stores.written(probe := f"{mirror.url}/.probe") as file:
            file.touch()
        stores.delete(probe)
    try:
        yield
    except ShardrecError:
        with suppress(ShardrecError):  # An interrupted run has its events to send.
            publish(folder)
        raise
    publish(folder)


def _mirror_of(path: Path) -> "_Mirror | None":
    return next((one for one in _mirrors.values() if path.is_relative_to(one.path)), None)


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_manifest(name: str) -> bool:
    return name.rpartition("/")[2] in _MANIFESTS


def _is_visible(name: str) -> bool:
    return all(part and not part.startswith(".") for part in name.split("/"))


class _Mirror:
    """Files are known by their names below the folder."""

    def __init__(self, url: str) -> None:
        self.url, self.path = url, stores.scratch_for(url)
        self._remote: dict[str, stores.Entry] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}  # Of the local files, when last in step.
        self._holes: set[str] = set()

    def _list(self) -> dict[str, stores.Entry]:
        found = {file.url[len(self.url) + 1 :]: file for file in stores.files_under(self.url)}

        def counts(name: str) -> bool:
            folder = _IN_CHECKPOINT.match(name)
            return _is_visible(name) and (not folder or folder[0] + _CHECKPOINT in found)

        return {name: entry for name, entry in found.items() if counts(name)}

    def pull(self, within: str = "") -> None:
        remote = {name: it for name, it in self._list().items() if name.startswith(within)}
        for name in self._stamps.keys() - remote.keys():
            if name.startswith(within):
                self._drop(name)
        for name in sorted(remote, key=_is_manifest):
            # A store's times are whole seconds, in which a pointer may move twice.
            if self._remote.get(name) == remote[name] and not name.endswith(POINTER):
                continue
            (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)  # A model may still have the old one mapped.
            if file.name in _AT_ONCE:
                stores.download(remote[name].url, file)
            else:
                file.touch()
                os.truncate(file, remote[name].size)
                self._holes.add(name)
            self._remote[name], self._stamps[name] = remote[name], _stamp(file)

    def _drop(self, name: str) -> None:
        del self._stamps[name]
        self._remote.pop(name, None)
        self._holes.discard(name)
        (file := self.path / name).unlink(missing_ok=True)
        for folder in file.parents[: name.count("/")]:
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def fill(self, folder: Path) -> None:
        for name in sorted(self._holes):
            if (file := self.path / name).is_relative_to(folder) and file.exists():
                stores.download(f"{self.url}/{name}", file)
                self._stamps[name] = _stamp(file)
                self._holes.remove(name)

    def push(self) -> None:
        files = {str(f.relative_to(self.path)): f for f in self.path.rglob("*") if f.is_file()}
        stamps = {name: _stamp(file) for name, file in files.items() if _is_visible(name)}
        changed = [name for name in stamps if stamps[name] != self._stamps.get(name)]
        gone = sorted(self._stamps.keys() - stamps.keys(), key=lambda name: not _is_manifest(name))
        if not (changed or gone):
            return
        if any(name.endswith(_CHECKPOINT) for name in changed):
            self._refuse_rival()
        homes = tuple(name[: name.rfind("/") + 1] for name in changed if _is_manifest(name))
        for name in changed:
            if name.endswith(_CHECKPOINT) and name in self._remote:  # Its files are replaced.
                stores.delete(f"{self.url}/{name}")
                del self._remote[name]
        for name in sorted(changed, key=lambda n: (not n.startswith(homes), _is_manifest(n), n)):
            self._remote[name] = stores.upload(files[name], f"{self.url}/{name}")
            self._stamps[name] = stamps[name]
            self._holes.discard(name)
        for name in gone:
            stores.delete(f"{self.url}/{name}")
            self._drop(name)
        for folder in sorted({up for name in gone for up in Path(name).parents}, reverse=True):
            if folder.name and not (self.path / folder).exists():
                stores.delete_if_empty(f"{self.url}/{folder}")

    def _refuse_rival(self) -> None:
        """A store has no lock, so a second run shows only by its checkpoints."""
        if any(name.endswith(_CHECKPOINT) for name in self._list().keys() - self._remote.keys()):
            cause = "another run has saved a checkpoint there. Stop one, or set another model_dir."
            raise RetryableError(f"{self.url}: {cause}")
