"""A catalogue as one safetensors file in the folder of the checkpoint that it was made from."""

import json
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import pyarrow as pa
from safetensors import safe_open

from shardrec.artifacts.forms import malformed_as
from shardrec.artifacts.side_table_files import packed, unpacked
from shardrec.artifacts.tensor_files import write_tensors
from shardrec.errors import DataError, require_known_format
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import Lists, Vocabulary
from shardrec.retrieval.interactions import HeldOut
from shardrec.retrieval.vectors import UserVectors
from shardrec.whole_files import replacing, writing

FORMAT_VERSION = 1
CATALOGUE = "catalogue.safetensors"
_INDEXED = "items/indexed"

Arrays = dict[str, np.ndarray]


def write_catalogue(folder: Path, catalogue: Catalogue) -> None:
    """Add it to a folder or replace the one there, whole or not at all."""
    arrays = _arrays(catalogue)
    checksums = {name: _checksum(array) for name, array in arrays.items()}
    about = {"format_version": FORMAT_VERSION, "checksums": checksums}
    with writing(path := folder / CATALOGUE), replacing(path) as hidden:
        write_tensors(hidden, arrays, {"shardrec": json.dumps(about)})


def read_catalogue(folder: Path) -> Catalogue:
    if not (path := folder / CATALOGUE).exists():
        raise DataError(
            f"{folder}: has no catalogue of items. Give its config a retrieval {{ }} block, and"
            " run `shardrec train --continue_train` to its end."
        )
    with _reading(path):
        return _catalogue(dict(_checked_arrays(path)))


def read_indexed(folder: Path) -> pa.RecordBatch | None:
    """`Catalogue.indexed` alone, if there is a catalogue."""
    with _reading(path := folder / CATALOGUE):
        return _indexed(dict(_checked_arrays(path, _INDEXED))) if path.exists() else None


def verify_catalogue(path: Path) -> None:
    """It holds one array in memory at a time."""
    with _reading(path):
        for _ in _checked_arrays(path):
            pass


def _checked_arrays(path: Path, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    with safe_open(path, "numpy") as file:
        about = json.loads(file.metadata()["shardrec"])
        require_known_format(path, about["format_version"], FORMAT_VERSION)
        for name, checksum in about["checksums"].items():
            if name.startswith(prefix):
                if _checksum(array := file.get_tensor(name)) != checksum:
                    raise _damaged(path)
                yield name, array


def _reading(path: Path) -> AbstractContextManager[None]:
    return malformed_as(_damaged(path), FileNotFoundError, pa.ArrowException)


def _damaged(path: Path) -> DataError:
    return DataError(f"{path}: is damaged. Restore it, or train again.")


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.ravel().view(np.uint8).data)


def _arrays(catalogue: Catalogue) -> Arrays:
    arrays = {
        **_id_arrays("users", catalogue.users),
        **_id_arrays("items", catalogue.items),
        "users/vectors": catalogue.user_vectors.vectors,
        "users/interests": catalogue.user_vectors.counts,
        "items/vectors": catalogue.item_vectors,
        "items/popularity": catalogue.popularity,
        "items/available": catalogue.available,
        "history/offsets": catalogue.history.offsets,
        "history/items": catalogue.history.values,
        "history/weights": catalogue.weights,
        "index": catalogue.index,
    }
    if catalogue.indexed is not None:
        arrays[_INDEXED] = np.frombuffer(packed(catalogue.indexed), np.uint8)
    if held_out := catalogue.held_out:
        arrays["held_out/users"] = held_out.users
        arrays["held_out/offsets"], arrays["held_out/items"] = held_out.items
    return {name: np.ascontiguousarray(part) for name, part in arrays.items() if part is not None}


def _catalogue(arrays: Arrays) -> Catalogue:
    held_out = None
    if "held_out/users" in arrays:
        wanted = Lists(arrays["held_out/offsets"], arrays["held_out/items"])
        held_out = HeldOut(arrays["held_out/users"], wanted)
    return Catalogue(
        _vocabulary("users", arrays),
        _vocabulary("items", arrays),
        UserVectors(arrays["users/vectors"], arrays.get("users/interests")),
        arrays["items/vectors"],
        Lists(arrays["history/offsets"], arrays["history/items"]),
        arrays["history/weights"],
        arrays["items/popularity"],
        arrays["items/available"],
        held_out,
        arrays.get("index"),
        _indexed(arrays),
    )


def _indexed(arrays: Arrays) -> pa.RecordBatch | None:
    return unpacked(pa.py_buffer(arrays[_INDEXED])) if _INDEXED in arrays else None


def _id_arrays(side: str, vocabulary: Vocabulary) -> Arrays:
    ids = vocabulary.ids
    if vocabulary.is_numeric:
        return {f"{side}/ids": ids.to_numpy()}
    _, offsets, text = ids.buffers()
    return {
        f"{side}/offsets": np.frombuffer(offsets, np.int64, len(ids) + 1, 8 * ids.offset),
        f"{side}/text": np.frombuffer(text, np.uint8),
    }


def _vocabulary(side: str, arrays: Arrays) -> Vocabulary:
    if f"{side}/ids" in arrays:
        return Vocabulary(pa.array(arrays[f"{side}/ids"]))
    offsets, text = arrays[f"{side}/offsets"], arrays[f"{side}/text"]
    buffers = pa.py_buffer(offsets), pa.py_buffer(text)
    return Vocabulary(pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers))
