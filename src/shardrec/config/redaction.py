"""Keeping a config's secrets out of all that is stored or shown."""

import copy
import re
from typing import Any

from shardrec.config.schema import EasyRecConfig
from shardrec.logins import HIDDEN, hide_logins

_KEY_FIELDS = ("akId", "akSecret")
_KAFKA_FIELDS = ("config_global", "config_topic")
_HOST_FIELDS = ("server", "host", "endpoint")
_PATH_FIELD = re.compile("path|_dir|_input$|_file|checkpoint|ckpt|endpoint")

KAFKA_NAME = re.compile(r"[a-z][a-z0-9._]*")
_KAFKA_SECRET = re.compile(r"^sasl|^ssl|passw|passphrase|secret|token|key|credential|user")
_KAFKA_PUBLIC = re.compile(
    r"sasl\.(mechanisms?|kerberos\.service\.name)"
    r"|ssl\.((ca|certificate|crl)\.location|endpoint\.identification\.algorithm)"
)
# A comma parts two settings only before another `name=`, since values hold commas too.
_BETWEEN_SETTINGS = re.compile(r"[,;\n]\s{0,200}+(?=[a-z][\w.]*+\s*+=)")

_BEFORE_A_SECRET = re.compile(
    r"(?:ak_?id|config_?global|config_?topic|sasl\.|ssl\.|passw|secret)[\w.]{0,60}+[\"']?"
    r"(?:\[\d*\])? *[:=]",
    re.IGNORECASE,
)


def is_kafka_secret(name: str) -> bool:
    return bool(_KAFKA_SECRET.search(name)) and not _KAFKA_PUBLIC.fullmatch(name)


def split_kafka_settings(text: str) -> list[str]:
    """The entries of `name=value,name=value`."""
    return [entry for entry in _BETWEEN_SETTINGS.split(text.strip()) if entry]


def holds_secrets(field_name: str) -> bool:
    return field_name in (*_KEY_FIELDS, *_KAFKA_FIELDS)


def cut_at_secret(text: str) -> str:
    """Text that may not parse, up to where a secret could begin in it."""
    if found := _BEFORE_A_SECRET.search(text):
        text = f"{text[: found.end()]} {HIDDEN}"
    return hide_logins(text)


def without_secrets(config: EasyRecConfig) -> EasyRecConfig:
    """A copy with `***` in place of each key, Kafka secret, and login or token in an address."""
    _hide_in(config := copy.deepcopy(config), ())
    return config


def without_logins(config: EasyRecConfig) -> EasyRecConfig:
    """A copy to hand to others: it also lacks user names and all of Kafka's client settings."""
    _hide_in(config := copy.deepcopy(config), (*_KEY_FIELDS, *_KAFKA_FIELDS, "username"))
    return config


def _hide_in(message: Any, dropped: tuple[str, ...]) -> None:
    for field, value in message.ListFields():
        name = field.name
        if name in dropped:
            message.ClearField(name)
        elif field.message_type:
            if field.message_type.file.package == "shardrec":
                for child in value if field.is_repeated else [value]:
                    _hide_in(child, dropped)
        elif field.type != field.TYPE_STRING:
            continue
        elif field.is_repeated:
            if name in _KAFKA_FIELDS or _PATH_FIELD.search(name):
                value[:] = [_hidden(name, text) for text in value]
        elif name in _KAFKA_FIELDS:
            setattr(message, name, ",".join(map(_hidden_setting, split_kafka_settings(value))))
        else:
            setattr(message, name, _hidden(name, value))


def _hidden(field_name: str, text: str) -> str:
    if field_name in _KEY_FIELDS:
        return HIDDEN
    if field_name in _KAFKA_FIELDS:
        return _hidden_setting(text)
    if field_name in _HOST_FIELDS and "@" in text:
        return f"{HIDDEN}@{text.rpartition('@')[2]}"
    return hide_logins(text) if _PATH_FIELD.search(field_name) else text


def _hidden_setting(entry: str) -> str:
    name, equals, value = (part.strip() for part in entry.partition("="))
    if not (equals and KAFKA_NAME.fullmatch(name)):
        return HIDDEN
    return f"{name}={HIDDEN}" if is_kafka_secret(name) or cut_at_secret(value) != value else entry
