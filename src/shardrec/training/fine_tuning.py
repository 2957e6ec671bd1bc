"""`fine_tune_checkpoint`: a new run that starts from another model's variables."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from shardrec.artifacts.checkpoint import Checkpoint, TrainingState
from shardrec.artifacts.model_dir import MissingCheckpointError
from shardrec.artifacts.stored import checkpoint_behind
from shardrec.artifacts.variables import Shapes, shapes_of
from shardrec.config.ledger import Ledger, View
from shardrec.config.text_file import read_text
from shardrec.embedding.hardware import HOST, Hardware
from shardrec.embedding.spec import Table
from shardrec.embedding.state import TableState, rows_at_once
from shardrec.embedding.tables import Tables
from shardrec.errors import ConfigError, DataError, suggest
from shardrec.models.model import Model, Origin
from shardrec.training.initial_vectors import load_initial_vectors
from shardrec.training.learner import Learner
from shardrec.training.row_meanings import meanings

logger = logging.getLogger("shardrec")

MAX_SPELLED_OUT_WEIGHTS = 2**27
# restore_filters are written against TensorFlow's names for the optimizers' state.
_SLOT_NAMES = {
    "adam": "Adam",
    "adagrad": "Adagrad",
    "ftrl": "Ftrl",
    "momentum": "Momentum",
    "rms_prop": "RMSProp",
}

Moves = dict[str, np.ndarray]
"""For each table whose vocabulary has changed, where each of the source's rows goes, or -1."""


