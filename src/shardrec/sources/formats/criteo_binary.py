"""Criteo's binary files. A part is three of them, each of fixed-width rows with no header."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError
from shardrec.sources.files import File, find_files
from shardrec.sources.reader import Piece, Request, Rows, Selection, batch_of

# EasyRec's converter writes categories unsigned, and its model gets them as signed.
_KINDS = {
    "label": ("<i4", ["label"]),
    "dense": ("<f4", [f"f{number}" for number in range(1, 14)]),
    "category": ("<i4", [f"c{number}" for number in range(1, 27)]),
}
PATH_FIELDS = [f"{kind}_path" for kind in _KINDS]
_VALUE_BYTES = 4
SPLIT_ROWS = 8192


def open_criteo_paths(paths: Sequence[str], request: Request) -> list[CriteoPart]:
    """`paths` has a list of files for each of the PATH_FIELDS."""
    return _parts(dict(zip(_KINDS, map(find_files, paths), strict=True)), request)


def open_criteo(files: Sequence[File], request: Request) -> list[CriteoPart]:
    """Files given as one path, which only their names tell apart."""
    by_kind: dict[str, list[File]] = {}
    for file in files:
        name = file.path.rpartition("/")[2].lower()
        if len(kinds := [kind for kind in _KINDS if kind in name]) != 1:
            raise DataError(
                f"{file.path}: CriteoInput takes files with label, dense or category in their "
                "names. Rename it, or give the three paths in binary_train_input."
            )
        by_kind.setdefault(kinds[0], []).append(file)
    return _parts(by_kind, request)


def _parts(by_kind: Mapping[str, list[File]], request: Request) -> list[CriteoPart]:
    if len(set(map(len, by_kind.values()))) > 1:
        found = ", ".join(f"{len(files)} {kind}" for kind, files in by_kind.items())
        first = next(iter(by_kind.values()))[0]
        raise DataError(f"{first.path}: found {found} files. Each part needs one of each.")
    parts = zip(*by_kind.values(), strict=True)
    return [CriteoPart(dict(zip(by_kind, part, strict=True)), request) for part in parts]


def _row_bytes(kind: str) -> int:
    return len(_KINDS[kind][1]) * _VALUE_BYTES


class CriteoPart:
    def __init__(self, files: Mapping[str, File], request: Request) -> None:
        self._files = {kind: files[kind] for kind in _KINDS if kind in files}
        self.files: Sequence[File] = list(self._files.values())
        self.name, self._layout = self.files[0].path, request.layout
        self.estimated_rows = rows = self.files[0].size // _row_bytes(next(iter(self._files)))
        for kind, file in self._files.items():
            if file.size != rows * _row_bytes(kind):
                raise DataError(
                    f"{file.path}: it has {file.size:,} bytes, but the {rows:,} rows of {self.name}"
                    f" take {_row_bytes(kind)} each here. Copy it again, or check the paths' order."
                )
        found = pa.schema(
            (name, pa.from_numpy_dtype(np.dtype(_KINDS[kind][0])))
            for kind in self._files
            for name in _KINDS[kind][1]
        )
        self._selection = Selection.by_name(request, found.names, self.name)
        self.schema, self.kept_schema = self._selection.schemas(found, request.layout, self.name)
        self.split_count = -(-rows // SPLIT_ROWS)

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        start, stop = split * SPLIT_ROWS, min((split + 1) * SPLIT_ROWS, self.estimated_rows)
        size = (stop - start) * sum(map(_row_bytes, self._files))
        yield Piece(size, stop - start, partial(self._load, start, stop))

    def _load(self, start: int, stop: int) -> Rows:
        columns: list[np.ndarray] = []
        for kind, file in self._files.items():
            data = file.read(start * _row_bytes(kind), stop * _row_bytes(kind))
            columns += list(np.frombuffer(data, _KINDS[kind][0]).reshape(stop - start, -1).T)
        places = self._selection.places
        chosen = [pa.array(np.ascontiguousarray(columns[place])) for place in places]
        batch = batch_of(chosen, list(map(str, places)), stop - start)
        return self._selection.rows(
            batch, self._layout, lambda row: f"{self.name}, row {start + row + 1}"
        )
