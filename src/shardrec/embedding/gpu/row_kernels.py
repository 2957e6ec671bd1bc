"""Read and update records on a device: the twins of `kernels.rows` and `kernels.updates`.

A program takes BLOCK distinct rows, LANES numbers of each at a time.
"""

import triton
import triton.language as tl

from shardrec.kernels import rows as host

_CONSTANT = tl.constexpr(host.CONSTANT)
_EPSILON = tl.constexpr(host.ADAM_EPSILON)
_LEVELS, _BITS_BELOW_LEVEL = tl.constexpr(1 << host.LEVEL_BITS), tl.constexpr(64 - host.LEVEL_BITS)
_GOLDEN = tl.constexpr(int(host.GOLDEN))


@triton.jit
def _scramble(value: tl.tensor) -> tl.tensor:
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB
    return value ^ (value >> 31)


@triton.jit(do_not_specialize=["count", "step", "horizon"])
def read(
    count: tl.int64,
    tables: tl.tensor,
    ids: tl.tensor,
    slots: tl.tensor,
    records: tl.tensor,
    step: tl.int64,
    coasting_left: tl.tensor,
    horizon: tl.int64,
    kinds: tl.tensor,
    spreads: tl.tensor,
    quantiles: tl.tensor,
    constants: tl.tensor,
    out: tl.tensor,
    LENGTH: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """By table, `kinds` has the kind, seed, first and count, and `spreads` mean and deviation."""
    i = (tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[:, None]
    live = i < count
    slot, key = tl.load(slots + i, live, -1), tl.load(ids + i, live, 0)
    table = tl.load(tables + i, live, 0)
    kind, seed = tl.load(kinds + 4 * table), tl.load(kinds + 4 * table + 1)
    first, given = tl.load(kinds + 4 * table + 2), tl.load(kinds + 4 * table + 3)
    mean, deviation = tl.load(spreads + 2 * table), tl.load(spreads + 2 * table + 1)
    state = _scramble(key.to(tl.uint64) * _GOLDEN ^ seed.to(tl.uint64))

    record, coasts = records + slot * LENGTH, (slot >= 0) & (horizon > 0)
    stamp = tl.load(record + 3 * WIDTH + 1, coasts, 0.0).to(tl.uint32, bitcast=True)
    left = tl.load(coasting_left + tl.minimum(step - stamp.to(tl.int64), horizon - 1), coasts, 0.0)
    coasted = tl.load(record + 3 * WIDTH, coasts, 0.0) - left
    for start in range(0, WIDTH, LANES):
        at = start + tl.arange(0, LANES)[None, :]
        inside = live & (at < WIDTH)
        m = tl.load(record + WIDTH + at, inside & coasts, 0.0)
        v = tl.load(record + 2 * WIDTH + at, inside & coasts, 0.0)
        known = tl.load(record + at, inside & (slot >= 0), 0.0)
        known -= coasted * m / (tl.sqrt_rn(v) + _EPSILON)

        bits = _scramble(state + (at + 1).to(tl.uint64) * _GOLDEN)
        level = kind * (_LEVELS + 1) + (bits >> _BITS_BELOW_LEVEL).to(tl.int64)
        is_drawn = inside & (slot < 0) & (kind != _CONSTANT)
        low = tl.load(quantiles + level, is_drawn, 0.0)
        high = tl.load(quantiles + level + 1, is_drawn, 0.0)
        between = (bits & 0xFFFF).to(tl.float32) * (1 / 0x10000)
        drawn = mean + deviation * (low + between * (high - low))
        place = first + tl.minimum(tl.minimum(key, given) * WIDTH + at, given - 1)
        new = tl.load(constants + place, inside & (slot < 0) & (kind == _CONSTANT), drawn)
        tl.store(out + i * WIDTH + at, tl.where(slot >= 0, known, new), inside)


@triton.jit(do_not_specialize=["count", "step"])
def update(
    count: tl.int64,
    slots: tl.tensor,
    records: tl.tensor,
    rows: tl.tensor,
    gradients: tl.tensor,
    step: tl.int64,
    rate: tl.float32,
    coasting: tl.float32,
    OPTIMIZER: tl.constexpr,
    SETTINGS: tl.constexpr,
    LENGTH: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`GpuRecords.update` lists each optimizer's SETTINGS."""
    i = (tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[:, None]
    live = i < count
    record = records + tl.load(slots + i, live, 0) * LENGTH
    if OPTIMIZER == "adam":
        stamp = tl.load(record + 3 * WIDTH + 1, live, 0.0).to(tl.uint32, bitcast=True)
        idle = tl.where(live, step - stamp.to(tl.int64), 0).to(tl.float32)
        decay1, decay2 = tl.exp(idle * SETTINGS[3]), tl.exp(idle * SETTINGS[4])
    for start in range(0, WIDTH, LANES):
        at = start + tl.arange(0, LANES)[None, :]
        inside = live & (at < WIDTH)
        w = tl.load(rows + i * WIDTH + at, inside, 0.0)
        g = tl.load(gradients + i * WIDTH + at, inside, 0.0)
        one = tl.load(record + WIDTH + at, inside, 1.0)
        if LENGTH >= 3 * WIDTH:
            two = tl.load(record + 2 * WIDTH + at, inside, 1.0)
        if OPTIMIZER == "adam":
            one = one * (decay1 * SETTINGS[1]) + g * (1 - SETTINGS[1])
            two = two * (decay2 * SETTINGS[2]) + g * g * (1 - SETTINGS[2])
            w = w * SETTINGS[0] - one * rate / (tl.sqrt_rn(two) + _EPSILON)
        elif OPTIMIZER == "momentum":
            one = one * SETTINGS[1] + g
            w = w * SETTINGS[0] - one * rate
        elif OPTIMIZER == "adagrad":
            one += g * g
            w -= g * rate / tl.sqrt_rn(one)
        elif OPTIMIZER == "rms_prop":
            one = one * SETTINGS[1] + g * g * (1 - SETTINGS[1])
            two = two * SETTINGS[0] + g * rate / tl.sqrt_rn(one + SETTINGS[2])
            w -= two
        else:  # FTRL subtracts two near powers, which needs doubles.
            before = tl.exp(tl.log(tl.maximum(one, 1e-37).to(tl.float64)) * -SETTINGS[0])
            one += g * g
            after = tl.exp(tl.log(tl.maximum(one, 1e-37).to(tl.float64)) * -SETTINGS[0])
            two += (g + 2 * SETTINGS[3] * w - (after - before) / rate * w).to(tl.float32)
            clipped = tl.minimum(tl.maximum(two, -SETTINGS[1]), SETTINGS[1])
            w = ((clipped - two) / (after / rate + 2 * SETTINGS[2])).to(tl.float32)
        tl.store(record + at, w, inside)
        tl.store(record + WIDTH + at, one, inside)
        if LENGTH >= 3 * WIDTH:
            tl.store(record + 2 * WIDTH + at, two, inside)
    if OPTIMIZER == "adam":
        tl.debug_barrier()  # Every warp has read the stamp before one replaces it.
        stamp = (step + 1 + 0 * i).to(tl.uint32)
        tl.store(record + 3 * WIDTH, coasting, live)
        tl.store(record + 3 * WIDTH + 1, stamp.to(tl.float32, bitcast=True), live)
