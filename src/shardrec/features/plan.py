"""The transform from a table of columns to a `Batch`, made to a model's requests."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.config.ledger import View, features_of
from shardrec.errors import suggest
from shardrec.features.base import Columns, Feature, Inputs, NumberFeature, name_of
from shardrec.features.batch import Bags, Batch, Entries
from shardrec.features.feature_types import builders_for
from shardrec.features.indexers import read_words
from shardrec.features.jobs import MAX_STACKED_ROWS, Job, Stack, stacks_of
from shardrec.features.labels import Label
from shardrec.features.screening import faulty_rows
from shardrec.features.targets import TargetColumns
from shardrec.kernels.threads import Sharding
from shardrec.sources import Layout


class Common(NamedTuple):
    """Columns whose values many rows share: row r of a table goes with row `owners[r]` here."""

    table: pa.RecordBatch
    owners: np.ndarray
    locate: Callable[[int], str]


class _Work(NamedTuple):
    jobs: dict[Any, Job]
    """Those of the features, by (method, feature)."""
    stacks: list[Stack]
    """They can do some of the jobs in fewer calls."""


def _in_table(row: int) -> str:
    return f"row {row + 1}"


class FeaturePlan:
    """Builds each feature when it is first asked for, and computes only what was requested."""

    def __init__(
        self,
        root: View,
        layout: Layout,
        vocabularies: Mapping[str, list[str]] | None = None,
        sharding: Sharding | None = None,
    ) -> None:
        self._data: View = root.data_config
        all_grow = root.raw.model_config.HasField("ev_params")
        self._inputs = Inputs(layout.fields, dict(vocabularies or {}), all_grow)
        self._sharding = sharding or Sharding()
        self._builders = builders_for(layout.input_type)
        self.configs: dict[str, View] = {}
        for config in features_of(root):
            # EasyRec keeps the last of several features of one name.
            if earlier := self.configs.get(name_of(config)):
                earlier.dismiss("a later feature has the same name; set feature_name to keep both")
            self.configs[name_of(config)] = config
        self._features: dict[str, Feature] = {}
        self._id_requests: dict[tuple[Feature, str], int] = {}
        self._number_requests: dict[tuple[NumberFeature, ...], int] = {}
        self._entry_count = 0  # Of the whole plan, in one that is restricted.
        self._targets = TargetColumns()

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        return self._inputs.vocabularies

    def words(self, config: View) -> list[str]:
        """Those of a message's `vocab_file`, which then is one of the `vocabularies`."""
        return read_words(config, self._inputs)

    def feature(self, name: str) -> Feature:
        """The feature of that name, which must be in `configs`."""
        if name not in self._features:
            config = self.configs[name]
            self._features[name] = self._builders[config.feature_type](config, self._inputs)
        return self._features[name]

    def dismiss_unused(self) -> None:
        for name in self.configs.keys() - self._features.keys():
            self.configs[name].dismiss("no feature group of the model uses this feature")

    def request_ids(self, feature: Feature, combiner: str = "sum") -> int:
        """Have batches carry a feature's ids, and return their number in `Batch.entries`."""
        self._forget_work()
        return self._id_requests.setdefault((feature, combiner), len(self._id_requests))

    def request_numbers(self, features: Sequence[NumberFeature]) -> int:
        """Have batches carry these features side by side; return their key in `Batch.numbers`."""
        self._forget_work()
        return self._number_requests.setdefault(tuple(features), len(self._number_requests))

    def requests(
        self,
    ) -> tuple[Mapping[tuple[Feature, str], int], Mapping[tuple[NumberFeature, ...], int]]:
        """What `request_ids` and `request_numbers` were asked for, with what they returned."""
        return self._id_requests, self._number_requests

    def request_targets(
        self,
        labels: Mapping[str, int | None],
        keys: Collection[str],
        flags: Collection[tuple[str, str]],
    ) -> None:
        """Have labelled batches carry what a head needs, and the sample weights."""
        weights = self._data.sample_weight
        self._targets = TargetColumns(
            labels=[Label(self._data, self._inputs, *label) for label in labels.items()],
            keys={name: self._column_behind(name) for name in sorted(keys)},
            flags={flag: self._column_behind(flag[0]) for flag in sorted(flags)},
            weights=self._column_behind(weights) if weights else None,
        )

    def restricted(
        self, entries: Collection[int], numbers: Collection[int], columns: Collection[str] = ()
    ) -> "FeaturePlan":
        """A plan for only these requests, and any made of `columns` alone, under the same numbers.

        The other entries of its batches have no rows.
        """

        def is_among(features: Iterable[Feature]) -> bool:
            return all(name in columns for feature in features for name in feature.input_names)

        plan, ids, runs = copy.copy(self), self._id_requests, self._number_requests
        plan._id_requests = {k: i for k, i in ids.items() if i in entries or is_among(k[:1])}
        plan._number_requests = {run: i for run, i in runs.items() if i in numbers or is_among(run)}
        plan._entry_count = max(self._entry_count, len(ids))
        plan._forget_work()
        return plan

    def _column_behind(self, name: str) -> str:
        """EasyRec's settings name a feature here; a plain column does as well."""
        if name in self.configs:
            name = self.configs[name].input_names[0]
        if name not in self._inputs.fields:
            cause = (
                f'A loss, metric or sample_weight needs the column "{name}", which is not here. '
            )
            raise self._data.error(cause + suggest(name, self._inputs.fields), "input_fields")
        return name

    def columns(self, *, labelled: bool) -> list[str]:
        """The input fields that `transform` reads, in declared order."""
        features: list[Feature] = [feature for feature, _ in self._id_requests]
        features += [feature for run in self._number_requests for feature in run]
        used = {name for feature in features for name in feature.input_names}
        if labelled:
            used |= self._targets.names()
        return [name for name in self._inputs.fields if name in used]

    def transform(
        self,
        table: pa.RecordBatch,
        *,
        labelled: bool,
        order: np.ndarray | None = None,
        locate: Callable[[int], str] = _in_table,
        threads: int = 1,
    ) -> Batch:
        """The rows of a typed table, all or those in `order`. `locate` names a row in errors."""
        done = self._computed(self._jobs(labelled), _columns_of(table), order, locate, threads)
        batch = self._assembled(done, len(table) if order is None else len(order))
        return self._targets.added_to(batch, done) if labelled else batch

    def faults(self, table: pa.RecordBatch) -> dict[int, str]:
        """Each labelled row that `transform` would refuse, with the cause."""
        return faulty_rows(self._jobs(labelled=True).values(), _columns_of(table), len(table))

    def transform_beside(
        self, table: pa.RecordBatch, common: Common, locate: Callable[[int], str] = _in_table
    ) -> Batch:
        """Unlabelled rows that lack the common columns. Features of those alone are made once."""
        shared, columns = _columns_of(common.table), _columns_of(table)
        once, each = dict[Any, Job](), dict[Any, Job]()
        for key, job in self._jobs(labelled=False).items():
            (once if columns.keys().isdisjoint(key[1].input_names) else each)[key] = job
        done = self._computed(once, shared, common.owners, common.locate)
        crossed = {name for _, feature in each for name in feature.input_names} - columns.keys()
        columns |= {name: shared[name].take(common.owners) for name in crossed}
        return self._assembled(done | self._computed(each, columns, None, locate), len(table))

    def _computed(
        self,
        jobs: Mapping[Any, Job],
        columns: Columns,
        order: np.ndarray | None,
        locate: Callable[[int], str],
        threads: int = 1,
    ) -> dict[Any, Any]:
        def run(share: Iterable[tuple[Any, Job]]) -> dict[Any, Any]:
            return {key: job.run(columns, order, locate) for key, job in share}

        done, rows = dict[Any, Any](), len(next(iter(columns.values()), ()))
        if rows <= MAX_STACKED_ROWS:
            for stack in self._work.stacks:
                done |= stack.run(columns, order)
        left = [(key, job) for key, job in jobs.items() if key not in done]
        tasks = min(len(left), self._sharding.tasks("transform", rows, len(left)))
        if threads == 1 or tasks <= 1:
            return done | run(left)
        with ThreadPoolExecutor(threads) as pool:
            for share in pool.map(run, [left[task::tasks] for task in range(tasks)]):
                done |= share
        return done

    @cached_property
    def _work(self) -> _Work:
        wanted: list[tuple[str, Feature]] = [("ids", feature) for feature, _ in self._id_requests]
        wanted += [("numbers", feature) for run in self._number_requests for feature in run]
        jobs = {(method, feature): Job.of(feature, method) for method, feature in wanted}
        types = {name: field.type for name, field in self._inputs.fields.items()}
        return _Work(jobs, stacks_of(jobs, types))

    def _forget_work(self) -> None:
        vars(self).pop("_work", None)

    def _jobs(self, labelled: bool) -> Mapping[Any, Job]:
        return self._work.jobs | self._targets.jobs() if labelled else self._work.jobs

    def _assembled(self, done: Mapping[Any, Any], size: int) -> Batch:
        bags = [Bags(np.empty(0, np.int64))] * max(self._entry_count, len(self._id_requests))
        for (feature, combiner), index in self._id_requests.items():
            bags[index] = done["ids", feature].weighted_for(combiner)
        lengths = {
            index: bags[index].lengths()
            for (feature, _), index in self._id_requests.items()
            if feature.is_sequence
        }
        numbers = {
            index: np.concatenate([done["numbers", feature] for feature in run], axis=1)
            for run, index in self._number_requests.items()
        }
        return Batch(size, Entries.pack(bags), lengths, numbers)


def _columns_of(table: pa.RecordBatch) -> dict[str, pa.Array]:
    return dict(zip(table.schema.names, table.columns, strict=True))
