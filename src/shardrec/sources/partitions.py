"""Folders that are named `key=value`, as Hive and Spark write them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from shardrec import stores
from shardrec.errors import DataError
from shardrec.sources.days import DAY
from shardrec.sources.files import File, split_paths

SUCCESS = "_SUCCESS"
NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"


def partition_of(file: File) -> dict[str, str | None]:
    """The columns that the file's folders give it."""
    pairs = (folder.partition("=") for folder in file.path.split("/")[:-1])
    return {
        unquote(key): None if value == NULL_VALUE else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def require_success(paths: str, files: Sequence[File]) -> None:
    """Refuse a folder that its writer has not finished. A file that was named itself needs none."""
    named = {os.path.normpath(part) for part in split_paths(paths)}
    found = (file.path for file in files if os.path.normpath(file.path) not in named)
    for folder in dict.fromkeys(path.rpartition("/")[0] or "." for path in found):
        if not _is_marked(folder):
            raise DataError(
                f"{folder}: has no {SUCCESS} file, so it may be half written. Wait for the job that"
                " writes it, or unset data_config.require_success_marker."
            )


def _is_marked(folder: str) -> bool:
    """A day's marker stands for the partitions inside it, but a table's for none of its days."""
    marker = f"{folder}/{SUCCESS}"
    if stores.file_at(marker) if stores.is_remote(marker) else Path(marker).is_file():
        return True
    parent, _, name = folder.rpartition("/")
    is_inner = "=" in name and not re.match(DAY, name.partition("=")[2])
    return is_inner and _is_marked(parent or ".")
