"""Side tables as a config declares them, and the columns that they add to any rows."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError, suggest
from shardrec.sources.cells import Field, coerce, is_list, list_offsets
from shardrec.sources.side_tables.keyed_rows import KeyedRows, merged

if TYPE_CHECKING:
    from shardrec.config.ledger import View
    from shardrec.sources.layout import Layout

logger = logging.getLogger("shardrec")

_EXAMPLE_KEYS = 3
_KEY_TYPES = (pa.string(), pa.int32(), pa.int64())


@dataclasses.dataclass
class SideTable:
    path: str
    key_column: str
    fields: tuple[Field, ...]
    """The key comes first."""
    form: Layout

    @property
    def key(self) -> str:
        return self.fields[0].name

    @cached_property
    def keyed(self) -> KeyedRows:
        """Read when it is first needed. A stored model sets it to the rows that it carries."""
        from shardrec.sources.side_tables.side_files import (
            read_side_file,  # Reading needs this module.
        )

        return KeyedRows.of(read_side_file(self, self.path).table, self.fields)

    def find(self, keys: pa.Array) -> np.ndarray:
        """As `KeyedRows.find`, for keys of any type. What is empty or cannot be a key is a miss."""
        key = self.fields[0]
        typed = coerce(keys, Field(key.name, key.type, None), {})
        places = self.keyed.find(typed.fill_null(key.filler))
        return np.where(typed.is_null().to_numpy(False), len(self.keyed), places)

    def under(self, newer: pa.RecordBatch) -> SideTable:
        """A copy, with these rows laid over its own as in `KeyedRows.under`."""
        table = dataclasses.replace(self)
        table.keyed = self.keyed.under(newer, self.fields)
        return table


class Join(NamedTuple):
    """How one input field is filled. With a `separator`, its `key` holds lists of keys."""

    target: Field
    key: str
    table: int
    column: str
    separator: str = ""


@dataclasses.dataclass(frozen=True)
class Joins:
    tables: tuple[SideTable, ...] = ()
    fields: Mapping[str, Join] = dataclasses.field(default_factory=dict)
    """Each comes after any field that is its key."""
    _reported: set[tuple[str, str]] = dataclasses.field(default_factory=set, repr=False)

    def table_of(self, key: str) -> SideTable | None:
        """The first that has this key."""
        return next((table for table in self.tables if table.key == key), None)

    def with_keys(self, columns: Iterable[str]) -> list[str]:
        """The columns, and then all that they are looked up by."""
        names = dict.fromkeys(columns)
        for name, join in reversed(list(self.fields.items())):
            if name in names:
                names[join.key] = None
        return list(names)

    def sources(self, columns: Iterable[str]) -> list[str]:
        """What rows must bring, to be given these columns."""
        return [name for name in self.with_keys(columns) if name not in self.fields]

    def defaults(self, key: str) -> dict[str, Any]:
        """Of the fields that follow from this key alone."""
        own = (name for name in self.fields if self.sources([name]) == [key])
        return {name: self.fields[name].target.default for name in own}

    def without(self, names: Collection[str]) -> Joins:
        """For rows that bring these fields themselves."""
        fields = {name: join for name, join in self.fields.items() if name not in names}
        return dataclasses.replace(self, fields=fields)

    def under(self, key: str, newer: pa.RecordBatch) -> Joins:
        """With these rows laid over each table that has this key."""
        tables = (table.under(newer) if table.key == key else table for table in self.tables)
        return dataclasses.replace(self, tables=tuple(tables))

    def filled(
        self, rows: pa.RecordBatch, wanted: Iterable[str], misses: Misses | None = None
    ) -> pa.RecordBatch:
        """The rows, with each wanted field whose key they have.

        A field that they have already keeps its values, but for nulls and empty lists.
        """
        if not self.fields or not rows.num_columns:
            return rows
        columns = dict(zip(rows.schema.names, rows.columns, strict=True))
        needed, found = set(self.with_keys(wanted)), dict[tuple[int, str], np.ndarray]()
        for name, join in self.fields.items():
            if name not in needed:
                continue
            if join.key not in columns:
                if name in columns:
                    columns[name] = coerce(columns[name], join.target, {})
                continue
            table, keys = self.tables[join.table], columns[join.key]
            if join.separator:
                values = _listed(table, join, keys)
            else:
                if (lookup := (join.table, join.key)) not in found:
                    found[lookup] = _places(table, keys)
                    if misses:
                        misses.note(join.table, keys, found[lookup] == len(table.keyed))
                values = table.keyed.batch[join.column].take(found[lookup])
            if (own := columns.get(name)) is not None:
                values = merged(name, coerce(own, join.target, {}), values, _lacking(own))
            columns[name] = values
        return pa.record_batch(columns)


def shown_keys(keys: pa.Array) -> str:
    """The first few distinct ones, for a message."""
    return ", ".join(f"{key!r:.60}" for key in pc.unique(keys)[:_EXAMPLE_KEYS].to_pylist())


def _lacking(column: pa.Array) -> pa.Array:
    return pc.equal(pc.list_value_length(column), 0) if is_list(column.type) else column.is_null()


def _places(table: SideTable, keys: pa.Array) -> np.ndarray:
    if is_list(keys.type):
        raise DataError(f"field {table.key} holds lists, and is a key. Give one value in each row.")
    return table.keyed.find(keys)


def _listed(table: SideTable, join: Join, lists: pa.Array) -> pa.Array:
    """As for a SequenceFeature, empty text is one empty step, so the two have the same length."""
    lists = lists if is_list(lists.type) else pc.split_pattern(lists, join.separator)
    values = table.keyed.batch[join.column].take(table.find(lists.flatten()))
    if is_list(values.type):
        values = pc.binary_join(values.cast(pa.list_(pa.string())), join.separator)
    return pa.ListArray.from_arrays(list_offsets(lists), coerce(values, join.target, {}))


class Misses:
    """Counts the rows of one source whose keys are not in a table."""

    def __init__(self, joins: Joins, source: str) -> None:
        self._joins, self._source = joins, source
        self._counts: dict[int, tuple[int, int, str]] = {}
        self.rows: np.ndarray | slice = slice(None)
        """Those of the next table that count."""

    def note(self, table: int, keys: pa.Array, missed: np.ndarray) -> None:
        rows = np.arange(len(keys))[self.rows]
        count, total, examples = self._counts.get(table, (0, 0, ""))
        strays = rows[missed[rows]]
        examples = examples or shown_keys(keys.take(np.sort(strays)))
        self._counts[table] = count + len(strays), total + len(rows), examples

    def report(self) -> None:
        """Once for each source and table, however often the source is read."""
        for number, (count, total, examples) in self._counts.items():
            table = self._joins.tables[number]
            if count and (pair := (self._source, table.path)) not in self._joins._reported:
                self._joins._reported.add(pair)
                logger.warning(
                    "%s: %s of the %s rows read have a key that is not in %s, such as %s %s. They"
                    " are kept, with the defaults of its fields.",
                    *(self._source, f"{count:,}", f"{total:,}", table.path, table.key, examples),
                )


def declared_joins(data_config: View, layout: Layout) -> Joins:
    """No file is opened."""
    tables, joins, keys = list[SideTable](), dict[str, Join](), set[str]()

    def field(config: View, setting: str, name: str) -> Field:
        if name not in layout.fields:
            cause = f'"{name}" is not in data_config.input_fields. {suggest(name, layout.fields)}'
            raise config.error(cause, setting)
        return layout.fields[name]

    def add(config: View, setting: str, name: str, key: str, *rest: str) -> None:
        keys.add(key)
        for taken, cause in (
            (joins, "is filled from a side table already. Give it one source."),
            (keys, "is a key of this table or an earlier one. List the table that fills it first."),
            (layout.labels, "is a label, which the rows must hold."),
        ):
            if name in taken:
                raise config.error(f'"{name}" {cause}', setting)
        joins[name] = Join(field(config, setting, name), key, len(tables), *rest)

    for config in data_config.side_tables:
        key = field(config, "key", config.require("key"))
        if key.type not in _KEY_TYPES:
            raise config.error(f'Declare "{key.name}" as STRING, INT32 or INT64.', "key")
        for name in config.fields:
            add(config, "fields", name, key.name, name)
        for own in config.lists:
            if (column := own.require("field")) not in config.fields:
                raise own.error(f'Add "{column}" to the side table\'s fields.', "field")
            if field(own, "keys", own.require("keys")).type != pa.string():
                raise own.error(f'Declare "{own.keys}" as STRING.', "keys")
            if not own.separator:
                raise own.error("Set the text between two keys.", "separator")
            add(own, "input_name", own.require("input_name"), own.keys, column, own.separator)
        form = dataclasses.replace(
            layout.listing,
            fields={},
            labels=(key_column := config.key_column or key.name,),  # No row is without it.
            may_be_missing=(),
            separator=config.separator or layout.separator,
            encoding=config.encoding or layout.encoding,
            skip_lines=config.skip_lines,
        )
        if fault := form.fault():
            raise config.error(fault[1], fault[0])
        if key_column in config.fields:
            raise config.error("It is one of the fields too. Take it out of those.", "key_column")
        fields = key, *(layout.fields[name] for name in config.fields)
        tables.append(SideTable(config.require("input_path"), key_column, fields, form))
    return Joins(tuple(tables), joins)
