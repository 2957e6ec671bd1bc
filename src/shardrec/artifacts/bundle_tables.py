"""Writing a bundle's tables, a few rows at a time: for each width, the arrays of `FrozenRows`."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from shardrec.artifacts.bundle import ARRAYS, array_file
from shardrec.artifacts.variables import require_finite
from shardrec.embedding.frozen import map_shape, packed, packing
from shardrec.embedding.state import rows_at_once
from shardrec.embedding.store import Store
from shardrec.kernels.slots import set_slots
from shardrec.models.model import Model
from shardrec.models.one_tower import tables_of


class _Rows:
    """Those of the `used` tables, in stores of one width, with all coasting paid."""

    def __init__(self, stores: Sequence[Store], used: Collection[str], step: int) -> None:
        self.width, self._step = stores[0].width, step
        self._stores = [(store, *store.contents()) for store in stores]
        self._used = used

    def names(self) -> Iterator[tuple[Store, int, np.ndarray, np.ndarray]]:
        """In order of slot: rows that are common came first, and so share few pages."""
        tables_before = 0
        for store, tables, ids in self._stores:
            is_used = np.array([table.name in self._used for table in store.tables])
            at_once = rows_at_once(self.width)
            for start in range(0, len(ids), at_once):
                store.records.read_ahead(start, at_once)
                kept = start + np.flatnonzero(is_used[tables[start : start + at_once]])
                yield store, tables_before, tables[kept], ids[kept]
            tables_before += len(store.tables)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for store, tables_before, tables, ids in self.names():
            rows = store.read(tables, ids, self._step)[1].numpy(force=True)
            require_finite({"A table": rows})
            yield tables + tables_before, ids, rows


def _begin(file: IO[bytes], kind: type[np.generic], *shape: int) -> None:
    header = {"descr": npy.dtype_to_descr(np.dtype(kind)), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)


def _write_arrays(files: Sequence[Path], source: _Rows, precision: str) -> None:
    count, slot = sum(len(ids) for *_, ids in source.names()), 0
    kind = packing(precision, source.width, (rows for *_, rows in source))
    cells = np.asarray(npy.open_memmap(files[0], "w+", np.int64, map_shape(count)))
    with files[0].open("r+b") as file:  # Or a full disk would kill the process.
        os.posix_fallocate(file.fileno(), 0, files[0].stat().st_size)
    with files[1].open("wb") as rows_file, files[2].open("wb") as scales_file:
        _begin(rows_file, kind, count, source.width)
        _begin(scales_file, np.float32, count * (kind == np.int8))
        for tables, ids, rows in source:
            set_slots(cells, tables, ids, np.arange(slot, slot + len(ids)))
            for output, array in zip((rows_file, scales_file), packed(rows, kind), strict=True):
                output.write(array.tobytes())
            slot += len(ids)


def write_tables(data: Path, model: Model, precision: str) -> dict[str, Any]:
    """Returns their entries for the manifest. Wide and deep tables often have one index."""
    by_width = defaultdict[int, list[Store]](list)
    for store in model.tables.stores:
        by_width[store.width].append(store)
    sizes, cells_of, indexes = [], [], dict[int, Path]()
    for number, stores in enumerate(by_width.values()):
        files = [data / array_file(number, array) for array in ARRAYS]
        _write_arrays(files, _Rows(stores, tables_of(model), model.tables.step), precision)
        alike = (other for other, file in indexes.items() if filecmp.cmp(file, files[0], False))
        sizes.append({table.name: table.buckets for store in stores for table in store.tables})
        cells_of.append(owner := next(alike, number))
        if indexes.setdefault(owner, files[0]) != files[0]:
            files[0].unlink()
    return {"stores": sizes, "cells_of": cells_of}
