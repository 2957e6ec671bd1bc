"""Statistics of a model's input, from a bounded sample of it."""

import base64
import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.config.ledger import Ledger, View
from shardrec.features import cells
from shardrec.features.base import Feature, Inputs, NumberFeature
from shardrec.features.batch import Bags
from shardrec.features.indexers import MAX_BUCKETS
from shardrec.features.jobs import Job
from shardrec.features.labels import Label
from shardrec.features.plan import FeaturePlan
from shardrec.features.screening import faulty_rows
from shardrec.features.statistics import IdStatistics, LabelStatistics, Statistics
from shardrec.features.text import DerivedIds, DerivedNumbers
from shardrec.sources import Field, Layout, Location, open_source
from shardrec.sources.cells import list_offsets
from shardrec.sources.sample import Reservoir, Spread, without
from shardrec.sources.source import no_rows
from shardrec.sources.stream import LiveSource

SAMPLE_ROWS = 8192
_DERIVED = DerivedIds, DerivedNumbers
_MOST_VALUES, _COMMON_VALUES, _QUANTILES = 2 * SAMPLE_ROWS, 32, 50


class Values(NamedTuple):
    fingerprints: np.ndarray
    table_rows: np.ndarray


@dataclass(frozen=True)
class Survey:
    statistics: Statistics
    table: pa.RecordBatch
    """The sampled rows."""
    labels: dict[str, np.ndarray]
    values: dict[str, Values]
    """For each feature in `statistics.ids`."""

    def unseen(self, feature: str, earlier: IdStatistics) -> np.ndarray:
        """For each of a feature's values, whether an earlier sample lacks it."""
        return ~np.isin(self.values[feature].fingerprints, earlier.fingerprints())


def used_features(plan: FeaturePlan) -> dict[str, Feature]:
    """Those that the model reads, in the config's order, and then any that a block derives."""
    ids, runs = plan.requests()
    asked = [*(feature for feature, _ in ids), *(feature for run in runs for feature in run)]
    names = {feature.name for feature in asked if not isinstance(feature, _DERIVED)}
    declared = {name: plan.feature(name) for name in plan.configs if name in names}
    return declared | {it.name: it for it in asked if it.name not in declared}


def survey(
    root: View,
    plan: FeaturePlan,
    layout: Layout,
    location: Location,
    columns: Collection[str],
    *,
    whole: bool = False,
) -> Survey | None:
    """Of these columns and the features made from them. A topic, which has no end, has none.

    Rows that a run would refuse are left out. With `whole`, the sample is drawn from all rows.
    """
    marking = {name: replace(it, default=_mark(it)) for name, it in layout.fields.items()}
    source = open_source(replace(layout, fields=marking), location, columns)
    if isinstance(source, LiveSource):
        return None
    inputs = Inputs(layout.fields, {})
    labels = {n: Label(root.data_config, inputs, n, None) for n in layout.labels if n in columns}
    spread, reservoir = Spread(source, None) if whole else Spread(source), Reservoir(SAMPLE_ROWS)
    rates = _read_through(spread, reservoir, labels, layout)
    if not spread.rows:
        raise no_rows(source.name)

    marked, pieces = reservoir.rows()
    rows = source.joined(_filled(marked, layout))
    in_files, wanted = set(marked.schema.names), set(columns)
    empty = {
        name: _is_empty(marked[name], layout.fields[name])
        if name in in_files
        else _is_default(rows[name], layout.fields[name])
        for name in columns
    }
    # Neighbouring rows are alike, so of a part of the data only the pieces are independent.
    groups = np.arange(len(marked)) if spread.is_whole else pieces
    features = [f for f in used_features(plan).values() if wanted.issuperset(f.input_names)]
    twins = _with_endless_tables(root, layout, features)
    jobs: dict[Any, Any] = {("rows", f.name): f.ids for f in features if f.name in twins}
    jobs |= {("values", name): twin.ids for name, twin in twins.items()}
    jobs |= {("numbers", f.name): f.numbers for f in features if isinstance(f, NumberFeature)}
    jobs |= {("label", name): label.values for name, label in labels.items()}
    done, sound = _computed(jobs, rows)
    ids, values, quantiles = {}, {}, {}
    for feature in features:
        name = feature.name
        filled = np.flatnonzero(~np.all([empty[it][sound] for it in feature.input_names], axis=0))
        if name in twins:
            both = done["values", name].take(filled), done["rows", name].take(filled)
            if summary := _of_ids(*both, groups[sound][filled]):
                ids[name], values[name] = summary
        elif ("numbers", name) in done and len(filled):
            quantiles[name] = _quantiles(done["numbers", name][filled])
    if root.raw.HasField("retrieval"):  # Its users and items are ids, though no feature reads them.
        for name in (it for it in columns if all(it not in f.input_names for f in features)):
            prints = cells.fingerprints(cells.to_text(rows[name])) >> 1
            if summary := _of_ids(bags := Bags(prints.view(np.int64)), bags, groups):
                ids[name], values[name] = summary
    shares = {name: float(flags.mean()) for name, flags in empty.items() if name not in labels}
    statistics = Statistics(
        spread.rows, spread.is_whole, len(marked), rates, shares, ids, quantiles
    )
    return Survey(statistics, rows.take(sound), {n: done["label", n] for n in labels}, values)


def _read_through(
    spread: Spread, reservoir: Reservoir, labels: Mapping[str, Label], layout: Layout
) -> dict[str, LabelStatistics]:
    """Fill the reservoir, and return the labels' statistics over all the rows that went by."""
    jobs, moments = {name: label.values for name, label in labels.items()}, []
    for table in spread:
        found, _ = _computed(jobs, _filled(table.select(list(labels)), layout))
        moments.append({name: _moments(values) for name, values in found.items()})
        reservoir.add(table)
    return {
        name: _of_label(np.array(parts), spread.is_whole)
        for name in labels
        if (parts := [piece[name] for piece in moments if piece[name]])
    }


