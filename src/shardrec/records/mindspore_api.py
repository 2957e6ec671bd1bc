"""`FileWriter`, `FileReader` and `MindPage`, with the signatures of `mindspore.mindrecord`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from shardrec.errors import DataError, InputError, suggest
from shardrec.records.dataset import Records
from shardrec.records.dataset import open as open_records
from shardrec.records.discovery import StrPath
from shardrec.records.header import check_header_size, check_page_size
from shardrec.records.schema import Field, Schema
from shardrec.records.values import wrong_type
from shardrec.records.writer import Writer, check_names

_EXACT_TYPES: dict[str, set[type]] = {
    "int32": {int, np.int32},
    "int64": {int, np.int64},
    "float32": {float, np.float32},
    "float64": {float, np.float64},
    "string": {str, np.str_},
    "bytes": {bytes, np.bytes_},
}
_MOST_CONSUMERS = 128


class FileWriter:
    """Takes the values that MindSpore takes, and raises for a row that MindSpore would drop."""

    def __init__(self, file_name: StrPath, shard_num: int = 1, overwrite: bool = False) -> None:
        check_names(file_name, shard_num)
        self._path = file_name
        self._options: dict[str, Any] = {"shards": shard_num, "overwrite": overwrite}
        self._schema: Schema | None = None
        self._writer: Writer | None = None

    @classmethod
    def open_for_append(cls, file_name: StrPath) -> Self:
        appender = cls(file_name)
        appender._writer = Writer.append(file_name)
        appender._schema = Schema(open_records(file_name).schema)
        return appender

    def add_schema(self, content: Mapping[str, Any], desc: str | None = None) -> int:
        if self._schema:
            raise InputError(f"{self._path}: a set has one schema, and this one has it already.")
        self._schema = Schema(content)
        self._set("description", desc or "")
        return 0

    def add_index(self, index_fields: list[str]) -> None:
        """Without this call, every field that can be indexed is."""
        if not index_fields:
            raise InputError(f"{self._path}: index_fields is empty. Name at least one field.")
        fields = [*self._options.get("index", ()), *self._known_schema().check_index(index_fields)]
        self._set("index", self._known_schema().check_index(fields))

    def set_header_size(self, header_size: int) -> None:
        self._set("header_size", check_header_size(header_size))

    def set_page_size(self, page_size: int) -> None:
        self._set("page_size", check_page_size(page_size))

    def write_raw_data(self, raw_data: list[dict[str, Any]], parallel_writer: bool = False) -> None:
        """Keys that the schema lacks are ignored. `parallel_writer` makes no difference."""
        if not isinstance(raw_data, list) or not all(isinstance(r, Mapping) for r in raw_data):
            raise InputError(f"{self._path}: raw_data must be a list with a dict for each row.")
        writer, fields = self._started(), self._known_schema().fields
        for name, field in fields.items():
            values = [row.get(name) for row in raw_data]
            if (row := _first_inexact(field, values)) is not None:
                cause = wrong_type(field, row, values[row]).cause
                raise DataError(f"{self._path}: row {writer.rows + row}, field {name}: {cause}.")
        writer.write(
            [row if len(row) == len(fields) else {n: row[n] for n in fields} for row in raw_data]
        )

    def commit(self) -> None:
        self._started().commit()

    def _set(self, option: str, value: Any) -> None:
        if self._writer:
            raise InputError(f"{self._path}: {option} cannot be set once writing has begun.")
        self._options[option] = value

    def _known_schema(self) -> Schema:
        if not self._schema:
            raise InputError(f"{self._path}: there is no schema yet. Call add_schema first.")
        return self._schema

    def _started(self) -> Writer:
        if not self._writer:
            schema = self._known_schema()
            options: dict[str, Any] = {"index": schema.widest_index(), **self._options}
            self._writer = Writer(self._path, schema.definitions(), **options)
        return self._writer


class FileReader:
    """One pass over the rows, in order. One thread outruns Python, so `num_consumer` is unused."""

    def __init__(
        self,
        file_name: StrPath | list[StrPath],
        num_consumer: int = 4,
        columns: list[str] | None = None,
        operator: Any = None,
    ) -> None:
        _check_consumers(num_consumer)
        records = open_records(file_name, columns or None)
        self._info, self._rows = records.info(), iter(records)

    def get_next(self) -> Iterator[dict[str, Any]]:
        while (row := next(self._rows, None)) is not None:
            yield row

    def len(self) -> int:
        return self._info["rows"]

    def schema(self) -> dict[str, dict[str, Any]]:
        return self._info["schema"]

    def close(self) -> None:
        self._rows = iter(())


class MindPage:
    """Pages through the rows that share a value of an index field."""

    def __init__(self, file_name: StrPath | list[StrPath], num_consumer: int = 4) -> None:
        _check_consumers(num_consumer)
        self._records = open_records(file_name)
        self._field: str | None = None
        self._counts: dict[str, int] = {}
        self._last: tuple[str, Records] | None = None

    @property
    def candidate_fields(self) -> list[str]:
        return self._records.info()["index_fields"]

    @property
    def category_field(self) -> str | None:
        return self._field

    @category_field.setter
    def category_field(self, name: str) -> None:
        if name not in self.candidate_fields:
            raise InputError(
                f"{name!r} is not indexed. {suggest(str(name), self.candidate_fields)}"
            )
        single = self._records.schema[name]["type"] == "float32"
        counts = {
            str(np.float32(value) if single else value): count
            for value, count in self._records.counts(name).items()
        }
        self._field, self._counts, self._last = name, dict(sorted(counts.items())), None

    def read_category_info(self) -> str:
        categories = [
            {"count": count, "id": number, "name": name}
            for number, (name, count) in enumerate(self._counts.items())
        ]
        info = {"categories": categories, "key": f"{self._chosen_field()}_0"}
        return json.dumps(info, separators=(",", ":"), ensure_ascii=False)

    def read_at_page_by_id(self, category_id: int, page: int, num_row: int) -> list[dict[str, Any]]:
        field = self._chosen_field()
        if category_id not in range(len(self._counts)):
            raise InputError(
                f"There is no category {category_id!r}: {field} has {len(self._counts)}, from 0."
            )
        return self.read_at_page_by_name(list(self._counts)[category_id], page, num_row)

    def read_at_page_by_name(
        self, category_name: str, page: int, num_row: int
    ) -> list[dict[str, Any]]:
        field = self._chosen_field()
        if category_name not in self._counts:
            known = suggest(str(category_name), self._counts)
            raise InputError(f"No row has the {field} {category_name!r} (a string). {known}")
        count = self._counts[category_name]
        if num_row < 1 or not 0 <= page * num_row < count:
            raise InputError(
                f"There is no page {page} of {num_row} rows: {field} {category_name} has {count} "
                "rows, and pages are numbered from 0."
            )
        if not self._last or self._last[0] != category_name:
            self._last = category_name, self._records.where(field, category_name)
        return self._last[1].__getitems__(range(page * num_row, min((page + 1) * num_row, count)))

    def _chosen_field(self) -> str:
        if self._field is None:
            raise InputError("No field is chosen. Set category_field to one of candidate_fields.")
        return self._field


def _first_inexact(field: Field, values: list[Any]) -> int | None:
    if field.shape:
        exact = [isinstance(value, np.ndarray) and value.dtype == field.dtype for value in values]
        return None if all(exact) else exact.index(False)
    exact_types = _EXACT_TYPES[field.type]
    if set(map(type, values)) <= exact_types:
        return None
    return next(row for row, value in enumerate(values) if type(value) not in exact_types)


def _check_consumers(count: int) -> None:
    if count is not None and count not in range(1, _MOST_CONSUMERS + 1):
        raise InputError(f"num_consumer is {count!r}. Use 1 to {_MOST_CONSUMERS}.")
