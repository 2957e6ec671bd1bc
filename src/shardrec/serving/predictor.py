"""`shardrec.load`: a trained model that scores tables and files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import InputError, suggest
from shardrec.features import Batch
from shardrec.models.model import Model
from shardrec.runtime import use_threads
from shardrec.sources import conform, open_source, open_writer, windows

StrPath = str | os.PathLike[str]
DEFAULT_BATCH_SIZE = 1024


def _to_arrow(values: np.ndarray) -> pa.Array:
    """Each axis after the first becomes a level of lists."""
    array = pa.array(values.ravel())
    for axis in reversed(range(1, values.ndim)):
        offsets = np.arange(np.prod(values.shape[:axis]) + 1, dtype=np.int32) * values.shape[axis]
        array = pa.ListArray.from_arrays(offsets, array)
    return array


class Predictor:
    """Several threads may use one at once."""

    def __init__(self, model: Model, threads: int) -> None:
        self._model, self._threads = model, threads
        self._columns = model.plan.columns(labelled=False)

    @property
    def config(self) -> EasyRecConfig:
        return self._model.root.raw

    @property
    def input_names(self) -> list[str]:
        """The columns that scoring needs."""
        return list(self._columns)

    def predict(self, data: Any, batch_size: int = DEFAULT_BATCH_SIZE) -> pa.Table:
        """Score an Arrow table, a pandas frame or a list of dicts: one row out per row in."""
        table = conform(self._model.layout, data, self._columns)
        rows = self._model.plan.transform(table, labelled=False, threads=self._threads)
        return pa.table(self._score(rows, batch_size))

    def predict_files(
        self,
        input_path: StrPath,
        output_path: StrPath,
        *,
        reserved_cols: Sequence[str] | None = (),
        output_cols: Sequence[str] | None = None,
        output_sep: str = ",",
        batch_size: int = DEFAULT_BATCH_SIZE,
    ) -> int:
        """Stream files in the training layout to one output, in order, and return the rows.

        The outputs come first, sorted by name, and then the `reserved_cols` of the input as they
        are. None stands for all of either.
        """
        layout = replace(self._model.layout, ignore_error=False)  # Each row in gives a row out.
        source = open_source(layout, os.fspath(input_path), self._columns, keep=reserved_cols)
        count = 0
        with open_writer(output_path, output_sep) as writer:
            for window in windows(source, batch_size=batch_size, threads=self._threads):
                rows = self._model.plan.transform(
                    window.table, labelled=False, locate=window.locate, threads=self._threads
                )
                columns = _chosen(self._score(rows, batch_size), output_cols)
                for name in window.kept.schema.names:
                    columns[f"input_{name}" if name in columns else name] = window.kept[name]
                writer.write(pa.record_batch(columns))
                count += rows.size
        return count

    def _score(self, rows: Batch, batch_size: int) -> dict[str, pa.Array]:
        if batch_size < 1:
            raise InputError(f"batch_size is {batch_size}. Give 1 or more.")
        model = self._model
        with torch.no_grad():
            parts = [
                model.outputs(model.forward(rows.slice(start, start + batch_size)))
                for start in range(0, max(rows.size, 1), batch_size)
            ]
        joined = {name: torch.cat([part[name] for part in parts]) for name in sorted(parts[0])}
        return {name: _to_arrow(values.numpy()) for name, values in joined.items()}


def _chosen(outputs: dict[str, pa.Array], names: Sequence[str] | None) -> dict[str, pa.Array]:
    for name in names or ():
        if name not in outputs:
            raise InputError(f'The model has no output "{name}". {suggest(name, outputs)}')
    return outputs if names is None else {name: outputs[name] for name in names}


def load(
    path: StrPath, *, config: EasyRecConfig | None = None, threads: int | None = None
) -> Predictor:
    """Open a `model_dir` at its latest checkpoint, or one checkpoint's folder.

    `config` takes the place of the config that the model was trained with.
    """
    return Predictor(load_model(find_checkpoint(path), config), use_threads(threads))
