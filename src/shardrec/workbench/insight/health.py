"""Faults in how a model's features meet its data."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, field

import numpy as np
import pyarrow as pa

from shardrec.errors import ShardrecError
from shardrec.features import Feature, cells
from shardrec.features.statistics import Statistics, quantile_drift
from shardrec.features.survey import Survey
from shardrec.sources.cells import as_text
from shardrec.training.statistics import survey_of
from shardrec.workbench.drafting.leaks import explained_share, leak_limits
from shardrec.workbench.insight.against import Change, DataLimits, beyond_chance, changes
from shardrec.workbench.insight.subject import Subject

MOST_COLLISIONS, MOST_DRIFT = 0.3, 0.25
TITLES = "empty in train", "empty in eval", "distinct", "buckets", "collisions", "unseen", "drift"


@dataclass(frozen=True)
class Finding:
    kind: str
    name: str
    """Of the feature, column or task."""
    text: str
    advice: str

    def __str__(self) -> str:
        return f"{self.text}\n  {self.advice}"


@dataclass
class FeatureHealth:
    """None stands for a figure that does not apply, or whose data is not there."""

    name: str
    empty_in_train: float | None = None
    empty_in_eval: float | None = None
    distinct: int | None = None
    """Values in the training data; an estimate if that is larger than its sample."""
    buckets: int | None = None
    collisions: float | None = None
    """The share of distinct values that are left without a table row of their own."""
    unseen: float | None = None
    """The share of the evaluation's values that training never met."""
    drift: float | None = None

    def shown(self) -> list[str]:
        """Under the `TITLES`."""
        return [
            "" if it is None else format(it, "," if isinstance(it, int) else ".1%")
            for it in astuple(self)[1:]
        ]


