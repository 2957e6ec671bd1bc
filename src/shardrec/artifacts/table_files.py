"""A checkpoint's tables: a file for each chunk of rows, from any number of processes.

`Tables.chunks` copies rows out and `write_tables` stores them, so the two can run apart. A file
describes itself, and a reader needs only the names, in any order. A file that does not fit the
tables' shapes is a `ValueError`.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from shardrec.artifacts.forms import STEP, has_form
from shardrec.artifacts.tensor_files import write_tensors
from shardrec.artifacts.variables import Shapes, require_finite
from shardrec.embedding.state import Chunk, Coasting, TableState

_BY_ROW = {"ids": np.int64, "idle": np.int64, "updated": np.uint32, "coasting": np.float32}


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


def count_rows(path: Path, shapes: Shapes) -> dict[str, int]:
    """By table. It reads only the file's header."""
    with safe_open(path, "numpy") as file:
        return {it: file.get_slice(f"{it}/ids").get_shape()[0] for it in _described(file, shapes)}


def read_tables(path: Path, shapes: Shapes) -> Iterator[tuple[str, TableState]]:
    """Parts of tables, with their tables' names. No more than one is in memory at a time."""
    with safe_open(path, "numpy") as file:
        for name, (keys, optimizer, coasting) in _described(file, shapes).items():
            own = {key: file.get_tensor(f"{name}/{key}") for key in keys}
            _check_arrays(own, shapes[name][1])
            if coasting is not None:
                _check_coasting(coasting, own)
            ids, rows = own.pop("ids"), own.pop("rows")
            idle, waiting = own.pop("idle", None), own.pop("waiting", None)
            coasting = coasting and Coasting(*coasting)
            yield name, TableState(ids, rows, optimizer, own, coasting, idle, waiting)


def _described(file: Any, shapes: Shapes) -> dict[str, Any]:
    described = json.loads(file.metadata()["tables"])
    if not described.keys() <= shapes.keys():
        raise ValueError("a table that the checkpoint lacks")
    return described


def _check_arrays(arrays: Mapping[str, np.ndarray], width: int) -> None:
    """The kernels take their types and sizes on trust, and NumPy would spread one row over all."""
    count = len(arrays["ids"])
    kind: type
    shape: tuple[int, ...]
    for key, array in arrays.items():
        kind, shape = np.floating, (count, width)  # An import keeps the precision it was given.
        if key in _BY_ROW:
            kind, shape = _BY_ROW[key], (count,)
        elif key == "waiting":
            kind, shape = np.int64, (len(array), 3)
        if not np.issubdtype(array.dtype, kind) or array.shape != shape:
            raise ValueError(f"{key} has another type or shape")


def _check_coasting(coasting: Any, arrays: Mapping[str, np.ndarray]) -> None:
    step, _, beta1, beta2 = coasting
    if not (
        has_form(coasting, (STEP, float, float, float))
        and 0 <= beta1 <= 1
        and 0 < beta2 <= 1
        and {"m", "v", "coasting"} <= arrays.keys()
        and arrays["updated"].max(initial=0) <= step
    ):
        raise ValueError("coasting that Adam cannot have left")
