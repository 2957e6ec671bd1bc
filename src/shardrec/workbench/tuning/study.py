"""A search's record, which is an Optuna study in SQLite, and a plain view of it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from shardrec.errors import DataError, RetryableError, require_known_format
from shardrec.extras import require_extra

if TYPE_CHECKING:
    from optuna.storages import RDBStorage
    from optuna.trial import FrozenTrial

FORMAT_VERSION = 1
STUDY_FILE = "study.db"
STUDY_NAME = "shardrec"

State = Literal["complete", "pruned", "failed", "running"]
Direction = Literal["maximize", "minimize"]
_STATES: dict[str, State] = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
_PASSING_FAULTS = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY


@dataclass(frozen=True)
class Trial:
    number: int
    state: State
    """One that was cut off stays "running" until the search resumes."""
    parameters: dict[str, Any]
    """Edits: values by their paths."""
    value: float | None
    """Of a complete or pruned trial."""
    step: int | None
    """At which `value` was measured."""
    intermediate_values: dict[int, float]
    """The metric at each evaluation, by step."""
    duration: float | None
    """In seconds."""
    failure: str | None


@dataclass(frozen=True)
class Study:
    metric: str
    """Several names with commas between them stand for their mean."""
    direction: Direction
    trials: list[Trial]

    @property
    def best(self) -> Trial | None:
        """The earliest of the complete trials with the best value."""
        sign = 1 if self.direction == "maximize" else -1
        complete = [trial for trial in self.trials if trial.state == "complete"]
        return max(complete, key=lambda trial: sign * (trial.value or 0.0), default=None)


def read_study(model_dir: str | os.PathLike[str]) -> Study | None:
    """The search that `shardrec tune` made in a folder, or None if it made none."""
    if not (Path(model_dir) / STUDY_FILE).is_file():
        return None
    with opened(Path(model_dir)) as storage:
        for stored in storage.get_all_studies():
            if stored.study_name == STUDY_NAME and (terms := stored.user_attrs.get("terms")):
                trials = storage.get_all_trials(storage.get_study_id_from_name(STUDY_NAME))
                return Study(terms["metric"], terms["direction"], [*map(plain_trial, trials)])
    return None


def plain_trial(trial: "FrozenTrial") -> Trial:
    notes = trial.user_attrs
    return Trial(
        trial.number,
        _STATES.get(trial.state.name, "running"),
        notes.get("edits", {}),
        notes.get("value"),
        notes.get("step"),
        dict(notes.get("curve", [])),
        notes.get("seconds"),
        notes.get("failure"),
    )


@contextmanager
def opened(folder: Path) -> Iterator["RDBStorage"]:
    """The folder's database, which is made if it is not there."""
    optuna, file = require_extra("optuna", "tune"), folder / STUDY_FILE
    from sqlalchemy.exc import DatabaseError

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        storage = _connected(optuna, file)
        try:
            for stored in storage.get_all_studies():
                version = stored.user_attrs.get("format_version", 0)
                require_known_format(file, version, FORMAT_VERSION)
            yield storage
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except (DatabaseError, optuna.exceptions.StorageInternalError) as error:
        cause = getattr(error.__cause__ or error, "orig", error.__cause__ or error)
        # The low byte is the kind of fault, and the rest is detail.
        if getattr(cause, "sqlite_errorcode", 0) & 0xFF in _PASSING_FAULTS:
            way_out = "Check the free space and that no other program holds it, and run this again."
            raise RetryableError(f"{file}: cannot be used: {cause}. {way_out}") from None
        way_out = "Check its permissions, or delete it to search afresh."
        raise DataError(f"{file}: cannot be used: {cause}. {way_out}") from None


def _connected(optuna: ModuleType, file: Path) -> "RDBStorage":
    url = f"sqlite:///{quote(str(file.absolute()))}"
    try:
        return optuna.storages.RDBStorage(url)
    except RuntimeError as error:  # Another Optuna made its tables, and it says what to do.
        raise DataError(f"{file}: {str(error).replace('$STORAGE_URL', url)}") from None
