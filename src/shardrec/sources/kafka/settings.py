"""What `kafka_train_input` or `kafka_eval_input` says. Nothing here contacts a broker."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shardrec.config import parse_time
from shardrec.errors import ConfigError
from shardrec.sources.kafka.client import refusal

if TYPE_CHECKING:
    from shardrec.config.ledger import View

FIXED = {"auto.offset.reset": "error", "enable.partition.eof": "true"}


@dataclass(frozen=True)
class KafkaSettings:
    servers: str
    topic: str
    group: str
    offsets: tuple[tuple[int, int], ...]
    """Pairs of a partition and the first offset to read in it."""
    since: int | None
    """In Unix seconds."""
    client: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def from_config(cls, kafka: View) -> KafkaSettings:
        servers, topic = kafka.require("server"), kafka.require("topic")
        if "@" in servers or not servers.strip():
            raise kafka.error('Write "HOST:PORT". A login goes in config_global.', "server")
        if not re.fullmatch(r"[\w.-]{1,249}", topic, re.ASCII):
            raise kafka.error(
                f"{topic!r:.80} is not a topic's name. To read files, replace {kafka.path} with "
                f"{kafka.path.removeprefix('kafka_')}_path.",
                "topic",
            )
        try:
            since = parse_time(kafka.offset_time) if kafka.has("offset_time") else None
        except ConfigError as error:
            raise kafka.error(str(error), "offset_time") from None
        client = _client(kafka, "config_global") | _client(kafka, "config_topic")
        group = kafka.group or "shardrec"
        return cls(servers, topic, group, _offsets(kafka), since, tuple(client.items()))

    @property
    def name(self) -> str:
        return f"kafka://{self.servers}/{self.topic}"


def _offsets(kafka: View) -> tuple[tuple[int, int], ...]:
    if not kafka.offset_info:
        return ()
    with suppress(ValueError, AttributeError, RecursionError):
        pairs = sorted((int(key), at) for key, at in json.loads(kafka.offset_info).items())
        if all(type(at) is int and 0 <= at < 2**63 for _, at in pairs):
            return tuple(pairs)
    raise kafka.error(
        'Write JSON with the first offset to read in each partition, such as {"0": 5, "1": 10}.',
        "offset_info",
    )


def _client(kafka: View, member: str) -> dict[str, str]:
    """No error quotes an entry, since it may be a password."""
    settings = {}
    for index, entry in enumerate(getattr(kafka, member)):
        name, equals, value = (part.strip() for part in entry.partition("="))
        if cause := refusal(name if equals else "", value):
            raise kafka.error(cause, f"{member}[{index}]")
        name = name.removeprefix("topic.") if name.removeprefix("topic.") in FIXED else name
        if name not in FIXED:
            settings[name] = value
        elif value != FIXED[name]:
            kafka.remark(f"{name} stays {FIXED[name]}, so that no message is passed over.", member)
    return settings
