"""Which of a folder's versions is live. One small file says so, and is only ever replaced whole."""

import json
from pathlib import Path

from shardrec.artifacts.forms import malformed_as
from shardrec.artifacts.mirror import POINTER
from shardrec.errors import DataError, require_known_format
from shardrec.whole_files import replace_text

FORMAT_VERSION = 1
MAX_HISTORY = 1000


def promoted(folder: Path) -> list[Path]:
    """The versions that went live and were not rolled back, in that order. The last is live."""
    file = folder / POINTER
    try:
        stored = file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return []
    with malformed_as(DataError(f"{file}: is damaged. Delete it, and promote a version again.")):
        content = json.loads(stored)
        require_known_format(file, content["format_version"], FORMAT_VERSION)
        names = [*content["earlier"], content["live"]]
        if not all(name.isdecimal() for name in names):
            raise ValueError
    return [folder / name for name in names]


def point(folder: Path, history: list[Path]) -> None:
    """Call it with the folder's lock held."""
    *earlier, live = (version.name for version in history[-MAX_HISTORY:])
    content = {"format_version": FORMAT_VERSION, "live": live, "earlier": earlier}
    replace_text(folder / POINTER, json.dumps(content) + "\n")


def in_service(folder: Path) -> list[Path]:
    """The version that a rollback would return to, if there is one, and the live one."""
    history = promoted(folder)
    return [it for it in history if it != history[-1] and it.exists()][-1:] + history[-1:]
