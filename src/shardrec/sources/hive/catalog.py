"""What HiveServer2 knows of a table: its columns, its partitions, and where and how they lie."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

from shardrec.errors import DataError, InputError, RetryableError, suggest
from shardrec.extras import require_extra
from shardrec.sources.partitions import NULL_VALUE

HOW_TO_COPY = "Copy it with CREATE TABLE ... STORED AS PARQUET AS SELECT, and read the copy."
_TIMEOUT_SECONDS = 120
_NAME = re.compile(r"[^\s`./=;,][^`./=;,\0-\x1f]*")
# Spark puts settings in one cell, as "[name=value, name=value]", and a value may be a comma.
_SETTING = re.compile(r"(?:^|, )([\w.]+)=(.*?)(?=, [\w.]+=|\Z)", re.DOTALL)
_MISSING = re.compile(r"not[ _]found|does not exist|Permission denied", re.IGNORECASE)

Query = Callable[[str], list[Sequence[Any]]]


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    username: str


@dataclass(frozen=True)
class TableName:
    """`[database.]table[/key=value...]`."""

    database: str
    table: str
    partition: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str, database: str) -> TableName:
        head, *parts = text.strip().rstrip("/").split("/")
        names = [name.strip().strip("`") for name in head.split(".")]
        names = [database, *names] if len(names) == 1 else names
        pairs = [part.partition("=") for part in parts]
        keys = [key.strip().lower() for key, _, _ in pairs]
        is_sound = len(names) == 2 and all(value for _, _, value in pairs)
        if not (is_sound and all(_NAME.fullmatch(name) for name in names + keys)):
            raise ValueError(
                f"{text!r:.80} is not a table. Write TABLE or DATABASE.TABLE, and then any "
                "partition as /KEY=VALUE."
            )
        values = [unquote(value.strip("'\"")) for _, _, value in pairs]
        return cls(names[0], names[1], tuple(zip(keys, values, strict=True)))

    def __str__(self) -> str:
        partition = "".join(f"/{key}={value}" for key, value in self.partition)
        return f"{self.database}.{self.table}{partition}"


class Storage(NamedTuple):
    """A table, or one partition of it."""

    location: str
    serde: str
    columns: dict[str, str]
    """The types of those in the files, in order."""
    partition: dict[str, str | None]
    settings: dict[str, str]
    """Labels are in lower case."""


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quote_text(text: str) -> str:
    """`$` is escaped too, since the server substitutes ${...} even inside quotes."""
    return "'" + re.sub(r"['\\;$\0-\x1f]", lambda found: f"\\{ord(found[0]):03o}", text) + "'"


@contextmanager
def session(server: Server) -> Iterator[Query]:
    dbapi = require_extra("impala.dbapi", "hive")
    from impala.error import Error as Refusal
    from thrift.Thrift import TException

    where = f"Hive at {server.host}:{server.port}"
    for name in ("impala", "thrift"):  # They log, with a traceback, what they go on to raise.
        logging.getLogger(name).addHandler(logging.NullHandler())

    def query(statement: str) -> list[Sequence[Any]]:
        cursor.execute(statement)
        return cursor.fetchall()

    try:
        connection = dbapi.connect(
            server.host,
            server.port,
            timeout=_TIMEOUT_SECONDS,
            auth_mechanism="PLAIN",
            user=server.username,
            password="none",  # With authentication NONE, any but an empty one is taken.
            retries=1,
        )
        try:
            cursor = connection.cursor(user=server.username)
            yield query
            cursor.close()
        finally:
            with suppress(Refusal, TException, OSError):
                connection.close()
    except (Refusal, TException, OSError, EOFError) as error:
        cause = (str(error) or type(error).__name__).splitlines()[0].rpartition("Exception: ")[2]
        if isinstance(error, Refusal) and _MISSING.search(cause):
            raise DataError(f"{where}: {cause}") from None
        if cause.startswith("Bad status"):  # The server's answer to the login, by way of SASL.
            way_out = "The server must take a plain user name, with no password or Kerberos."
            raise InputError(f"{where}: the login is refused. {cause}\n  {way_out}") from None
        raise RetryableError(f"{where}: {cause}\n  Check the host and the port.") from None


def storages(query: Query, name: TableName) -> list[Storage]:
    """Of the partitions that the name selects, in order, or of a table that has none."""
    quoted = f"{quote_name(name.database)}.{quote_name(name.table)}"
    table = read_description(query(f"DESCRIBE FORMATTED {quoted}"))
    _refuse_unless_plain(table, name)
    for key, _ in name.partition:
        if key not in table.partition:
            raise DataError(f"{name}: {key} is no partition key. {suggest(key, table.partition)}")
    if not table.partition:
        return [table]
    found, listed = [], sorted(row[0] for row in query(f"SHOW PARTITIONS {quoted}"))
    for path in listed:
        pairs = (part.partition("=") for part in path.split("/"))
        values = {unquote(key).lower(): unquote(value) for key, _, value in pairs}
        if all(values[key] == value for key, value in name.partition):
            # A partition may lie anywhere, and be stored in its own way.
            spec = ", ".join(f"{quote_name(k)}={quote_text(v)}" for k, v in values.items())
            own = read_description(query(f"DESCRIBE FORMATTED {quoted} PARTITION ({spec})"))
            cells = {key: None if value == NULL_VALUE else value for key, value in values.items()}
            found.append(own._replace(partition=cells, settings=table.settings | own.settings))
    if not found:
        asked = str(name).partition("/")[2]
        raise DataError(f"{name}: there is no such partition. {suggest(asked, listed)}")
    return found


def _refuse_unless_plain(table: Storage, name: TableName) -> None:
    """The files of these are not the rows that a query would give."""
    settings = table.settings
    kinds = {
        "a view": "VIEW" in settings.get("type", settings.get("table type", "")),
        "transactional": settings.get("transactional", "").lower() == "true",
        "kept by another engine": "storage_handler" in settings
        or settings.get("provider", "hive").lower() not in ("hive", "parquet")
        or "hudi" in settings.get("inputformat", "")
        or not table.location,
    }
    for kind, applies in kinds.items():
        if applies:
            raise DataError(f"{name}: this table is {kind}. {HOW_TO_COPY}")


def read_description(rows: Sequence[Sequence[Any]]) -> Storage:
    """DESCRIBE FORMATTED, as Spark or Apache Hive lays it out. The first of like labels counts."""
    columns: dict[str, str] = {}
    keys: dict[str, str | None] = {}
    settings: dict[str, str] = {}
    section = "columns"
    for row in rows:
        label, value, extra = (cell or "" for cell in row[:3])
        label = label.strip().lower()
        if label.startswith("# "):
            section = section if label == "# col_name" else label
        elif section == "columns" and label:
            columns[label] = value.strip().lower()
        elif section == "# partition information" and label:
            keys[label] = None
        elif label in ("storage properties", "table properties"):
            settings = dict(_SETTING.findall(value[1:-1])) | settings
        elif label:
            settings.setdefault(label.removesuffix(":"), value.strip())
        elif value.strip():  # Apache Hive pads a setting, and escapes it as Java does.
            text = extra.strip(" ").encode("ascii", "backslashreplace")
            with suppress(UnicodeError):
                settings.setdefault(value.strip(), text.decode("unicode_escape") or extra[:1])
    location = re.sub(r"^file:/*", "/", settings.get("location", ""))
    stored = {name: kind for name, kind in columns.items() if name not in keys}
    return Storage(location, settings.get("serde library", ""), stored, keys, settings)
