"""Writing a checkpoint, which appears whole or not at all."""

import copy
import json
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from shardrec.artifacts.catalogue_file import CATALOGUE, write_catalogue
from shardrec.artifacts.checkpoint import (
    CONFIG,
    DENSE,
    FILES,
    FORMAT_VERSION,
    MANIFEST,
    TRAINING,
    VOCABULARIES,
    TrainingState,
    spread_of,
)
from shardrec.artifacts.checksums import file_checksum, with_checksum
from shardrec.artifacts.side_table_files import side_file, write_side_tables
from shardrec.artifacts.table_files import write_tables
from shardrec.artifacts.tensor_files import write_tensors
from shardrec.artifacts.variables import dense_arrays, table_shapes
from shardrec.config import to_text
from shardrec.config.redaction import without_secrets
from shardrec.errors import RetryableError
from shardrec.models.model import Model
from shardrec.whole_files import sync


def _begin(folder: Path, model: Model, training: TrainingState) -> None:
    """Make the folder anew, with what is small and what the next step would change."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / CONFIG).write_text(to_text(without_secrets(model.root.raw)), encoding="utf-8")
    (folder / VOCABULARIES).write_text(json.dumps(model.origin.vocabularies), encoding="utf-8")
    write_tensors(folder / DENSE, dense_arrays(model))
    write_tensors(folder / TRAINING, training.arrays)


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
            "tables": table_shapes(model),
            "spread": spread_of(model),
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
            manifest = self._manifest | {"table_files": table_files, "files": self._sealed(FILES)}
            side_files = [side_file(n) for n in range(len(self._joins.tables))]
            manifest["self_checked"] = side_files + ([CATALOGUE] if self._catalogue else [])
            (folder / MANIFEST).write_text(json.dumps(with_checksum(manifest), indent=1), "utf-8")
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
            # Whatever its number: a rank finds the folder gone once the leader's disk is full.
            raise RetryableError(
                f"{self.path}: cannot be written: {error.strerror or error}.\n"
                "  Earlier checkpoints are whole. Free some space, then add --continue_train."
            ) from None
