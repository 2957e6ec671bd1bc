"""Small matrix products on one thread, for kernels that work on a block of rows in the cache.

A library's product would need the whole batch written out before it and read back after it. Here
one tile of the result stays in registers while a *panel*, a few vectors' worth of the right-hand
matrix's columns, streams past. Matrices are given as addresses, with strides counted in floats.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from shardrec.kernels.lanes import LANES, VECTOR, call_llvm, load, repeat, store

# As many sums as leave registers for the operands: there are 32 of 16 lanes, or 16 of 8.
TILE_ROWS, _TILE_VECTORS = 6, 4 if LANES == 16 else 2
PANEL = _TILE_VECTORS * LANES
_STEPS = 32 // LANES  # Along the depth in one turn of the loop, which prefetches once.
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@numba.extending.register_jitable
def padded(width: int) -> int:
    """An odd number of cache lines, so that a block's rows do not compete for a few cache sets."""
    return (-(-width // 16) | 1) * 16


def _opaque(builder: Any, value: Any) -> Any:
    """The same value. Seeing how it runs, LLVM would keep more offsets than there are registers."""
    return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], False)


def _emit_tile(builder: Any, vectors: int, arguments: Any) -> None:
    left, row_stride, step_stride, rows, right, right_stride, depth, *rest = arguments
    out, out_stride, adds, *coming = rest

    def at(base: Any, number: Any, stride: Any) -> Any:
        return builder.gep(base, [builder.mul(number, stride)])

    def vector(base: Any, number: int) -> Any:
        return builder.bitcast(builder.gep(base, [_INT64(number * LANES)]), VECTOR.as_pointer())

    def pointer(address: Any) -> Any:
        return builder.inttoptr(address, ir.FloatType().as_pointer())

    left, right, out = pointer(left), pointer(right), pointer(out)
    lefts, targets, sums = [], [], []
    for row in map(_INT64, range(TILE_ROWS)):
        known = builder.select(builder.icmp_signed("<", row, rows), row, _INT64(0))
        lefts.append(at(left, known, row_stride))
        targets += [vector(at(out, row, out_stride), v) for v in range(vectors)]
        sums += [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in range(vectors)]
    along = [cgutils.alloca_once_value(builder, start) for start in (_INT64(0), right)]

    def take_step() -> None:
        offset, source = (_opaque(builder, builder.load(own)) for own in along)
        factors = [builder.load(vector(source, v), align=4) for v in range(vectors)]
        for row, base in enumerate(lefts):
            scale = repeat(builder, builder.load(builder.gep(base, [offset])))
            for factor, total in zip(factors, sums[row * vectors :], strict=False):
                terms = scale, factor, builder.load(total)
                builder.store(
                    call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", VECTOR, *terms), total
                )
        builder.store(builder.add(offset, step_stride), along[0])
        builder.store(builder.gep(source, [right_stride]), along[1])

    with cgutils.for_range(builder, builder.udiv(depth, _INT64(_STEPS))) as loop:
        for address, pace in (coming[:2], coming[2:]):
            hint = at(pointer(address), loop.index, pace), _INT32(0), _INT32(2), _INT32(1)
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), *hint)
        for _ in range(_STEPS):
            take_step()
    with cgutils.for_range(builder, builder.urem(depth, _INT64(_STEPS))):
        take_step()
    with builder.if_then(builder.icmp_signed("!=", adds, _INT64(0))):
        for target, total in zip(targets, sums, strict=True):
            builder.store(builder.fadd(builder.load(total), builder.load(target, align=4)), total)
    for target, total in zip(targets, sums, strict=True):
        builder.store(builder.load(total), target, align=4)


@intrinsic
def _tile(_: Any, vectors: Any, arguments: Any) -> Any:
    """Write TILE_ROWS rows of so many vectors. `_emit_tile` names the arguments."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        for count in range(1, _TILE_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", values[0], _INT64(count))):
                _emit_tile(builder, count, cgutils.unpack_tuple(builder, values[1]))
        return context.get_dummy_value()

    return types.void(types.int64, types.UniTuple(types.int64, 14)), generate


@numba.njit(cache=True, nogil=True, _nrt=False)
def multiply(
    sizes: tuple[int, int, int],
    left: tuple[int, int, int],
    right: tuple[int, int, int],
    out: tuple[int, int, int],
    spare: int,
    coming: tuple[int, int, int, int],
) -> None:
    """Multiply [rows, depth] by [depth, columns], which are the `sizes`.

    `left` is an address and the strides of its two axes. `right` is an address and the strides of
    its rows and its panels, and can be read to the end of its last vector. `out` is an address, a
    row's stride, and 1 to add to what is there or 0 to replace it. Where it ends inside a tile,
    that tile goes through `spare`. Meanwhile two runs of floats that will be wanted next, `coming`
    as address and size, are brought into the cache.
    """
    rows, depth, columns = sizes
    tile_turns = depth // _STEPS
    turns = max(tile_turns * -(-rows // TILE_ROWS) * -(-columns // PANEL), 1)
    one, two = coming[0], coming[2]
    one_pace, two_pace = min(-(-coming[1] // turns), 16), min(-(-coming[3] // turns), 16)
    for column in range(0, columns, PANEL):
        width = min(columns - column, PANEL)
        panel = right[0] + 4 * (column // PANEL) * right[2], right[1], depth
        for row in range(0, rows, TILE_ROWS):
            height, target = min(rows - row, TILE_ROWS), out[0] + 4 * (row * out[1] + column)
            is_whole = height == TILE_ROWS and width % LANES == 0
            factors = left[0] + 4 * row * left[1], left[1], left[2], height
            into = (target, out[1], out[2]) if is_whole else (spare, PANEL, 0)
            _tile(-(-width // LANES), factors + panel + into + (one, one_pace, two, two_pace))
            one, two = one + 4 * one_pace * tile_turns, two + 4 * two_pace * tile_turns
            for line in range(0 if is_whole else height):
                for at in range(0, width, LANES):
                    place, value = line * out[1] + at, load(spare, line * PANEL + at, LANES)
                    if out[2]:
                        value = value + load(target, place, width - at)
                    store(target, place, width - at, value)
