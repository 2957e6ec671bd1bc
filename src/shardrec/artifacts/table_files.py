"""A checkpoint's tables: a file for each chunk of rows, from any number of processes.

`Tables.chunks` copies rows out and `write_tables` stores them, so the two can run apart. A file
describes itself, and a reader needs only the names, in any order.
"""

import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from safetensors import safe_open

from shardrec.artifacts.tensor_files import write_tensors
from shardrec.embedding.state import Chunk, Coasting, TableState
from shardrec.errors import DataError


class NotFiniteError(DataError):
    """A variable holds NaN or infinity, so that its model is not worth saving."""

    def __init__(self, variable: str) -> None:
        super().__init__(f"{variable} holds NaN or infinite values")


def require_finite(variables: Mapping[str, np.ndarray]) -> None:
    for name, values in variables.items():
        if not np.isfinite(values).all():
            raise NotFiniteError(name)


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def write_tables(folder: Path, chunks: Iterable[Chunk], rank: int = 0) -> list[str]:
    """Write one process's files, unsynced, and return their names.

    Between them, the processes must write each row once.
    """
    names = []
    for part, chunk in enumerate(chunks):
        arrays, described = dict[str, np.ndarray](), {}
        for name, state in chunk.items():
            require_finite({name: state.rows})
            own = {"ids": state.ids, "rows": state.rows, **state.state}
            extra = {"idle": state.idle, "waiting": state.waiting}
            own |= {key: array for key, array in extra.items() if array is not None}
            arrays |= {f"{name}/{key}": array for key, array in own.items()}
            described[name] = list(own), state.optimizer, state.coasting
        file = folder / f"tables-{rank:05}-{part:05}.safetensors"
        write_tensors(file, arrays, {"tables": json.dumps(described)})
        names.append(file.name)
    return names


def writer_of(file_name: str) -> int:
    return int(file_name.split("-")[1])


def count_rows(files: Iterable[Path]) -> Counter[str]:
    """By table. It reads only the files' headers."""
    counts = Counter[str]()
    for path in files:
        with safe_open(path, "numpy") as file:
            for name in json.loads(file.metadata()["tables"]):
                counts[name] += file.get_slice(f"{name}/ids").get_shape()[0]
    return counts


def read_tables(files: Iterable[Path]) -> Iterator[tuple[str, TableState]]:
    """Parts of tables, with their tables' names. No more than one is in memory at a time."""
    for path in files:
        with safe_open(path, "numpy") as file:
            for name, (keys, optimizer, coasting) in json.loads(file.metadata()["tables"]).items():
                own = {key: file.get_tensor(f"{name}/{key}") for key in keys}
                ids, rows = own.pop("ids"), own.pop("rows")
                idle, waiting = own.pop("idle", None), own.pop("waiting", None)
                coasting = coasting and Coasting(*coasting)
                yield name, TableState(ids, rows, optimizer, own, coasting, idle, waiting)
