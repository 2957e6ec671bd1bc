"""A model's variables as every stored form has them: finite arrays by name."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from shardrec.errors import DataError
from shardrec.models.model import Model

Shapes = dict[str, tuple[int, ...]]
"""By name. A table's is its buckets and its width."""


class NotFiniteError(DataError):
    """A variable holds NaN or infinity, so that its model is not worth saving."""

    def __init__(self, variable: str) -> None:
        super().__init__(f"{variable} holds NaN or infinite values")


def require_finite(variables: Mapping[str, np.ndarray]) -> None:
    for name, values in variables.items():
        if not np.isfinite(values).all():
            raise NotFiniteError(name)


def dense_shapes(model: Model) -> Shapes:
    return {name: tuple(value.shape) for name, value in model.variables.items()}


def table_shapes(model: Model) -> Shapes:
    return {name: (table.buckets, table.width) for name, table in model.tables.tables.items()}


def shapes_of(model: Model) -> Shapes:
    return dense_shapes(model) | table_shapes(model)


def dense_arrays(model: Model) -> dict[str, np.ndarray]:
    dense = {name: value.contiguous().numpy(force=True) for name, value in model.variables.items()}
    require_finite(dense)
    return dense


def restore_dense(
    model: Model, dense: Mapping[str, np.ndarray], tables: Shapes, path: Path
) -> None:
    """Set the dense variables, if they and the tables that are stored at `path` fit the model."""
    stored = {name: array.shape for name, array in dense.items()} | tables
    wanted = shapes_of(model)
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
