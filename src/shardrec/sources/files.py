"""From a list of paths, globs and folders to the files that it names."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from shardrec import stores
from shardrec.errors import DataError, RetryableError, suggest
from shardrec.sources.days import paths_by_day

_LOCAL = fs.LocalFileSystem()
_DAYS_NAMED = 10


@dataclass(frozen=True)
class File:
    """A file to read, under the name by which the user knows it."""

    path: str
    size: int

    @property
    def is_remote(self) -> bool:
        return stores.is_remote(self.path)

    def open(self) -> pa.NativeFile:
        if self.is_remote:
            system, path = stores.connect(self.path)
            with stores.reaching(self.path):
                return system.open_input_file(path)
        return _LOCAL.open_input_file(str(Path(self.path).absolute()))

    def read(self, start: int, stop: int) -> bytes:
        count = max(min(stop, self.size) - start, 0)
        with (
            self.reading(),
            nullcontext(_kept_open(self)) if self.is_remote else self.open() as stream,
        ):
            data = stream.read_at(count, start) if count else b""
        if len(data) < count:
            raise DataError(f"{self.path}: the file shrank while it was read. Run again.")
        return data

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name this file in the failures of the system and of Arrow."""
        try:
            yield
        except (FileNotFoundError, PermissionError) as error:
            raise DataError(f"{self.path}: cannot be opened: {error.strerror}") from None
        except (OSError, UnicodeDecodeError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            if getattr(error, "errno", None) or (self.is_remote and stores.is_store_fault(error)):
                raise RetryableError(f"{self.path}: reading failed: {error}") from error
            is_name = isinstance(error, UnicodeDecodeError)  # Readers of text catch their own.
            cause = "a column's name is not UTF-8" if is_name else str(error).strip()
            raise DataError(
                f"{self.path}: the file is damaged or cut short ({cause}). Copy or export it again."
            ) from None


@lru_cache(maxsize=64)
def _kept_open(file: File) -> pa.NativeFile:
    """Opening an object costs a request of its own."""
    return file.open()


def split_paths(paths: str) -> list[str]:
    parts = [paths] if os.path.exists(paths) else paths.split(",")  # noqa: PTH110 (it never raises)
    if named := [part.strip() for part in parts if part.strip()]:
        return named
    raise DataError("No input path is given. Name a file, a glob or a folder.")


def find_files(paths: str, find: Callable[[str], list[File]] | None = None) -> list[File]:
    """The files of a comma-separated list, in its order; matches of one part are sorted."""
    with _opening():
        return [file for part in split_paths(paths) for file in _each_day(part, find or matching)]


@contextmanager
def _opening() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{error.filename}: cannot be opened: {error.strerror}.") from None


def _each_day(part: str, find: Callable[[str], list[File]]) -> list[File]:
    if os.path.exists(part) or not (days := paths_by_day(part)):  # noqa: PTH110
        return find(part)
    files, missing = list[File](), dict[str, str]()
    for day, path in days.items():
        try:
            files += (found := find(path))
            if not any(file.size for file in found):
                missing[day] = f"{path}: its files are empty."
        except DataError as error:
            missing[day] = str(error)
        if len(missing) > _DAYS_NAMED:
            break
    if missing:
        named = ", ".join([*missing][:_DAYS_NAMED]) + " and more" * (len(missing) > _DAYS_NAMED)
        raise DataError(
            f"{part}: there is no data for {named}. Wait for it, or list the ranges around it."
            f"\n  {next(iter(missing.values()))}"
        )
    return files


def files_in(folder: str) -> list[File]:
    """The data files of one folder, whose name is no glob. There may be none."""
    if stores.is_remote(folder):
        return [File(url, size) for url, size, _ in stores.data_files(folder, is_glob=False)]
    found = _files_under(Path(folder)) if Path(folder).exists() else []
    with _opening():
        return [File(str(path), path.stat().st_size) for path in found]


def matching(part: str) -> list[File]:
    """The files of one path, glob or folder."""
    if not stores.is_remote(part):
        return [File(str(path), path.stat().st_size) for path in _matches(part)]
    if found := stores.data_files(part):
        return [File(url, size) for url, size, _ in found]
    raise DataError(f"{part}: no file matches. Check the bucket and the path.")


def _matches(part: str) -> list[Path]:
    path = Path(part.removeprefix("file://")).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = _files_under(path)
    elif path.exists():
        raise DataError(f"{part}: a pipe or device cannot be read twice. Save it to a file.")
    else:
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        matches = [m for m in matches if not any(stores.is_marker(n, path.parts) for n in m.parts)]
        found = [file for match in matches for file in _files_under(match)]
    if found:
        return list(dict.fromkeys(found))
    if path.is_dir():
        raise DataError(f"{part}: the folder holds no data file.")
    if path.parent.is_dir():
        hint = suggest(path.name, sorted(other.name for other in path.parent.iterdir()))
    else:
        hint = f"There is no folder {path.parent.absolute()}."
    raise DataError(f"{part}: no file matches. {hint}")


def _files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = [child for child in sorted(path.iterdir()) if not stores.is_marker(child.name)]
    return [file for child in visible for file in _files_under(child)]