def _quantiles(numbers: np.ndarray) -> list[float]:
    places = (np.arange(_QUANTILES) + 0.5) * numbers.size / _QUANTILES
    return np.sort(numbers, axis=None)[places.astype(int)].tolist()


def _mark(field: Field) -> Any:
    """A default by which an empty cell can be told from a full one. A bool has none to spare."""
    if pa.types.is_integer(field.type):
        return 1 - 2 ** (field.type.bit_width - 1)
    if pa.types.is_floating(field.type):
        return float("nan")
    return "" if field.type == pa.string() else field.default


def _is_empty(column: pa.Array, field: Field) -> np.ndarray:
    if pa.types.is_list(column.type):
        return np.diff(list_offsets(column)) == 0
    if column.type == pa.string():
        return cells.is_empty(column)
    if column.type == pa.bool_():
        return np.zeros(len(column), bool)
    numbers = column.to_numpy()
    return np.isnan(numbers) if numbers.dtype.kind == "f" else numbers == _mark(field)


def _is_default(column: pa.Array, field: Field) -> np.ndarray:
    """A side table has its defaults in place already, for empty cells and for missing keys."""
    if pa.types.is_list(column.type):
        return _is_empty(column, field)
    return pc.equal(column, field.filler).to_numpy(zero_copy_only=False)


def _filled(table: pa.RecordBatch, layout: Layout) -> pa.RecordBatch:
    """With the declared defaults in place of the marks."""

    def filled(column: pa.Array, field: Field) -> pa.Array:
        if pa.types.is_list(column.type):
            return pa.ListArray.from_arrays(list_offsets(column), filled(column.flatten(), field))
        if field.default == _mark(field) or not (empty := _is_empty(column, field)).any():
            return column
        return pc.if_else(empty, field.filler, column)

    return pa.record_batch({n: filled(table[n], layout.fields[n]) for n in table.schema.names})


def _computed(
    jobs: Mapping[Any, Callable[[Any], Any]], table: pa.RecordBatch
) -> tuple[dict[Any, Any], np.ndarray]:
    """Each job's result for the rows that no job refuses, and those rows."""
    rows = np.arange(len(table))
    try:
        return {key: job(table) for key, job in jobs.items()}, rows
    except cells.CellError:
        faults = list(faulty_rows([Job("", job) for job in jobs.values()], table, len(table)))
    table = without(table, faults)
    return {key: job(table) for key, job in jobs.items()}, np.delete(rows, faults)


def _with_endless_tables(root: View, layout: Layout, features: list[Feature]) -> dict[str, Feature]:
    """Copies of the features that have ids, in which each value gets an id of its own."""
    plan, twins = FeaturePlan(Ledger(copy.deepcopy(root.raw)).root, layout), {}
    for feature in (it for it in features if not isinstance(it, _DERIVED)):
        config = plan.configs[feature.name].raw
        has_buckets = feature.is_sequence and config.sub_feature_type == config.RawFeature
        if not (isinstance(feature, NumberFeature) or has_buckets):
            config.hash_bucket_size = MAX_BUCKETS
            config.precision = config.precision if config.precision >= 0 else 0
            twins[feature.name] = plan.feature(feature.name)
    return twins


def _of_ids(values: Bags, rows: Bags, groups: np.ndarray) -> tuple[IdStatistics, Values] | None:
    if values.offsets is not None:
        groups = groups.repeat(np.diff(values.offsets))
    # A whole number of -1 has no table row.
    kept = np.flatnonzero((values.ids >= 0) & (rows.ids >= 0))[:_MOST_VALUES]
    if not len(kept):
        return None
    prints, groups = values.ids[kept].astype("<u4"), groups[kept]
    pairs = np.sort(prints.astype(np.uint64) << 32 | groups.astype(np.uint64))
    starts = _starts(pairs >> 32)
    known, counts = (pairs[starts] >> 32).astype("<u4"), np.diff(starts, append=len(pairs))
    # As Good and Turing found, values met only once foretell the share of new ones.
    in_one_group = pairs[starts] == pairs[starts + counts - 1]
    common = np.argsort(-counts)[:_COMMON_VALUES]
    last = kept[-1] + 1
    return IdStatistics(
        rows=int(last if values.offsets is None else np.searchsorted(values.offsets, last)),
        distinct=len(known),
        table_rows=len(_starts(np.sort(rows.ids[kept]))),
        novelty=float(counts[in_one_group].sum() / len(kept)),
        common={str(known[at]): round(float(counts[at] / len(kept)), 4) for at in common},
        known=base64.b64encode(known.tobytes()).decode(),
    ), Values(prints, rows.ids[kept])


def _starts(ascending: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], ascending[1:] != ascending[:-1]]))


def _moments(values: np.ndarray) -> tuple[float, ...]:
    if not values.size:
        return ()
    return (
        values.size,
        values.mean(dtype=float),
        values.var(dtype=float),
        values.min(),
        values.max(),
    )


def _of_label(pieces: np.ndarray, is_whole: bool) -> LabelStatistics:
    counts, means, variances, least, most = pieces.T
    mean = np.average(means, weights=counts)
    between = np.average((means - mean) ** 2, weights=counts)
    variance = np.average(variances, weights=counts) + between
    error = max(variance / counts.sum(), 0 if is_whole else between / len(pieces)) ** 0.5
    return LabelStatistics(*map(float, (mean, variance**0.5, error, least.min(), most.max())))
