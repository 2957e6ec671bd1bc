"""MindRecord sets. Any row is as near as any other, so a split is a slice of a global shuffle."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shardrec import records
from shardrec.errors import DataError
from shardrec.sources.cells import nan_as_null
from shardrec.sources.files import File, find_files, split_paths
from shardrec.sources.reader import Piece, Request, Rows, Selection, batch_of


def find_shards(paths: str) -> list[File]:
    """Like `find_files`, but the name that a set was written under names its shards too."""
    files = []
    for part in split_paths(paths):
        try:
            files += find_files(part)
        except DataError:
            if not Path(part).parent.is_dir() or "*" in part or Path(part).exists():
                raise
            files += _files(records.open(part))
    return files


def open_mindrecord(files: Sequence[File], request: Request) -> list["MindRecordSet"]:
    return [MindRecordSet(records.open_matches(file.path for file in files), request)]


def _files(rows: records.Records) -> list[File]:
    return [File(str(path), path.stat().st_size) for path in rows.paths]


class MindRecordSet:
    def __init__(self, rows: records.Records, request: Request) -> None:
        self.files: Sequence[File] = _files(rows)
        self.name = self.files[0].path
        self._layout = request.layout
        found = rows.arrow_schema
        self._selection = Selection.by_name(request, found.names, self.name)
        self.schema, self.kept_schema = self._selection.schemas(found, request.layout, self.name)
        self._names = [found.field(place).name for place in self._selection.places]
        self._rows = rows.select(self._names or found.names[:1])
        self.estimated_rows, self.split_count = len(rows), 0
        if len(rows):
            sample = next(self._rows.batches(threads=1))  # The store sizes this batch by bytes.
            self._split_rows, self._split_bytes = len(sample), sample.nbytes
            self.split_count = -(-len(rows) // len(sample))

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        yield Piece(self._split_bytes, self._split_rows, partial(self._load, split, seed))

    def _positions(self, split: int, seed: int | None) -> np.ndarray:
        start = split * self._split_rows
        stop = min(start + self._split_rows, len(self._rows))
        if seed is None:
            return np.arange(start, stop)
        # Ascending positions read faster, and the window is shuffled afterwards.
        return np.sort(records.Permutation(len(self._rows), seed)[start:stop])

    def _load(self, split: int, seed: int | None) -> Rows:
        batch = self._rows.take(self._positions(split, seed)).select(self._names)
        # The format has no nulls, so NaN is how it holds an empty cell.
        batch = batch_of(list(map(nan_as_null, batch.columns)), self._names, len(batch))
        return self._selection.rows(batch, self._layout, partial(self._locate, split, seed))

    def _locate(self, split: int, seed: int | None, row: int) -> str:
        return f"{self.name}, row {self._positions(split, seed)[row]}"
