"""The record of which config fields were read, so that none is silently ignored."""

import logging
import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct

from shardrec.config.fg_json import is_pending
from shardrec.config.schema import EasyRecConfig
from shardrec.config.verdicts import (
    APPROXIMATED,
    AT_DEFAULT,
    EMPTY,
    NO_EFFECT,
    NO_VERDICT,
    UNSUPPORTED,
    VERDICTS,
    Kind,
)
from shardrec.errors import ConfigError

logger = logging.getLogger("shardrec")

# The fields by which a user knows a message, the most telling first.
_NAME_FIELDS = (
    "name",
    "group_name",
    "tower_name",
    "network_name",
    "feature_name",
    "input_name",
    "input_names",
    "input",
    "kernel",
)


@dataclass(frozen=True)
class Finding:
    """A setting that is not honoured as EasyRec would. `path` is the first of `count` like it."""

    path: str
    kind: Kind
    text: str
    count: int = 1

    @property
    def where(self) -> str:
        return self.path if self.count == 1 else f"{self.path} (and {self.count - 1} more)"

    def __str__(self) -> str:
        return f"{self.where}: {self.text}"


@dataclass
class _Record:
    """What builders did with one message. A key of None stands for the whole message."""

    read: set[str] = field(default_factory=set)
    probed: set[str] = field(default_factory=set)
    dismissed: dict[str | None, str] = field(default_factory=dict)
    remarks: list[Finding] = field(default_factory=list)


class View:
    """A message that records each field read from it.

    A field comes back as a scalar, a `View`, or a list of either. An enum comes back as its name,
    and a `Struct` as a dict.
    """

    __slots__ = ("_records", "path", "raw")

    def __init__(self, message: Message, path: str, records: defaultdict[str, _Record]) -> None:
        self.raw: Any = message
        self.path = path
        self._records = records

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in self.__slots__:
            raise AttributeError(name)
        descriptor = self._descriptor(name)
        self._records[self.path].read.add(name)
        value, path = getattr(self.raw, name), _join(self.path, name)
        if descriptor.is_repeated:
            return [self._wrap(descriptor, item, f"{path}[{i}]") for i, item in enumerate(value)]
        return self._wrap(descriptor, value, path)

    def __repr__(self) -> str:
        return f"View({self.path or self.raw.DESCRIPTOR.name})"

    def has(self, name: str) -> bool:
        """Whether the field is set, or not empty. This does not count as reading its value."""
        repeated = self._descriptor(name).is_repeated
        self._records[self.path].probed.add(name)
        return bool(getattr(self.raw, name)) if repeated else self.raw.HasField(name)

    def which(self, oneof: str) -> str | None:
        """The member of the oneof that is set."""
        if name := self.raw.WhichOneof(oneof):
            self._records[self.path].probed.add(name)
        return name

    def get(self, name: str) -> Any:
        """The field's value, or None when it is not set."""
        return getattr(self, name) if self.has(name) else None

    def require(self, name: str) -> Any:
        """The value of a field that the user has to set."""
        if not self.has(name):
            raise self.error(f"{name} must be set.")
        return getattr(self, name)

    def error(self, message: str, field: str | None = None) -> ConfigError:
        """An error to raise about this message, or about one of its fields."""
        where = _join(self.path, field) + self._quoted_name()
        return ConfigError(f"{where}\n{textwrap.indent(message, '  ')}" if where else message)

    def dismiss(self, reason: str, field: str | None = None) -> None:
        """Say why the field, or the whole message, has no effect in this config."""
        if field:
            self._descriptor(field)
        self._records[self.path].dismissed.setdefault(field, reason)

    def remark(self, text: str, field: str | None = None) -> None:
        """Say how the field, or the whole message, is honoured differently from EasyRec."""
        record = self._records[self.path]
        if field:
            record.read.add(self._descriptor(field).name)
        record.remarks.append(Finding(_join(self.path, field), APPROXIMATED, text))

    def _descriptor(self, name: str) -> Any:
        message_type = self.raw.DESCRIPTOR
        if name not in message_type.fields_by_name:
            raise AttributeError(f"{message_type.name} has no field {name}")
        return message_type.fields_by_name[name]

    def _wrap(self, descriptor: Any, value: Any, path: str) -> Any:
        if isinstance(value, Struct):
            return MessageToDict(value)
        if descriptor.message_type:
            return View(value, path, self._records)
        if descriptor.enum_type:
            return descriptor.enum_type.values_by_number[value].name
        if isinstance(value, float) and (rule := _broken_rule(descriptor.name, value)):
            raise self.error(f"Must be {rule}, not {value:g}.", descriptor.name)
        return value

    def _quoted_name(self) -> str:
        for name in _NAME_FIELDS:
            if value := getattr(self.raw, name, None):
                return f' ("{value if isinstance(value, str) else value[0]}")'
        return ""


