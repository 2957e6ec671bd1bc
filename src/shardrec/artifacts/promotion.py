"""`shardrec.promote` and `shardrec.rollback`: moving the pointer of a folder of versions."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shardrec.artifacts.bundle import Bundle
from shardrec.artifacts.export_dir import locked, versions
from shardrec.artifacts.mirror import fetch, local_folder, publish, refresh
from shardrec.artifacts.pointer import point, promoted
from shardrec.config.text_file import StrPath
from shardrec.errors import DataError, InputError, RetryableError, suggest

logger = logging.getLogger("shardrec")


@dataclass(frozen=True)
class Promotion:
    version: str
    """The one that is live now."""
    replaced: str | None
    """The one that was live before. It is the same if nothing changed."""


def promote(export_dir: StrPath, version: str | int | None = None) -> Promotion:
    """Make a version live, by default the newest, once all its files have been checked."""

    def extended(folder: Path, history: list[Path]) -> list[Path]:
        known = {path.name: path for path in versions(folder)}
        if (name := list(known)[-1] if version is None else str(version)) not in known:
            raise InputError(f"{export_dir}: has no version {name}. {suggest(name, known)}")
        _check(known[name])
        return history if known[name] in history[-1:] else [*history, known[name]]

    return _move(export_dir, extended)


def rollback(export_dir: StrPath) -> Promotion:
    """Undo the last promotion. Each further call undoes the one before that."""

    def shortened(_: Path, history: list[Path]) -> list[Path]:
        earlier = [it for it in history[:-1] if it.exists()]
        while earlier:
            try:
                if earlier[-1] != history[-1]:
                    _check(earlier[-1])
                    return earlier
            except DataError as error:
                logger.warning("%s Trying the version that was live before it.", error)
            earlier.pop()
        stays = f"{history[-1].name} stays live" if history else "none is live"
        raise InputError(
            f"{export_dir}: no whole version that was live earlier is left, so {stays}."
            f" To choose one, run: shardrec promote {export_dir} VERSION"
        )

    return _move(export_dir, shortened)


def _check(version: Path) -> None:
    fetch(version)
    Bundle(version).config()


def _move(export_dir: StrPath, change: Callable[[Path, list[Path]], list[Path]]) -> Promotion:
    if not versions(folder := local_folder(export_dir)):
        cause = "holds no versions" if folder.exists() else "does not exist"
        raise InputError(f"{export_dir}: {cause}. `shardrec export --versioned` adds one.")
    with locked(folder):
        after = change(folder, before := promoted(folder))
        refresh(folder)  # An object store has no lock, and the check may have taken minutes.
        if promoted(folder) != before or after[-1] not in versions(folder):
            raise RetryableError(f"{export_dir}: another command has just changed it. Try again.")
        if after != before:
            point(folder, after)
            publish(folder)
    return Promotion(after[-1].name, before[-1].name if before else None)
