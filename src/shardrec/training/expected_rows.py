"""How many rows each table will come to have, judged from a sample of the data."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.embedding.growth import SWEEPS_PER_LIFE
from shardrec.embedding.spec import Growth, Table
from shardrec.errors import InputError
from shardrec.features.id import IdFeature
from shardrec.features.indexers import MAX_BUCKETS
from shardrec.models.model import Model
from shardrec.sources import open_source
from shardrec.sources.sample import Spread
from shardrec.sources.source import Source
from shardrec.training.settings import Settings

_MAX_SAMPLED_IDS = 1 << 24


class Expected(NamedTuple):
    least: float
    likely: float
    waiting: float = 0
    """Ids that are likely to be counted, and not yet admitted."""


def distinct_ids(counts: np.ndarray, factor: float) -> tuple[float, float]:
    """At least and likely, in `factor` times the rows of a sample whose ids had these counts.

    The least takes the unseen ids to be as few as Chao's bound allows, and equally common. The
    likely number follows Heaps' law, at the rate at which the sample still met new ids.
    """
    if factor <= 1:
        seen = float((1 - (1 - factor) ** counts).sum())
        return seen, seen
    once, twice = float((counts == 1).sum()), float((counts == 2).sum())
    if once < 2:
        return len(counts), len(counts)
    unseen = once * (once - 1) / (2 * (twice + 1))
    least = len(counts) + unseen * -math.expm1(-(factor - 1) * once / unseen)
    return least, max(least, len(counts) * factor ** (once / len(counts)))


def _expected(table: Table, ids: np.ndarray, factor: float) -> Expected:
    counts = np.unique(ids[ids >= 0], return_counts=True)[1]
    least, likely = distinct_ids(counts, factor)
    seen = likely
    if table.growth and table.growth.filters:
        times = table.growth.filter_freq
        least = float((counts * min(factor, 1) >= times).sum())
        # An id that is seen k times in all the rows has fair odds to be in a k-th of them.
        likely = max(least, distinct_ids(counts, factor / times)[1])
    return Expected(*(min(n, table.buckets) for n in (least, likely, max(seen - likely, 0))))


def _entries(model: Model) -> dict[Table, set[int]]:
    entries = defaultdict[Table, set[int]](set)
    for column in (column for output in model.tables.outputs for column in output.columns):
        entries[column.table].add(column.entries)
    return entries


def _samples_kept(table: Table, settings: Settings, ranks: int) -> float:
    """The most samples whose ids the table holds at one time."""
    life = (table.growth or Growth()).steps_to_live * (1 + 1 / SWEEPS_PER_LIFE)
    return min(settings.max_steps or math.inf, life or math.inf) * settings.batch_size * ranks


def most_rows(model: Model, settings: Settings, ranks: int) -> dict[Table, Expected]:
    """Without reading any data. A list may be of any length, so only its table bounds it."""
    is_single = {
        number: isinstance(feature, IdFeature)
        for (feature, _), number in model.plan.requests()[0].items()
    }
    most = {}
    for table, numbers in _entries(model).items():
        each = len(numbers) if all(is_single[number] for number in numbers) else math.inf
        rows = min(each * _samples_kept(table, settings, ranks), table.buckets)
        most[table] = Expected(0, math.inf if rows == MAX_BUCKETS else rows)
    return most


def _sampled_input(
    model: Model, settings: Settings
) -> tuple[Source, Callable[[pa.RecordBatch], pa.RecordBatch]]:
    """The training input, and what gives its rows the columns that the files lack."""
    columns, joins, task = model.plan.columns(labelled=False), model.layout.joins, settings.task
    history = model.root.raw.data_config.history.input_name
    if not (task and history):
        source = open_source(model.layout, settings.train_path, columns)
        return source, source.joined
    made = [name for name in columns if history in joins.with_keys([name])]
    given = [name for name in columns if name not in (*made, task.item)]
    source = open_source(model.layout, settings.train_path, [task.item, *given])

    def with_history(rows: pa.RecordBatch) -> pa.RecordBatch:
        """Histories hold the items of other rows, so a row's own item stands for its history."""
        items = rows[task.item].cast(pa.string())
        return joins.filled(source.joined(rows).append_column(history, items), made)

    return source, with_history


def expected_rows(model: Model, settings: Settings, ranks: int) -> dict[Table, Expected] | None:
    """For the whole run. None where no sample can tell: a topic, or data with a fault."""
    if settings.order.is_endless or not settings.train_path:
        return None
    entries = _entries(model)
    parts, sampled = {number: list[np.ndarray]() for own in entries.values() for number in own}, 0
    try:
        source, complete = _sampled_input(model, settings)
        for rows in (spread := Spread(source)):
            if sum(len(ids) for own in parts.values() for ids in own) < _MAX_SAMPLED_IDS:
                batch = model.plan.transform(complete(rows), labelled=False)
                sampled += batch.size
                for number, own in parts.items():
                    own.append(batch.entries.bags(number).ids.copy())
    except InputError:  # The run itself names the fault, and its line.
        return None
    if not sampled:
        return None

    expected = {}
    for table, numbers in entries.items():
        # Histories and negatives reach past the rows that are trained on, and some are held out.
        kept = math.inf if settings.task else _samples_kept(table, settings, ranks)
        ids = np.concat([ids for number in numbers for ids in parts[number]])
        rows_in_all = _expected(table, ids, min(spread.rows, kept) / sampled)
        expected[table] = rows_in_all._replace(least=0) if settings.task else rows_in_all
    return expected
