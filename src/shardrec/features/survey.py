"""Statistics of a model's input, from a bounded sample of it."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.config.ledger import Ledger, View
from shardrec.features import cells, summaries
from shardrec.features.base import Feature, Inputs, NumberFeature
from shardrec.features.batch import Bags
from shardrec.features.empty_cells import empty_cells, marking, unmarked
from shardrec.features.indexers import MAX_BUCKETS
from shardrec.features.jobs import Job
from shardrec.features.labels import Label
from shardrec.features.plan import FeaturePlan
from shardrec.features.screening import faulty_rows
from shardrec.features.statistics import IdStatistics, LabelStatistics, Statistics
from shardrec.features.text import DerivedIds, DerivedNumbers
from shardrec.sources import Layout, Location, open_source
from shardrec.sources.sample import Reservoir, Spread, without
from shardrec.sources.source import no_rows
from shardrec.sources.stream import LiveSource

SAMPLE_ROWS = 8192
_DERIVED = DerivedIds, DerivedNumbers


@dataclass(frozen=True)
class Survey:
    statistics: Statistics
    table: pa.RecordBatch
    """The sampled rows."""
    labels: dict[str, np.ndarray]
    values: dict[str, summaries.Values]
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
    source = open_source(marking(layout), location, columns)
    if isinstance(source, LiveSource):
        return None
    inputs = Inputs(layout.fields, {})
    labels = {n: Label(root.data_config, inputs, n, None) for n in layout.labels if n in columns}
    spread, reservoir = Spread(source, None) if whole else Spread(source), Reservoir(SAMPLE_ROWS)
    rates = _read_through(spread, reservoir, labels, layout)
    if not spread.rows:
        raise no_rows(source.name)

    marked, pieces = reservoir.rows()
    rows = source.joined(unmarked(marked, layout))
    empty = empty_cells(marked, rows, layout, columns)
    # Neighbouring rows are alike, so of a part of the data only the pieces are independent.
    groups = np.arange(len(marked)) if spread.is_whole else pieces
    features = [f for f in used_features(plan).values() if empty.keys() >= set(f.input_names)]
    twins = _with_endless_tables(root, layout, features)
    done, sound = _computed(_jobs(features, twins, labels), rows)

    of_ids, quantiles = {}, {}
    for feature in features:
        name = feature.name
        filled = np.flatnonzero(~np.all([empty[it][sound] for it in feature.input_names], axis=0))
        if name in twins:
            both = done["values", name].take(filled), done["rows", name].take(filled)
            of_ids[name] = summaries.of_ids(*both, groups[sound][filled])
        elif ("numbers", name) in done and len(filled):
            quantiles[name] = summaries.of_numbers(done["numbers", name][filled])
    if root.raw.HasField("retrieval"):  # Its users and items are ids, though no feature reads them.
        for name in (it for it in columns if all(it not in f.input_names for f in features)):
            bags = Bags((cells.fingerprints(cells.to_text(rows[name])) >> 1).view(np.int64))
            of_ids[name] = summaries.of_ids(bags, bags, groups)

    ids = {name: summary[0] for name, summary in of_ids.items() if summary}
    values = {name: summary[1] for name, summary in of_ids.items() if summary}
    shares = {name: float(flags.mean()) for name, flags in empty.items() if name not in labels}
    statistics = Statistics(
        spread.rows, spread.is_whole, len(marked), rates, shares, ids, quantiles
    )
    return Survey(statistics, rows.take(sound), {n: done["label", n] for n in labels}, values)


def _jobs(
    features: list[Feature], twins: Mapping[str, Feature], labels: Mapping[str, Label]
) -> dict[Any, Callable[[Any], Any]]:
    jobs: dict[Any, Any] = {("rows", f.name): f.ids for f in features if f.name in twins}
    jobs |= {("values", name): twin.ids for name, twin in twins.items()}
    jobs |= {("numbers", f.name): f.numbers for f in features if isinstance(f, NumberFeature)}
    return jobs | {("label", name): label.values for name, label in labels.items()}


def _read_through(
    spread: Spread, reservoir: Reservoir, labels: Mapping[str, Label], layout: Layout
) -> dict[str, LabelStatistics]:
    """Fill the reservoir, and return the labels' statistics over all the rows that went by."""
    jobs, moments = {name: label.values for name, label in labels.items()}, []
    for table in spread:
        found, _ = _computed(jobs, unmarked(table.select(list(labels)), layout))
        moments.append({name: summaries.moments(values) for name, values in found.items()})
        reservoir.add(table)
    return {
        name: summaries.of_label(np.array(parts), spread.is_whole)
        for name in labels
        if (parts := [piece[name] for piece in moments if piece[name]])
    }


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
