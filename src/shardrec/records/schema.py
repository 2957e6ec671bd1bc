"""The fields of a set: MindRecord's six types, their shapes, and how Arrow's types map to them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.errors import InputError, suggest

NUMBER_TYPES = ("int32", "int64", "float32", "float64")
TYPES = (*NUMBER_TYPES, "string", "bytes")
MAX_FIELDS = 65_535
MAX_DIMENSIONS = 32
MAX_INDEX_FIELDS = 996  # SQLite allows 2,000 columns: eight are fixed, and a field takes two.

_FROM_ARROW = {
    **dict.fromkeys(["bool", "int8", "uint8", "int16", "uint16", "int32"], "int32"),
    **dict.fromkeys(["uint32", "int64", "uint64"], "int64"),
    **dict.fromkeys(["halffloat", "float"], "float32"),
    "double": "float64",
    **dict.fromkeys(["string", "large_string", "string_view"], "string"),
    **dict.fromkeys(["binary", "large_binary", "binary_view", "fixed_size_binary"], "bytes"),
}


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    shape: tuple[int, ...] = ()

    @cached_property
    def is_blob(self) -> bool:
        return self.type == "bytes" or bool(self.shape)

    @cached_property
    def dtype(self) -> np.dtype:
        """The type of one element, which is a byte for text and bytes."""
        return np.dtype(self.type if self.type in NUMBER_TYPES else np.uint8)

    @cached_property
    def unit(self) -> int:
        """The elements of an array, leaving out its variable dimension."""
        return abs(math.prod(self.shape))

    @cached_property
    def arrow_type(self) -> pa.DataType:
        kind = pa.type_for_alias("binary" if self.type == "bytes" else self.type)
        for size in reversed(self.shape):
            kind = pa.list_(kind, size)
        return kind

    def __str__(self) -> str:
        return f"{self.type}{list(self.shape) if self.shape else ''}"


class Schema:
    """Fields in the order of their declaration. Records hold them in the order of their names."""

    def __init__(self, definitions: Any) -> None:
        if isinstance(definitions, pa.Schema):
            refuse_repeats(definitions.names)
            definitions = {f.name: define_from_arrow(f.name, f.type) for f in definitions}
        if not isinstance(definitions, Mapping) or not 0 < len(definitions) <= MAX_FIELDS:
            raise InputError(
                f"A schema maps 1 to {MAX_FIELDS:,} field names to their definitions, "
                'as in {"label": {"type": "int32"}, "ids": {"type": "int64", "shape": [-1]}}.'
            )
        self.fields = {name: _parse_field(name, value) for name, value in definitions.items()}
        by_name = [self.fields[name] for name in sorted(self.fields)]
        self.scalars = [field for field in by_name if not field.is_blob]
        self.blobs = [field for field in by_name if field.is_blob]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self.fields == other.fields

    def definitions(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"type": field.type} | ({"shape": list(field.shape)} if field.shape else {})
            for name, field in self.fields.items()
        }

    def select(self, names: Iterable[str] | None) -> list[Field]:
        names = [names] if isinstance(names, str) else list(self.fields if names is None else names)
        refuse_repeats(names)
        for name in names:
            if name not in self.fields:
                raise InputError(f"There is no field {name!r}. {suggest(str(name), self.fields)}")
        return [self.fields[name] for name in names]

    def check_index(self, names: Iterable[str]) -> tuple[str, ...]:
        taken: dict[str, str] = {}
        for field in self.select(names):
            if reason := _why_not_indexed(field, taken):
                raise InputError(f"Field {field.name} cannot be indexed: {reason}. Leave it out.")
            taken[field.name.lower()] = field.name
        return tuple(taken.values())

    def widest_index(self) -> tuple[str, ...]:
        """Every field that can be indexed."""
        taken: dict[str, str] = {}
        for field in self.scalars:
            if not _why_not_indexed(field, taken):
                taken[field.name.lower()] = field.name
        return tuple(taken.values())


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def stored_type(kind: pa.DataType) -> str | None:
    """The field type that holds the values of a plain Arrow type."""
    return _FROM_ARROW.get(str(kind).partition("[")[0])


def define_from_arrow(name: str, kind: pa.DataType) -> dict[str, Any]:
    shape: list[int] = []
    element = kind.value_type if pa.types.is_dictionary(kind) else kind
    while is_list(element):
        shape.append(getattr(element, "list_size", -1))
        element = element.value_type
    stored = stored_type(element)
    if stored is None or (shape and stored not in NUMBER_TYPES):
        raise InputError(
            f"Field {name} is of type {kind}, and MindRecord holds only numbers, arrays of "
            "numbers, text and bytes. Convert the field to one of those, or leave it out."
        )
    return {"type": stored} | ({"shape": shape} if shape else {})


def refuse_repeats(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"Field {name} is named twice. Give each name once.")
        seen.add(name)


def _why_not_indexed(field: Field, taken: Mapping[str, str]) -> str | None:
    if field.is_blob:
        return f"it is {field}, and only single numbers and strings can"
    if field.name[0].isdigit():
        return "its name starts with a digit"
    if field.name.lower() == "inc":
        return "the index has a column of that name already"
    if other := taken.get(field.name.lower()):
        return f"SQL ignores case, and {other} is indexed too"
    if len(taken) == MAX_INDEX_FIELDS:
        return f"an index holds at most {MAX_INDEX_FIELDS} fields"
    return None


def _parse_field(name: Any, definition: Any) -> Field:
    if not isinstance(name, str) or not re.fullmatch("[0-9A-Za-z_]+", name):
        raise InputError(
            f"Field {name!r}: MindRecord allows only ASCII letters, digits and _ in a name. "
            "Rename the field."
        )
    if not isinstance(definition, Mapping) or not {"type"} <= set(definition) <= {"type", "shape"}:
        raise InputError(f'Field {name}: give "type" and, for an array, "shape", and nothing else.')
    kind = definition["type"]
    if kind not in TYPES:
        raise InputError(f"Field {name}: {kind!r} is not a type. {suggest(str(kind), TYPES)}")
    if "shape" not in definition:
        return Field(name, kind)
    if kind not in NUMBER_TYPES:
        raise InputError(f"Field {name}: only numbers can have a shape. Remove it.")
    shape = definition["shape"]
    if not (
        isinstance(shape, list | tuple)
        and 0 < len(shape) <= MAX_DIMENSIONS
        and all(type(size) is int and (size > 0 or size == -1) for size in shape)
        and shape.count(-1) <= 1
        and abs(math.prod(shape)) < 2**31
    ):
        raise InputError(
            f"Field {name}: {shape!r} is not a shape. List 1 to {MAX_DIMENSIONS} positive sizes "
            "whose product is below 2**31; one of them may be -1, to vary from row to row."
        )
    return Field(name, kind, tuple(shape))
