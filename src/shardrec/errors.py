"""The errors that users see. Each message says where, what was found, and what to do."""

import errno
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from os import PathLike
from types import ModuleType

__all__ = ["ConfigError", "DataError", "InputError", "RetryableError", "ShardrecError"]

RETRYABLE_ERRNOS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM),
    *(errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOLCK),
}
"""An `OSError` with one of these is the surroundings' fault, and any other is the user's."""

HIDDEN = "***"
"""What stands for a secret in all that is stored or shown."""
# A password may hold a slash. A port and then a path with an @ in it are no login.
_LOGIN = re.compile(r"(?<=://)(?:[^/:,\s]*+:(?!\d+/)\S{0,512}?|[^/,\s]{1,512})@(?![^/,\s]{0,512}@)")
_TOKEN = re.compile(
    r"([?&;][\w.-]{0,40}(?:token|key|secret|sig|passw|pwd|credential|auth)[\w.-]{0,40}=)"
    r"[^&;,\s\"']+?(?=:?(?:[&;,\s\"']|$))",
    re.IGNORECASE,
)


def hide_logins(text: str) -> str:
    """Without the login, or the tokens in the query, of any address in the text."""
    if "://" not in text:
        return text
    return _TOKEN.sub(rf"\1{HIDDEN}", _LOGIN.sub(f"{HIDDEN}@", text))


class ShardrecError(Exception):
    """A failure that the command line prints as one message, with no traceback."""

    exit_status = 2

    def __str__(self) -> str:
        return hide_logins(super().__str__())


class InputError(ShardrecError, ValueError):
    """Bad input or usage: the same call would fail again."""


class ConfigError(InputError):
    """A fault in a config. The message starts with the line or the field's path."""

    file: str | None = None

    def __str__(self) -> str:
        message = super().__str__()
        return f"{hide_logins(self.file)}: {message}" if self.file else message


class DataError(InputError):
    """A fault in a data file or a stored model. The message starts with the file."""


class NewerFormatError(DataError):
    """What is stored is not damaged, but comes from a later release."""


class RetryableError(ShardrecError):
    """A fault of the surroundings, such as a full disk: the same call may work later."""

    exit_status = 3


@contextmanager
def in_config_file(path: str | PathLike[str]) -> Iterator[None]:
    """Name the file in config errors raised inside; a parsed config does not know its origin."""
    try:
        yield
    except ConfigError as error:
        error.file = error.file or str(path)
        raise


def require_known_format(where: object, version: int, newest: int) -> None:
    if version > newest:
        cause = f"has format version {version}, and this shardrec reads up to {newest}"
        raise NewerFormatError(f"{where}: {cause}. Upgrade shardrec.")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a wrong one, or else lists them."""
    # Comparing two names takes the product of their lengths.
    by_lower = {candidate[:200].lower(): candidate for candidate in known}
    if nearest := get_close_matches(name[:200].lower(), by_lower, n=3):
        return f"Did you mean {' or '.join(by_lower[match] for match in nearest)}?"
    names = list(by_lower.values())
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}." if names else "There is none to choose."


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