@dataclass
class Health:
    features: list[FeatureHealth]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be looked at."""


def health_of(subject: Subject) -> Health:
    health = Health([FeatureHealth(name) for name in subject.features])
    evaluation = _surveyed(subject, "eval", health.notes)
    training = _surveyed(subject, "train", health.notes)
    before = subject.statistics or (training and training.statistics)
    tables = _Tables(subject)
    for own in health.features:
        feature = subject.features[own.name]
        if before:
            own.empty_in_train = _empty_share(feature, before)
            health.findings += _crowding(own, feature, before, tables)
        if evaluation:
            own.empty_in_eval = _empty_share(feature, evaluation.statistics)
        if before and evaluation:
            _compare(own, before, evaluation, tables)
    if sample := training or evaluation:
        health.findings[:0] = _leaks(subject, sample)
    if before and evaluation:
        health.findings += _shifts(subject, health.features, before, evaluation)
    return health


def _surveyed(subject: Subject, role: str, notes: list[str]) -> Survey | None:
    location = subject.eval_path if role == "eval" else subject.train_path
    data = "evaluation data" if role == "eval" else "training data"
    try:
        if found := survey_of(subject.model, location) if location else None:
            return found
        notes.append(f"There are no files of {data} to look at.")
    except ShardrecError as error:
        if role == "eval" and subject.was_given_rows:
            raise
        notes.append(f"The {data} could not be read. {error}")
    return None


def _empty_share(feature: Feature, statistics: Statistics) -> float | None:
    shares = [statistics.empty[name] for name in feature.input_names if name in statistics.empty]
    return max(shares, default=None)


class _Tables:
    """A row exists once it is updated, so the tables know what a sample cannot."""

    def __init__(self, subject: Subject) -> None:
        self._tables = tables = subject.model.tables
        asked = subject.model.plan.requests()[0].items()
        # A backbone's embedding_layer shifts a feature's ids, and that is another feature.
        names = {at: it.name for (it, _), at in asked if it is subject.features[it.name]}
        columns = [column for output in tables.outputs for column in output.columns]
        self._of = {names[it.entries]: it.table.name for it in columns if it.entries in names}
        self._homes = {t.name: (it, at) for it in tables.stores for at, t in enumerate(it.tables)}
        self._used = Counter[str]()
        for store in tables.stores:
            for table, count in zip(store.tables, np.bincount(store.contents()[0]), strict=False):
                self._used[table.name] = int(count)

    def rows_in_use(self, feature: str) -> int:
        return self._used[self._of.get(feature, "")]

    def lacks(self, feature: str, ids: np.ndarray) -> np.ndarray:
        if feature not in self._of:
            return np.ones(len(ids), bool)
        store, index = self._homes[self._of[feature]]
        return store.read(np.full(len(ids), index, np.int32), ids, self._tables.step)[0] < 0


def _crowding(
    own: FeatureHealth, feature: Feature, before: Statistics, tables: _Tables
) -> Iterator[Finding]:
    if not (ids := before.ids.get(own.name)):
        return
    buckets, is_hashed = feature.buckets, bool(feature.config.raw.hash_bucket_size)
    own.distinct, own.buckets = ids.distinct, buckets
    own.collisions = 1 - ids.table_rows / ids.distinct
    if is_hashed and ids.rows < before.rows:
        # Linear counting (Whang et al., 1990), up to the most that the sample allows.
        counted = -buckets * math.log1p(-min(tables.rows_in_use(own.name) / buckets, 1 - 1e-9))
        most = ids.distinct + ids.novelty * (before.rows - ids.rows)
        if (estimate := round(min(counted, most))) > ids.distinct:
            own.distinct = estimate
            own.collisions = 1 + buckets * math.expm1(-estimate / buckets) / estimate
    if own.collisions > MOST_COLLISIONS:
        about = "about " * (own.distinct > ids.distinct)
        yield Finding(
            "collisions",
            own.name,
            f'The table of "{own.name}" is too small: {about}{own.distinct:,} values go into'
            f" {buckets:,} rows, and {own.collisions:.0%} of them get none of their own.",
            f"Set hash_bucket_size: {10 ** math.ceil(math.log10(20 * own.distinct))}. Only rows"
            " in use take memory."
            if is_hashed
            else "Values outside its vocabulary or num_buckets share row 0. Widen that, or hash.",
        )


def _compare(own: FeatureHealth, before: Statistics, evaluation: Survey, tables: _Tables) -> None:
    name, now = own.name, evaluation.statistics
    if name in before.ids and name in now.ids:
        unseen = evaluation.unseen(name, before.ids[name])
        if before.ids[name].rows < before.rows:
            unseen &= tables.lacks(name, evaluation.values[name].table_rows)
        own.unseen, own.drift = float(unseen.mean()), before.ids[name].drift(now.ids[name])
    elif name in before.quantiles and name in now.quantiles:
        own.drift = quantile_drift(before.quantiles[name], now.quantiles[name])


def _shifts(
    subject: Subject, features: list[FeatureHealth], before: Statistics, evaluation: Survey
) -> Iterator[Finding]:
    found = changes(before, evaluation, DataLimits(max_row_factor=math.inf))
    past = [change for change in found if change.limit]
    yield from map(_finding_of, past)
    named, now = {change.name for change in past}, evaluation.statistics
    for own in features:
        is_named = not named.isdisjoint([own.name, *subject.features[own.name].input_names])
        if own.drift and own.drift > MOST_DRIFT and not is_named:
            ends = 0.5 - own.drift / 2, 0.5 + own.drift / 2
            if beyond_chance(ends[0], before.sampled, ends[1], now.sampled):
                yield Finding(
                    "drift",
                    own.name,
                    f'The feature "{own.name}" drifts: {own.drift:.0%} of rows have moved to other'
                    " values between training and evaluation.",
                    "Check its unit and its source. If it grows with time, leave it out.",
                )


def _finding_of(change: Change) -> Finding:
    name, before, now = change.name, change.before, change.now
    text, advice = {
        "label": (
            f'The label "{name}" has a mean of {now:.3g} in evaluation, but {before:.3g} in'
            " training.",
            "Unless the training rows are downsampled, check how each file was labelled.",
        ),
        "empty": (
            f'The column "{name}" is empty in {now:.0%} of evaluation rows, but in {before:.0%} of'
            " training rows.",
            "Check the job that fills it. If it is unknown at the time of scoring, leave it out.",
        ),
        "unseen": (
            f'The feature "{name}" has too many unseen ids: {now:.0%} of its evaluation values are'
            f" new to a sample of training rows, where {before:.0%} is usual.",
            "Check that both files spell its values alike.",
        ),
    }[change.measure]
    return Finding(change.measure, name, text, advice)


def _leaks(subject: Subject, sample: Survey) -> Iterator[Finding]:
    table, classes = sample.table, subject.model.network.head.needs.labels
    read = {name for feature in subject.features.values() for name in feature.input_names}
    for name in (it for it in table.schema.names if it in read):
        if pa.types.is_list((column := table[name]).type):
            continue
        text, numbers = as_text(column), None
        with suppress(cells.CellError):
            numbers = cells.to_floats(column, np.float64)
        for label, values in sample.labels.items():
            count = classes.get(label) or 2 * bool(np.isin(values, (0, 1)).all())
            share = explained_share(text, numbers, values, count) if values.ndim == 1 else 0
            if share >= leak_limits(count)[1]:
                yield Finding(
                    "leak",
                    name,
                    f'The column "{name}" may leak the label: alone it explains {share:.0%} of'
                    f' "{label}".',
                    "If it is not known before the label is, the metrics are too good to be true."
                    " Remove its features.",
                )
