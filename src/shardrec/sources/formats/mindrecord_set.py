"""MindRecord sets. Any row is as near as any other, so a split is a slice of a global shuffle."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from string import digits

import numpy as np

from shardrec import records, stores
from shardrec.errors import DataError
from shardrec.sources.cells import nan_as_null
from shardrec.sources.files import File, find_files, matching
from shardrec.sources.reader import Piece, Request, Rows, Selection, batch_of


def find_shards(paths: str) -> list[File]:
    """Like `find_files`, but the name that a set was written under names its shards too."""
    return find_files(paths, _shards)


def _shards(part: str) -> list[File]:
    try:
        return matching(part)
    except DataError:
        if stores.is_remote(part):
            return matching(f"{part}[0-9]*")
        if not Path(part).parent.is_dir() or "*" in part or Path(part).exists():
            raise
        return _files(records.open(part))


def open_mindrecord(files: Sequence[File], request: Request) -> list["MindRecordSet"]:
    paths = (_copied(file.path) if file.is_remote else file.path for file in files)
    return [MindRecordSet(records.open_matches(paths), request)]


def _copied(url: str) -> str:
    """A set is mapped into memory, so one in an object store is first copied, with every shard."""
    folder, _, name = url.rpartition("/")
    stem = f"{folder}/{name.removesuffix('.db').rstrip(digits)}"
    shards = re.compile(rf"{re.escape(stem)}[0-9]*(\.db)?")
    found = tuple(file for file in stores.files_under(folder) if shards.fullmatch(file.url))
    return str(_copy_of(folder, found) / name)


@cache
def _copy_of(folder: str, files: tuple[stores.Entry, ...]) -> Path:
    (copy := stores.scratch_for(folder)).mkdir(parents=True)
    for file in files:
        stores.download(file.url, copy / file.url.rpartition("/")[2])
    return copy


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
        positions = self._positions(split, seed)
        batch = self._rows.take(positions).select(self._names)
        # The format has no nulls, so NaN is how it holds an empty cell.
        batch = batch_of(list(map(nan_as_null, batch.columns)), self._names, len(batch))
        rows = self._selection.rows(batch, self._layout, partial(self._locate, split, seed))
        return replace(rows, numbers=positions)

    def _locate(self, split: int, seed: int | None, row: int) -> str:
        return f"{self.name}, row {self._positions(split, seed)[row]}"
