"""A connection to one topic: where to start, what has come, and whether the broker is there.

Partitions are assigned at explicit offsets. No group is joined, so nothing else decides what is
read, and librdkafka carries on from the next offset whenever it reconnects.
"""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from shardrec.cluster.ranks import ALONE, Ranks
from shardrec.errors import DataError, InputError, RetryableError
from shardrec.extras import require_extra
from shardrec.sources.kafka.client import hide_secrets, usable
from shardrec.sources.kafka.settings import FIXED, KafkaSettings

logger = logging.getLogger("shardrec")

PATIENCE = 30.0
"""Seconds before a broker that is not waited for counts as down."""
_REQUEST_SECONDS, _POLL_SECONDS = 2.0, 0.05
_SECONDS_BETWEEN_LOOKS = {"idle": 3.0, "busy": 60.0}
_SECONDS_BETWEEN_WARNINGS = 300.0
_DEFAULTS = {"enable.auto.commit": False, "fetch.wait.max.ms": 100, "log_level": 0}
# librdkafka looks for the group's coordinator, although the group is never joined.
_REFUSALS = ("_AUTHENTICATION", "_AUTHENTICATION_FAILED", "_AUTHORIZATION_FAILED")
_PASSING = ("_TRANSPORT", "_ALL_BROKERS_DOWN", "_TIMED_OUT", "_RESOLVE", "_WAIT_COORD")
HOW_TO_JUMP = (
    "To go on without them, set another offset_info or offset_time, and start a new model_dir "
    "with --fine_tune_checkpoint."
)

Answer = TypeVar("Answer")

_answered: set[str] = set()  # So that an evaluation waits for the servers that training reached.


class StoppedError(Exception):
    """The caller asked to stop while an answer was awaited."""


