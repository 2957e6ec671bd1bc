"""Reading the file of a side table, whole."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError
from shardrec.sources.cells import Faults, Field, coerce
from shardrec.sources.side_tables.joins import SideTable, shown_keys
from shardrec.sources.side_tables.keyed_rows import last_rows
from shardrec.sources.skipping import HOW_TO_SKIP
from shardrec.sources.source import no_rows, open_source
from shardrec.sources.stream import Window, windows

logger = logging.getLogger("shardrec")


class SideFile(NamedTuple):
    """A row for each key."""

    table: pa.RecordBatch
    """The key and the fields, typed."""
    kept: pa.RecordBatch


def read_side_file(side: SideTable, path: str, *, keep_all: bool = False) -> SideFile:
    """With `keep_all`, `kept` has every column of the file as it is."""
    key = Field(side.key_column, pa.string(), "")  # As a number, an empty cell would be 0.
    fields = {field.name: field for field in (key, *side.fields[1:])}
    try:
        source = open_source(
            replace(side.form, fields=fields), path, fields, None if keep_all else ()
        )
        read = list(windows(source, batch_size=1))
    except DataError as error:
        raise DataError(_in_own_terms(str(error))) from None
    if not read:
        raise no_rows(path)
    keys = pa.concat_arrays([_keys(window, side) for window in read])
    table = pa.concat_batches([window.table for window in read]).set_column(0, side.key, keys)
    last = np.sort(last_rows(keys))
    if len(last) < len(keys):
        again = keys.take(np.delete(np.arange(len(keys)), last))
        logger.warning(
            "%s: %s rows have the %s of a later row, such as %s. The last row of each is used.",
            *(path, f"{len(keys) - len(last):,}", side.key_column, shown_keys(again)),
        )
    table = table.take(last)
    if not keep_all:
        return SideFile(table, table.select([]))
    return SideFile(table, pa.concat_batches([window.kept for window in read]).take(last))


def _keys(window: Window, side: SideTable) -> pa.Array:
    text, name = window.table[side.key_column], side.key_column
    if text.type != pa.string():
        raise DataError(f"{window.locate(0)}: field {name} holds lists. Give one key in each row.")
    faults: Faults = {}
    keys = coerce(text, Field(name, side.fields[0].type, None), faults)
    blank = pc.or_(keys.is_null(), pc.equal(text, ""))
    if (row := pc.index(blank, True).as_py()) >= 0:
        cause = faults.get(row, f"field {name} is empty. Fill it in, or delete the row.")
        raise DataError(f"{window.locate(row)}: {cause}")
    return keys


def _in_own_terms(message: str) -> str:
    """A reader names the settings of the rows' files, and a side table has its own."""
    message = message.replace("data_config.with_header, ", "that it has one, and side_tables.")
    message = message.replace(HOW_TO_SKIP, "")
    for setting in ("separator", "encoding", "skip_lines"):
        message = message.replace(f"data_config.{setting}", f"data_config.side_tables.{setting}")
    return message
