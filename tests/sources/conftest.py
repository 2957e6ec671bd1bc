from pathlib import Path

import pytest

from shardrec.config import parse_config
from shardrec.config.ledger import Ledger
from shardrec.sources import Layout, arrow_batches, blocks, open_source, windows
from shardrec.sources.formats import criteo_binary, csv_text, parquet_file, tfrecord


@pytest.fixture
def layout():
    """Builds a layout from fields written as `name:TYPE=default`, and further settings."""

    def build(fields, settings=""):
        declared = ""
        for field in fields.split():
            spec, _, default = field.partition("=")
            name, _, kind = spec.partition(":")
            declared += (
                f"input_fields {{ input_name: '{name}' input_type: {kind or 'STRING'} "
                f"default_val: '{default}' }} "
            )
        config = parse_config(f"data_config {{ {declared} {settings} }}")
        return Layout.from_config(Ledger(config).root.data_config)

    return build


@pytest.fixture
def read():
    """Gives the rows of some paths as tuples, in the order of use."""

    def rows(layout, paths, columns=None, batch_size=7, **options):
        location = str(paths) if isinstance(paths, Path) else paths
        source = open_source(layout, location, layout.fields if columns is None else columns)
        return [
            tuple(row.values())
            for window in windows(source, batch_size=batch_size, **options)
            for row in window.table.take(window.order).to_pylist()
        ]

    return rows


@pytest.fixture
def small_pieces(monkeypatch):
    """Shrinks splits and blocks, so that a small file has many of their edges."""
    monkeypatch.setattr(csv_text, "PIECE_BYTES", 128)
    monkeypatch.setattr(csv_text, "QUOTED_BYTES", 64)
    monkeypatch.setattr(parquet_file, "PIECE_BYTES", 128)
    monkeypatch.setattr(parquet_file, "_SLICE_BYTES", 256)
    monkeypatch.setattr(tfrecord, "SPLIT_BYTES", 128)
    monkeypatch.setattr(criteo_binary, "SPLIT_ROWS", 3)
    monkeypatch.setattr(arrow_batches, "PIECE_BYTES", 128)
    monkeypatch.setattr(blocks, "SHUFFLED_BYTES", 1000)
    monkeypatch.setattr(blocks, "ORDERED_BYTES", 300)
