"""Configs to and from protobuf's text and JSON forms, with errors that give the line."""

import json
import re
from typing import Any

from google.protobuf import descriptor_pool, json_format, text_format
from google.protobuf.message import Message

from shardrec.config.redaction import cut_at_secret
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError, suggest
from shardrec.logins import HIDDEN

MAX_CONFIG_BYTES = 16 * 2**20
MAX_NESTING = 64

# protobuf reports what it did not recognise only in the words of its errors.
_UNKNOWN_FIELD = re.compile(r'Message type "(?P<type>[\w.]+)" has no field named "(?P<name>.*?)"')
_UNKNOWN_ENUM_VALUES = (
    re.compile(r'Enum type "(?P<type>[\w.]+)" has no value (?:named|with number) (?P<name>.*)\.'),
    re.compile(r"Invalid enum value (?P<name>.*) for enum type (?P<type>[\w.]+\w)"),
)
_JSON_LOCATION = re.compile(r' at "?EasyRecConfig((?:\.\w+|\[\d+\])*)')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]+')
# A shell's stray byte or JSON's "\ud800" gives one, and protobuf raises SystemError at it.
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_NOT_TEXT = "This holds a character that is not valid Unicode. Write it as UTF-8."
_NOT_JSON = "This is not valid JSON."
_TOO_DEEP = f"It is nested more than {MAX_NESTING} levels deep, which is the limit."


def parse_config(text: str, *, is_json: bool = False) -> EasyRecConfig:
    """Parse protobuf text or JSON, as it stands: nothing is expanded, and nothing is required."""
    if len(text) > MAX_CONFIG_BYTES:
        raise too_large()
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    config = EasyRecConfig()
    if is_json or text.lstrip().startswith("{"):  # The text form starts with a field's name.
        _merge_json(text, config)
    else:
        merge_text(text, config)
    return config


def to_text(config: Message) -> str:
    """The config as protobuf text."""
    return text_format.MessageToString(config, as_utf8=True)


def to_json(config: Message) -> str:
    """The config as protobuf JSON, with the fields' own names."""
    return json_format.MessageToJson(config, preserving_proto_field_name=True, ensure_ascii=False)


def too_large() -> ConfigError:
    return ConfigError(
        f"It is larger than {MAX_CONFIG_BYTES // 2**20} MiB, the limit for a config. "
        "Check that it is not a data file, and move a long vocab_list to a vocab_file."
    )


def merge_text(text: str, message: Message) -> None:
    """Merge protobuf text into a message. A scalar that is set twice keeps its last value."""
    if half := _HALF_CHARACTER.search(text):
        raise _error_at(text, text.count("\n", 0, half.start()) + 1, _NOT_TEXT)
    try:
        text_format.Merge(text, message, max_recursion_depth=MAX_NESTING)
    except text_format.ParseError as error:
        lines = text.split("\n")
        number = min(error.GetLine() or len(lines), len(lines))
        line = lines[number - 1]
        reason = re.sub(r"^\d+(:\d+)? : ", "", str(error)).removeprefix(f"'{line}': ")
        if reason == 'Expected "}".':
            reason = "The text ends here, and a brace is not closed."
        raise _error_at(text, number, reason) from None


def parse_json(text: str) -> Any:
    """Plain JSON, in which no object may repeat a key."""
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        reason = f"{_NOT_JSON} {error.msg} (column {error.colno})."
        raise _error_at(text, error.lineno, reason) from None
    except RecursionError:
        raise ConfigError(_TOO_DEEP) from None
    except ValueError as error:  # A repeated key, or an integer of thousands of digits.
        raise ConfigError(_shorten(str(error))) from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'The key "{key}" stands twice in one JSON object. Keep one.')
        found[key] = value
    return found


