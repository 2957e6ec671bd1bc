"""What MODEL stands for: a checkpoint, a `model_dir`, a bundle or a folder of versions."""

import logging
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from shardrec.artifacts.bundle import MANIFEST, Bundle, DamagedBundleError, read_manifest
from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.artifacts.export_dir import versions
from shardrec.artifacts.mirror import fetch, local_folder
from shardrec.artifacts.model_dir import ModelDir, find_checkpoint

logger = logging.getLogger("shardrec")

Stored = Bundle | Checkpoint


class Live(NamedTuple):
    """Two are equal only if they stand for the same weights."""

    path: Path
    stamp: str


def resolve(path: str | os.PathLike[str], damaged: Collection[Path] = ()) -> Live:
    """The one bundle or checkpoint that a path stands for now, other than the `damaged` versions.

    It is cheap enough to poll, since it checks files' sizes and leaves their contents to loading.
    """
    folder = ModelDir(path)
    if (folder.path / MANIFEST).exists():
        return Live(folder.path, read_manifest(folder.path)["data"])
    checkpoints = folder.checkpoints()
    found = [] if checkpoints else [it for it in versions(folder.path) if it not in damaged]
    for version in reversed(found):
        try:
            return Live(version, read_manifest(version)["data"])
        except DamagedBundleError:  # It may be a copy that has yet to finish.
            if version == found[0]:
                raise
    newest = checkpoints[-1] if checkpoints else folder.path
    return Live(newest, str(newest.stat().st_mtime_ns) if newest.exists() else "")


def open_stored(path: str | os.PathLike[str]) -> Stored:
    """Open what `resolve` chooses. A damaged version or checkpoint gives way to the one before."""
    damaged, folder = list[Path](), local_folder(path)
    while ((live := resolve(folder, damaged).path) / MANIFEST).exists():
        try:
            fetch(live)
            return Bundle(live)
        except DamagedBundleError as error:
            if live == folder or not set(versions(folder)) - {live, *damaged}:
                raise
            logger.warning("%s Trying the version before it.", error)
            damaged.append(live)
    return find_checkpoint(path)


def version_of(stored: Stored) -> str:
    """A bundle's number, which is its folder's name if it has one, or else "step-N"."""
    if isinstance(stored, Checkpoint):
        return f"step-{stored.step}"
    return stored.path.name if stored.path.name.isdecimal() else stored.manifest["version"]
