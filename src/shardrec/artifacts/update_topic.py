"""Incremental updates in partition 0 of a Kafka topic, each cut into messages that fit."""

import logging
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from shardrec.artifacts.update import MAX_HEADER_BYTES, Header
from shardrec.artifacts.update_folder import Entry
from shardrec.errors import InputError, RetryableError, require_extra
from shardrec.sources.kafka.client import hide_secrets, usable

SCHEME = "kafka://"
PART_BYTES = 512 << 10  # Brokers take 1 MB by default.
SECONDS_TO_WAIT = 10
_KEY = re.compile(rb"(\w+-step-[0-9]+)/([0-9]{1,9})/([0-9]{1,9})")


class Topic(NamedTuple):
    servers: str
    name: str

    @classmethod
    def parse(cls, address: str) -> "Topic":
        servers, _, name = address.removeprefix(SCHEME).rpartition("/")
        if "@" in servers:
            raise InputError(f"{SCHEME}: an address holds no login. Put it in Kafka's settings.")
        if not (servers and name):
            raise InputError(f"{address}: a topic is written {SCHEME}HOST:PORT/TOPIC.")
        return cls(servers, name)

    def __str__(self) -> str:
        return f"{SCHEME}{self.servers}/{self.name}"


def _client(kind: str, topic: Topic, *layers: Mapping[str, Any]) -> Any:
    kafka = require_extra("confluent_kafka", "kafka")
    settings = {"bootstrap.servers": topic.servers, "log_level": 0}
    settings |= {key: value for layer in layers for key, value in layer.items()}
    settings = usable(settings, str(topic))
    try:
        return getattr(kafka, kind)(settings, logger=logging.getLogger("shardrec.kafka"))
    except kafka.KafkaException as error:
        cause = hide_secrets(error.args[0].str(), settings)
        raise InputError(f"{topic}: {cause}. Mend the client's settings.") from None


class TopicWriter:
    def __init__(self, topic: Topic, settings: Mapping[str, str]) -> None:
        self._topic = topic
        own = {"enable.idempotence": True, "message.timeout.ms": int(1000 * SECONDS_TO_WAIT)}
        self._producer = _client("Producer", topic, own, settings)
        self._failures = require_extra("confluent_kafka", "kafka").KafkaException

    def write(self, header: Header, data: bytes) -> int:
        """Wait until the broker has it all, and return its last offset."""
        reports: list[tuple[Any, int]] = []

        def report(error: Any, message: Any) -> None:
            reports.append((error, message.offset()))

        starts = range(0, len(data), PART_BYTES)
        try:
            for part, start in enumerate(starts, 1):
                key = f"{header.attempt}-step-{header.step}/{part}/{len(starts)}"
                value = data[start : start + PART_BYTES]
                self._producer.produce(self._topic.name, value, key, 0, on_delivery=report)
                if part % 16 == 0 or part == len(starts):  # No part waits long in the queue.
                    self._producer.flush()
                    if errors := [error for error, _ in reports if error]:
                        raise self._failures(errors[0])
        except self._failures as error:
            raise RetryableError(f"{self._topic}: {error.args[0].str()}.") from None
        return reports[-1][1]


class TopicReader:
    def __init__(self, topic: Topic, settings: Mapping[str, str]) -> None:
        self._kafka, self._topic = require_extra("confluent_kafka", "kafka"), topic
        # Every follower reads everything, so the group is never joined and nothing is committed.
        own = {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
        defaults = {"group.id": "shardrec", "fetch.wait.max.ms": 100}
        self._consumer = _client("Consumer", topic, defaults, settings, own)
        self._next: int | None = None
        self._parts: dict[bytes, list[bytes]] = {}

    def after(self, position: int) -> Iterator[Entry]:
        """Those that the topic holds now, each once. One that lacks a part is passed over."""
        try:
            for message in self._messages(position + 1):
                if not (key := _KEY.fullmatch(message.key() or b"")):
                    continue
                name, part, count = key[1], int(key[2]), int(key[3])
                if part == 1:
                    self._parts = {name: []}
                if len(parts := self._parts.get(name, [])) == part - 1:
                    parts.append(message.value() or b"")
                if len(parts) == count > 0:
                    self._parts, line = {}, parts[0][:MAX_HEADER_BYTES]
                    where = f"{self._topic} at offset {message.offset()}"
                    yield Entry(where, message.offset(), line, partial(b"".join, parts))
        except self._kafka.KafkaException as error:
            if error.args[0].code() not in self._absent():
                raise RetryableError(f"{self._topic}: {error.args[0].str()}.") from None

    def _absent(self) -> tuple[int, ...]:
        """A topic comes to exist with its first update."""
        codes = self._kafka.KafkaError
        return codes._UNKNOWN_PARTITION, codes._UNKNOWN_TOPIC, codes.UNKNOWN_TOPIC_OR_PART

    def _messages(self, start: int) -> Iterator[Any]:
        partition = self._kafka.TopicPartition(self._topic.name, 0)
        first, end = self._consumer.get_watermark_offsets(partition, timeout=SECONDS_TO_WAIT)
        wanted = start if self._next is None else self._next
        wanted = wanted if first <= wanted <= end else first
        if wanted != self._next:
            partition.offset = self._next = wanted
            self._consumer.assign([partition])
        while wanted < end:
            if (message := self._consumer.poll(SECONDS_TO_WAIT)) is None:
                raise RetryableError(f"{self._topic}: offset {wanted} did not come in time.")
            if message.error():
                raise self._kafka.KafkaException(message.error())
            wanted = self._next = message.offset() + 1
            yield message

    def close(self) -> None:
        self._consumer.close()
