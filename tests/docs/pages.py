"""The manual's pages, read as Markdown."""

import re
import shlex
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


class Block(NamedTuple):
    language: str
    title: str | None
    """From a fence such as ```json title="space.json": the file that the reader is to save."""
    text: str
    line: int


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            title = re.search(r'title="(.+?)"', token.info)
            yield Block(
                token.info.split(" ")[0], title and title[1], token.content, token.map[0] + 1
            )


def _inline(page, *types):
    return [child for it in tokens(page) for child in it.children or () if child.type in types]


def code_spans(page):
    return [span.content for span in _inline(page, "code_inline")]


def links(page):
    return [it.attrGet("href") or it.attrGet("src") for it in _inline(page, "link_open", "image")]


def anchors(page):
    """Those that GitHub gives the headings."""
    found = set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children).lower()
            anchor = first = re.sub(r"[^\w\- ]", "", text).replace(" ", "-")
            repeats = 0
            while anchor in found:
                anchor = f"{first}-{(repeats := repeats + 1)}"
            found.add(anchor)
    return found


def commands(block):
    """Each command of a shell block, with the lines of output that a `console` block shows."""
    found, text = [], ""
    for line in block.text.splitlines():
        if block.language == "console" and not text and not line.startswith("$ "):
            found[-1][1].append(line)
            continue
        text += line.removeprefix("$ ")
        if text.endswith("\\"):
            text = text[:-1]
            continue
        try:
            words = shlex.split(text, comments=True)
        except ValueError:  # A quote runs on to the next line.
            text += "\n"
            continue
        found += [(text, [])] * bool(words)
        text = ""
    assert not text, f"This command never ends: {text}"
    return found
