"""Rows that are found by a key, in a form that is used where it lies and so can be mapped."""

import zlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError
from shardrec.sources.cells import Field, coerce, fingerprints, is_list
from shardrec.sources.names import match_names

_CODES = ""  # No field can have this name.


def codes_of(keys: pa.Array) -> np.ndarray:
    """int64: a whole number itself, or the fingerprint of a text."""
    if pa.types.is_integer(keys.type):
        return keys.to_numpy().astype(np.int64, copy=False)
    return fingerprints(keys).view(np.int64)


def last_rows(keys: pa.Array) -> np.ndarray:
    """The last row of each key, in the order of the keys' codes."""
    return len(keys) - 1 - np.unique(codes_of(keys)[::-1], return_index=True)[1]


def merged(name: str, own: pa.Array, others: pa.Array, lacking: pa.Array) -> pa.Array:
    """A column's `own` values, with the `others` where it is `lacking` one."""
    if lacking.true_count in (0, len(own)):
        return others if lacking.true_count else own
    _require_alike(name, own, others)
    return pc.if_else(lacking, others, own)


def _require_alike(name: str, given: pa.Array, held: pa.Array) -> None:
    if given.type != held.type:
        form = "lists" if is_list(held.type) else "single values"
        raise DataError(f"field {name}: its side table holds {form}. Give it in that form.")


def found_in(rows: pa.RecordBatch, fields: Sequence[Field]) -> dict[str, int]:
    try:
        return match_names([field.name for field in fields], rows.schema.names)
    except ValueError as error:
        raise DataError(f"the items: {error}") from None


class KeyedRows:
    """`batch` has the key, the fields and the keys' ascending codes. Its last row is defaults."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch
        self._codes = batch[_CODES].to_numpy()[:-1]

    @classmethod
    def of(cls, rows: pa.RecordBatch, fields: Sequence[Field]) -> "KeyedRows":
        """From typed columns, the first of which is the key. A key's last row counts."""
        rows = rows.take(last_rows(rows[0]))
        columns = {
            field.name: pa.concat_arrays([column, coerce(pa.nulls(1, column.type), field, {})])
            for field, column in zip(fields, rows.columns, strict=True)
        }
        return cls(pa.record_batch(columns | {_CODES: np.append(codes_of(rows[0]), 0)}))

    @staticmethod
    def fits(batch: pa.RecordBatch, fields: Sequence[Field]) -> bool:
        """Whether `of` could have made this batch."""
        wanted = [*((field.name, field.type) for field in fields), (_CODES, pa.int64())]
        if len(batch) < 2 or batch.num_columns != len(wanted) or is_list(batch.schema.types[-1]):
            return False
        return not any(column.null_count for column in batch.columns) and all(
            held.equals(pa.field(name, kind)) or held.equals(pa.field(name, pa.list_(kind)))
            for held, (name, kind) in zip(batch.schema, wanted, strict=True)
        )

    def __len__(self) -> int:
        return len(self._codes)

    @property
    def rows(self) -> pa.RecordBatch:
        return self.batch.drop_columns([_CODES])[:-1]

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(self.batch.serialize())

    def find(self, keys: pa.Array) -> np.ndarray:
        """Each key's row of `batch`. That of a key that is not here is `len(self)`."""
        codes = codes_of(keys)
        places = np.searchsorted(self._codes[:-1], codes)
        return np.where(self._codes[places] == codes, places, len(self))

    def under(self, newer: pa.RecordBatch, fields: Sequence[Field]) -> "KeyedRows":
        """With newer rows in any types, the key first. An absent or null cell changes nothing."""
        faults = dict[int, str]()
        columns = [keys := coerce(newer[0], fields[0], faults)]
        places, found = self.find(keys), found_in(newer, fields)
        for field in fields[1:]:
            column = held = self.batch[field.name].take(places)
            if field.name in found:
                given = newer[found[field.name]]
                column = merged(field.name, coerce(given, field, faults), held, given.is_null())
                _require_alike(field.name, column, held)
            columns.append(column)
        if faults:
            raise DataError(f"{fields[0].name} {newer[0][min(faults)]}: {faults[min(faults)]}")
        rows = self.rows
        return self.of(
            pa.concat_batches([rows, pa.record_batch(columns, schema=rows.schema)]), fields
        )
