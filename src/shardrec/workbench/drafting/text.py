"""Nested settings as a config's text, laid out as a person would, with comments."""

import textwrap
from typing import Any

from google.protobuf.text_encoding import CEscape

Settings = dict[str, Any]
"""A message's fields. None leaves one out, and the key "#" is a comment above the message."""

_WIDTH = 100


class Word(str):
    """An enum's value, which has no quotes."""


def quoted(name: str) -> str:
    """A user's text for a comment or a warning, in which it can start no new line."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in name[:60])
    return f'"{shown}{"..." * (len(name) > 60)}"'


def config_text(settings: Settings) -> str:
    lines = _comment(settings, "")
    for name, value in _fields(settings):
        lines += [""] * isinstance(value, dict) + _lines(name, value, "")
    return "\n".join(lines) + "\n"


def _fields(settings: Settings) -> list[tuple[str, Any]]:
    fields = []
    for name, value in settings.items():
        if isinstance(value, list) and (len(value) < 2 or isinstance(value[0], dict)):
            fields += [(name, one) for one in value]
        elif name != "#" and value is not None:
            fields.append((name, value))
    return fields


def _comment(settings: Settings, indent: str) -> list[str]:
    start = indent + "# "
    return [
        line
        for paragraph in settings.get("#", "").splitlines()
        for line in textwrap.wrap(paragraph, _WIDTH, initial_indent=start, subsequent_indent=start)
    ]


def _scalar(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and not isinstance(value, Word):
        parts = (CEscape(c.encode(), as_utf8=c.isprintable()) for c in value)
        return f'"{"".join(parts)}"'
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _packed(parts: list[str], indent: str) -> list[str]:
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(part) < _WIDTH:
            lines[-1] += " " + part
        else:
            lines.append(indent + part)
    return lines


def _lines(name: str, value: Any, indent: str) -> list[str]:
    inner = indent + "  "
    if isinstance(value, list):
        items = list(map(_scalar, value))
        if len(line := f"{indent}{name}: [{', '.join(items)}]") <= _WIDTH:
            return [line]
        items = [f"{item}," for item in items[:-1]] + items[-1:]
        return [f"{indent}{name}: [", *_packed(items, inner), f"{indent}]"]
    if not isinstance(value, dict):
        return [f"{indent}{name}: {_scalar(value)}"]
    parts = [_lines(*field, inner) for field in _fields(value)]
    body = [line for part in parts for line in part]
    if indent and len(body) == len(parts):
        short = [line.strip() for line in body]
        if len(line := f"{indent}{name} {{ {' '.join([*short, '}'])}") <= _WIDTH:
            return [*_comment(value, indent), line.replace("{ }", "{}") if not body else line]
        if not any(isinstance(field, dict) for _, field in _fields(value)):
            body = _packed(short, inner)
    return [*_comment(value, indent), f"{indent}{name} {{", *body, f"{indent}}}"]
