"""An incremental update as bytes: a line of JSON, and then safetensors.

Each `train` command is an *attempt* with a random name, so an attempt and a step identify weights
even where a resumed run takes some steps a second time.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save

from shardrec.artifacts.checksums import is_intact, with_checksum
from shardrec.artifacts.forms import INT64, STEP, has_form, malformed_as
from shardrec.artifacts.variables import dense_shapes
from shardrec.errors import DataError, require_known_format
from shardrec.models.model import Model

FORMAT_VERSION = 1
MAX_HEADER_BYTES = 1 << 20
_FORM = {"attempt": str, "step": STEP, "follows": [(str, INT64, INT64)], "after_checkpoint": bool}


class Span(NamedTuple):
    """The weights of one attempt from one step to another, both included."""

    attempt: str
    first: int
    last: int


@dataclass(frozen=True)
class Header:
    attempt: str
    step: int
    follows: Sequence[Span]
    """The weights that the update can be applied to."""
    after_checkpoint: bool
    """Whether a resumed run may go on from those, in place of this update."""

    def applies_to(self, attempt: str, step: int) -> bool:
        return any(attempt == own and first <= step <= last for own, first, last in self.follows)


@dataclass(frozen=True)
class Update:
    header: Header
    dense: Mapping[str, np.ndarray]
    rows: Mapping[str, tuple[np.ndarray, np.ndarray]]
    """By table, distinct ids and their new values."""

    def fits(self, model: Model) -> bool:
        shapes = {name: values.shape for name, values in self.dense.items()}
        tables = model.tables.tables
        return shapes == dense_shapes(model) and all(
            name in tables
            and (ids.dtype, rows.dtype, ids.ndim) == (np.int64, np.float32, 1)
            and rows.shape == (len(ids), tables[name].width)
            for name, (ids, rows) in self.rows.items()
        )


def encode(update: Update) -> bytes:
    arrays = {f"dense/{name}": values for name, values in update.dense.items()}
    for name, (ids, rows) in update.rows.items():
        arrays |= {f"ids/{name}": ids, f"rows/{name}": rows}
    body = save(arrays)
    about = {"format_version": FORMAT_VERSION, **asdict(update.header), "crc32": zlib.crc32(body)}
    return json.dumps(with_checksum(about)).encode() + b"\n" + body


def _decoding(name: str) -> AbstractContextManager[None]:
    return malformed_as(DataError(f"{name}: is damaged, or is not one of shardrec's updates."))


def decode_header(name: str, data: bytes) -> tuple[Header, int]:
    """From an update's first line or more. Also gives the checksum of the rest."""
    with _decoding(name):
        about = json.loads(data[: data.index(b"\n", 0, MAX_HEADER_BYTES)])
        require_known_format(name, about["format_version"], FORMAT_VERSION)
        if not (is_intact(about) and has_form(about, _FORM)):
            raise ValueError
        follows = [Span(*span) for span in about["follows"]]
        header = Header(about["attempt"], about["step"], follows, about["after_checkpoint"])
        return header, about["crc32"]


def _repeats(ids: np.ndarray) -> bool:
    return bool((np.diff(np.sort(ids)) == 0).any())


def decode(name: str, data: bytes) -> Update:
    header, checksum = decode_header(name, data)
    with _decoding(name):
        body = data[data.index(b"\n") + 1 :]
        if zlib.crc32(body) != checksum:
            raise ValueError
        parts: dict[str, dict[str, np.ndarray]] = {"dense": {}, "ids": {}, "rows": {}}
        for key, values in load(body).items():
            kind, _, variable = key.partition("/")
            parts[kind][variable] = values
        weights = *parts["dense"].values(), *parts["rows"].values()
        if not all(np.isfinite(values).all() for values in weights):  # A trainer sends no such.
            raise ValueError
        if parts["ids"].keys() != parts["rows"].keys() or any(map(_repeats, parts["ids"].values())):
            raise ValueError
        rows = {table: (ids, parts["rows"][table]) for table, ids in parts["ids"].items()}
        return Update(header, parts["dense"], rows)
