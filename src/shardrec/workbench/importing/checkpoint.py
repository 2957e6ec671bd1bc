"""`shardrec import-checkpoint`: a `model_dir` from the variables that EasyRec trained."""

import copy
import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shardrec.artifacts.checkpoint import TrainingState
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config import expand, load_config
from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.embedding.optimizers import Optimizer
from shardrec.embedding.state import Chunk, TableState
from shardrec.embedding.tables import Tables
from shardrec.errors import DataError, InputError
from shardrec.training.learner import Learner
from shardrec.training.settings import Settings
from shardrec.workbench.importing.variables import read_variables

logger = logging.getLogger("shardrec")

# TensorFlow keeps an optimizer's state as `<variable>/<Name>`, `<variable>/<Name>_1` and so on,
# in the order of our `Optimizer.state`.
_SLOT_NAMES = {
    "adam": ("Adam", "AdamW", "AdamAsync", "AdamAsyncW"),
    "momentum": ("Momentum", "MomentumW"),
    "adagrad": ("Adagrad",),
    "rms_prop": ("RMSProp",),
    "ftrl": ("Ftrl",),
}
_ANY_SLOT = "|".join(name for names in _SLOT_NAMES.values() for name in names)
_NOT_OF_THE_MODEL = re.compile(
    rf"(/({_ANY_SLOT}|ExponentialMovingAverage)|(^|/)beta[12]_power)(_\d+)?$"
    r"|^(global_step|DATA_OFFSET|signal_early_stopping/.*)$"
)
_MAX_LISTED = 50


@dataclass(frozen=True)
class ImportResult:
    steps: int
    """The source's `global_step`, or 0 if it has none."""
    variables: int
    with_optimizer_state: int
    """How many of the variables came with state for the config's optimizer."""


class _ImportedTables(Tables):
    """Tables that go straight into a checkpoint, without the copies that a store would make."""

    def __init__(self, built: Tables, step: int, states: dict[str, TableState]) -> None:
        self.tables, self.step, self._states = built.tables, step, states

    def chunks(self) -> Iterator[Chunk]:
        return ({name: piece} for name, state in self._states.items() for piece in state.pieces())


def import_checkpoint(
    config: EasyRecConfig | str | os.PathLike[str],
    source: str | os.PathLike[str],
    model_dir: str | os.PathLike[str],
    *,
    overwrite: bool = False,
) -> ImportResult:
    """`source` is EasyRec's model folder, a checkpoint's prefix, a SavedModel or an .npz."""
    if not isinstance(config, EasyRecConfig):
        config = load_config(config)
    config, folder = expand(copy.deepcopy(config)), ModelDir(model_dir)
    config.model_dir = os.fspath(model_dir)
    _require_free(folder, overwrite)
    ledger = Ledger(config)
    learner, settings = Learner(ledger.root), Settings(ledger.root)
    ledger.enforce()

    model, stored = learner.model, read_variables(source)
    shapes = {name: tuple(value.shape) for name, value in model.variables.items()}
    shapes |= {name: (table.buckets, table.width) for name, table in model.tables.tables.items()}
    weights = _matching_weights(source, stored, shapes)
    step = _global_step(source, stored)
    tables, dense_state, resumed = {}, dict[str, np.ndarray](), 0
    for name, values in weights.items():
        optimizer = learner.assignment.optimizer_of(name)
        state = _slots(source, stored, name, values.shape, optimizer) if optimizer else {}
        kind = optimizer.name if optimizer and state else None
        resumed += bool(state)
        if name in model.variables:
            model.variables[name].detach().numpy()[...] = values
            dense_state |= {f"{name}/{kind}/{part}": array for part, array in state.items()}
        else:
            tables[name] = TableState(np.arange(len(values)), values, kind, state)
    model.tables = _ImportedTables(model.tables, step, tables)
    with folder.locked():
        _require_free(folder, overwrite)
        folder.clear()
        # Moments that start from zero need the bias correction of a first step.
        folder.save(model, TrainingState(dense_state, {"adam_age": 0 if resumed else -step}))
    if not resumed:
        logger.info("The source has no state for this optimizer, so training starts it afresh.")
    if 0 < settings.max_steps <= step:
        logger.info("To train on, raise train_config.num_steps above %d.", step)
    return ImportResult(step, len(weights), resumed)


def _require_free(folder: ModelDir, overwrite: bool) -> None:
    if folder.is_from_tensorflow:
        raise InputError(f"{folder.path}: holds a TensorFlow model. Give a new --model_dir.")
    if (folder.checkpoints() or folder.best.checkpoints()) and not overwrite:
        raise InputError(
            f"{folder.path}: this model_dir holds a run already.\n"
            "  Add --overwrite to replace it, or give a new --model_dir."
        )


def _floats(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, np.float32, order="C")


def _matching_weights(
    source: object, stored: Mapping[str, np.ndarray], shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, np.ndarray]:
    weights = {name: _floats(stored[name]) for name in shapes if name in stored}
    faults = {
        "Missing from the source": [f"{n} {list(shapes[n])}" for n in shapes if n not in stored],
        "Left over in the source": [
            name for name in stored if name not in shapes and not _NOT_OF_THE_MODEL.search(name)
        ],
        "Of another shape": [
            f"{name} is {list(values.shape)}, and the config makes it {list(shapes[name])}"
            for name, values in weights.items()
            if values.shape != shapes[name]
        ],
    }
    lines = []
    for title, names in faults.items():
        if names:
            lines += [f"  {title}:", *(f"    {name}" for name in sorted(names)[:_MAX_LISTED])]
            lines += [f"    and {len(names) - _MAX_LISTED:,} more"] * (len(names) > _MAX_LISTED)
    if lines:
        raise DataError(
            f"{source}: these are not the variables of the config's model.\n"
            + "\n".join(lines)
            + "\n  Give the config that it was trained with: pipeline.config in its model_dir."
        )
    return weights


def _global_step(source: object, stored: Mapping[str, np.ndarray]) -> int:
    step = stored.get("global_step", np.zeros(()))
    if step.size != 1 or not 0 <= step.item() < 2**32:
        raise DataError(f"{source}: global_step is not one count of steps. Correct or remove it.")
    return int(step.item())


def _slots(
    source: object,
    stored: Mapping[str, np.ndarray],
    name: str,
    shape: tuple[int, ...],
    optimizer: Optimizer,
) -> dict[str, np.ndarray]:
    """The optimizer's state for one variable, if the source was trained with that kind."""
    for slot in _SLOT_NAMES[optimizer.name]:
        keys = dict(zip(optimizer.state, (f"{name}/{slot}", f"{name}/{slot}_1"), strict=False))
        if all(key in stored for key in keys.values()):
            state = {part: _floats(stored[key]) for part, key in keys.items()}
            if any(values.shape != shape for values in state.values()):
                raise DataError(
                    f"{source}: {name}/{slot} has another shape than {name}. Remove it."
                )
            return state
    return {}
