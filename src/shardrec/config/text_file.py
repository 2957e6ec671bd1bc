"""The text of a config, an edit file or an fg.json."""

import os

from shardrec import stores
from shardrec.config.syntax import MAX_CONFIG_BYTES, too_large
from shardrec.errors import RETRYABLE_ERRNOS, ConfigError

StrPath = str | os.PathLike[str]


def read_text(path: StrPath) -> str:
    try:
        with stores.local_file(path).open("rb") as stream:
            content = stream.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        if error.errno in RETRYABLE_ERRNOS:
            raise
        raise ConfigError(f"{error.strerror}. Check the path.") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise too_large()
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = "The encoding is not UTF-8. Save it as UTF-8."
        raise ConfigError(f"line {line}\n  {cause}") from None
