"""How two configs differ, field by field."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from google.protobuf import json_format, text_format

from shardrec.config.redaction import without_secrets
from shardrec.config.schema import EasyRecConfig
from shardrec.logins import HIDDEN

_NAMING_FIELDS = ("feature_name", "input_name", "group_name", "tower_name", "name")


class Difference(NamedTuple):
    """Values are as in protobuf's JSON, with messages as text. None stands for one not set."""

    path: str
    old: Any
    new: Any


def differences(old: EasyRecConfig, new: EasyRecConfig) -> Iterator[Difference]:
    """Paths are edit paths. Elements that have names are matched by them. No secret is shown."""
    shown = list(_of_fields(without_secrets(old), without_secrets(new), ""))
    yield from shown
    paths = {difference.path for difference in shown}
    for path, _, _ in _of_fields(old, new, ""):
        if path not in paths:
            yield Difference(path, HIDDEN, HIDDEN)


def _of_fields(old: Any, new: Any, prefix: str) -> Iterator[Difference]:
    was, now = dict(old.ListFields()), dict(new.ListFields())
    for field in sorted(was | now, key=lambda field: field.index):
        path, before, after = prefix + field.name, was.get(field), now.get(field)
        if before == after:
            continue
        if not field.message_type:
            yield Difference(path, _plain(field, old, before), _plain(field, new, after))
        elif not field.is_repeated:
            yield from _of_messages(path, before, after)
        else:
            yield from _of_lists(path, before or (), after or ())


def _of_messages(path: str, old: Any, new: Any) -> Iterator[Difference]:
    if old is None or new is None or old.DESCRIPTOR.name == "Struct":
        yield Difference(path, _as_text(old), _as_text(new))
    else:
        yield from _of_fields(old, new, f"{path}.")


def _of_lists(path: str, old: Sequence[Any], new: Sequence[Any]) -> Iterator[Difference]:
    was: dict[Any, Any] = {_selector(element): element for element in old}
    now: dict[Any, Any] = {_selector(element): element for element in new}
    if None in was | now or (len(was), len(now)) != (len(old), len(new)):
        was, now = dict(enumerate(old)), dict(enumerate(new))
    for selector in was | now:
        yield from _of_messages(f"{path}[{selector}]", was.get(selector), now.get(selector))
    if [key for key in was if key in now] != [key for key in now if key in was]:
        yield Difference(path, *([key.partition("=")[2] for key in keys] for keys in (was, now)))


def _selector(element: Any) -> str | None:
    for field in _NAMING_FIELDS:
        if name := getattr(element, field, ""):
            return f"{field}={name}"
    inputs = getattr(element, "input_names", None)
    return f"input_names[0]={inputs[0]}" if inputs else None


def _plain(field: Any, owner: Any, value: Any) -> Any:
    if value is None or field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64):
        return list(value) if value and field.is_repeated else value  # JSON would quote these.
    return json_format.MessageToDict(type(owner)(**{field.name: value}))[field.json_name]


def _as_text(message: Any) -> str | None:
    if message is None:
        return None
    text = text_format.MessageToString(
        message, as_one_line=True, use_short_repeated_primitives=True
    )
    return f"{{{text}}}"
