"""`shardrec.load`: a trained model that scores tables and files."""

import copy
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from shardrec.artifacts.inputs import (
    input_schema,
    required_columns,
    scoring_columns,
    usable_examples,
)
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import Stored, open_together, version_of
from shardrec.cluster.ranks import RANKS
from shardrec.config.schema import EasyRecConfig
from shardrec.config.text_file import StrPath
from shardrec.errors import InputError, suggest
from shardrec.features import Batch
from shardrec.features.padding import input_names, padded_inputs
from shardrec.heads.base import Text
from shardrec.layers.folding import folded
from shardrec.models.model import Model
from shardrec.retrieval.wals import is_wals
from shardrec.runtime import hardware_for, use_device, use_threads
from shardrec.serving.columns import number_column, text_column
from shardrec.serving.recommender import Recommender
from shardrec.serving.retrieving import Retrieving, open_recommender, score_pairs
from shardrec.sources import conform, open_source, open_writer, windows
from shardrec.sources.dealing import reunited
from shardrec.sources.source import overridden

DEFAULT_BATCH_SIZE = 1024


class Predictor(Retrieving):
    """For a model that has stopped training. Several threads may use one at once."""

    def __init__(
        self,
        model: Model,
        threads: int,
        version: str = "",
        examples: Sequence[dict[str, Any]] = (),
        recommender: Recommender | None = None,
    ) -> None:
        super().__init__(recommender)
        self._model, self._threads, self._examples = copy.copy(model), threads, examples
        self._model.network = folded(model.network)
        self._echoes = model.network.head.echoes
        self._columns = scoring_columns(model)
        self.version = version
        """A bundle's number, or "step-N" for a checkpoint."""

    @property
    def step(self) -> int:
        """The training step that the weights are from."""
        return self._model.tables.step

    @property
    def input_schema(self) -> list[dict[str, Any]]:
        """Each column's `name`, `type` and `default`, and whether it is `required`.

        One that a side table has also names the column that it is `joined_by`.
        """
        return input_schema(self._model)

    @property
    def example_rows(self) -> list[dict[str, Any]]:
        """A few rows that the model trained on; failing that, one row of defaults."""
        return usable_examples(self._model, self._examples)

    @property
    def config(self) -> EasyRecConfig:
        return self._model.root.raw

    @property
    def input_names(self) -> list[str]:
        """The columns that scoring needs. Those that side tables have are not among them."""
        return required_columns(self._model)

    def predict(
        self,
        data: Any,
        batch_size: int = DEFAULT_BATCH_SIZE,
        *,
        output_cols: Sequence[str] | None = None,
    ) -> pa.Table:
        """Score an Arrow table, a pandas frame or a list of dicts: one row out per row in.

        `output_cols` names the outputs to make, and None stands for all.
        """
        table = conform(self._model.layout, data, self._columns)
        rows = self._model.plan.transform(table, labelled=False, threads=self._threads)
        return pa.table(self._score(table, rows, batch_size, output_cols))

    def onnx_inputs(self, data: Any) -> dict[str, np.ndarray]:
        """What the model's ONNX graph takes for the rows that `predict` would be given."""
        table, plan = conform(self._model.layout, data, self._columns), self._model.plan
        rows = plan.transform(table, labelled=False, threads=self._threads)
        return padded_inputs(input_names(plan), rows)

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
        layout = overridden(layout, os.fspath(input_path))
        source = open_source(layout, os.fspath(input_path), self._columns, keep=reserved_cols)
        if source.reads(output_path):
            raise InputError(f"{output_path}: the scores would replace an input. Name a new file.")
        count, model, ranks = 0, self._model, self._model.ranks
        with open_writer(output_path, output_sep) if ranks.leads else nullcontext() as writer:
            for window in windows(
                source, batch_size=batch_size, threads=self._threads, ranks=ranks
            ):
                rows = model.plan.transform(
                    window.table, labelled=False, locate=window.locate, threads=self._threads
                )
                columns = self._score(window.table, rows, batch_size, output_cols)
                if 0 < rows.size <= (window.total - 1) // (batch_size * ranks.size) * batch_size:
                    # The last step has no rows for this rank, but the others need its answers.
                    self._score(window.table[:0], rows.slice(0, 0), batch_size, output_cols)
                for name in window.kept.schema.names:
                    columns[f"input_{name}" if name in columns else name] = window.kept[name]
                scored = reunited(pa.record_batch(columns), batch_size, ranks)
                if writer:
                    writer.write(scored)
                count += window.total
        return count

    def _score(
        self, table: pa.RecordBatch, rows: Batch, batch_size: int, names: Sequence[str] | None
    ) -> dict[str, pa.Array]:
        if batch_size < 1:
            raise InputError(f"batch_size is {batch_size}. Give 1 or more.")
        if is_wals(self.config):
            return _chosen(score_pairs(self._recommender, table), names)
        model, parts = self._model, []
        with torch.inference_mode():
            for start in range(0, max(rows.size, 1), batch_size):
                result = model.forward(rows.slice(start, start + batch_size))
                outputs = {**model.outputs(result), **model.texts(result), **self._echoes}
                parts.append(_chosen(outputs, names))
        columns = {}
        for name, first in parts[0].items():
            pieces = [part[name] for part in parts]
            if isinstance(first, Tensor):
                columns[name] = number_column(torch.cat(pieces).numpy(force=True))
            elif isinstance(first, Text):
                columns[name] = pa.concat_arrays([text_column(piece) for piece in pieces])
            else:
                columns[name] = table[first]
        return columns


def _chosen(outputs: Mapping[str, Any], names: Sequence[str] | None) -> dict[str, Any]:
    for name in names or ():
        if name not in outputs:
            raise InputError(f'The model has no output "{name}". {suggest(name, outputs)}')
    return {name: outputs[name] for name in (sorted(outputs) if names is None else names)}


def load(
    path: StrPath,
    *,
    config: EasyRecConfig | None = None,
    threads: int | None = None,
    device: str | None = "cpu",
) -> Predictor:
    """Open a bundle, a folder of versions at its live one, a `model_dir` or one checkpoint.

    `config` takes the place of the config that the model was trained with. `device` is as in
    `train`; the tables stay in host memory.
    """
    return load_stored(open_together(path), config=config, threads=threads, device=device)


def load_stored(
    stored: Stored,
    *,
    config: EasyRecConfig | None = None,
    threads: int | None = None,
    device: str | None = "cpu",
) -> Predictor:
    hardware = hardware_for(use_device(device), rows_on_host=True)
    model = load_model(stored, config, hardware, RANKS.get())
    threads, recommender = use_threads(threads), open_recommender(stored, model)
    return Predictor(model, threads, version_of(stored), stored.examples(), recommender)
