"""The lookup as plain PyTorch on whole tables and padded ids, which an exporter can trace.

It pools by padding and adding. ONNX's scatter adds wrongly on several threads, and its loop over
bags is slow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from shardrec.embedding.sorted_ids import SortedIds
from shardrec.embedding.spec import Column, Output, Table
from shardrec.embedding.tables import Lookup, Tables
from shardrec.errors import InputError
from shardrec.features import Batch
from shardrec.features.padding import InputNames

MAX_NUMBERS = 1 << 30
_ROWS_AT_ONCE = 1 << 18


@dataclass
class _PaddedBatch:
    """Stands in for a `Batch` and its `Entries`, for the readers that go round the tables."""

    size: int
    numbers: Mapping[int, Tensor]
    ids: Mapping[int, Tensor]
    draws: Mapping[str, Tensor] = field(default_factory=dict)

    @property
    def entries(self) -> "_PaddedBatch":
        return self

    def padded(self, feature: int) -> Tensor:
        return self.ids[feature]


def _ids_in(tables: Tables, table: Table) -> np.ndarray:
    store = next(store for store in tables.stores if table in store.tables)
    owners, ids = store.contents()
    return np.sort(ids[owners == store.tables.index(table)])


def _whole(tables: Tables, table: Table, ids: np.ndarray | range) -> nn.Parameter:
    """With one more row, of zeros, which the place -1 picks."""
    rows = np.zeros((len(ids) + 1, table.width), np.float32)
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        own = ids[start : start + _ROWS_AT_ONCE]
        own = np.arange(own.start, own.stop) if isinstance(own, range) else own
        rows[start : start + len(own)] = tables.rows(table.name, own)
    return nn.Parameter(torch.from_numpy(rows), requires_grad=False)


class PlainLookup(nn.Module):
    def __init__(self, tables: Tables, outputs: Sequence[Output], names: InputNames) -> None:
        super().__init__()
        self._outputs, self._names = outputs, names
        used = list(dict.fromkeys(column.table for own in outputs for column in own.columns))
        grown = {table: _ids_in(tables, table) for table in used if table.growth}
        ids = {table: grown.get(table, range(table.buckets)) for table in used}
        if (size := sum(len(ids[table]) * table.width for table in used)) > MAX_NUMBERS:
            raise InputError(
                f"An ONNX graph holds every row of every table, used or not: here {size:,} numbers,"
                f" of at most {MAX_NUMBERS:,}. Export a bundle, or lower hash_bucket_size."
            )
        self._places = {table.name: place for place, table in enumerate(used)}
        self.tables = nn.ParameterList([_whole(tables, table, ids[table]) for table in used])
        self.maps = nn.ModuleList(SortedIds(grown[t]) if t.growth else nn.Identity() for t in used)

    def forward(self, inputs: Mapping[str, Tensor]) -> Lookup:
        numbers = {
            key: torch.cat([inputs[name] for name, _ in features], 1)
            for key, features in self._names.numbers.items()
        }
        ids = {index: inputs[f"{name}/ids"] for index, name in self._names.ids.items()}
        batch = _PaddedBatch(next(iter(inputs.values())).shape[0], numbers, ids)
        lookup = Lookup(cast(Batch, batch), [], [], [])
        for output in self._outputs:
            values, lengths = self._output(output, inputs, numbers)
            lookup.outputs.append(values)
            lookup.lengths.append(lengths)
        return lookup

    def _pooled(self, column: Column, is_sequence: bool, inputs: Mapping[str, Tensor]) -> Tensor:
        name = self._names.ids[column.entries]
        place = self._places[column.table.name]
        rows = embedding(self.maps[place](inputs[f"{name}/ids"]), self.tables[place])
        if (weights := inputs.get(f"{name}/weights")) is not None:
            rows = rows * weights.unsqueeze(-1)
        while rows.ndim > 2 + is_sequence:
            rows = rows.sum(-2)
        return rows

    def _output(
        self, output: Output, inputs: Mapping[str, Tensor], numbers: Mapping[int, Tensor]
    ) -> tuple[Tensor, Tensor | None]:
        parts = {c.place: self._pooled(c, output.is_sequence, inputs) for c in output.columns}
        for key, place, width in output.numbers:
            own = numbers[key]
            parts[place] = own.unflatten(1, (-1, width)) if output.is_sequence else own
        joined = [parts[place] for place in sorted(parts)]
        if not joined:
            return torch.empty(0, 0), None
        if not output.is_sequence:
            return torch.cat(joined, 1), None
        rows, first_steps, _ = joined[0].shape
        lengths = torch.full((rows,), first_steps)
        for column in output.columns:
            if column.place == min(parts):
                lengths = inputs[f"{self._names.ids[column.entries]}/lengths"]
        steps: Any = reduce(torch.sym_max, [part.shape[1] for part in joined])
        if output.max_steps:
            steps, lengths = (
                torch.sym_min(steps, output.max_steps),
                lengths.clamp(max=output.max_steps),
            )
        return torch.cat(
            [pad(part, (0, 0, 0, steps - part.shape[1])) for part in joined], 2
        ), lengths
