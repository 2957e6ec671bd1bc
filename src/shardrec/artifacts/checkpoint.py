"""A checkpoint: one folder of safetensors and JSON, which appears whole or not at all."""

import copy
import json
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from shardrec.artifacts.catalogue_file import CATALOGUE, verify_catalogue, write_catalogue
from shardrec.artifacts.forms import COUNT, INT64, LINEAGE, STEP, VOCABULARIES, has_form
from shardrec.artifacts.lineage import Lineage
from shardrec.artifacts.side_table_files import read_side_table, side_file, write_side_tables
from shardrec.artifacts.table_files import (
    count_rows,
    file_checksum,
    read_tables,
    require_finite,
    write_tables,
    writer_of,
)
from shardrec.artifacts.tensor_files import write_tensors
from shardrec.cluster.ranks import ALONE, Ranks
from shardrec.config import parse_config, to_text
from shardrec.config.redaction import without_secrets
from shardrec.config.schema import EasyRecConfig
from shardrec.embedding.state import TableState
from shardrec.errors import (
    DataError,
    InputError,
    NewerFormatError,
    RetryableError,
    in_config_file,
    require_known_format,
)
from shardrec.models.model import Model, Origin
from shardrec.retrieval.catalogue import Catalogue
from shardrec.whole_files import sync

FORMAT_VERSION = 1
MANIFEST = "checkpoint.json"
CONFIG = "pipeline.pbtxt"
_VOCABULARIES = "vocabularies.json"
_DENSE = "dense.safetensors"
_TRAINING = "training.safetensors"
_FILES = (CONFIG, _VOCABULARIES, _DENSE, _TRAINING)
_FORM = {
    **{"step": STEP, "seed": range(2**64), "sort_columns": bool, "tables": {str: (COUNT, COUNT)}},
    **{"files": dict.fromkeys(_FILES, int), "table_files": {str: int}, "self_checked?": [str]},
    "training": {
        **{"position?": dict, "adam_age?": range(-(2**32), 2**32), "precision?": str},
        **{"examples?": [dict], "statistics?": dict, "lineage?": LINEAGE},
        **{"unsent?": [(str, INT64, INT64)], "fit_on_eval?": {"start": STEP, "position?": dict}},
    },
}
MALFORMED = SafetensorError, ValueError, LookupError, TypeError, AttributeError, RecursionError
"""What parsers raise at a file that has its checksum, but is not what we write."""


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


def manifest_checksum(manifest: Mapping[str, Any]) -> int:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return zlib.crc32(json.dumps(rest, sort_keys=True).encode())


def dense_arrays(model: Model) -> dict[str, np.ndarray]:
    dense = {name: value.contiguous().numpy(force=True) for name, value in model.variables.items()}
    require_finite(dense)
    return dense


def restore_dense(
    model: Model, dense: Mapping[str, np.ndarray], table_shapes: dict[str, Any], path: Path
) -> None:
    """Set the dense variables, if they and the tables that are stored at `path` fit the model."""
    stored = {name: array.shape for name, array in dense.items()} | table_shapes
    wanted = {name: tuple(value.shape) for name, value in model.variables.items()}
    wanted |= {name: (t.buckets, t.width) for name, t in model.tables.tables.items()}
    for name in sorted(stored.keys() | wanted.keys()):
        if stored.get(name) != wanted.get(name):
            raise DataError(
                f"{path}: was saved from another model.\n"
                f"  {name} is {stored.get(name, 'absent')} there, and "
                f"{wanted.get(name, 'absent')} in the config.\n"
                "  Restore the config, or start a new model_dir with --fine_tune_checkpoint."
            )
    for name, value in model.variables.items():
        value.detach().copy_(torch.tensor(dense[name]))


