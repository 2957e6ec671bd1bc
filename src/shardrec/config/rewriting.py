"""A changed config as its original text with few changes, so that comments and layout stay."""

import logging
import re
import shutil
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from shardrec.config.files import write_config
from shardrec.config.schema import EasyRecConfig
from shardrec.config.syntax import parse_config, to_json, to_text
from shardrec.config.text_file import read_text

_TOKEN = re.compile(r"""#[^\r\n]*|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\w.+-]+|\S""")
_OPENERS, _CLOSERS = ("{", "<", "["), ("}", ">", "]")

Splice = tuple[int, int, str]


@dataclass
class _Entry:
    """Where `name: value` or `name { ... }` stands in the text."""

    name: str
    start: int
    stop: int = 0
    """Before any comma or semicolon that follows it,"""
    end: int = 0
    """and after that."""
    inner: list["_Entry"] | None = None


def save_like(original: str, config: EasyRecConfig, file: Path) -> None:
    """Save as JSON or as text, by the file's name. The text keeps what it can of `original`."""
    text = to_json(config) + "\n" if file.suffix.lower() == ".json" else rewritten(original, config)
    if lost := (_comments(original) - _comments(text)).total():
        note = ""
        if file.is_file() and read_text(file) == original:
            backup = file.with_name(f"{file.name}.{time.strftime('%Y%m%d-%H%M%S')}.bak")
            note = f" The file as it was is {shutil.copy2(file, backup)}."
        logging.getLogger("shardrec").warning("%s: comments dropped: %d.%s", file, lost, note)
    write_config(file, text)


def _comments(text: str) -> Counter[str]:
    return Counter(token for token in _TOKEN.findall(text) if token.startswith("#"))


def rewritten(original: str, config: EasyRecConfig) -> str:
    """Protobuf text that parses to `config`."""
    if original.lstrip().startswith("{"):
        return to_text(config)
    text = re.sub(r"\r\n?", "\n", original).rstrip("\n") + "\n"
    tokens = [match for match in _TOKEN.finditer(text) if not match[0].startswith("#")]
    root = _Entry("", 0, len(text) + 1, inner=_entries(tokens[::-1]))
    parts, done = [], 0
    for start, stop, new in sorted(
        _splices(text, root, parse_config(text), config), key=lambda splice: splice[:2]
    ):
        parts += [text[done:start], new]
        done = stop
    text = "".join(parts) + text[done:]
    assert parse_config(text) == config
    return text.replace("\n", "\r\n") if "\r\n" in original else text


def _entries(tokens: list[re.Match[str]]) -> list[_Entry]:
    """Of valid text, up to a closing brace. The tokens are a stack."""
    entries = []
    while tokens and tokens[-1][0] not in _CLOSERS:
        entries.append(entry := _Entry(tokens[-1][0], tokens.pop().start()))
        if (last := tokens.pop())[0] == ":":
            last = tokens.pop()
        if last[0] in ("{", "<"):
            entry.inner, last = _entries(tokens), tokens.pop()
        depth = int(last[0] == "[")
        while depth or (tokens and tokens[-1][0][0] in "\"'"):  # Strings side by side are one.
            last = tokens.pop()
            depth += (last[0] in _OPENERS) - (last[0] in _CLOSERS)
        entry.stop = last.end()
        entry.end = tokens.pop().end() if tokens and tokens[-1][0] in (",", ";") else entry.stop
    return entries


def _splices(text: str, block: _Entry, old: Any, new: Any) -> Iterator[Splice]:
    was, now = dict(old.ListFields()), dict(new.ListFields())
    for kind in was | now:
        if was.get(kind) == now.get(kind):
            continue
        entries = [entry for entry in block.inner or () if entry.name == kind.name]
        olds, news = (_elements(kind, values) for values in (was, now))
        are_blocks = all(entry.inner is not None for entry in entries)
        if entries and are_blocks and len(entries) == len(olds) <= len(news):
            for entry, before, after in zip(entries, olds, news, strict=False):
                yield from _splices(text, entry, before, after)
            if added := news[len(olds) :]:
                yield _after(text, entries[-1], _spelt(new, kind, added))
        elif entries and news:
            first, spelt = entries.pop(0), _spelt(new, kind, news)
            yield first.start, first.stop, _indented(text, first, spelt).lstrip()
            yield from (_removal(text, entry) for entry in entries)
        elif entries:
            yield from (_removal(text, entry) for entry in entries)
        elif block.inner:
            yield _after(text, block.inner[-1], _spelt(new, kind, news))
        else:
            yield block.stop - 1, block.stop - 1, f" {_spelt(new, kind, news)} "


def _elements(kind: Any, values: dict[Any, Any]) -> list[Any]:
    if kind not in values:
        return []
    return list(values[kind]) if kind.is_repeated else [values[kind]]


def _spelt(owner: Any, kind: Any, values: list[Any]) -> str:
    alone = type(owner)(**{kind.name: values if kind.is_repeated else values[0]})
    return text_format.MessageToString(alone, use_short_repeated_primitives=True).rstrip("\n")


def _line_around(text: str, start: int, stop: int) -> tuple[str, str]:
    return text[text.rfind("\n", 0, start) + 1 : start], text[stop : text.find("\n", stop)]


def _indented(text: str, entry: _Entry, lines: str) -> str:
    before, _ = _line_around(text, entry.start, entry.end)
    return textwrap.indent(lines, before[: len(before) - len(before.lstrip())])


def _after(text: str, entry: _Entry, lines: str) -> Splice:
    """On lines of their own if the entry ends its line."""
    _, rest = _line_around(text, entry.start, entry.end)
    if rest.strip()[:1] in ("", "#"):
        next_line = entry.end + len(rest) + 1
        return next_line, next_line, _indented(text, entry, lines) + "\n"
    return entry.end, entry.end, " " + " ".join(line.strip() for line in lines.split("\n"))


def _removal(text: str, entry: _Entry) -> Splice:
    before, rest = _line_around(text, entry.start, entry.end)
    if not (before + rest).strip():
        return entry.start - len(before), entry.end + len(rest) + 1, ""
    return entry.start - (before.endswith(" ") and bool(before.strip())), entry.end, ""
