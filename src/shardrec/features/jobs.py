"""The pieces of work that a plan computes, and how few rows are spared a call per feature."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError
from shardrec.features.base import Columns, Feature
from shardrec.features.batch import Bags
from shardrec.features.cells import CellError

# With more rows, joining the columns costs more than the calls that it saves.
MAX_STACKED_ROWS = 2048


class Job(NamedTuple):
    """One array or `Bags` to compute, and what to call it in an error."""

    subject: str
    compute: Callable[[Columns], Any]
    note: str = ""

    @classmethod
    def of(cls, feature: Feature, method: str) -> "Job":
        names = feature.input_names
        note = "" if names == [feature.name] else f"\n  The feature reads {', '.join(names)}."
        return cls(f'feature "{feature.name}"', getattr(feature, method), note)

    def run(self, columns: Columns, order: np.ndarray | None, locate: Callable[[int], str]) -> Any:
        try:
            return _taken(self.compute(columns), order)
        except CellError as error:
            raise DataError(f"{locate(error.row)}: {self.subject}\n  {error}{self.note}") from None


class Stack(NamedTuple):
    """Features of one kind. Their columns, end to end, go through the code of one of them."""

    method: str
    features: Sequence[Feature]

    def run(self, columns: Columns, order: np.ndarray | None) -> dict[Any, Any]:
        """By (method, feature), the results of those features whose columns are here.

        There are none if a cell is faulty or the columns differ in type: each feature's own job
        then deals with that.
        """
        features = [feature for feature in self.features if feature.input_names[0] in columns]
        if len(features) > 1:
            with suppress(CellError, pa.ArrowInvalid):
                parts = self._parts(features, columns, order)
                return {(self.method, f): part for f, part in zip(features, parts, strict=True)}
        return {}

    def _parts(
        self, features: Sequence[Feature], columns: Columns, order: np.ndarray | None
    ) -> Iterable[Any]:
        cells = pa.concat_arrays([columns[feature.input_names[0]] for feature in features])
        count, rows = len(features), len(cells) // len(features)
        joint = features[0].stacked(features, rows)
        result = getattr(joint, self.method)({joint.input_names[0]: cells})
        if order is not None:
            result = _taken(result, (order + rows * np.arange(count)[:, None]).ravel())
            rows = len(order)
        if not isinstance(result, Bags):
            return result.reshape(count, rows, 1)
        ids = result.ids.reshape(count, rows)
        if result.weights is None:
            return map(Bags, ids)
        return map(Bags, ids, [None] * count, result.weights.reshape(count, rows))


def stacks_of(wanted: Iterable[tuple[str, Feature]], types: Mapping[str, Any]) -> list[Stack]:
    alike = defaultdict(list)
    for method, feature in wanted:
        if (kind := feature.kind()) is not None:
            alike[method, type(feature), kind, types[feature.input_names[0]]].append(feature)
    return [Stack(key[0], features) for key, features in alike.items() if len(features) > 1]


def _taken(result: Any, order: np.ndarray | None) -> Any:
    if order is None:
        return result
    return result.take(order) if isinstance(result, Bags) else result.take(order, axis=0)