class TopicConsumer:
    """`stop` is asked while waiting. With none, the broker is not waited for beyond PATIENCE."""

    def __init__(
        self, settings: KafkaSettings, stop: Callable[[], bool] | None, ranks: Ranks = ALONE
    ) -> None:
        self._kafka = require_extra("confluent_kafka", "kafka")
        self._settings, self._stop, self._ranks = settings, stop, ranks
        self._errors: list[Any] = []
        own = {"bootstrap.servers": settings.servers, "group.id": settings.group}
        self._given = usable(dict(settings.client), settings.name)
        try:
            self._client = self._kafka.Consumer(
                _DEFAULTS | own | self._given | FIXED, error_cb=self._errors.append
            )
        except self._kafka.KafkaException as error:
            raise InputError(
                f"{settings.name}: {self._text(error.args[0])}\n"
                "  config_global and config_topic take librdkafka's settings."
            ) from None
        self.behind: set[int] = set()
        """The partitions whose end has not been reached since their last message."""
        self.reached: dict[int, int] = {}
        """For each assigned partition, the offset before which every message has been polled."""
        self._looked_at = time.monotonic()

    def close(self) -> None:
        self._client.close()

    def owns(self, partition: int) -> bool:
        """Whether it falls to this rank."""
        return partition % self._ranks.size == self._ranks.rank

    def spans(self) -> dict[int, range]:
        """The offsets that each partition holds now."""

        def span(partition: int) -> range | None:
            marks = self._client.get_watermark_offsets(self._at(partition), _REQUEST_SECONDS)
            return marks and range(*marks)

        return {one: self._insist(partial(span, one)) for one in self._insist(self._partitions)}

    def offsets_since(self, seconds: int, spans: Mapping[int, range]) -> dict[int, int]:
        """In each partition, the first message that is no older, or else the end."""
        asked = [self._at(partition, seconds * 1000) for partition in spans]
        found = self._insist(partial(self._client.offsets_for_times, asked, _REQUEST_SECONDS))
        offsets = {one.partition: one.offset for one in found if one.offset >= 0}
        # A broker that cannot look times up says that nothing is so new. Its last message tells.
        doubted = {one: span[-1:] for one, span in spans.items() if span and one not in offsets}
        offsets |= self._scan(seconds, {one: spans[one] for one in self._scan(seconds, doubted)})
        return {one: offsets.get(one, span.stop) for one, span in spans.items()}

    def _scan(self, seconds: int, spans: Mapping[int, range]) -> dict[int, int]:
        found: dict[int, int] = {}
        self.assign({partition: span.start for partition, span in spans.items()})
        while self.behind & (spans.keys() - found.keys()):
            for message in self.poll(1000):
                if message.timestamp()[1] >= seconds * 1000:
                    found.setdefault(message.partition(), message.offset())
        self._client.incremental_unassign([self._at(one) for one in self.reached])
        self.reached, self.behind = {}, set()
        return found

    def assign(self, offsets: Mapping[int, int]) -> None:
        self._client.incremental_assign([self._at(*pair) for pair in offsets.items()])
        self.reached |= offsets
        self.behind |= offsets.keys()

    def poll(self, most: int, adopt: bool = False) -> list[Any]:
        """What comes within a moment. With `adopt`, partitions that are added are read too."""
        messages = []
        for message in self._client.consume(most, _POLL_SECONDS):
            if (error := message.error()) is None:
                messages.append(message)
                self.behind.add(message.partition())
                self.reached[message.partition()] = message.offset() + 1
            elif error.name() == "_PARTITION_EOF":
                self.behind.discard(message.partition())
                self.reached[message.partition()] = message.offset()  # Past transactions' markers.
            else:
                self._judge(error, message.partition())
        # A broker that hangs looks like a topic that is idle, until it is asked something.
        pause = _SECONDS_BETWEEN_LOOKS["busy" if messages else "idle"]
        if time.monotonic() - self._looked_at > pause:
            added = set(filter(self.owns, self._insist(self._partitions))) - self.reached.keys()
            if adopt and added:
                logger.info("%s: reading %d new partitions.", self._settings.name, len(added))
                self.assign(dict.fromkeys(added, 0))
            self._looked_at = time.monotonic()
        return messages

    def _judge(self, error: Any, partition: int) -> None:
        where = f"{self._settings.name}, partition {partition}"
        if error.name() == "_AUTO_OFFSET_RESET":
            raise DataError(f"{where}: messages expired before they were read. {HOW_TO_JUMP}")
        self._refuse_if_final(error)
        if error.name() not in _PASSING:
            raise RetryableError(f"{where}: {self._text(error)}")

    def _partitions(self) -> list[int]:
        name = self._settings.topic
        topic = self._client.list_topics(name, _REQUEST_SECONDS).topics[name]
        if topic.error and topic.error.name() == "UNKNOWN_TOPIC_OR_PART" and not self.reached:
            raise DataError(f"{self._settings.name}: there is no such topic. Check its name.")
        if topic.error:
            raise self._kafka.KafkaException(topic.error)
        if any(partition.leader < 0 for partition in topic.partitions.values()):
            codes = self._kafka.KafkaError
            raise self._kafka.KafkaException(codes(codes.LEADER_NOT_AVAILABLE))
        return sorted(topic.partitions)

    def _insist(self, ask: Callable[[], Answer | None]) -> Answer:
        """Ask until the broker answers. One that never has is more likely a wrong address."""
        name, began, warned_at = self._settings.name, time.monotonic(), None
        while True:
            try:
                if (answer := ask()) is not None:
                    break
            except self._kafka.KafkaException as error:
                self._errors.insert(0, error.args[0])
            if not self.reached:
                self._client.poll(0)  # It delivers the causes, and here it can take no message.
            causes, self._errors[:] = self._errors[:], []
            for cause in causes:
                self._refuse_if_final(cause)
            telling = [self._text(cause) for cause in causes if cause.name() != "_ALL_BROKERS_DOWN"]
            now, why = time.monotonic(), telling[-1] if telling else "timed out"
            if self._stop and self._stop():
                raise StoppedError
            if now - began > PATIENCE and not (self._stop and self._settings.servers in _answered):
                raise RetryableError(f"{name}: no answer ({why}). Check the server, and retry.")
            if warned_at is None or now - warned_at > _SECONDS_BETWEEN_WARNINGS:
                logger.warning("%s: no answer (%s). Waiting for the broker.", name, why)
                warned_at = now
            time.sleep(4 * _POLL_SECONDS)
        self._errors.clear()
        _answered.add(self._settings.servers)
        if warned_at is not None:
            logger.warning("%s: the broker answers, after %.0f s.", name, time.monotonic() - began)
        return answer

    def _refuse_if_final(self, error: Any) -> None:
        if error.name().endswith(_REFUSALS):
            way_out = "Check the login in config_global, and its rights to the topic and the group."
            raise InputError(f"{self._settings.name}: {self._text(error)}\n  {way_out}")

    def _at(self, partition: int, *offset: int) -> Any:
        return self._kafka.TopicPartition(self._settings.topic, partition, *offset)

    def _text(self, error: Any) -> str:
        return hide_secrets(error.str(), self._given)
