"""A checkpoint, which is one folder of safetensors and JSON: its format, and reading it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from shardrec.artifacts.catalogue_file import CATALOGUE, verify_catalogue
from shardrec.artifacts.checksums import file_checksum, is_intact, manifest_checksum
from shardrec.artifacts.forms import (
    COUNT,
    INT64,
    LINEAGE,
    MALFORMED,
    STEP,
    WORDS,
    has_form,
    malformed_as,
)
from shardrec.artifacts.lineage import Lineage
from shardrec.artifacts.side_table_files import read_side_table
from shardrec.artifacts.table_files import count_rows, read_tables, writer_of
from shardrec.artifacts.variables import restore_dense
from shardrec.cluster.ranks import ALONE, Ranks
from shardrec.config import parse_config
from shardrec.config.schema import EasyRecConfig
from shardrec.embedding.state import TableState
from shardrec.errors import (
    DataError,
    NewerFormatError,
    RetryableError,
    in_config_file,
    require_known_format,
)
from shardrec.models.model import Model, Origin
from shardrec.retrieval.catalogue import Catalogue

FORMAT_VERSION = 1
MANIFEST = "checkpoint.json"
CONFIG = "pipeline.pbtxt"
VOCABULARIES = "vocabularies.json"
DENSE = "dense.safetensors"
TRAINING = "training.safetensors"
FILES = (CONFIG, VOCABULARIES, DENSE, TRAINING)
_FORM = {
    **{"step": STEP, "seed": range(2**64), "sort_columns": bool, "tables": {str: (COUNT, COUNT)}},
    **{"files": dict.fromkeys(FILES, int), "table_files": {str: int}, "self_checked?": [str]},
    "training": {
        **{"position?": dict, "adam_age?": range(-(2**32), 2**32), "precision?": str},
        **{"examples?": [dict], "statistics?": dict, "lineage?": LINEAGE},
        **{"unsent?": [(str, INT64, INT64)], "fit_on_eval?": {"start": STEP, "position?": dict}},
    },
}


class DamagedCheckpointError(DataError):
    """A checkpoint's files are not those that were written."""


def _damaged(file: Path) -> DamagedCheckpointError:
    way_out = "Restore it, or use another checkpoint."
    return DamagedCheckpointError(f"{file}: is missing or damaged. {way_out}")


@dataclass
class TrainingState:
    """What resuming needs besides the weights."""

    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON."""
    catalogue: Catalogue | None = None
    """It appears with the checkpoint, and is read by `read_catalogue`."""


def spread_of(model: Model) -> list[int]:
    """What decides which rank holds a row."""
    return [model.ranks.size, model.root.train_config.replicated_rows]


def unverified_notes(path: Path) -> dict[str, Any]:
    """Those of a checkpoint that was just written, without the cost of checking its files."""
    return json.loads((path / MANIFEST).read_bytes())["training"]


def _is_name(text: str) -> bool:
    """Of a file in the checkpoint's own folder."""
    return bool(re.fullmatch(r"\w[\w.-]{0,99}", text, re.ASCII))


