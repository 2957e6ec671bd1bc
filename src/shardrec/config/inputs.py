"""Where a config's training and evaluation rows come from, and the times that it names."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

from shardrec.config.schema import EasyRecConfig
from shardrec.config.text_file import StrPath
from shardrec.errors import ConfigError

Role = Literal["train", "eval"]

# The field that plays the part of a path in each service's settings.
_LOCATION_FIELDS = {"hive": "table_name", "kafka": "topic", "datahub": "topic"}


def get_input_path(config: EasyRecConfig, role: Role) -> str:
    """The comma-separated paths, the table or the topic of the role's input; "" if none is set."""
    return getattr(*_location(config, role))


def set_input_path(config: EasyRecConfig, role: Role, path: StrPath | Sequence[StrPath]) -> None:
    """Point the role's input somewhere else, keeping its kind if that can take a path."""
    paths = [path] if isinstance(path, str | os.PathLike) else path
    joined = ",".join(os.fspath(one) for one in paths)
    if (config.WhichOneof(f"{role}_path") or "").startswith(("binary", "datahub")):
        config.ClearField(f"{role}_path")
    owner, name = _location(config, role)
    if name == "table_name" and ("," in joined or not joined):
        raise ConfigError(f'hive_{role}_input\n  Hive takes exactly one table, not "{joined}".')
    setattr(owner, name, joined)


def parse_time(time: str | float) -> int:
    """Unix seconds from `YYYYMMDD HH:MM:SS`, ISO 8601, ten digits or a number.

    A time with no zone is local.
    """
    if isinstance(time, str):
        text = time.strip()
        with suppress(ValueError, OverflowError):
            if text.isdigit() and len(text) == 10:
                return int(text)
            # Some longer runs of digits, such as milliseconds, would pass for a date and a time.
            if not text.isdigit() or len(text) == 8:
                return int(datetime.fromisoformat(text).timestamp())
    elif not isinstance(time, bool) and math.isfinite(time):
        return int(time)
    raise ConfigError(
        f'{time!r:.80} is not a time. Write "20240131 23:59:00", "2024-01-31T23:59:00+08:00", '
        "or ten digits of Unix time."
    )


def _location(config: Any, role: Role) -> tuple[Any, str]:
    member = config.WhichOneof(f"{role}_path") or f"{role}_input_path"
    kind = member.partition("_")[0]
    if kind == "binary":
        raise ConfigError(
            f"{member}\n  A binary input has no single path. "
            "Use its category_path, dense_path and label_path."
        )
    if kind in _LOCATION_FIELDS:
        return getattr(config, member), _LOCATION_FIELDS[kind]
    return config, member
