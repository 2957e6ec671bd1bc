"""Pool and merge on a device: the twins of those in `kernels.pooling`, which describes columns.

Neither uses atomics, so a step's result is the same on every run.
"""

import triton
import triton.language as tl

from shardrec.kernels import pooling as host

_WEIGHTS, _OFFSETS, _STEPS = map(tl.constexpr, (host.WEIGHTS, host.OFFSETS, host.STEPS))
_ROWS, _VALUES, _LENGTH = map(tl.constexpr, (host.ROWS, host.VALUES, host.LENGTH))
_STRIDE, _PLACE, _INVERSE = map(tl.constexpr, (host.STRIDE, host.PLACE, host.INVERSE))
_FIELDS = tl.constexpr(host.FIELDS)
_UNUSED = tl.constexpr(2**31 - 1)


@triton.jit
def pool(
    columns: tl.tensor,
    firsts: tl.tensor,
    weights: tl.tensor,
    offsets: tl.tensor,
    steps: tl.tensor,
    inverse: tl.tensor,
    rows: tl.tensor,
    keys: tl.tensor,
    places: tl.tensor,
    scales: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write a column's sums for BLOCK rows of the batch, into an output that holds zeros.

    Column c's distinct rows begin at rows[firsts[c]]. For `merge`, each entry notes its distinct
    row in `keys`, its weight in `scales`, and its column and place in the output in `places`.
    """
    c = tl.program_id(1)
    column, first_row = columns + c * _FIELDS, tl.load(firsts + c)
    weight_base, offset_base = tl.load(column + _WEIGHTS), tl.load(column + _OFFSETS)
    step_base, inverse_base = tl.load(column + _STEPS), tl.load(column + _INVERSE)
    length, stride = tl.load(column + _LENGTH), tl.load(column + _STRIDE)
    out, place = tl.load(column + _VALUES).to(tl.pointer_type(tl.float32)), tl.load(column + _PLACE)

    row = (tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[:, None]
    at = tl.program_id(2) * LANES + tl.arange(0, LANES)[None, :]
    live = row < tl.load(column + _ROWS)
    first = tl.load(offsets + offset_base + row, live & (offset_base >= 0), row)
    last = tl.load(offsets + offset_base + row + 1, live & (offset_base >= 0), row + 1)
    counts = tl.where(live, last - first, 0)
    total, earlier = tl.zeros((BLOCK, LANES), tl.float32), tl.zeros((BLOCK, 1), tl.int64)
    k, most = tl.zeros((), tl.int64), tl.max(counts)
    while k < most:
        entry, exists = first + k, k < counts
        step = tl.load(steps + step_base + entry, exists & (step_base >= 0), 0).to(tl.int64)
        step = tl.where(length == 0, 0, tl.where(step_base < 0, k, step))
        found = tl.load(inverse + inverse_base + entry, exists, -1)
        weight = tl.load(weights + weight_base + entry, exists & (weight_base >= 0), 1.0)
        counted = (found >= 0) & (step < tl.maximum(length, 1))
        inside = counted & (at < WIDTH)
        value = tl.load(rows + (first_row + found) * WIDTH + at, inside, 0.0)
        # Steps ascend within a row, so each step's sum is finished before the next begins.
        total = tl.where(step == earlier, total, 0.0) + value * weight
        target = (row * tl.maximum(length, 1) + step) * stride + place
        tl.store(out + target + at, total, inside)

        noted, i = exists & (tl.program_id(2) == 0), inverse_base + entry
        tl.store(keys + i, tl.where(counted, first_row + found, _UNUSED).to(tl.int32), noted)
        tl.store(places + i, target << 16 | c, noted)
        tl.store(scales + i, weight, noted)
        k, earlier = k + 1, step


@triton.jit
def merge(
    columns: tl.tensor,
    gradients: tl.tensor,
    penalties: tl.tensor,
    bounds: tl.tensor,
    order: tl.tensor,
    places: tl.tensor,
    scales: tl.tensor,
    merged: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Sum distinct row r's gradient over its entries, order[bounds[r]:bounds[r + 1]].

    `gradients` has, by column, the address of its output's gradient.
    """
    row = tl.program_id(0).to(tl.int64)
    at = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    start, stop = tl.load(bounds + row), tl.load(bounds + row + 1)
    total = tl.zeros((BLOCK, LANES), tl.float32)
    while start < stop:
        i = start + tl.arange(0, BLOCK)[:, None]
        entry = tl.load(order + i, i < stop, 0)
        place, weight = tl.load(places + entry, i < stop, 0), tl.load(scales + entry, i < stop, 0.0)
        c, source, inside = place & 0xFFFF, (place >> 16) + at, (i < stop) & (at < WIDTH)
        gradient = tl.load(gradients + c).to(tl.pointer_type(tl.float32))
        values = tl.load(columns + c * _FIELDS + _VALUES).to(tl.pointer_type(tl.float32))
        penalised = tl.load(values + source, inside, 0.0) * tl.load(penalties + c)
        total += (tl.load(gradient + source, inside, 0.0) + penalised) * weight
        start += BLOCK
    tl.store(merged + row * WIDTH + at, tl.sum(total, 0)[None, :], at < WIDTH)
