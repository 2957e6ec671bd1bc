"""The errors that users see. Each message says where, what was found, and what to do."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from os import PathLike

from shardrec.logins import hide_logins

__all__ = ["ConfigError", "DataError", "InputError", "RetryableError", "ShardrecError"]

RETRYABLE_ERRNOS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM),
    *(errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOLCK),
}
"""An `OSError` with one of these is the surroundings' fault, and any other is the user's."""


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
