"""Replacing one file of a stored model where it lies. Its weights and its version stay."""

import json
import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

from shardrec.artifacts.bundle import GRAPH, MANIFEST, Bundle, read_manifest
from shardrec.artifacts.checkpoint import manifest_checksum
from shardrec.artifacts.export_dir import export_into
from shardrec.artifacts.model_dir import ModelDir
from shardrec.artifacts.onnx_graph import WEIGHTS
from shardrec.artifacts.stored import Stored
from shardrec.artifacts.table_files import file_checksum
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
    manifest, data = dict(bundle.manifest), path / f"model-{secrets.token_hex(8)}"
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
            files[name] = {"bytes": file.stat().st_size, "crc32": file_checksum(file)}
    manifest |= {"data": data.name, "files": files}
    manifest["checksum"] = manifest_checksum(manifest)
    (path / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
