"""Reading a file as training does."""

from shardrec.sources import Field, Layout, open_source, windows
from shardrec.sources.cells import TYPES


def layout_of(fields, **settings):
    """`fields` is as in "id:STRING count:INT64"."""
    pairs = [field.split(":") for field in fields.split()]
    declared = {
        n: Field(n, TYPES[kind], {"STRING": "", "BOOL": False}.get(kind, 0)) for n, kind in pairs
    }
    return Layout(declared, max_skipped_share=1, **settings)


def read_rows(layout, path, keep=()):
    rows = []
    for window in windows(open_source(layout, str(path), layout.fields, keep), batch_size=7):
        window.table.validate(full=True)
        window.kept.validate()
        assert window.locate(int(window.order[-1]))
        rows += window.table.take(window.order).to_pylist()
    return rows