class Ledger:
    """Hands out a config through `root`, and afterwards reports what nothing read."""

    def __init__(self, config: Message) -> None:
        self._records: defaultdict[str, _Record] = defaultdict(_Record)
        self.root = View(config, "", self._records)
        if isinstance(config, EasyRecConfig):
            # Expansion honours this field before any builder sees the config.
            self._records["data_config"].read.add("auto_expand_input_fields")
            if not is_pending(config):
                self._records[""].read.add("fg_json_path")

    def findings(self) -> list[Finding]:
        """Each field that is set and was not read, each dismissal and each remark."""
        remarks = [remark for record in self._records.values() for remark in record.remarks]
        return _fold([*self._in_message(self.root.raw, ""), *dict.fromkeys(remarks)])

    def enforce(self) -> None:
        """Log what has no effect or is approximated, and refuse what is unsupported."""
        by_kind = defaultdict(list)
        for finding in self.findings():
            by_kind[finding.kind].append(finding)
        if idle := by_kind[NO_EFFECT]:
            logger.info("No effect here: %s", ", ".join(finding.where for finding in idle))
        for finding in by_kind[APPROXIMATED]:
            logger.warning("Differs from EasyRec: %s", finding)
        if refused := by_kind[UNSUPPORTED]:
            raise ConfigError("\n".join(f"{one.where}\n  {one.text}" for one in refused))

    def _in_message(self, message: Message, path: str) -> Iterator[Finding]:
        record = self._records.get(path) or _Record()
        if None in record.dismissed:
            yield Finding(path, NO_EFFECT, record.dismissed[None])
            return
        for descriptor, value in message.ListFields():
            name, field_path = descriptor.name, _join(path, descriptor.name)
            if name in record.dismissed:
                yield Finding(field_path, NO_EFFECT, record.dismissed[name])
            elif descriptor.message_type is None or isinstance(value, Struct):
                if name not in record.read:
                    yield _unread_value(descriptor, value, field_path)
            elif descriptor.is_repeated:
                for i, item in enumerate(value):
                    yield from self._in_child(record, descriptor, item, f"{field_path}[{i}]")
            else:
                yield from self._in_child(record, descriptor, value, field_path)

    def _in_child(
        self, parent: _Record, descriptor: Any, child: Message, path: str
    ) -> Iterable[Finding]:
        opened = descriptor.name in parent.read
        selected = opened or descriptor.name in parent.probed
        used = opened and path in self._records
        if used or (selected and not child.ListFields()):
            return self._in_message(child, path)
        if verdict := VERDICTS.get(_key(descriptor)):
            return [Finding(path, *verdict)]
        inside = list(self._in_message(child, path))
        if opened:
            return inside
        # A oneof's member says something by being there, whatever it holds.
        choice_ignored = descriptor.containing_oneof and not selected
        if choice_ignored or any(finding.text == NO_VERDICT.text for finding in inside):
            return [Finding(path, *NO_VERDICT)]
        return inside if child.ListFields() else [Finding(path, *EMPTY)]


def features_of(root: View) -> list[View]:
    """The config's features, from whichever of their two homes counts."""
    if not root.has("feature_configs"):
        return root.feature_config.features
    root.feature_config.dismiss("feature_configs is set too, and is used instead.", "features")
    return root.feature_configs


def _broken_rule(name: str, value: float) -> str | None:
    """What holds for every real number, or every penalty, whichever builder reads it."""
    if math.isnan(value) or (math.isinf(value) and name != "boundaries"):
        return "finite"
    is_penalty = name.endswith(("_regularization", "regularization_lambda"))
    return "at least 0" if is_penalty and value < 0 else None


def _join(path: str, name: str | None) -> str:
    return f"{path}.{name}" if path and name else name or path


def _key(descriptor: Any) -> str:
    return descriptor.full_name.removeprefix("shardrec.")


def _unread_value(descriptor: Any, value: Any, path: str) -> Finding:
    verdict = VERDICTS.get(_key(descriptor), NO_VERDICT)
    if verdict.kind != NO_EFFECT and value == descriptor.default_value:
        verdict = AT_DEFAULT
    return Finding(path, *verdict)


def _fold(findings: list[Finding]) -> list[Finding]:
    """Merge the findings that differ only in the indices of their paths."""
    alike = defaultdict(list)
    for finding in findings:
        alike[re.sub(r"\[\d+\]", "", finding.path), finding.kind, finding.text].append(finding)
    return [replace(group[0], count=len(group)) for group in alike.values()]
