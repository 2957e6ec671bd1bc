"""The SQLite file beside each shard. MindSpore needs it; our reader goes by the data alone."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from shardrec.records.columns import to_python
from shardrec.records.header import Header
from shardrec.records.shard import Shard
from shardrec.records.store import Store

_PLACES = (
    *("ROW_ID", "ROW_GROUP_ID"),
    *("PAGE_ID_RAW", "PAGE_OFFSET_RAW", "PAGE_OFFSET_RAW_END"),
    *("PAGE_ID_BLOB", "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END"),
)
_SQL_TYPES = {"i": "INTEGER", "f": "REAL", "u": "TEXT"}
_CELLS_PER_INSERT = 4096  # Many rows to a statement: SQLite then spends less time on each.


def write_index(shard: Shard, target: Path) -> None:
    header, names = shard.header, _column_names(shard.header)
    columns = ["ROW_ID INTEGER PRIMARY KEY"]
    columns += [f"{name} INT NOT NULL" for name in (*_PLACES[2:5], _PLACES[1], *_PLACES[5:])]
    for number, field in enumerate(header.schema.select(header.index)):
        columns += [f"INC_{number} INT DEFAULT 0", f"{field.name}_0 {_SQL_TYPES[field.dtype.kind]}"]
    insert = f"INSERT INTO INDEXES ({', '.join(names)}) VALUES "
    row = f"({','.join('?' * len(names))})"
    step = _CELLS_PER_INSERT // len(names)
    with closing(sqlite3.connect(target)) as database:
        database.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "
            f"BEGIN; CREATE TABLE INDEXES ({', '.join(columns)});"
        )
        for cells in _cells(shard, most_rows=16 * step):
            whole = len(cells) - len(cells) % step
            statements = cells[:whole].reshape(-1, step * len(names)).tolist()
            database.executemany(insert + ",".join([row] * step), statements)
            database.executemany(insert + row, cells[whole:].tolist())
        # Made last, so that the file ends in this name and not in a stored string: MindSpore
        # takes any file that ends in ENCRYPT for an encrypted one.
        database.execute("CREATE TABLE SHARD_NAME (NAME TEXT NOT NULL)")
        database.execute("INSERT INTO SHARD_NAME VALUES (?)", [shard.path.name])
        database.commit()


def index_fault(shard: Shard, path: Path) -> str | None:
    """What is wrong with a shard's index, found by comparing every row with the data."""
    if not path.is_file():
        return "is missing"
    header, names = shard.header, _column_names(shard.header)
    types = ["int64"] * len(_PLACES) + [header.schema.fields[name].type for name in header.index]
    try:
        uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            if database.execute("SELECT NAME FROM SHARD_NAME").fetchall() != [(shard.path.name,)]:
                return "names another file"
            stored = database.execute(f"SELECT {', '.join(names)} FROM INDEXES ORDER BY ROW_ID")
            for cells in _cells(shard, most_rows=4096):
                rows = np.array(stored.fetchmany(len(cells)), object)
                if len(rows) < len(cells):
                    return "has fewer rows than the data"
                for name, kind, found, true in zip(names, types, rows.T, cells.T, strict=True):
                    if (wrong := _differ(kind, found, true)).any():
                        return f"disagrees with the data in {name} of row {cells[wrong][0, 0]}"
            return "has more rows than the data" if stored.fetchone() else None
    except (sqlite3.Error, UnicodeError) as error:
        return f"cannot be read ({error})"


def _column_names(header: Header) -> list[str]:
    """Field names are safe in SQL: a schema allows only letters, digits and _ in them."""
    return [*_PLACES, *(f"{name}_0" for name in header.index)]


def _cells(shard: Shard, most_rows: int) -> Iterator[np.ndarray]:
    """The index as the data has it: arrays of Python values, with a line for each row."""
    header, store = shard.header, Store([shard], "fast")
    for positions in store.runs(0, header.rows, most_rows):
        cells = np.empty((len(positions), len(_PLACES) + len(header.index)), object)
        cells[:, : len(_PLACES)] = np.stack([positions, *store.places(positions)], axis=1)
        columns = store.read(positions, header.index)
        for number, name in enumerate(header.index, len(_PLACES)):
            field, column = header.schema.fields[name], columns[name]
            cells[:, number] = to_python(field, column) if field.type == "string" else column.values
        yield cells


def _differ(kind: str, found: np.ndarray, true: np.ndarray) -> np.ndarray:
    wrong = found != true
    for row in np.flatnonzero(wrong):
        value = found[row]
        if kind == "string":  # MindSpore's copy stops at a NUL.
            wrong[row] = value != true[row].partition("\0")[0]
        elif value is None:  # SQLite has no NaN.
            wrong[row] = true[row] == true[row]
        elif kind == "float32" and isinstance(value, float):  # MindSpore's copy is not rounded.
            with np.errstate(over="ignore"):
                wrong[row] = np.float32(value) != true[row]
    return wrong