class Checkpoint:
    """An open checkpoint, its checksums verified. Many `ranks` divide that work."""

    def __init__(self, path: Path, ranks: Ranks = ALONE) -> None:
        self.path = self.data = path
        try:
            self._manifest = json.loads((path / MANIFEST).read_bytes())
            faulty = self._faulty_files(ranks)
        except NewerFormatError:
            raise
        except (FileNotFoundError, *MALFORMED) as error:
            faulty = [Path(getattr(error, "filename", MANIFEST)).name]
        if faulty := [name for theirs in ranks.gather(faulty) for name in theirs]:
            raise _damaged(path / faulty[0])
        self.step: int = self._manifest["step"]
        self.table_shapes = {name: tuple(it) for name, it in self._manifest["tables"].items()}

    def _faulty_files(self, ranks: Ranks) -> list[str]:
        """Among this rank's share of them."""
        manifest = self._manifest
        require_known_format(self.path, manifest["format_version"], FORMAT_VERSION)
        if not (is_intact(manifest) and has_form(manifest, _FORM)):
            return [MANIFEST]
        checksums = manifest["files"] | manifest["table_files"]
        for name in list(checksums)[ranks.rank :: ranks.size]:
            if not _is_name(name) or file_checksum(self.path / name) != checksums[name]:
                return [name]
        return self._faulty_companions() if ranks.leads else []

    def _faulty_companions(self) -> list[str]:
        """These files hold their own checksums, since they may be added or replaced afterwards."""
        names = list(self._manifest.get("self_checked") or [])
        names += [CATALOGUE] if (self.path / CATALOGUE).exists() else []
        for name in dict.fromkeys(names):
            if not _is_name(name):
                return [MANIFEST]
            try:
                (verify_catalogue if name == CATALOGUE else read_side_table)(self.path / name)
            except NewerFormatError:
                raise
            except DataError:
                return [name]
        return []

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            with malformed_as(_damaged(self.path / name)):
                yield self.path / name
        except FileNotFoundError:
            raise RetryableError(
                f"{self.path}: was deleted while it was read, as a run does to its old checkpoints."
                " Try again, or raise keep_checkpoint_max."
            ) from None

    def config(self) -> EasyRecConfig:
        with self._reading(CONFIG) as file, in_config_file(file):
            return parse_config(file.read_text(encoding="utf-8"))

    def origin(self) -> Origin:
        with self._reading(VOCABULARIES) as file:
            if not has_form(vocabularies := json.loads(file.read_bytes()), WORDS):
                raise _damaged(file)
        return Origin(self._manifest["seed"], self._manifest["sort_columns"], vocabularies)

    def dense(self) -> dict[str, np.ndarray]:
        with self._reading(DENSE) as file:
            return load_file(file)

    def training(self) -> TrainingState:
        """An array that is named `VARIABLE/PART` or `VARIABLE/OPTIMIZER/PART` has its shape."""
        with self._reading(DENSE) as file, safe_open(file, "numpy") as dense:
            shapes = {
                name: tuple(dense.get_slice(name).get_shape()) for name in dense.offset_keys()
            }
        with self._reading(TRAINING) as file:
            arrays = load_file(file)
        for name, array in arrays.items():
            owners = (name.rsplit("/", parts)[0] for parts in (1, 2))
            if next((shapes[it] for it in owners if it in shapes), array.shape) != array.shape:
                raise _damaged(file)
        notes = self._manifest["training"]
        return TrainingState(arrays, {key: it for key, it in notes.items() if it is not None})

    def examples(self) -> list[dict[str, Any]]:
        """A few rows that the model trained on, if it trained here."""
        return self._manifest["training"].get("examples") or []

    def statistics(self) -> dict[str, Any] | None:
        """Those of the data that it trained on, as plain JSON."""
        return self._manifest["training"].get("statistics")

    def lineage(self) -> Lineage:
        """One that was imported goes by its checksum."""
        if noted := self._manifest["training"].get("lineage"):
            return Lineage(*(noted[key] for key in Lineage._fields))
        return Lineage(f"{manifest_checksum(self._manifest):08x}")

    def table_rows(self) -> dict[str, int]:
        counts = Counter[str]()
        for name in self._manifest["table_files"]:
            with self._reading(name) as file:
                counts.update(count_rows(file, self.table_shapes))
        return counts

    def table_parts(self, writers: Collection[int] = ()) -> Iterator[tuple[str, TableState]]:
        """All rows, or those that some ranks wrote, a few at a time."""
        for name in self._manifest["table_files"]:
            with self._reading(name) as file:
                if not writers or writer_of(name) in writers:
                    yield from read_tables(file, self.table_shapes)

    def restore(self, model: Model) -> None:
        """Put every variable into a model that was just built with this checkpoint's origin."""
        restore_dense(model, self.dense(), self.table_shapes, self.path)
        model.tables.step = self.step
        # If the rows lie as they did, a rank needs its own files and the leader's small tables.
        is_alike = self._manifest.get("spread") == spread_of(model)
        for name, part in self.table_parts({0, model.ranks.rank} if is_alike else ()):
            try:
                model.tables.load(name, part)
            except KeyError as error:
                cause = f"{name} lacks its optimizer's {error}. Use another checkpoint."
                raise DamagedCheckpointError(f"{self.path}: {cause}") from None
