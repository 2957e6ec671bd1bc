"""Rows in and out: files and tables become typed Arrow batches, shuffled and resumable."""

from shardrec.sources.layout import Field, Layout
from shardrec.sources.memory import conform
from shardrec.sources.source import Source, open_source
from shardrec.sources.stream import Position, Window, windows
from shardrec.sources.writers import open_writer

__all__ = [
    "Field",
    "Layout",
    "Position",
    "Source",
    "Window",
    "conform",
    "open_source",
    "open_writer",
    "windows",
]
