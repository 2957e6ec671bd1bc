"""Edits to a config, each a path and a value, and the flags that spell them."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from shardrec.config.redaction import cut_at_secret
from shardrec.config.schema import EasyRecConfig
from shardrec.config.selection import (
    Finder,
    Place,
    outside_brackets,
    select,
    split_outside_brackets,
)
from shardrec.config.syntax import merge_text
from shardrec.config.values import scalar_for, wrong_value
from shardrec.errors import ConfigError, InputError, suggest

_SECTIONS = [field.name for field in EasyRecConfig.DESCRIPTOR.fields if field.message_type]


def edit(config: EasyRecConfig, edits: Mapping[str, Any]) -> EasyRecConfig:
    """Apply the edits in order and in place, and return the config. If one fails, none is made."""
    trial = type(config)()
    trial.CopyFrom(config)
    # Copying the trial back would cut loose the parts of `config` that the caller holds.
    for target in (trial, config):
        finder = Finder()
        for key, value in edits.items():
            try:
                for path, part in _pairs(str(key), value):
                    for place in select(target, path, finder=finder):
                        _assign(place, part)
                        finder.forget(place)
            except ConfigError as error:
                reason = textwrap.indent(str(error), "  ")
                raise ConfigError(f"edit {key!s:.200}\n{reason}") from None
    return config


def edits_from_flags(args: Sequence[str]) -> dict[str, str]:
    """The edits in flags of the forms `--PATH=value` and `--PATH value`."""
    edits: dict[str, str] = {}
    remaining = iter(args)
    for flag in remaining:
        section = _underscored(re.split(r"[.\[=]", flag.removeprefix("--"))[0])
        if not (flag.startswith("--") and section in _SECTIONS):
            raise InputError(
                f"Unknown argument {cut_at_secret(flag)}. An override starts with a section of "
                f"the config, as in --train_config.num_steps=100. {suggest(section, _SECTIONS)}"
            )
        if equals := next(outside_brackets(flag, "="), None):
            path, value = flag[2:equals], flag[equals + 1 :]
        else:
            path, value = flag[2:], next(remaining, "--")
            if value.startswith("--"):
                raise InputError(f"{flag} needs a value: write {flag}=VALUE.")
        path = _underscored(path)
        edits.pop(path, None)  # A repeated flag takes effect at its last position.
        edits[path] = _unquote(value)
    return edits


def _underscored(path: str) -> str:
    """A flag may have dashes for underscores. In brackets, a dash is a sign or part of a value."""
    dashes = set(outside_brackets(path, "-"))
    return "".join("_" if at in dashes else char for at, char in enumerate(path))


def _unquote(value: str) -> str:
    """Drop the spaces and paired quotes around a value, unless it is all spaces: a separator."""
    value = value.strip(" ") or value
    while len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1].strip(" ") or value[1:-1]
    return value


def _pairs(key: str, value: Any) -> list[tuple[str, Any]]:
    paths = split_outside_brackets(key, ";")
    if len(paths) == 1:
        return [(paths[0], value)]
    values = [part.strip() or part for part in str(value).split(";")]
    if len(values) != len(paths):
        raise ConfigError(
            f"There are {len(paths)} paths and {len(values)} values. "
            'Give one value for each path, with ";" between them.'
        )
    return list(zip(paths, values, strict=True))


def _assign(place: Place, value: Any) -> None:
    field = place.field
    if field.message_type:
        _replace_message(place, value)
    elif place.is_list:
        place.value[:] = _list_for(place, value)
    elif place.element is None:
        setattr(place.owner, field.name, scalar_for(field, value))
    else:
        getattr(place.owner, field.name)[place.element] = scalar_for(field, value)


def _replace_message(place: Place, value: Any) -> None:
    name = place.field.name
    if place.is_list:
        raise ConfigError(f"{name} is a list. Say which element to replace, such as {name}[0].")
    if not isinstance(value, str):
        raise wrong_value(place.field, 'protobuf text, such as "{field: value}"', value)
    text = value.strip()
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    message = place.value
    message.Clear()
    message.SetInParent()
    merge_text(text, message)


def _list_for(place: Place, value: Any) -> list[Any]:
    field = place.field
    if isinstance(value, str) and value.lstrip().startswith(("[", '"', "'")):
        scratch = type(place.owner)()
        merge_text(f"{field.name}: {value}", scratch)
        if any(other is not field for other, _ in scratch.ListFields()):
            raise wrong_value(field, "one list, such as [1, 2]", value)
        return list(getattr(scratch, field.name))
    items = value if isinstance(value, list | tuple) else [value]
    return [scalar_for(field, item) for item in items]