def _begin(folder: Path, model: Model, training: TrainingState) -> None:
    """Make the folder anew, with what is small and what the next step would change."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / CONFIG).write_text(to_text(without_secrets(model.root.raw)), encoding="utf-8")
    (folder / _VOCABULARIES).write_text(json.dumps(model.origin.vocabularies), encoding="utf-8")
    write_tensors(folder / _DENSE, dense_arrays(model))
    write_tensors(folder / _TRAINING, training.arrays)


def _spread_of(model: Model) -> list[int]:
    """What decides which rank holds a row."""
    return [model.ranks.size, model.root.train_config.replicated_rows]


class Draft:
    """A checkpoint under a hidden name. Each rank writes the rows that it holds.

    Making it copies the model into the system's file cache, which holds a writer back when it is
    full. After that the model may change: `seal` and then the leader's `commit` run on any thread.
    """

    def __init__(self, path: Path, model: Model, training: TrainingState) -> None:
        self.path, self._folder = path, path.with_name(f".{path.name}.partial")
        self.config, self._leads = without_secrets(model.root.raw), model.ranks.leads
        self._joins, self._catalogue = model.layout.joins, training.catalogue
        self._manifest = {
            "format_version": FORMAT_VERSION,
            "step": model.tables.step,
            "seed": model.origin.seed,
            "sort_columns": model.origin.sort_columns,
            "tables": {name: [t.buckets, t.width] for name, t in model.tables.tables.items()},
            "spread": _spread_of(model),
            "training": copy.deepcopy(dict(training.notes)),
        }
        with self._writing():
            model.ranks.from_leader(lambda: _begin(self._folder, model, training))
            self._own = write_tables(self._folder, model.tables.chunks(), model.ranks.rank)

    def seal(self) -> dict[str, int]:
        """Sync this rank's tables, and return their checksums."""
        with self._writing():
            return self._sealed(self._own)

    def _sealed(self, names: Collection[str]) -> dict[str, int]:
        checksums = {name: file_checksum(self._folder / name) for name in names}
        for name in names:
            sync(self._folder / name)
        return checksums

    def commit(self, sealed: Iterable[dict[str, int]], make_room: Callable[[], None]) -> None:
        """With what `seal` gave on each rank. `make_room` must leave `path` free."""
        folder, table_files = self._folder, dict(it for own in sealed for it in own.items())
        with self._writing():
            write_side_tables(folder, self._joins)
            if self._catalogue:
                write_catalogue(folder, self._catalogue)
            manifest = self._manifest | {"table_files": table_files, "files": self._sealed(_FILES)}
            side_files = [side_file(n) for n in range(len(self._joins.tables))]
            manifest["self_checked"] = side_files + ([CATALOGUE] if self._catalogue else [])
            manifest["checksum"] = manifest_checksum(manifest)
            (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
            sync(folder / MANIFEST)
            sync(folder)
            make_room()
            folder.rename(self.path)
            sync(self.path.parent)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if self._leads:
                shutil.rmtree(self._folder, ignore_errors=True)
            if not isinstance(error, OSError):
                raise
            raise RetryableError(
                f"{self.path}: cannot be written: {error.strerror or error}.\n"
                "  Earlier checkpoints are whole. Free some space, then add --continue_train."
            ) from None


def unverified_notes(path: Path) -> dict[str, Any]:
    """Those of a checkpoint that was just written, without the cost of checking its files."""
    return json.loads((path / MANIFEST).read_bytes())["training"]


def _is_name(text: str) -> bool:
    """Of a file in the checkpoint's own folder."""
    return bool(re.fullmatch(r"\w[\w.-]{0,99}", text, re.ASCII))


class Checkpoint:
    """An open checkpoint, its checksums verified. Many `ranks` divide that work."""

    def __init__(self, path: Path, ranks: Ranks = ALONE) -> None:
        self.path = path
        try:
            self._manifest = manifest = json.loads((path / MANIFEST).read_bytes())
            require_known_format(path, manifest["format_version"], FORMAT_VERSION)
            is_sealed = manifest["checksum"] == manifest_checksum(manifest)
            faulty = [] if is_sealed and has_form(manifest, _FORM) else [MANIFEST]
            files = {} if faulty else manifest["files"] | manifest["table_files"]
            own = list(files)[ranks.rank :: ranks.size]
            faulty += [
                it for it in own if not _is_name(it) or file_checksum(path / it) != files[it]
            ]
            if ranks.leads and not faulty:
                faulty = self._faulty_companions()
        except NewerFormatError:
            raise
        except (FileNotFoundError, *MALFORMED) as error:
            faulty = [Path(getattr(error, "filename", MANIFEST)).name]
        if faulty := [name for theirs in ranks.gather(faulty) for name in theirs]:
            raise _damaged(path / faulty[0])
        self.step: int = manifest["step"]
        self.table_shapes = {name: tuple(shape) for name, shape in manifest["tables"].items()}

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
            yield self.path / name
        except InputError:
            raise
        except MALFORMED:
            raise _damaged(self.path / name) from None
        except FileNotFoundError:
            raise RetryableError(
                f"{self.path}: was deleted while it was read, as a run does to its old checkpoints."
                " Try again, or raise keep_checkpoint_max."
            ) from None

    def config(self) -> EasyRecConfig:
        with self._reading(CONFIG) as file, in_config_file(file):
            return parse_config(file.read_text(encoding="utf-8"))

    def origin(self) -> Origin:
        with self._reading(_VOCABULARIES) as file:
            if not has_form(vocabularies := json.loads(file.read_bytes()), VOCABULARIES):
                raise _damaged(file)
        return Origin(self._manifest["seed"], self._manifest["sort_columns"], vocabularies)

    def dense(self) -> dict[str, np.ndarray]:
        with self._reading(_DENSE) as file:
            return load_file(file)

    def training(self) -> TrainingState:
        """An array that is named `VARIABLE/PART` or `VARIABLE/OPTIMIZER/PART` has its shape."""
        with self._reading(_DENSE) as file, safe_open(file, "numpy") as dense:
            shapes = {
                name: tuple(dense.get_slice(name).get_shape()) for name in dense.offset_keys()
            }
        with self._reading(_TRAINING) as file:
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
        is_alike = self._manifest.get("spread") == _spread_of(model)
        for name, part in self.table_parts({0, model.ranks.rank} if is_alike else ()):
            try:
                model.tables.load(name, part)
            except KeyError as error:
                cause = f"{name} lacks its optimizer's {error}. Use another checkpoint."
                raise DamagedCheckpointError(f"{self.path}: {cause}") from None
