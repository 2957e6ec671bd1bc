"""Scoring the same rows with a model and with its export, which must agree."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from shardrec.artifacts.inputs import scoring_columns
from shardrec.errors import DataError
from shardrec.features import Batch
from shardrec.models.model import Model
from shardrec.sources import conform

Rows = Sequence[Mapping[str, Any]]
TOLERANCES = {"fp32": 1e-5, "fp16": 0.02, "int8": 0.2}
"""The difference allowed, times 1 + the output's largest size."""


def batch_of(model: Model, rows: Rows) -> Batch:
    table = conform(model.layout, list(rows), scoring_columns(model))
    return model.plan.transform(table, labelled=False)


def outputs_of(model: Model, batch: Batch) -> dict[str, np.ndarray]:
    model.network.eval()
    with torch.no_grad():
        outputs = model.outputs(model.forward(batch))
    return {name: values.numpy(force=True) for name, values in outputs.items()}


def require_agreement(
    expected: Mapping[str, np.ndarray], found: Mapping[str, np.ndarray], precision: str = "fp32"
) -> None:
    for name, values in found.items():
        wanted = expected[name]
        if precision != "fp32" and values.dtype.kind != "f":
            continue  # The least rounding can change a class that was chosen narrowly.
        allowed = TOLERANCES[precision] * (1 + np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        if values.shape != wanted.shape:
            cause = f"has the shape {values.shape} instead of {wanted.shape}"
        elif not np.allclose(values, wanted, rtol=0, atol=allowed, equal_nan=True):
            cause = f"differs by {np.abs(values - wanted).max():.3g}"
        else:
            continue
        way_out = "Please report this." if precision == "fp32" else "Use a finer --precision."
        raise DataError(
            f'Nothing was exported: on the example rows, the export\'s "{name}" {cause} from the'
            f" trained model's. {way_out}"
        )


def replay(trained: Model, exported: Model, rows: Rows, precision: str) -> None:
    expected, found = (outputs_of(model, batch_of(model, rows)) for model in (trained, exported))
    require_agreement(expected, found, precision)
