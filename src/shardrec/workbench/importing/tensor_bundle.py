"""TensorFlow's tensor bundle: an index, and data files that hold each tensor's raw bytes."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from shardrec.errors import DataError
from shardrec.kernels.checksum import masked_crc32c
from shardrec.workbench.importing.sorted_table import read_table

_STRING, _BFLOAT16 = 7, 14
_DTYPES = {
    1: "<f4",
    2: "<f8",
    3: "<i4",
    4: "u1",
    5: "<i2",
    6: "i1",
    9: "<i8",
    10: "?",
    _BFLOAT16: "<u2",
    17: "<u2",
    19: "<f2",
    22: "<u4",
    23: "<u8",
}
_WHOLE = -1
_MAX_AXES, _MAX_VALUES = 32, 2**56  # NumPy refuses much more, even for an empty array.
_COPY_AGAIN = "Copy the checkpoint again, or use an earlier one."

_Extents = tuple[tuple[int, int], ...]
"""A slice's start and length along each axis."""


class _Fields:
    """A protobuf message read by field number, which spares a schema for five tiny messages."""

    def __init__(self, data: bytes) -> None:
        self._values: defaultdict[int, list[Any]] = defaultdict(list)
        fields: Any = UnknownFieldSet(Empty.FromString(data))
        for field in fields:
            self._values[field.field_number].append(field.data)

    def number(self, field: int, default: int = 0) -> int:
        value = self._all(field, int)[-1] if self._values[field] else default
        return value - 2**64 if value >= 2**63 else value

    def messages(self, field: int) -> list["_Fields"]:
        return [_Fields(data) for data in self._all(field, bytes)]

    def _all(self, field: int, kind: type) -> list[Any]:
        if not all(isinstance(value, kind) for value in self._values[field]):
            raise ValueError("an entry has a field of the wrong type")
        return self._values[field]


@dataclass(frozen=True)
class _Entry:
    dtype: int
    shape: tuple[int, ...]
    shard: int
    offset: int
    size: int
    checksum: int
    slices: list[_Extents]

    @classmethod
    def parse(cls, data: bytes) -> "_Entry":
        entry = _Fields(data)
        shape = tuple(axis.number(1) for whole in entry.messages(2) for axis in whole.messages(2))
        slices = [
            tuple((extent.number(1), extent.number(2, _WHOLE)) for extent in part.messages(1))
            for part in entry.messages(7)
        ]
        shard, offset, size, checksum = (entry.number(field) for field in (3, 4, 5, 6))
        if min(shard, offset, size, *shape) < 0:
            raise ValueError("an entry has a negative size or position")
        if len(shape) > _MAX_AXES or math.prod(filter(None, shape)) > _MAX_VALUES:
            raise ValueError("an entry has an impossible shape")
        return cls(entry.number(1), shape, shard, offset, size, checksum, slices)


def _slice_key(name: bytes, extents: _Extents) -> bytes:
    """The key of a slice's own entry, in TensorFlow's order-preserving code."""
    key = b"\0" + name + b"\0\1" + bytes([1, len(extents)])
    for number in (number for extent in extents for number in extent):
        # As many leading bits as there are bytes say the length; the sign flips them.
        length = max(number, ~number).bit_length() // 7 + 1
        marked = number ^ ((2**length - 1) << 7 * length)
        key += (marked % 256**length).to_bytes(length, "big")
    return key


