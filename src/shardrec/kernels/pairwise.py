"""The factorization machine's sum over pairs of fields, in one sweep each way.

`fields` is float32 [rows, fields, width]; `totals`, `out` and `gradient` are [rows, width].
"""

import numpy as np

from shardrec.kernels.lanes import LANES, load, store
from shardrec.kernels.tasks import Task, hands_out, part_of, threaded


@threaded
def forward(task: Task, fields: np.ndarray, totals: np.ndarray, out: np.ndarray) -> None:
    if hands_out(task):
        return
    rows, count, width = fields.shape
    start, stop = part_of(rows, task)
    for row in range(start, stop):
        for at in range(0, width, LANES):
            first, left = row * count * width + at, width - at
            total = load(fields, first, left)
            pairs = total * 0.0
            for field in range(1, count):
                value = load(fields, first + field * width, left)
                pairs = pairs + total * value
                total = total + value
            store(totals, row * width + at, left, total)
            store(out, row * width + at, left, pairs)


@threaded
def backward(
    task: Task, fields: np.ndarray, totals: np.ndarray, gradient: np.ndarray, out: np.ndarray
) -> None:
    """Set `out`, shaped like `fields`, to their gradient."""
    if hands_out(task):
        return
    rows, count, width = fields.shape
    start, stop = part_of(rows, task)
    for row in range(start, stop):
        for field in range(count):
            for at in range(0, width, LANES):
                place, left = (row * count + field) * width + at, width - at
                others = load(totals, row * width + at, left) - load(fields, place, left)
                store(out, place, left, others * load(gradient, row * width + at, left))
