"""What MODEL stands for: a checkpoint, a `model_dir`, a bundle or a folder of versions."""

import logging
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shardrec.artifacts.bundle import MANIFEST, Bundle, DamagedBundleError, read_manifest
from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.artifacts.export_dir import TRAINING_EXPORTS, versions
from shardrec.artifacts.mirror import fetch, local_folder
from shardrec.artifacts.model_dir import MissingCheckpointError, ModelDir, find_checkpoint
from shardrec.artifacts.pointer import promoted
from shardrec.cluster.ranks import RANKS
from shardrec.errors import DataError, InputError

logger = logging.getLogger("shardrec")

Stored = Bundle | Checkpoint


class Live(NamedTuple):
    """Two are equal only if they stand for the same weights."""

    path: Path
    stamp: str


def resolve(path: str | os.PathLike[str], damaged: Collection[Path] = ()) -> Live:
    """The one bundle or checkpoint that a path stands for now.

    A folder of versions stands for the promoted one. Only training's own exports need no pointer:
    they stand for the newest that is not `damaged`.
    It is cheap enough to poll, since it checks files' sizes and leaves their contents to loading.
    """
    folder = ModelDir(path)
    if (folder.path / MANIFEST).exists():
        return Live(folder.path, read_manifest(folder.path)["data"])
    if history := promoted(folder.path):
        return Live(history[-1], read_manifest(history[-1])["data"])
    checkpoints = folder.checkpoints()
    found = [] if checkpoints else [it for it in versions(folder.path) if it not in damaged]
    if found and not _is_from_training(folder.path.resolve()):
        raise DataError(f"{path}: no version is live yet. Run: shardrec promote {path}")
    for version in reversed(found):
        try:
            return Live(version, read_manifest(version)["data"])
        except DamagedBundleError:  # It may be a copy that has yet to finish.
            if version == found[0]:
                raise
    newest = checkpoints[-1] if checkpoints else folder.path
    return Live(newest, str(newest.stat().st_mtime_ns) if newest.exists() else "")


def _is_from_training(folder: Path) -> bool:
    return folder.parent.name == "export" and folder.name in TRAINING_EXPORTS


def open_stored(path: str | os.PathLike[str]) -> Stored:
    """Open what `resolve` chooses. Unless it was promoted, a damaged one gives way to an older."""
    damaged, folder = list[Path](), local_folder(path)
    while ((live := resolve(path, damaged).path) / MANIFEST).exists():
        try:
            fetch(live)
            return Bundle(live)
        except DamagedBundleError as error:
            if live == folder or promoted(folder) or not set(versions(folder)) - {live, *damaged}:
                raise
            logger.warning("%s Trying the version before it.", error)
            damaged.append(live)
    return find_checkpoint(path)


def checkpoint_behind(path: str | os.PathLike[str]) -> Checkpoint:
    """That of a `model_dir`, or the one that a bundle or a live version was exported from."""
    if not ((live := resolve(path).path) / MANIFEST).exists():
        return find_checkpoint(path)
    manifest = read_manifest(live)
    if source := str(manifest["checkpoint"]):
        with suppress(MissingCheckpointError):
            found = find_checkpoint(source)
            if found.lineage().attempt == manifest["lineage"]["attempt"]:
                return found
    cause = f"its checkpoint {source} is gone or replaced" if source else "it names no checkpoint"
    raise DataError(f"{path}: an export has no optimizer state, and {cause}. Give a model_dir.")


def open_together(path: str | os.PathLike[str]) -> Stored:
    """As `open_stored`, for all the ranks of a command, which must find the same weights."""
    stored = open_stored(path)
    if len(found := set(RANKS.get().gather(version_of(stored)))) > 1:
        names = " and ".join(sorted(found))
        raise InputError(f"{path}: the ranks found {names}. Name one checkpoint or version.")
    return stored


def version_of(stored: Stored) -> str:
    """A bundle's number, which is its folder's name if it has one, or else "step-N"."""
    if isinstance(stored, Checkpoint):
        return f"step-{stored.step}"
    return stored.path.name if stored.path.name.isdecimal() else stored.manifest["version"]
