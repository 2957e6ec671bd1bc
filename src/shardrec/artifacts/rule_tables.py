"""The file of rule tables that `shardrec autotune` measured, by processor and thread count."""

import json
import logging
import os
import platform
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from shardrec.config.files import write_config
from shardrec.errors import DataError, InputError, suggest
from shardrec.kernels.threads import DEFAULT_RULES, use_tuned_rules
from shardrec.sharding import RuleTable

VARIABLE = "SHARDREC_RULE_TABLES"
VERSION = 1
_MAX_BYTES = 1 << 22
_log = logging.getLogger(__name__)


class Machine(NamedTuple):
    processor: str
    threads: int

    def __str__(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads != 1)} of {self.processor}"


Stored = dict[Machine, dict[str, RuleTable]]


@cache
def processor() -> str:
    named = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1].strip() if named else platform.machine()


def tables_path() -> Path | None:
    """None if the environment turns the file off."""
    if chosen := os.environ.get(VARIABLE):
        return None if chosen.lower() in ("off", "0", "false") else Path(chosen)
    folder = os.environ.get("XDG_CACHE_HOME", "")
    if not Path(folder).is_absolute():  # The XDG specification ignores any other.
        folder = os.path.expanduser("~/.cache")  # noqa: PTH111  Path's raises if there is no home.
    return Path(folder, "shardrec", "rule_tables.json")


def read_tables(path: Path) -> Stored:
    """A file that is not there holds none."""
    try:
        with path.open("rb") as file:
            content = json.loads(file.read(_MAX_BYTES))
        if (version := content["version"]) <= VERSION:
            return _parsed(content)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. Name another file in {VARIABLE}.") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        cause = "It is not laid out as autotune writes it."
    except ValueError as error:
        cause = f"{str(error).rstrip('.')}."
    else:
        raise DataError(
            f"{path}: has format version {version!r:.20}, and this shardrec reads up to {VERSION}."
            f" Upgrade shardrec, or name another file in {VARIABLE}."
        )
    raise DataError(
        f"{path}: no rule tables can be read from this file. {cause}\n"
        "  Delete it, and run shardrec autotune again."
    )


def _parsed(content: dict) -> Stored:
    stored: Stored = {}
    for entry in content["machines"]:
        tables = stored[Machine(entry["processor"], entry["threads"])] = {}
        for kernel, rules in entry["tables"].items():
            if kernel not in DEFAULT_RULES:
                raise InputError(f'There is no kernel "{kernel}". {suggest(kernel, DEFAULT_RULES)}')
            try:
                tables[kernel] = RuleTable(rules)
            except InputError as error:
                raise InputError(f"{kernel}: {error}") from None
    return stored


def as_entries(stored: Stored) -> list[dict]:
    return [
        {**machine._asdict(), "tables": {kernel: table.rules for kernel, table in tables.items()}}
        for machine, tables in stored.items()
    ]


def write_tables(path: Path, stored: Stored) -> None:
    write_config(path, json.dumps({"version": VERSION, "machines": as_entries(stored)}) + "\n")


def use_stored_tables(threads: int) -> None:
    """Put in force what was measured for this many threads here, or else the defaults."""
    path = tables_path()
    try:
        changed = path.stat().st_mtime_ns if path else None
    except OSError:  # Such as another user's home.
        changed = None
    use_tuned_rules(_tables_for(path, changed, threads) if changed is not None else {})


@lru_cache(maxsize=1)
def _tables_for(path: Path, _changed: int, threads: int) -> dict[str, RuleTable]:
    """Cached, so that a run which sets its threads several times speaks once."""
    machine = Machine(processor(), threads)
    try:
        tables = read_tables(path).get(machine, {})
    except DataError as error:
        _log.warning("%s Until then, the default tables are used.", error)
        return {}
    if tables:
        _log.info("Using the rule tables tuned for %s, from %s.", machine, path)
    return tables
