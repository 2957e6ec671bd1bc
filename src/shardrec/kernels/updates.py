"""One fused update per sparse optimizer, in TensorFlow's formulas.

Each takes the batch's distinct rows as they were read, with their merged gradients, and writes
the new weights and optimizer state to the rows' records (see `rows`). `keep` is one less the
decoupled weight decay.
"""

import numpy as np

from shardrec.kernels.lanes import LANES, load, prefetch, sqrt, store
from shardrec.kernels.rows import ADAM_EPSILON
from shardrec.kernels.tasks import Task, hands_out, part_of, threaded


@threaded
def adam(
    task: Task,
    records: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    rate: float,
    keep: float,
    beta1: float,
    beta2: float,
    stamps: np.ndarray,
    step: int,
    coasting: float,
    decays: np.ndarray,
) -> None:
    """Make update number `step + 1`. decays[n] scales both moments of a row idle for n steps.

    Past the end of `decays` the powers are worked out; with no `decays`, idle moments stay.
    """
    if hands_out(task):
        return
    width, size = rows.shape[1], records.shape[1]
    first, last = part_of(len(slots), task)
    for i in range(first, last):
        slot = slots[i]
        for at in range(0, size + 15, 16):
            prefetch(records, slots[min(i + 8, len(slots) - 1)] * size + at)
        idle = step - np.int64(stamps[slot, 3 * width + 1])
        decay1, decay2 = beta1, beta2
        if idle < len(decays):
            decay1, decay2 = beta1 * decays[idle, 0], beta2 * decays[idle, 1]
        elif len(decays):
            decay1, decay2 = beta1 ** (idle + 1.0), beta2 ** (idle + 1.0)
        if decay1 < 1e-20:  # Keeps the first moment out of the slow subnormal range.
            decay1 = 0.0
        for at in range(0, width, LANES):
            place, left = slot * size + at, width - at
            g = load(gradients, i * width + at, left)
            m = load(records, place + width, left) * decay1 + g * (1 - beta1)
            v = load(records, place + 2 * width, left) * decay2 + g * g * (1 - beta2)
            w = load(rows, i * width + at, left) * keep - m * rate / (sqrt(v) + ADAM_EPSILON)
            store(records, place, left, w)
            store(records, place + width, left, m)
            store(records, place + 2 * width, left, v)
        records[slot, 3 * width] = coasting
        stamps[slot, 3 * width + 1] = step + 1


@threaded
def momentum(
    task: Task,
    records: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    rate: float,
    keep: float,
    inertia: float,
) -> None:
    if hands_out(task):
        return
    width, size = rows.shape[1], records.shape[1]
    first, last = part_of(len(slots), task)
    for i in range(first, last):
        for at in range(0, width, LANES):
            place, left = slots[i] * size + at, width - at
            g = load(gradients, i * width + at, left)
            speed = load(records, place + width, left) * inertia + g
            store(records, place, left, load(rows, i * width + at, left) * keep - speed * rate)
            store(records, place + width, left, speed)


@threaded
def adagrad(
    task: Task,
    records: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    rate: float,
) -> None:
    if hands_out(task):
        return
    width, size = rows.shape[1], records.shape[1]
    first, last = part_of(len(slots), task)
    for i in range(first, last):
        for at in range(0, width, LANES):
            place, left = slots[i] * size + at, width - at
            g = load(gradients, i * width + at, left)
            squares = load(records, place + width, left) + g * g
            w = load(rows, i * width + at, left) - g * rate / sqrt(squares)
            store(records, place, left, w)
            store(records, place + width, left, squares)


@threaded
def rms_prop(
    task: Task,
    records: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    rate: float,
    inertia: float,
    decay: float,
    epsilon: float,
) -> None:
    if hands_out(task):
        return
    width, size = rows.shape[1], records.shape[1]
    first, last = part_of(len(slots), task)
    for i in range(first, last):
        for at in range(0, width, LANES):
            place, left = slots[i] * size + at, width - at
            g = load(gradients, i * width + at, left)
            squares = load(records, place + width, left) * decay + g * g * (1 - decay)
            push = g * rate / sqrt(squares + epsilon)
            speed = load(records, place + 2 * width, left) * inertia + push
            store(records, place, left, load(rows, i * width + at, left) - speed)
            store(records, place + width, left, squares)
            store(records, place + 2 * width, left, speed)


@threaded
def ftrl(
    task: Task,
    records: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    rate: float,
    power: float,
    l1: float,
    l2: float,
    shrinkage: float,
) -> None:
    if hands_out(task):
        return
    width = rows.shape[1]
    first, last = part_of(len(slots), task)
    for i in range(first, last):
        slot = slots[i]
        for at in range(width):
            w, g, old = rows[i, at], gradients[i, at], records[slot, width + at]
            squares = old + g * g
            before = np.sqrt(np.float64(old)) if power == -0.5 else old**-power
            after = np.sqrt(np.float64(squares)) if power == -0.5 else squares**-power
            linear = records[slot, 2 * width + at] + g + 2 * shrinkage * w
            linear -= (after - before) / rate * w
            records[slot, at] = (min(max(linear, -l1), l1) - linear) / (after / rate + 2 * l2)
            records[slot, width + at] = squares
            records[slot, 2 * width + at] = linear
