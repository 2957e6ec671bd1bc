"""A bundle: all that scoring needs, in a folder whose tables are mapped instead of read.

`bundle.json` names a folder of files beside it, and those files never change. Replacing that one
file thus replaces the model, and a process that has the old one mapped keeps it.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from tokenize import TokenError
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load_file

from shardrec.artifacts import forms
from shardrec.artifacts.catalogue_bounds import is_in_bounds
from shardrec.artifacts.catalogue_file import CATALOGUE
from shardrec.artifacts.checkpoint import CONFIG, DENSE, VOCABULARIES
from shardrec.artifacts.checksums import file_checksum, is_intact
from shardrec.artifacts.lineage import Lineage
from shardrec.artifacts.variables import Shapes, restore_dense
from shardrec.config import parse_config
from shardrec.config.schema import EasyRecConfig
from shardrec.embedding.frozen import PRECISIONS, FrozenRows, FrozenStore
from shardrec.errors import DataError, in_config_file, require_known_format
from shardrec.models.model import Model, Origin

FORMAT_VERSION = 1
MANIFEST = "bundle.json"
DATA_FOLDER = re.compile(r"model-[0-9a-f]{16}")
EXAMPLES, STATISTICS = "examples.json", "statistics.json"
ASSETS, GRAPH = "assets", "model.onnx"
ARRAYS = ("cells", "rows", "scales")
_MAX_MANIFEST_BYTES = 64 << 20
_FORM = {
    **{"version": str, "step": forms.STEP, "seed": range(2**64), "sort_columns": bool},
    **{"tower?": str, "checkpoint": str, "lineage": forms.LINEAGE, "stores": [{str: forms.COUNT}]},
}
_ALSO_MALFORMED = (
    *(FileNotFoundError, NotADirectoryError, IsADirectoryError, EOFError),
    *(OverflowError, SyntaxError, TokenError),  # NumPy reads an array's header as Python.
)
_Read = TypeVar("_Read")


class DamagedBundleError(DataError):
    """A bundle's files are not those that were written."""

    def __init__(self, file: Path, cause: str = "is missing or damaged") -> None:
        super().__init__(f"{file}: {cause}. Copy the bundle again, or export it again.")


def _reading(file: Path) -> AbstractContextManager[None]:
    return forms.malformed_as(DamagedBundleError(file), *_ALSO_MALFORMED)


def array_file(store: int, array: str) -> str:
    return f"tables-{store}.{array}.npy"


def read_manifest(path: Path) -> dict[str, Any]:
    """That of a bundle whose files are all there at their full sizes. It reads no other file."""
    return _despite_exports(path, lambda: _checked_manifest(path))


def _despite_exports(path: Path, read: Callable[[], _Read]) -> _Read:
    """Read again if an export replaced the bundle meanwhile, since it deletes the old files."""
    while True:
        stamp = _stamp(path)
        try:
            with _reading(path / MANIFEST):
                return read()
        except DamagedBundleError:
            if stamp == _stamp(path):
                raise


def _checked_manifest(path: Path) -> dict[str, Any]:
    file = path / MANIFEST
    if not file.is_file() or file.stat().st_size > _MAX_MANIFEST_BYTES:
        raise DamagedBundleError(file)
    manifest = json.loads(file.read_bytes())
    require_known_format(path, manifest["format_version"], FORMAT_VERSION)
    if not (is_intact(manifest) and DATA_FOLDER.fullmatch(manifest["data"])):
        raise DamagedBundleError(file)
    if not (forms.has_form(manifest, _FORM) and manifest["version"].isdecimal()):
        raise DamagedBundleError(file)
    for name, about in manifest["files"].items():
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise DamagedBundleError(file, "names a file outside the bundle")
        member = path / manifest["data"] / name
        if not os.path.isfile(member) or member.stat().st_size != about["bytes"]:  # noqa: PTH113 (it never raises)
            raise DamagedBundleError(member)
    return manifest


