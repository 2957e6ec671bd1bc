"""Rows in and out: files and tables become typed Arrow batches, shuffled and resumable."""

from shardrec.sources.layout import Field, Layout
from shardrec.sources.location import input_location
from shardrec.sources.memory import conform
from shardrec.sources.source import Location, Source, open_source
from shardrec.sources.stream import Stop, windows
from shardrec.sources.table import as_path
from shardrec.sources.window import Position, Window
from shardrec.sources.writers import open_writer

__all__ = [
    "Field",
    "Layout",
    "Location",
    "Position",
    "Source",
    "Stop",
    "Window",
    "as_path",
    "conform",
    "input_location",
    "open_source",
    "open_writer",
    "windows",
]
