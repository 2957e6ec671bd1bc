"""A model as an ONNX graph from feature ids to its numeric outputs."""

import io
import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shardrec.artifacts.replay import Rows, batch_of, outputs_of, require_agreement
from shardrec.embedding.plain import PlainLookup
from shardrec.errors import DataError, InputError
from shardrec.extras import require_extra
from shardrec.features.padding import InputNames, input_names, padded_inputs
from shardrec.layers.extras import collecting_extras
from shardrec.models.model import Model
from shardrec.models.one_tower import lookups_of

OPSET = 20
MAX_EMBEDDED_BYTES = 1 << 30  # A protobuf message holds 2 GB.
WEIGHTS = "onnx-weights.data"
_TRACED_ROWS = 13


class _Graph(nn.Module):
    def __init__(self, model: Model, names: InputNames, inputs: list[str], outputs: list[str]):
        super().__init__()
        self.lookup, self.network = (
            PlainLookup(model.tables, lookups_of(model), names),
            model.network,
        )
        self._inputs, self._outputs = inputs, outputs

    def forward(self, tensors: list[Tensor]) -> list[Tensor]:
        lookup = self.lookup(dict(zip(self._inputs, tensors, strict=True)))
        with collecting_extras() as extras:
            raw = self.network(lookup)
        outputs = self.network.head.outputs(raw) | extras.outputs
        return [outputs[name].clone() for name in self._outputs]  # Two may be one tensor.


def _free_axes(name: str, array: np.ndarray) -> range:
    return range(1 if name.endswith("/values") else array.ndim)


def _for_tracing(name: str, array: np.ndarray) -> Tensor:
    """The tracer takes a size of 1 for a constant. It never looks at the values."""
    shape = [size + (axis in _free_axes(name, array)) for axis, size in enumerate(array.shape)]
    return torch.from_numpy(np.zeros([_TRACED_ROWS, *shape[1:]], array.dtype))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter talks of its own workings."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _no_graph(error: Exception) -> DataError:
    cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
    return DataError(f"This model has no ONNX form. Export a bundle.\n  {cause}")


def _traced(graph: _Graph, example: Mapping[str, np.ndarray], outputs: list[str]) -> Any:
    free = [dict.fromkeys(_free_axes(*it), torch.export.Dim.DYNAMIC) for it in example.items()]
    tensors = [_for_tracing(*it) for it in example.items()]
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                graph,
                (tensors,),
                dynamic_shapes=(free,),
                input_names=list(example),
                output_names=outputs,
                opset_version=OPSET,
                verbose=False,
                optimize=False,  # It loses nodes of some graphs, and runtimes do its work anyway.
            )
    except (RuntimeError, ValueError, TypeError, NotImplementedError) as error:
        raise _no_graph(error) from error
    assert program is not None
    for value in (*program.model.graph.inputs, *program.model.graph.outputs):
        if value.shape:
            value.shape = shape = value.shape.copy()
            shape[0] = "batch"
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    return program.model


def write_graph(file: Path, data: Path, model: Model, examples: Rows) -> None:
    """Write it and check it in onnxruntime. Large weights go to `data`, a folder beside `file`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime, ir = require_extra("onnxruntime", "onnx"), require_extra("onnxscript", "onnx").ir
    names, batch = input_names(model.plan), batch_of(model, examples)
    example, outputs = padded_inputs(names, batch), sorted(outputs_of(model, batch))
    if not (example and outputs):
        kind = model.root.raw.model_config.model_class
        raise InputError(f"{kind} has no network to write as ONNX. Export a bundle.")
    graph = _Graph(model, names, list(example), outputs).eval()
    is_large = sum(weights.nbytes for weights in graph.parameters()) > MAX_EMBEDDED_BYTES
    external = f"{data.name}/{WEIGHTS}" if is_large else None
    ir.save(_traced(graph, example, outputs), file, external_data=external)
    del graph
    _check(runtime, file, model, examples, outputs)


def _check(runtime: Any, file: Path, model: Model, examples: Rows, outputs: list[str]) -> None:
    options, names = runtime.SessionOptions(), input_names(model.plan)
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    # A trace can hold for one size alone, so each row is also tried by itself, at its own lengths.
    batches = [batch_of(model, rows) for rows in (examples, *([row] for row in examples))]
    inputs = [padded_inputs(names, batch) for batch in batches]
    try:
        session = runtime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        results = [session.run(outputs, own) for own in inputs]
    except Exception as error:  # onnxruntime's errors have no other common base.
        raise _no_graph(error) from error
    for batch, found in zip(batches, results, strict=True):
        require_agreement(outputs_of(model, batch), dict(zip(outputs, found, strict=True)))