class Bundle:
    """An open bundle, checked in full. It needs none of its files' names afterwards."""

    def __init__(self, path: Path) -> None:
        self.path = path
        _despite_exports(path, lambda: self._open(_checked_manifest(path)))

    def _open(self, manifest: dict[str, Any]) -> None:
        self.manifest, self.data = manifest, self.path / manifest["data"]
        self.step: int = manifest["step"]
        for name, about in manifest["files"].items():
            with _reading(self.data / name):
                if file_checksum(self.data / name) != about["crc32"]:
                    raise DamagedBundleError(self.data / name)
        self._config = self._listed(CONFIG).read_text(encoding="utf-8")
        words = json.loads(self._listed(VOCABULARIES).read_bytes())
        if not forms.has_form(words, forms.WORDS):
            raise DamagedBundleError(self.data / VOCABULARIES)
        if manifest["precision"] not in PRECISIONS:
            raise DamagedBundleError(self.path / MANIFEST)
        self._origin = Origin(manifest["seed"], manifest["sort_columns"], words)
        self._examples = [dict(row) for row in json.loads(self._listed(EXAMPLES).read_bytes())]
        self._statistics = json.loads(self._listed(STATISTICS).read_bytes())
        self.tower: str | None = manifest["tower"] or None
        self._lineage = Lineage(*(manifest["lineage"][key] for key in Lineage._fields))
        if (self.data / CATALOGUE).exists() and not is_in_bounds(self._listed(CATALOGUE)):
            raise DamagedBundleError(self.data / CATALOGUE, "names a user or item that it lacks")
        self._dense = load_file(self._listed(DENSE))
        self._stores = [self._map(*store) for store in enumerate(manifest["stores"])]
        if len(names := [name for own, _ in self._stores for name in own]) > len(set(names)):
            raise DamagedBundleError(self.path / MANIFEST, "lists a table twice")

    def _listed(self, name: str) -> Path:
        if name not in self.manifest["files"]:
            raise DamagedBundleError(self.data / name, "has no checksum")
        return self.data / name

    def _map(self, store: int, buckets: Mapping[str, int]) -> tuple[dict[str, int], FrozenRows]:
        owners = self.manifest["cells_of"][store], store, store
        files = [self._listed(array_file(*it)) for it in zip(owners, ARRAYS, strict=True)]
        frozen = FrozenRows(*map(_mapped, files))
        if fault := frozen.fault(len(buckets)):
            raise DamagedBundleError(files[0], fault)
        return dict(buckets), frozen

    def config(self) -> EasyRecConfig:
        with in_config_file(self.data / CONFIG):
            return parse_config(self._config)

    def origin(self) -> Origin:
        return self._origin

    def examples(self) -> list[dict[str, Any]]:
        return self._examples

    def statistics(self) -> dict[str, Any] | None:
        return self._statistics

    def lineage(self) -> Lineage:
        return self._lineage

    def assets(self) -> list[Path]:
        names = self.manifest["files"]
        return [self.data / name for name in names if name.startswith(f"{ASSETS}/")]

    def restore(self, model: Model) -> None:
        """Give its weights to a model that was just built with this bundle's origin."""
        shapes: Shapes = {
            name: (count, frozen.rows.shape[1])
            for buckets, frozen in self._stores
            for name, count in buckets.items()
        }
        restore_dense(model, self._dense, shapes, self.path)
        tables = model.tables
        tables.step = self.step
        tables.use_stores(
            [
                FrozenStore(
                    [tables.tables[name] for name in names],
                    rows,
                    model.origin.seed,
                    tables.sharding,
                )
                for names, rows in self._stores
                if names
            ]
        )


def _mapped(file: Path) -> np.ndarray:
    """Mapped read-only, since the system refuses a private mapping that memory could not hold.

    The array claims to be writable, or Numba would take it for another type and compile again.
    """
    mapping = np.lib.format.open_memmap(file, "r")
    described = mapping.__array_interface__ | {"data": (mapping.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=described, mapping=mapping))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = (path / MANIFEST).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
