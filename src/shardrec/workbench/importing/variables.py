"""The variables of a TensorFlow checkpoint or SavedModel, or of an .npz, without TensorFlow."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from google.protobuf.text_encoding import CUnescape

from shardrec.errors import DataError
from shardrec.workbench.importing.tensor_bundle import Bundle

_Loaders = dict[str, Callable[[], np.ndarray]]

_PART = re.compile(r"/part_(\d{1,9})(?=/|$)")
_FILE_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_LATEST = re.compile(r"""^ *model_checkpoint_path\s*:\s*["'](.*)["']""", re.MULTILINE)
_SOURCES = (
    "Give a checkpoint's prefix (such as model.ckpt-1000), an EasyRec model_dir, a SavedModel's"
    " folder or an .npz."
)


class _Variables(Mapping[str, np.ndarray]):
    def __init__(self, source: Path, loaders: _Loaders) -> None:
        self._source = source
        self._loaders = loaders

    def __getitem__(self, name: str) -> np.ndarray:
        with _reading(self._source):
            return self._loaders[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)


def read_variables(source: str | PathLike[str]) -> Mapping[str, np.ndarray]:
    """Each variable by name, read from the disk whenever it is looked up.

    `source` is a checkpoint's prefix, a model folder (its latest checkpoint), a SavedModel, a
    folder of timestamped ones (the newest), or an .npz. Partitioned variables come back whole.
    """
    path = Path(source)
    with _reading(path):
        if path.suffix.lower() == ".npz" and path.is_file():
            loaders = _archive_loaders(path)
        else:
            loaders = Bundle(_find_prefix(path)).loaders()
    return _Variables(path, _with_parts_joined(path, loaders))


@contextmanager
def _reading(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"{error.filename or source}: cannot be read: {error.strerror or error}."
        ) from error


def _has_index(prefix: Path) -> bool:
    return Path(f"{prefix}.index").is_file()


def _find_prefix(path: Path) -> Path:
    if not path.is_dir():
        if _has_index(prefix := Path(_FILE_SUFFIX.sub("", str(path)))):
            return prefix
        problem = f"there is no {prefix.name}.index" if path.parent.is_dir() else "no such folder"
        raise DataError(f"{path}: {problem}. {_SOURCES}")
    if (path / "checkpoint").is_file():
        return _latest_checkpoint(path / "checkpoint")
    if _has_index(saved := path / "variables" / "variables"):
        return saved
    exports = path.glob("*/variables/variables.index")
    found = [index for index in exports if index.parent.parent.name.isdigit()]
    if not (found := found or list(path.glob("*.index"))):
        raise DataError(f"{path}: this folder holds no checkpoint. {_SOURCES}")
    newest = max(found, key=lambda index: list(map(int, re.findall(r"\d+", str(index)))))
    return newest.with_suffix("")


def _latest_checkpoint(state: Path) -> Path:
    try:
        match = _LATEST.search(state.read_text(encoding="utf-8-sig"))
        written = CUnescape(match[1]).decode() if match else ""
    except UnicodeError:
        written = ""
    # The path is often absolute, and the folder has often been copied or moved since.
    for prefix in (state.parent / Path(written).name, state.parent / written):
        if written and _has_index(prefix):
            return prefix
    problem = f'names "{written}", which is not there' if written else "names no checkpoint"
    raise DataError(f"{state}: this file {problem}. Give the prefix of a checkpoint instead.")


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        RuntimeError,
        MemoryError,
    ) as error:
        raise DataError(
            f"{path}: cannot be read as an .npz of numbers: {error}. Write it again with"
            " numpy.savez, one plain array for each variable."
        ) from error


def _archive_loaders(path: Path) -> _Loaders:
    def load(member: str) -> np.ndarray:
        with _archive(path) as archive, archive.open(member) as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"{member} holds {array.dtype}")
            return array

    # A variable's `name` in TensorFlow ends in ":0", and its name in a checkpoint does not.
    with _archive(path) as archive:
        return {
            member.removesuffix(".npy").removesuffix(":0"): partial(load, member)
            for member in archive.namelist()
        }


def _with_parts_joined(source: Path, loaders: _Loaders) -> _Loaders:
    """Stack `name/part_0`, `name/part_1` and so on under `name`."""
    whole: _Loaders = {}
    parts: defaultdict[str, dict[int, Callable[[], np.ndarray]]] = defaultdict(dict)
    for name, load in loaders.items():
        if match := _PART.search(name):
            parts[_PART.sub("", name, count=1)][int(match[1])] = load
        else:
            whole[name] = load
    for name, numbered in parts.items():
        if name in whole:
            raise DataError(f"{source}: {name} is there both whole and in parts. Keep only one.")
        if missing := set(range(len(numbered))) - set(numbered):
            raise DataError(f"{source}: part_{min(missing)} of {name} is missing. Save every part.")
        whole[name] = partial(_stack, source, name, [numbered[n] for n in sorted(numbered)])
    return whole


def _stack(source: Path, name: str, loaders: list[Callable[[], np.ndarray]]) -> np.ndarray:
    parts = [load() for load in loaders]
    if len({part.shape[1:] for part in parts}) > 1 or any(part.ndim == 0 for part in parts):
        shapes = ", ".join(str(part.shape) for part in parts)
        raise DataError(
            f"{source}: the parts of {name} are not rows of one table: their shapes are {shapes}."
            " Save the variable whole."
        )
    return np.concatenate(parts)