def _fitted(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cut, or padded with zeros, at the end of each axis."""
    if array.shape == shape:
        return array
    kept = array[tuple(slice(size) for size in shape)]
    return np.pad(kept, [(0, size - own) for size, own in zip(shape, kept.shape, strict=True)])


def _warn(what: str, names: list[str]) -> None:
    if names:
        more = f" and {len(names) - 10} more" * (len(names) > 10)
        logger.warning("%s: %s%s", what, ", ".join(names[:10]), more)


def starting_checkpoint(train: View, may_be_missing: bool) -> Checkpoint | None:
    """The one that `fine_tune_checkpoint` names."""
    try:
        return checkpoint_behind(train.fine_tune_checkpoint)
    except MissingCheckpointError as error:
        if not may_be_missing:
            way_out = "To start afresh when there is none, add --ignore_finetune_ckpt_error."
            raise train.error(f"{error}\n{way_out}", "fine_tune_checkpoint") from None
        logger.warning(
            "%s holds no checkpoint, so training starts afresh.", train.fine_tune_checkpoint
        )
        return None


class FineTuning:
    """Reads the config at once, and files only when asked."""

    def __init__(self, root: View) -> None:
        self._train = train = root.train_config
        self._map_path: str = train.fine_tune_ckpt_var_map
        self._reshape: bool = train.force_restore_shape_compatible
        self._may_change: bool = train.fine_tune_allow_changes or self._reshape
        self._filters: list[str] = root.model_config.restore_filters

    def find(self, may_be_missing: bool) -> Checkpoint | None:
        return starting_checkpoint(self._train, may_be_missing)

    def learner(
        self,
        root: View,
        source: Checkpoint,
        hardware: Hardware = HOST,
        vet: Callable[[Model], None] = lambda _: None,
    ) -> Learner:
        """A learner at step 0 with the source's variables and their optimizer state.

        `vet` sees the model before its tables are filled.
        """
        theirs, training = source.origin(), source.training()
        # With the source's seed, a row that it never updated keeps its value at no cost.
        origin = Origin(theirs.seed, theirs.sort_columns, {})
        learner = Learner(root, origin, self._adam_age(source, training), hardware)
        vet(learner.model)
        blank = Model(Ledger(source.config()).root, theirs)
        model, dense = learner.model, source.dense()
        matches, moves = self._match(model, blank, source)
        for name, other in matches.items():
            if name in model.variables:
                value = model.variables[name].detach()
                value.copy_(torch.tensor(_fitted(dense[other], value.shape)))
        self._load_tables(learner, source, blank.tables, matches, moves)
        load_initial_vectors(model, restored=matches)
        self._load_dense_state(learner, training, matches)
        logger.info("Fine-tuning %d variables from %s", len(matches), source.path)
        return learner

    def _adam_age(self, source: Checkpoint, training: TrainingState) -> int:
        """How many steps the moments that are carried over have seen."""
        has_moments = self._wanted("/Adam") and (
            any(name.endswith("/adam/v") for name in training.arrays)
            or any(part.optimizer == "adam" for _, part in source.table_parts())
        )
        return source.step + training.notes.get("adam_age", 0) if has_moments else 0

    def _load_dense_state(
        self, learner: Learner, training: TrainingState, matches: dict[str, str]
    ) -> None:
        arrays = {}
        for key, view in learner.optimizer_state().items():
            name, optimizer, part = key.rsplit("/", 2)
            stored = training.arrays.get(f"{matches.get(name)}/{optimizer}/{part}")
            wanted = self._wanted(f"{name}/{_SLOT_NAMES[optimizer]}")
            if stored is not None and stored.shape == view.shape and wanted:
                arrays[key] = stored
        learner.load_optimizer_state(arrays)

    def _wanted(self, name: str) -> bool:
        return not any(text in name for text in self._filters)

    def _match(
        self, model: Model, source_model: Model, source: Checkpoint
    ) -> tuple[dict[str, str], Moves]:
        """For each variable to restore, its name in the source."""
        ours, theirs = shapes_of(model), shapes_of(source_model)
        renamed = self._read_map(ours, theirs) if self._map_path else {}
        now, before = meanings(model), meanings(source_model)
        matches, moves, absent, changes = {}, Moves(), [], {}
        for name in filter(self._wanted, ours):
            other = renamed.get(name, name)
            if other not in theirs or (
                (name in model.variables) != (other in source_model.variables)
            ):
                absent.append(name)
                continue
            shape, stored = ours[name], theirs[other]
            if now.get(name) != before.get(other):
                changes[name] = f"{name} {now[name].change_from(before[other])}"
                if (move := now[name].moves_from(before[other])) is None:
                    continue
                moves[name], stored = move, (shape[0], *stored[1:])
            elif shape != stored:
                changes[name] = f"{name} has the shape {shape} in place of {stored}"
            if shape == stored or (self._reshape and len(shape) == len(stored)):
                matches[name] = other
        if changes and not self._may_change:
            listed = "".join(f"\n- {change}" for change in list(changes.values())[:10])
            raise self._train.error(
                f"The model differs from {source.path}:{listed}\nTo carry rows over by word and"
                " start the rest afresh, add --train_config.fine_tune_allow_changes=true.",
                "fine_tune_checkpoint",
            )
        _warn("Not in fine_tune_checkpoint, so starting afresh", absent)
        _warn("Changed, so starting afresh", [changes[n] for n in changes if n not in matches])
        _warn("Changed, and carried over in part", [changes[n] for n in changes if n in matches])
        if not matches:
            raise self._train.error(
                f"No variable of {source.path} fits this model.\nGive another checkpoint, or"
                " look at fine_tune_ckpt_var_map and restore_filters.",
                "fine_tune_checkpoint",
            )
        return matches, moves

    def _read_map(self, ours: Shapes, theirs: Shapes) -> dict[str, str]:
        path, renamed = self._map_path, dict[str, str]()
        try:
            lines = read_text(path).splitlines()
        except ConfigError as error:
            raise self._train.error(f"{path}: {error}", "fine_tune_ckpt_var_map") from None
        for number, line in enumerate(lines, 1):
            if not (names := line.split()):
                continue
            where = f"{path}, line {number}"
            if len(names) != 2:
                raise DataError(
                    f"{where}: write a variable's name, a space, and its name in the checkpoint."
                )
            owner, _, slot = names[0].rpartition("/")
            if owner in ours and slot.removesuffix("_1") in _SLOT_NAMES.values():
                continue  # Optimizer state follows its variable.
            for name, known, whose in (names[0], ours, "model"), (names[1], theirs, "checkpoint"):
                if name not in known:
                    cause = f'the {whose} has no variable "{name}". {suggest(name, known)}'
                    raise DataError(f"{where}: {cause}")
            if renamed.setdefault(*names) != names[1]:
                raise DataError(f'{where}: "{names[0]}" is mapped twice. Remove one line.')
        return renamed

    def _load_tables(
        self,
        learner: Learner,
        source: Checkpoint,
        blank: Tables,
        matches: dict[str, str],
        moves: Moves,
    ) -> None:
        tables = learner.model.tables
        ours = [table for name, table in tables.tables.items() if name in matches]
        untrained = {t.name: _to_spell_out(t, blank.tables[matches[t.name]]) for t in ours}
        untrained |= {name: move >= 0 for name, move in moves.items()}

        def placed(table: Table, ids: np.ndarray) -> np.ndarray:
            """Where the source's rows go, or -1."""
            if table.name in moves:
                return moves[table.name][ids]
            return np.where(ids < table.buckets, ids, -1)

        def has_place(table: Table, ids: np.ndarray) -> np.ndarray:
            return placed(table, ids) >= 0

        for other, part in source.table_parts():
            for table in (table for table in ours if matches[table.name] == other):
                stored = part.only(partial(has_place, table)).settled()
                optimizer = learner.assignment.optimizer_of(table.name)
                if not (
                    optimizer
                    and stored.rows.shape[1] == table.width
                    and self._wanted(f"{table.name}/{_SLOT_NAMES[optimizer.name]}")
                ):
                    stored = replace(stored, optimizer=None, state={})
                rows = _fitted(stored.rows, (len(stored.ids), table.width))
                tables.load(table.name, replace(stored, ids=placed(table, stored.ids), rows=rows))
                if len(marks := untrained[table.name]):
                    marks[stored.ids] = False
        for table in ours:
            marks, at_once = untrained[table.name], rows_at_once(table.width)
            for start in range(0, len(marks), at_once):
                ids = start + np.flatnonzero(marks[start : start + at_once])
                rows = _fitted(blank.rows(matches[table.name], ids), (len(ids), table.width))
                tables.load(table.name, TableState(placed(table, ids), rows))


def _to_spell_out(table: Table, source: Table) -> np.ndarray:
    """A mark for each id whose first value has to be copied, if the source never updated it.

    First values follow from a table's name, width and initializer, and one may have changed.
    """
    count = min(source.buckets, table.buckets)
    if source.growth or (
        (source.name, source.width, source.initializer)
        == (table.name, table.width, table.initializer)
    ):
        count = 0
    elif count * max(source.width, table.width) > MAX_SPELLED_OUT_WEIGHTS:
        _warn("Too large to copy whole, so untrained rows are drawn anew", [table.name])
        count = 0
    return np.ones(count, bool)
