"""Replacing one file of a stored model where it lies. Its weights and its version stay."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from shardrec.artifacts.bundle import GRAPH, Bundle, read_manifest
from shardrec.artifacts.bundle_writer import file_entry, new_data_folder, write_manifest
from shardrec.artifacts.export_dir import export_into
from shardrec.artifacts.model_dir import ModelDir
from shardrec.artifacts.onnx_graph import WEIGHTS
from shardrec.artifacts.stored import Stored
from shardrec.errors import InputError

Change = Callable[[Stored, Path], None]
"""From a model as it is now, renames one new file into a folder of that model's files."""


def revise(stored: Stored, change: Change) -> None:
    """A reader finds the model as it was or as it becomes. Two changes never overlap."""
    if isinstance(stored, Bundle):
        export_into(stored.path, lambda partial, _: _write_revised(stored, partial, change))
        return
    is_in_a_run = stored.path.parent.name == "checkpoints"
    with ModelDir(stored.path.parent.parent if is_in_a_run else stored.path).locked():
        change(stored, stored.path)


def _write_revised(bundle: Bundle, path: Path, change: Change) -> None:
    """The unchanged files are linked, so this takes no time or room for the tables."""
    if read_manifest(bundle.path) != bundle.manifest:  # It was replaced while this one waited.
        bundle = Bundle(bundle.path)
    manifest, data = bundle.manifest, new_data_folder(path)
    if WEIGHTS in (files := dict(manifest["files"])):
        raise InputError(
            f"{bundle.path}: its ONNX graph names files that would move. Index the model_dir, and"
            " export that again."
        )
    shutil.copytree(bundle.data, data, copy_function=os.link)
    if manifest["onnx_crc32"] is not None:
        os.link(bundle.path / GRAPH, path / GRAPH)
    change(bundle, data)
    for name in files:
        if not (file := data / name).samefile(bundle.data / name):
            files[name] = file_entry(file)
    write_manifest(path, manifest | {"data": data.name, "files": files})