class Bundle:
    """Reads the index at once, and a tensor when it is asked for."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._index = Path(f"{prefix}.index")
        try:
            table = read_table(self._index.read_bytes())
            if b"" not in table:  # The footer has no checksum, and may point at an empty block.
                raise ValueError("it has no header")
            header = _Fields(table.pop(b""))
            self._shards, big_endian = header.number(1), header.number(2)
            self._entries = {key: _Entry.parse(value) for key, value in table.items()}
            self._names = {key.decode(): key for key in table if key[0]}
        except (ValueError, DecodeError) as error:
            raise self._damaged(str(error)) from error
        if big_endian:
            raise DataError(
                f"{self._index}: a big-endian machine wrote this checkpoint."
                " Save its variables there as an .npz, and give that."
            )

    def loaders(self) -> dict[str, Callable[[], np.ndarray]]:
        """A function for each variable. Text is left out: it is TensorFlow's own bookkeeping."""
        return {
            name: partial(self._load, name)
            for name, key in self._names.items()
            if self._entries[key].dtype != _STRING
        }

    def _load(self, name: str) -> np.ndarray:
        entry = self._entries[self._names[name]]
        if entry.dtype not in _DTYPES:
            raise DataError(
                f"{self._index}: {name} has TensorFlow's type number {entry.dtype}, which is not"
                " a plain array of numbers. Save the variables that you need as an .npz."
            )
        array = self._join(name, entry) if entry.slices else self._read(name, entry)
        if entry.dtype == _BFLOAT16:  # The upper half of a float32.
            return np.asarray(array.astype(np.uint32) << 16).view(np.float32)
        return array

    def _join(self, name: str, whole: _Entry) -> np.ndarray:
        parts = []
        for extents in whole.slices:
            part = self._entries.get(_slice_key(self._names[name], extents))
            if not part or part.dtype != whole.dtype or len(extents) != len(whole.shape):
                raise self._damaged(f"a slice of {name} is missing")
            box = [
                (start, size if length == _WHOLE else start + length)
                for (start, length), size in zip(extents, whole.shape, strict=True)
            ]
            if part.shape != tuple(stop - start for start, stop in box):
                raise self._damaged(f"a slice of {name} has the wrong shape")
            self._data_file(name, part)  # Checks the sizes before any memory is taken for them.
            parts.append((box, part))
        if not _tile([box for box, _ in parts], whole.shape):
            raise self._damaged(f"the slices of {name} do not make up its shape {whole.shape}")
        array = np.empty(whole.shape, _DTYPES[whole.dtype])
        for box, part in parts:
            array[tuple(slice(*span) for span in box)] = self._read(name, part)
        return array

    def _data_file(self, name: str, entry: _Entry) -> Path:
        expected = math.prod(entry.shape) * np.dtype(_DTYPES[entry.dtype]).itemsize
        if entry.size != expected:
            raise self._damaged(f"{name} has {entry.size} bytes, but its shape takes {expected}")
        path = Path(f"{self._prefix}.data-{entry.shard:05}-of-{self._shards:05}")
        if not path.is_file():
            raise DataError(f"{path}: this file holds {name}, and it is missing. {_COPY_AGAIN}")
        if (found := path.stat().st_size) < entry.offset + entry.size:
            raise DataError(
                f"{path}: the file is cut short. It has {found:,} bytes, but {name} ends at byte"
                f" {entry.offset + entry.size:,}. {_COPY_AGAIN}"
            )
        return path

    def _read(self, name: str, entry: _Entry) -> np.ndarray:
        path = self._data_file(name, entry)
        data = np.fromfile(path, np.uint8, entry.size, offset=entry.offset)
        if masked_crc32c(data) != entry.checksum:
            raise DataError(f"{path}: {name} fails its checksum. {_COPY_AGAIN}")
        return data.view(_DTYPES[entry.dtype]).reshape(entry.shape)

    def _damaged(self, cause: str) -> DataError:
        return DataError(f"{self._index}: the index is damaged: {cause}. {_COPY_AGAIN}")


def _tile(boxes: list[list[tuple[int, int]]], shape: tuple[int, ...]) -> bool:
    """Whether the boxes cover the shape with no gap and no overlap."""
    volume = sum(math.prod(stop - start for start, stop in box) for box in boxes)
    starts, stops = np.array(boxes).reshape(len(boxes), len(shape), 2).transpose(2, 0, 1)
    if volume != math.prod(shape) or (starts < 0).any() or (stops > shape).any():
        return False
    return not any(
        (np.maximum(starts[:i], starts[i]) < np.minimum(stops[:i], stops[i])).all(1).any()
        for i in range(1, len(boxes))
    )
