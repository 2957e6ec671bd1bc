"""Several requests scored in one pass, on the road that `Predictor.predict` takes."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from shardrec.artifacts.inputs import scoring_columns
from shardrec.errors import DataError, InputError, suggest
from shardrec.features import Batch, FeaturePlan
from shardrec.features.plan import Common
from shardrec.heads.base import Text
from shardrec.layers.extras import collecting_extras
from shardrec.layers.towers import Encoded
from shardrec.models.backbone.program import Program
from shardrec.models.backbone.raw_inputs import RawReader
from shardrec.models.matching.towers import TwoTowers
from shardrec.models.readers import StepsReader
from shardrec.retrieval.wals import is_wals
from shardrec.serving.columns import text_column
from shardrec.serving.predictor import DEFAULT_BATCH_SIZE, Predictor
from shardrec.serving.retrieving import score_pairs
from shardrec.sources import Field, conform
from shardrec.sources.json_rows import JsonRows
from shardrec.sources.side_tables.joins import Joins

# A small body can stand for a great deal of work, since both of these grow with its rows.
MAX_REPEATED_BYTES = 64 << 20
MAX_PADDED_STEPS = 4 << 20

Columns = Mapping[str, Sequence[Any]]
Outputs = dict[str, list[Any]]


class TooLargeError(InputError):
    """A request is past a limit, and would pass if it were cut into smaller ones."""


class Query(NamedTuple):
    """One request, typed. `common` has one row, and the columns that `rows` lacks."""

    rows: pa.RecordBatch
    common: pa.RecordBatch | None
    outputs: tuple[str, ...]
    locate: Callable[[int], str]

    def fits(self, other: "Query") -> bool:
        """Whether the two can share a pass."""
        return self._form() == other._form()

    def _form(self) -> tuple[Any, ...]:
        common = () if self.common is None else (self.common.schema,)
        return self.outputs, self.rows.schema, *common


def _in_common(_: int) -> str:
    return "common"


class Scorer:
    """A predictor's weights as they are now, made ready and warmed."""

    def __init__(self, predictor: Predictor, joins: Joins | None = None) -> None:
        """`joins` take the place of the model's own side tables."""
        self.predictor, self.version, self.step = predictor, predictor.version, predictor.step
        self.input_names = predictor.input_names
        self._model = model = predictor._model
        network, self._joins = model.network, joins or model.layout.joins
        self.optional_names = [n for n in scoring_columns(model) if n in self._joins.fields]
        """Those that side tables fill, unless a request does."""
        fields = [model.layout.fields[name] for name in self.input_names]
        self.json_rows = lru_cache(64)(partial(_json_rows, fields, self.optional_names))
        """A reader of rows, for the names of the fields that a request has in common."""
        self.json_rows(()).read(
            json.dumps([dict.fromkeys(self.input_names)], ensure_ascii=False).encode()
        )
        kinds = set(map(type, network.modules()))
        self.can_share = not (Program in kinds and kinds & {StepsReader, RawReader})
        """Whether requests may share a pass. As in EasyRec, a backbone's blocks see sequences and
        text padded to the batch's longest, and some let that padding into the score."""
        is_pair = isinstance(network, TwoTowers)
        self._towers = [model.part([tower]) for tower in network.readers] if is_pair else []
        if predictor.can_recommend:
            predictor.recommend(self.example_user)
        try:
            sample = self._sample(predictor.example_rows)
        except InputError:  # A row of defaults need not be one that the features take.
            sample = self._sample([])
        self.output_types: dict[str, tuple[str, tuple[int, ...]]] = {
            name: (values.dtype.name, values.shape[1:]) for name, values in sorted(sample.items())
        }
        """Each output's NumPy type, "object" for text, and its shape in one row."""

    @property
    def example_user(self) -> str | int:
        return self.predictor._recommender.catalogue.users.ids[0].as_py()

    def _sample(self, rows: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        table = conform(self._model.layout, rows, scoring_columns(self._model))
        return self._outputs(table, None, None, str)

    def query(
        self,
        rows: pa.RecordBatch,
        common: Mapping[str, Any],
        outputs: Sequence[str] | None,
        locate: Callable[[int], str],
    ) -> Query:
        """From rows of some of the `input_names`, and one value for each of the others."""
        for name in outputs or ():
            if name not in self.output_types:
                cause = f'The model has no output "{name[:60]}".'
                raise InputError(f"{cause} {suggest(name[:60], self.output_types)}")
        shared, count = None, len(rows)
        if common:
            shared = self.typed({name: [value] for name, value in common.items()}, _in_common)
            if shared.get_total_buffer_size() * count > MAX_REPEATED_BYTES:
                raise TooLargeError(
                    f"Repeated for {count:,} rows, common is over {MAX_REPEATED_BYTES:,} bytes. "
                    "Send fewer rows at a time."
                )
        if self.optional_names:
            rows, shared = self._with_side_tables(rows, shared)
        return Query(rows, shared, tuple(dict.fromkeys(outputs or self.output_types)), locate)

    def _with_side_tables(
        self, rows: pa.RecordBatch, common: pa.RecordBatch | None
    ) -> tuple[pa.RecordBatch, pa.RecordBatch | None]:
        """What is joined by a common key is common too, unless some row has its own value."""
        joins, wanted = self._joins, self.optional_names
        if common is None:
            return joins.filled(rows, wanted), None
        if joins.fields.keys().isdisjoint(rows.schema.names):
            common = joins.filled(common, wanted)
            return joins.without(common.schema.names).filled(rows, wanted), common
        for name in common.schema.names:
            rows = rows.append_column(name, common[name].take(np.zeros(len(rows), np.int64)))
        return joins.filled(rows, wanted), None

    def typed(self, columns: Columns, locate: Callable[[int], str]) -> pa.RecordBatch:
        try:
            return conform(self._model.layout.in_requests, columns, columns, locate)
        except DataError:
            _refuse_nesting(columns, locate)
            raise

    def score(self, queries: Sequence[Query]) -> list[Outputs]:
        """For queries that fit one another. An error names the right row if there is one query."""
        first, counts = queries[0], [len(query.rows) for query in queries]
        rows, common = _joined([query.rows for query in queries]), None
        if first.common is not None:
            owners = np.arange(len(queries)).repeat(counts)
            common = Common(_joined([query.common for query in queries]), owners, _in_common)
        outputs = self._outputs(rows, common, first.outputs, first.locate)
        return [
            {name: values[start:stop].tolist() for name, values in outputs.items()}
            for start, stop in pairwise(accumulate(counts, initial=0))
        ]

    @torch.inference_mode()
    def _outputs(
        self,
        rows: pa.RecordBatch,
        common: Common | None,
        names: Sequence[str] | None,
        locate: Callable[[int], str],
    ) -> dict[str, np.ndarray]:
        def column(name: str) -> pa.Array:
            if common is None or name in rows.schema.names:
                return rows[name]
            return common.table[name].take(common.owners)

        if is_wals(self.predictor.config):  # It has no network, and scores from its catalogue.
            pairs = pa.record_batch({name: column(name) for name in self.input_names})
            scores = score_pairs(self.predictor._recommender, pairs)
            return {name: _array(scores[name]) for name in names or scores}
        echoes = self._model.network.head.echoes
        parts = [
            {name: _array(made[name]) for name in names or made if name not in echoes}
            for made in self._passes(rows, common, locate)
        ]
        outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return outputs | {n: _array(column(echoes[n])) for n in names or echoes if n in echoes}

    def _passes(
        self, rows: pa.RecordBatch, common: Common | None, locate: Callable[[int], str]
    ) -> Iterator[dict[str, Tensor | Text]]:
        model, head = self._model, self._model.network.head
        if not (common and self._towers and self._is_one_user(common)):
            for _, batch in _slices(_transformed(model.plan, rows, common, locate)):
                result = model.forward(batch)
                yield {**model.outputs(result), **model.texts(result)}
            return
        user_tower, item_tower = self._towers
        with collecting_extras() as of_users:
            (users,) = user_tower.read(
                _transformed(user_tower.plan, common.table, None, _in_common)
            )
        for start, batch in _slices(_transformed(item_tower.plan, rows, common, locate)):
            owners = torch.from_numpy(common.owners[start : start + batch.size])
            user = Encoded._make(None if part is None else part[owners] for part in users)
            with collecting_extras() as extras:
                raw = model.network.body(user, *item_tower.read(batch))
            repeated = {name: values[owners] for name, values in of_users.outputs.items()}
            yield {**head.outputs(raw), **repeated, **extras.outputs, **head.texts(raw)}

    def _is_one_user(self, common: Common) -> bool:
        return set(self._towers[0].columns) <= set(common.table.schema.names)


def _json_rows(
    fields: Sequence[Field], optional: Sequence[str], common: tuple[str, ...]
) -> JsonRows:
    return JsonRows([field for field in fields if field.name not in common], [*common, *optional])


def _joined(tables: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    return tables[0] if len(tables) == 1 else pa.concat_batches(tables)


def _transformed(
    plan: FeaturePlan, rows: pa.RecordBatch, common: Common | None, locate: Callable[[int], str]
) -> Batch:
    if common is None:
        batch = plan.transform(rows, labelled=False, locate=locate)
    else:
        batch = plan.transform_beside(rows, common, locate)
    longest = max((int(own.max(initial=0)) for own in batch.lengths.values()), default=0)
    if longest * min(batch.size, DEFAULT_BATCH_SIZE) > MAX_PADDED_STEPS:
        raise TooLargeError(
            f"Padded to a sequence of {longest:,} steps, these rows have over "
            f"{MAX_PADDED_STEPS:,}. Shorten it, or send fewer rows at a time."
        )
    return batch


def _slices(batch: Batch) -> Iterator[tuple[int, Batch]]:
    for start in range(0, max(batch.size, 1), DEFAULT_BATCH_SIZE):
        yield start, batch.slice(start, start + DEFAULT_BATCH_SIZE)


def _array(output: Tensor | Text | pa.Array) -> np.ndarray:
    if isinstance(output, Tensor):
        return output.numpy()
    column = text_column(output) if isinstance(output, Text) else output
    if pa.types.is_list(column.type):
        return np.fromiter(column.to_pylist(), object)
    return column.to_numpy(zero_copy_only=False)


def _refuse_nesting(columns: Columns, locate: Callable[[int], str]) -> None:
    """`conform` blames a whole column for its type, where a request's sender needs the row."""
    for name, values in columns.items():
        for row, value in enumerate(values):
            items = value if isinstance(value, list) else [value]
            if any(isinstance(item, list | dict) for item in items):
                cause = "a value is text, a number, true, false, null or a flat list of them"
                raise DataError(f"{locate(row)}: field {name}: {cause}.")
