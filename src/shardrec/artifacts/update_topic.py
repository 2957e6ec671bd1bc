"""Incremental updates in partition 0 of a Kafka topic, each cut into messages that fit."""

import logging
import re
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from shardrec.artifacts.update import MAX_HEADER_BYTES, Header
from shardrec.artifacts.update_folder import Entry
from shardrec.errors import InputError, RetryableError
from shardrec.extras import require_extra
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


class _Client:
    """A producer or a consumer. With a wrong login, librdkafka's calls only time out."""

    def __init__(self, kind: str, topic: Topic, *layers: Mapping[str, Any]) -> None:
        self.kafka, self._topic = require_extra("confluent_kafka", "kafka"), topic
        settings = {"bootstrap.servers": topic.servers, "log_level": 0}
        settings |= {key: value for layer in layers for key, value in layer.items()}
        self._settings = usable(settings, str(topic))
        self.causes = deque[Any](maxlen=8)
        try:
            self.calls = getattr(self.kafka, kind)(
                self._settings,
                logger=logging.getLogger("shardrec.kafka"),
                error_cb=self.causes.append,
            )
        except self.kafka.KafkaException as error:
            cause = hide_secrets(error.args[0].str(), self._settings)
            raise InputError(f"{topic}: {cause}. Mend the client's settings.") from None

    def failure(self, error: Exception) -> RetryableError:
        """With the last cause that the client has reported, which is why a call timed out."""
        causes = [it.str() for it in self.causes if it.name() != "_ALL_BROKERS_DOWN"]
        # A cause ends in its duration, and a follower logs each problem that it has not seen.
        text = ": ".join([error.args[0].str(), *(it.partition(" (after")[0] for it in causes[-1:])])
        return RetryableError(f"{self._topic}: {hide_secrets(text, self._settings)}.")


class TopicWriter:
    def __init__(self, topic: Topic, settings: Mapping[str, str]) -> None:
        own = {"enable.idempotence": True, "message.timeout.ms": int(1000 * SECONDS_TO_WAIT)}
        self._topic, self._connect = topic, partial(_Client, "Producer", topic, own, settings)
        self._client = self._connect()

    def write(self, header: Header, data: bytes) -> int:
        """Wait until the broker has it all, and return its last offset."""
        reports: list[tuple[Any, int]] = []

        def report(error: Any, message: Any) -> None:
            reports.append((error, message.offset()))

        client, starts = self._client, range(0, len(data), PART_BYTES)
        try:
            for part, start in enumerate(starts, 1):
                key = f"{header.attempt}-step-{header.step}/{part}/{len(starts)}"
                value = data[start : start + PART_BYTES]
                client.calls.produce(self._topic.name, value, key, 0, on_delivery=report)
                if part % 16 == 0 or part == len(starts):  # No part waits long in the queue.
                    client.calls.flush()
                    if errors := [error for error, _ in reports if error]:
                        raise client.kafka.KafkaException(errors[0])
        except client.kafka.KafkaException as error:
            self._client = self._connect()  # After a fatal error, a producer never sends again.
            raise client.failure(error) from None
        client.causes.clear()
        return reports[-1][1]


class TopicReader:
    def __init__(self, topic: Topic, settings: Mapping[str, str]) -> None:
        # Every follower reads everything, so the group is never joined and nothing is committed.
        own = {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
        own["enable.partition.eof"] = True
        defaults = {"group.id": "shardrec", "fetch.wait.max.ms": 100}
        self._client = client = _Client("Consumer", topic, defaults, settings, own)
        self._topic, self._kafka, self._consumer = topic, client.kafka, client.calls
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
            if self._next is None:
                self._consumer.poll(0)  # It delivers the causes, and here it can take no message.
            if error.args[0].code() not in self._absent():
                raise self._client.failure(error) from None

    def _absent(self) -> tuple[int, ...]:
        """A topic comes to exist with its first update."""
        codes = self._kafka.KafkaError
        return codes._UNKNOWN_PARTITION, codes._UNKNOWN_TOPIC, codes.UNKNOWN_TOPIC_OR_PART

    def _messages(self, start: int) -> Iterator[Any]:
        partition = self._kafka.TopicPartition(self._topic.name, 0)
        first, end = self._consumer.get_watermark_offsets(partition, timeout=SECONDS_TO_WAIT)
        self._client.causes.clear()
        wanted = start if self._next is None else self._next
        wanted = wanted if first <= wanted <= end else first
        if wanted != self._next:
            partition.offset = self._next = wanted
            self._consumer.assign([partition])
        while wanted < end:
            if (message := self._consumer.poll(SECONDS_TO_WAIT)) is None:
                raise RetryableError(f"{self._topic}: offset {wanted} did not come in time.")
            if (error := message.error()) is None:
                wanted = self._next = message.offset() + 1
                yield message
            elif error.name() == "_PARTITION_EOF":  # A transaction's last offset holds no message.
                wanted = self._next = max(wanted, message.offset())
            else:
                raise self._kafka.KafkaException(error)

    def close(self) -> None:
        self._consumer.close()
