"""Rows in and out: files and tables become typed Arrow batches, shuffled and resumable.

`location` finds a config's input. `source` opens it as one `reader` for each file, whose cells
`cells` converts. `stream` cuts those into windows, in the order that `blocks` plans, and `dealing`
shares them among ranks. Rows to score take the shorter way of `conforming`.
"""

from shardrec.sources.conforming import conform
from shardrec.sources.layout import Field, Layout
from shardrec.sources.lent_table import as_path
from shardrec.sources.location import input_location
from shardrec.sources.source import Location, Source, open_source
from shardrec.sources.stream import Stop, windows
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
