"""The rows that a ranker trains on: each event with the items before it, and negatives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from shardrec.retrieval.draws import AliasTable
from shardrec.retrieval.histories import Spans, id_lists
from shardrec.retrieval.ids import Lists, Vocabulary

NEGATIVES = 4
_EVENTS_AT_ONCE = 20_000
_CANDIDATES = 200
_HALF_LIFE = 0.25  # As a share of the events.


@dataclass(frozen=True)
class Names:
    """Of the columns."""

    user: str
    item: str
    time: str
    recent: str
    chosen: str
    weight: str


@dataclass(frozen=True)
class Events:
    names: Names
    users: pa.Array
    items: pa.Array
    times: np.ndarray
    labels: Mapping[str, np.ndarray]
    """With none, every event is a positive. Otherwise the first says which are."""

    @cached_property
    def is_positive(self) -> np.ndarray:
        return next(iter(self.labels.values()), np.ones(len(self.times))) > 0

    @cached_property
    def catalogue(self) -> Vocabulary:
        return Vocabulary.of(self.items)

    @cached_property
    def item_numbers(self) -> np.ndarray:
        return self.catalogue.numbers(self.items)

    @cached_property
    def user_numbers(self) -> np.ndarray:
        return Vocabulary.of(self.users).numbers(self.users).astype(np.int64)

    def pairs(self, events: np.ndarray, items: np.ndarray) -> np.ndarray:
        """One number for each event's user with an item."""
        return self.user_numbers[events] << 32 | items


def ranker_rows(events: Events, wanted: np.ndarray, max_len: int) -> Iterator[pa.RecordBatch]:
    """For the `wanted` events, in a random order, since training mixes only nearby rows."""
    names, random = events.names, np.random.default_rng(0)
    history, earlier = _histories(events, max_len)
    negatives = None if events.labels else _Negatives(events, events.times[wanted].max())
    wanted, times = random.permutation(wanted), np.sort(events.times[wanted])
    for start in range(0, len(wanted), _EVENTS_AT_ONCE):
        some = wanted[start : start + _EVENTS_AT_ONCE]
        items = events.item_numbers[some]
        labels = {name: values[some] for name, values in events.labels.items()}
        weights = np.ones(len(some))
        if negatives:
            owners, drawn, own_weights = negatives.draw(random, some)
            weights = np.concatenate([weights, own_weights])
            labels = {names.chosen: np.repeat([1.0, 0.0], [len(some), len(owners)])}
            some, items = np.concatenate([some, owners]), np.concatenate([items, drawn])
        ages = 1 - times.searchsorted(events.times[some], side="right") / len(times)
        columns = {
            names.user: events.users.take(some),
            names.item: events.catalogue.ids.take(items),
            names.time: events.times[some],
            names.recent: id_lists(events.catalogue, history, earlier.take(some)),
            names.weight: weights * 0.5 ** (ages / _HALF_LIFE),
        }
        yield pa.record_batch(columns | labels).take(random.permutation(len(some)))


def _histories(events: Events, max_len: int) -> tuple[Lists, Spans]:
    """Each user's positives in order, and for each event the last of them that are before it.

    An event at the very same time is not before it.
    """
    moments = np.unique(events.times, return_inverse=True)[1]
    users, keys = events.user_numbers, events.user_numbers << 32 | moments
    order = np.argsort(keys, kind="stable")
    order = order[events.is_positive[order]]
    history = Lists.grouped(users[order], events.item_numbers[order], int(users.max()) + 1)
    stops = keys[order].searchsorted(keys)
    lengths = np.minimum(stops - history.offsets[users], max_len)
    return history, Spans(stops - lengths, lengths)


class _Negatives:
    """Items that had appeared by an event's time, and that its user has not chosen `until` then.

    A retriever's candidates are mostly popular, so those are drawn more often, and weigh less.
    """

    def __init__(self, events: Events, until: float) -> None:
        self._events, known = events, np.flatnonzero(events.times <= until)
        items = events.item_numbers[known]
        self._chosen = np.unique(events.pairs(known, items))
        self._debuts = np.full(len(events.catalogue), np.inf)
        np.minimum.at(self._debuts, items, events.times[known])
        self._table = AliasTable(np.bincount(items) ** 0.75)

    def draw(self, random: np.random.Generator, some: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each negative's event, item and weight."""
        events, owners = self._events, some.repeat(NEGATIVES)
        items = self._table.draw(random, len(owners))
        pairs = events.pairs(owners, items)
        places = self._chosen.searchsorted(pairs).clip(max=len(self._chosen) - 1)
        fits = (self._chosen[places] != pairs) & (self._debuts[items] <= events.times[owners])
        # Together they weigh as if each item stood against one event in _CANDIDATES. A likely
        # candidate is then about as often positive as negative, where the loss is most telling.
        weights = 1 / (_CANDIDATES * NEGATIVES * self._table.shares[items[fits]])
        return owners[fits], items[fits], weights
