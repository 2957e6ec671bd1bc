"""Optional libraries, and the line that installs one that is missing."""

import shlex
import sys
from importlib import import_module
from types import ModuleType

from shardrec.errors import InputError


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise InputError(
            f"This needs {module}, which is not installed.\n{_install(extra)}"
        ) from None


def _install(extra: str) -> str:
    """By its libraries' names. shardrec is on no index, so its own could fetch another package."""
    from importlib import metadata  # It is slow to import.

    declared = (line.partition("; ") for line in metadata.requires("shardrec") or ())
    wanted = [library for library, _, marker in declared if marker == f'extra == "{extra}"']
    command = shlex.join([sys.executable, "-m", "pip", "install", *wanted])
    return f'  Run: {command}\n  Or in shardrec\'s folder: pip install ".[{extra}]"'
