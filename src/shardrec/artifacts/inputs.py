"""What a model takes in to score: its columns, and a few rows of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from shardrec.models.model import Model

EXAMPLE_ROWS = 16


def scoring_columns(model: Model) -> list[str]:
    """In declared order, with the keys of those that come from side tables."""
    read = [*model.plan.columns(labelled=False), *model.network.head.echoes.values()]
    needed = set(model.layout.joins.with_keys(read))
    return [name for name in model.layout.fields if name in needed]


def required_columns(model: Model) -> list[str]:
    """Those that no side table has."""
    return model.layout.joins.sources(scoring_columns(model))


def input_schema(model: Model) -> list[dict[str, Any]]:
    """Plain JSON. With `filter_inputs: false`, it also lists unused columns, but never labels."""
    needed, layout = scoring_columns(model), model.layout
    joined = {
        name: {"required": False, "joined_by": join.key}
        for name, join in layout.joins.fields.items()
    }
    lists_all = not model.root.export_config.filter_inputs
    return [
        {"name": name, "type": it.type_name, "default": it.default, "required": name in needed}
        | joined.get(name, {})
        for name, it in layout.fields.items()
        if name in needed or (lists_all and name not in layout.labels)
    ]


def first_rows(model: Model, table: pa.RecordBatch) -> list[dict[str, Any]]:
    """Plain JSON, with no labels."""
    return table.select(required_columns(model)).slice(0, EXAMPLE_ROWS).to_pylist()


def usable_examples(model: Model, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The rows cut to the model's columns. If there are none, one row of empty cells."""
    columns = required_columns(model)
    defaults = {name: model.layout.fields[name].default for name in columns}
    return [{name: row.get(name, defaults[name]) for name in columns} for row in rows or [{}]]
