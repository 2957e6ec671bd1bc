"""Side tables' columns for a stream of windows, and the report of keys that had no match."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from shardrec.sources.side_tables.joins import Misses
from shardrec.sources.source import Source

if TYPE_CHECKING:
    from shardrec.sources.stream import Window


P = ParamSpec("P")


def joining(
    read: Callable[Concatenate[Source, P], Iterator[Window]],
) -> Callable[Concatenate[Source, P], Iterator[Window]]:
    """Rows are joined last, so that shuffling and dealing move only their keys."""

    @wraps(read)
    def windows(source: Source, /, *args: P.args, **given: P.kwargs) -> Iterator[Window]:
        options: dict[str, Any] = given
        if not source.joins.fields:
            return read(source, *args, **given)
        if screen := options.get("screen"):
            options["screen"] = lambda rows: screen(source.joined(rows))
        return _joined(source, read(source, *args, **given), options.get("epochs", 1) == 1)

    return windows


def _joined(source: Source, windows: Iterator[Window], is_one_pass: bool) -> Iterator[Window]:
    """One pass is reported as a whole. A longer stream is, as soon as there is a miss."""
    misses = Misses(source.joins, source.name)

    def join(window: Window) -> Window:
        misses.rows = window.order if is_one_pass else slice(None)
        window = replace(window, table=source.joined(window.table, misses))
        if not is_one_pass:
            misses.report()
        return window

    try:
        yield from map(join, windows)
    finally:
        misses.report()
