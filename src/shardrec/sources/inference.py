"""One type for each column of a stream that has no declared fields, and no nulls in it.

A first pass sees every value, so no type breaks on a later block. A missing value becomes what
the sources read as an empty cell: NaN, empty text or an empty list.
"""

from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError
from shardrec.sources.cells import EMPTY_WORDS, EXACT_IN_FLOAT, as_text, is_list, list_offsets

# No leading zero or plus sign: 007 and +4912 are ids.
_INTEGER = r"^(0|-?[1-9][0-9]*)$"
_DECIMAL = r"^-?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-][0-9]{1,3}|e[0-9]{1,2})?|inf)$"


@dataclass
class Column:
    """What has been seen of a column. Subclasses read formats that do not type their values."""

    name: str
    kind: pa.DataType = pa.null()  # noqa: RUF009
    present: int = 0
    large: bool = False  # It has a whole number that a float would round.

    def see(self, values: pa.Array) -> None:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        self.present += len(values) - values.null_count
        if pa.types.is_integer(values.type):
            ends = pc.min_max(values).as_py().values()
            self.large |= any(abs(end or 0) > EXACT_IN_FLOAT for end in ends)
        self._widen(values.type)

    def _widen(self, other: pa.DataType) -> None:
        try:
            both = [pa.schema([("", self.kind)]), pa.schema([("", other)])]
            self.kind = pa.unify_schemas(both, promote_options="permissive").types[0]
        except pa.ArrowTypeError:
            if pa.types.is_nested(self.kind) or pa.types.is_nested(other):
                raise DataError(
                    f"field {self.name} is {self.kind} in some rows and {other} in others. "
                    "Write them alike."
                ) from None
            self.kind = pa.string()

    def target(self, rows: int) -> pa.DataType:
        kind, types = self.kind, pa.types
        if types.is_integer(kind) or types.is_boolean(kind):
            if self.present < rows:
                return pa.string() if self.large else pa.float64()
            if kind == pa.uint64() and self.large:
                return pa.string()
            return pa.int32() if types.is_boolean(kind) else kind
        if types.is_floating(kind):
            return pa.string() if self.large else kind
        if is_list(kind) and types.is_null(kind.value_type):
            return pa.list_(pa.int64())
        return kind if types.is_nested(kind) or "binary" in str(kind) else pa.string()

    def convert(self, values: pa.Array, target: pa.DataType) -> pa.Array:
        if target == pa.string():
            return as_text(values).fill_null("")
        values = values.cast(target)
        if not values.null_count or (pa.types.is_nested(target) and not is_list(target)):
            return values
        if is_list(target):
            return pa.ListArray.from_arrays(list_offsets(values), values.flatten())
        return values.fill_null(float("nan") if pa.types.is_floating(target) else b"")


class TextColumn(Column):
    """A column of CSV cells: numbers if every cell is a plain number or is missing."""

    def see(self, values: pa.Array) -> None:
        if self.kind == pa.string():
            return
        numbers = _present(values).drop_null()
        whole = pc.match_substring_regex(numbers, _INTEGER)
        others = numbers.filter(pc.invert(whole))
        try:
            integers = numbers.filter(whole).cast(pa.int64())
        except pa.ArrowInvalid:
            integers = None
        if integers is None or pc.match_substring_regex(others, _DECIMAL).false_count:
            self.kind = pa.string()
            return
        if len(integers):
            super().see(integers)
        if len(others):
            super().see(others.cast(pa.float64()))

    def convert(self, values: pa.Array, target: pa.DataType) -> pa.Array:
        return values if target == pa.string() else super().convert(_present(values), target)


def _present(cells: pa.Array) -> pa.Array:
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(EMPTY_WORDS)), pa.scalar(None, pa.string()), cells)


@dataclass
class FeatureColumn(Column):
    """A TFRecord feature: a scalar unless a list has two values, and text if it is all UTF-8."""

    several: bool = False

    def see(self, values: pa.Array) -> None:
        self.several |= (pc.max(pc.list_value_length(values)).as_py() or 0) > 1
        items = values.flatten()
        with suppress(pa.ArrowInvalid):
            items = items.cast(pa.string()) if items.type == pa.binary() else items
        super().see(items)

    def target(self, rows: int) -> pa.DataType:
        return pa.list_(self.kind) if self.several else super().target(rows)

    def convert(self, values: pa.Array, target: pa.DataType) -> pa.Array:
        if not self.several and is_list(values.type):
            offsets = list_offsets(values)
            values = values.flatten().take(pa.array(offsets[:-1], mask=offsets[1:] == offsets[:-1]))
        return super().convert(values, target)
