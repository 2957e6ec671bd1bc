"""A Kafka topic as rows, one to a message. A position is the next offset of each partition."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.cluster.ranks import ALONE, Ranks
from shardrec.errors import DataError, RetryableError
from shardrec.sources.dealing import NO_COLUMNS, SERIALS, Dealer
from shardrec.sources.formats.rtp import cut
from shardrec.sources.kafka.consumer import HOW_TO_JUMP, StoppedError, TopicConsumer
from shardrec.sources.kafka.settings import KafkaSettings
from shardrec.sources.reader import Request, Rows, Selection, batch_of
from shardrec.sources.skipping import Tally
from shardrec.sources.source import no_rows
from shardrec.sources.stream import LiveSource, Screen, Stop
from shardrec.sources.window import Position, Window

if TYPE_CHECKING:
    from shardrec.config.ledger import View

_POSITION_VERSION = 1
_POLL_MESSAGES, _WINDOW_MESSAGES, _WINDOW_BYTES = 2048, 1 << 16, 32 << 20
_WINDOW_SECONDS = 2.0
# A stream has no epoch, so the share of bad messages is judged over runs of them.
_FEWEST_JUDGED, _MOST_JUDGED = 10_000, 1_000_000


@dataclass(frozen=True)
class KafkaTopic:
    settings: KafkaSettings

    @classmethod
    def from_config(cls, kafka: View) -> KafkaTopic:
        return cls(KafkaSettings.from_config(kafka))

    def __str__(self) -> str:
        return self.settings.name

    def open(self, request: Request) -> KafkaSource:
        return KafkaSource(self.settings, request)

    def inherits(self, position: Position | None) -> bool:
        """Whether a fine-tuned run goes on from there: unless it is told to start elsewhere."""
        return position is not None and position.items() >= _identity(self.settings).items()


def _identity(settings: KafkaSettings) -> Position:
    began = settings.since or [list(pair) for pair in settings.offsets]
    return {"version": _POSITION_VERSION, "topic": settings.topic, "began": began}


@dataclass(frozen=True)
class _Messages(Window):
    """`places` has a row's partition, offset and time, and rises within each partition."""

    settings: KafkaSettings
    places: np.ndarray = field(repr=False)
    batch_size: int
    marks: np.ndarray = field(repr=False)  # Before each batch, the next offset of each partition.

    def locate(self, row: int) -> str:
        return _locate(self.settings.name, self.places, row)

    def position(self, used: int) -> Position:
        batch = -(-used // self.batch_size)
        offsets, unused = self.marks[batch].copy(), self.places[used : batch * self.batch_size]
        np.minimum.at(offsets, unused[:, 0], unused[:, 1])
        named = {str(partition): at for partition, at in enumerate(offsets.tolist())}
        return _identity(self.settings) | {"offsets": named}


def _locate(name: str, places: np.ndarray, row: int) -> str:
    return f"{name}, partition {places[row, 0]}, offset {places[row, 1]}"


class KafkaSource(LiveSource):
    """Making it contacts no broker."""

    def __init__(self, settings: KafkaSettings, request: Request) -> None:
        self.name, self.layout, self._settings = settings.name, request.layout, settings
        text = pa.schema((name, pa.string()) for name in self.layout.fields)
        self._selection = Selection.by_name(request, text.names, self.name)
        self.schema, self.kept_schema = self._selection.schemas(text, self.layout, self.name)

    def can_resume(self, position: Mapping[str, Any]) -> bool:
        """The servers may change, since brokers move."""
        ours = _identity(self._settings)
        return all(position.get(key) == ours[key] for key in ("version", "topic"))

    def windows(
        self,
        batch_size: int,
        endless: bool,
        start: Position | None,
        stop: Stop | None,
        screen: Screen | None,
        dealer: Dealer | None,
    ) -> Iterator[Window]:
        ranks = dealer.ranks if dealer else ALONE
        # `stop` asks all the ranks, so one of them cannot ask it while it waits for the broker.
        with closing(TopicConsumer(self._settings, None if dealer else stop, ranks)) as consumer:
            try:
                spans = ranks.from_leader(partial(self._spans_to_read, consumer, start))
                own = [span for span in spans if consumer.owns(span[0])]
                consumer.assign({one: first for one, first, _ in own})
                ends = None if endless else {one: end for one, _, end in own}
                arrivals = _arrivals(consumer, ends, stop if endless else None, ranks)
                parsed = (self._parse(messages, screen) for messages in arrivals)
                schemas = self.schema, self.kept_schema
                if dealer:
                    parsed = (self._pooled(dealer, *part) for part in parsed)
                    schemas = SERIALS, NO_COLUMNS
                reached = partial(_reached, consumer, ends, ranks)
                yield from self._batched(parsed, schemas, reached, batch_size, endless, bool(start))
            except StoppedError:
                if not endless:
                    raise RetryableError(
                        f"{self.name}: stopped while waiting for the broker, before the last row."
                    ) from None

    def _spans_to_read(self, consumer: TopicConsumer, start: Position | None) -> list[list[int]]:
        """Each partition, its first offset to read, and its present end."""
        offsets = self._first_offsets(consumer, spans := consumer.spans(), start)
        return [[one, offsets[one], span.stop] for one, span in spans.items()]

    def _pooled(self, dealer: Dealer, rows: Rows, places: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Stand-ins for the messages that have come to all the ranks, mixed by time."""
        ranks = dealer.ranks
        parcels = ranks.exchange([places.tobytes()] * ranks.size, "input")
        places = np.concatenate(parcels).view(np.int64).reshape(-1, places.shape[1])
        parts = [rows if rank == ranks.rank else None for rank in range(ranks.size)]
        stand_ins = dealer.number(parts, [rows.locate] * ranks.size)
        order = _by_time(places[:, 0], places[:, 2])
        serials = pa.concat_batches([part.table for part in stand_ins]).take(order)
        moved, faults, first = np.argsort(order), dict[int, str](), 0
        for part in stand_ins:
            faults |= {int(moved[first + row]): why for row, why in part.faults.items()}
            first += len(part.table)
        places, blank = places[order], sum(part.blank for part in stand_ins)
        locate = partial(_locate, self.name, places)
        return Rows(serials, batch_of([], [], first), faults, locate, blank), places

    def _first_offsets(
        self, consumer: TopicConsumer, spans: dict[int, range], start: Position | None
    ) -> dict[int, int]:
        if start:  # A partition that is not named was added since.
            named = {int(partition): at for partition, at in start["offsets"].items()}
            offsets, origin = dict.fromkeys(spans, 0) | named, "the checkpoint"
        elif self._settings.since is not None:
            return consumer.offsets_since(self._settings.since, spans)
        else:
            earliest = {partition: span.start for partition, span in spans.items()}
            offsets, origin = earliest | dict(self._settings.offsets), "offset_info"
        for partition, at in offsets.items():
            where = f"{self.name}, partition {partition}: {origin} starts at offset {at}"
            if (span := spans.get(partition)) is None:
                raise DataError(f"{where}, but the partitions are 0 to {len(spans) - 1}.")
            if at < span.start:
                way_out = HOW_TO_JUMP if start else "Raise it."
                raise DataError(f"{where}, but messages before {span.start} expired. {way_out}")
            if at > span.stop:
                raise DataError(f"{where}, past its end at {span.stop}. Is it the same topic?")
        return offsets

    def _batched(
        self,
        parsed: Iterator[tuple[Rows, np.ndarray]],
        schemas: tuple[pa.Schema, pa.Schema],
        reached: Callable[[], np.ndarray],
        batch_size: int,
        endless: bool,
        resumed: bool,
    ) -> Iterator[Window]:
        """Whole batches. Rows beyond them wait for more, and stay ahead of the position."""
        tally = Tally(self, 0, 0, loud=True)
        table, kept = (pa.RecordBatch.from_pylist([], s) for s in schemas)
        places = np.empty((0, 3), np.int64)

        def first(count: int) -> _Messages:
            marks = _marks(reached(), places, count, batch_size)
            rows = table[:count], kept[:count], np.arange(count)
            return _Messages(*rows, self._settings, places[:count], batch_size, marks)

        try:
            for rows, found in parsed:
                sound = tally.sift(rows)
                table = pa.concat_batches([table, sound.table])
                kept = pa.concat_batches([kept, sound.kept])
                places = np.concatenate([places, np.delete(found, list(rows.faults), axis=0)])
                if endless and tally.seen >= _FEWEST_JUDGED:
                    tally.check(at_end=False)
                if endless and tally.seen >= _MOST_JUDGED:
                    tally.report()
                    tally = Tally(self, 0, 0, loud=True)
                if whole := len(places) - len(places) % batch_size:
                    yield first(whole)
                    table, kept, places = table[whole:], kept[whole:], places[whole:]
            if tally.seen:
                tally.check(at_end=True)
            elif not resumed:
                raise no_rows(self.name)
            if len(places):
                yield first(len(places))
        finally:
            tally.report()

    def _parse(self, messages: list[Any], screen: Screen | None) -> tuple[Rows, np.ndarray]:
        """As in EasyRec, a message is one line of `input_fields`, in which quotes are text."""
        noted = [(m.partition(), m.offset(), m.timestamp()[1]) for m in messages]
        about = np.array(noted, np.int64).reshape(-1, 3)
        values = pa.array([message.value() for message in messages], pa.binary())
        order = _by_time(about[:, 0], about[:, 2])
        order = order[pc.binary_length(values).fill_null(0).to_numpy()[order] > 0]
        places, width, wanted = about[order], len(self.layout.fields), self._selection.places
        lines = pc.ascii_rtrim(values.take(order).view(pa.string()), "\r\n")
        columns, counts = cut(lines, self.layout.separator, width, wanted)
        faults = {
            row: f"found {counts[row]} columns, but input_fields declares {width}. "
            "Check data_config.separator."
            for row in np.flatnonzero(counts != width).tolist()
        }
        batch = batch_of(columns, list(map(str, wanted)), len(order))
        rows = self._selection.rows(batch, self.layout, partial(_locate, self.name, places))
        faults = (screen(rows.table) if screen else {}) | rows.faults | faults
        return replace(rows, faults=faults, blank=len(messages) - len(order)), places


def _arrivals(
    consumer: TopicConsumer, ends: Mapping[int, int] | None, stop: Stop | None, ranks: Ranks
) -> Iterator[list[Any]]:
    """Runs of messages, up to the `ends` or for ever. A run closes once nothing more is waiting."""
    unfinished = set(ends or ())
    while ends is None or ranks.any(unfinished):
        messages: list[Any] = []
        size, began = 0, time.monotonic()
        while len(messages) < _WINDOW_MESSAGES and size < _WINDOW_BYTES:
            new = consumer.poll(_POLL_MESSAGES, adopt=ends is None)
            if ends is not None:
                last = {message.partition(): message.offset() for message in new}
                unfinished &= consumer.behind - {p for p in last if last[p] + 1 >= ends[p]}
                new = [message for message in new if message.offset() < ends[message.partition()]]
            messages += new
            size += sum(map(len, new))
            is_late = time.monotonic() - began > _WINDOW_SECONDS
            if not (consumer.behind and not is_late if ends is None else unfinished):
                break
        if ranks.any(messages):
            yield messages
        if stop and stop():
            raise StoppedError


def _by_time(partitions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """An order that mixes the partitions by time, and keeps each one's own order."""
    order = np.argsort(partitions, kind="stable")
    runs = np.split(times[order], np.flatnonzero(np.diff(partitions[order])) + 1)
    rising = np.concatenate([np.maximum.accumulate(run) for run in runs])
    return order[np.argsort(rising, kind="stable")]


def _reached(consumer: TopicConsumer, ends: Mapping[int, int] | None, ranks: Ranks) -> np.ndarray:
    """How far each partition has been read, by whichever rank."""
    own = [[one, min(at, ends[one]) if ends else at] for one, at in consumer.reached.items()]
    offsets = {one: at for theirs in ranks.gather(own) for one, at in theirs}
    return np.array([offsets.get(one, 0) for one in range(max(offsets) + 1)], np.int64)


def _marks(reached: np.ndarray, places: np.ndarray, count: int, batch_size: int) -> np.ndarray:
    """Around each batch of the first `count` rows, the offset of each partition's next row.

    The offset after the last row would not do: it may be a transaction's marker, and once that
    had expired, a resumed run would take it for a lost message.
    """
    marks = np.tile(reached, (-(-count // batch_size) + 1, 1))
    np.minimum.at(marks, (np.arange(len(places)) // batch_size, places[:, 0]), places[:, 1])
    return np.minimum.accumulate(marks[::-1])[::-1]