def _merge_json(text: str, config: EasyRecConfig) -> None:
    fields = parse_json(text)
    if not isinstance(fields, dict):
        raise ConfigError("A JSON config is one object, in braces.")
    for token in _JSON_TOKEN.finditer(text):
        if token[0][0] == '"' and _HALF_CHARACTER.search(json.loads(token[0])):
            raise _error_at(text, text.count("\n", 0, token.start()) + 1, _NOT_TEXT)
    try:
        json_format.ParseDict(fields, config, max_recursion_depth=MAX_NESTING)
    except (json_format.ParseError, OverflowError) as error:
        reason = re.sub(r"Failed to parse \w+ field: ", "", str(error))
        if located := _JSON_LOCATION.search(reason):
            path = located[1]
        else:  # A number out of range is reported by the chain of fields above it.
            path = "".join(f".{name}" for name in re.findall(r"parse (\w+) field", str(error)))
        if unknown := _UNKNOWN_FIELD.search(reason):
            path += f".{unknown['name']}"
        number = _json_line(text, path)
        reason = _JSON_LOCATION.sub("", reason).rstrip(".") + "."
        if "is not iterable" in reason:
            reason = "This field takes an object, in braces."
        if number is None:
            raise ConfigError(f"{path[1:]}\n  {cut_at_secret(_explain(reason))}".strip()) from None
        raise _error_at(text, number, reason) from None


def _json_line(text: str, path: str) -> int | None:
    """The line at which valid JSON has the value at a path such as `.a.b[2]`."""
    wanted = [int(index) if index else key for key, index in re.findall(r"\.([^.[]*)|(\d+)", path)]
    here: list[Any] = []
    previous = ""
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token in ("}", "]"):
            here.pop()
        elif token == ",":
            here[-1] = here[-1] + 1 if isinstance(here[-1], int) else None
        elif token == ":":
            here[-1] = json.loads(previous)
        if here == wanted and token != ",":
            return text.count("\n", 0, match.start()) + 1
        if token in ("{", "["):
            here.append(0 if token == "[" else None)
        previous = token
    return None


def _error_at(text: str, number: int, reason: str) -> ConfigError:
    before, line = ["", *text.split("\n")[:number]][-2:]
    shown = cut_at_secret(line)
    if before.rstrip().endswith(":") and cut_at_secret(before) != before:
        shown = HIDDEN
    unknown = _UNKNOWN_FIELD.search(reason)
    # The parser's own words quote what it stumbled on.
    if shown != line and not (
        reason.startswith(_NOT_JSON) or (unknown and unknown["name"] in shown)
    ):
        reason = "This line does not parse. The rest of it is hidden, since it may hold a secret."
    return ConfigError(f"line {number}: {_shorten(shown.strip(), 80)}\n  {_explain(reason)}")


def _explain(reason: str) -> str:
    pool = descriptor_pool.Default()
    if unknown := _UNKNOWN_FIELD.search(reason):
        return no_such_field(pool.FindMessageTypeByName(unknown["type"]), unknown["name"])
    for pattern in _UNKNOWN_ENUM_VALUES:
        if unknown := pattern.search(reason):
            return no_such_value(pool.FindEnumTypeByName(unknown["type"]), unknown["name"])
    return _TOO_DEEP if "too deep" in reason else _shorten(reason)


def no_such_field(message_type: Any, name: str) -> str:
    name = _shorten(name, 80)
    nearest = suggest(name, message_type.fields_by_name)
    return f'{message_type.name} has no field "{name}". {nearest}'


def no_such_value(enum_type: Any, name: str) -> str:
    name = _shorten(name, 80)
    if (bare := name.strip("\"'")) != name and bare in enum_type.values_by_name:
        return f"Write {bare} without quotes."
    return f'{enum_type.name} has no value "{bare}". {suggest(bare, enum_type.values_by_name)}'


def _shorten(text: str, width: int = 200) -> str:
    """Text from a user's file, fit for a terminal."""
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[:width])
    return shown + "..." if len(text) > width else shown
