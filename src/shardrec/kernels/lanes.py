"""A vector register of float32 lanes, or a tile of 32, as one Numba value.

Table rows are a few floats long, too short for LLVM to vectorise a loop of unknown length, and
compiling a kernel per width is slow. A kernel walks a row with `for at in range(0, width, LANES)`
and passes `width - at` as the count; lanes past the count read as zero and are never written.
An `array` is a contiguous float32 array taken as flat, or the address of one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Without them a masked load is slow, and cannot take its value from a store just before it.
_HAS_MASK_REGISTERS = "+avx512f" in get_host_cpu_features()
LANES, TILE = 16 if _HAS_MASK_REGISTERS else 8, 32
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(name=f"Lanes{count}")
        self.count, self.vector = count, ir.VectorType(ir.FloatType(), count)


_lanes, _tile = _LanesType(LANES), _LanesType(TILE)
VECTOR = _lanes.vector


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def repeat(builder: Any, value: Any, kind: Any = _lanes) -> Any:
    vector = ir.VectorType(value.type, kind.count)(ir.Undefined)
    first = builder.insert_element(vector, value, _INT32(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_INT32, kind.count)(None))


def _as_lanes(context: Any, builder: Any, value: Any, numba_type: Any, kind: Any) -> Any:
    if numba_type == kind:
        return value
    return repeat(builder, context.cast(builder, value, numba_type, types.float32), kind)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, kind: Any) -> Any:
    if isinstance(array_type, types.Integer):
        data = builder.inttoptr(array, ir.FloatType().as_pointer())
    else:
        data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), kind.vector.as_pointer())


def _mask(builder: Any, count: Any, kind: Any) -> Any:
    positions = ir.VectorType(_INT32, kind.count)(list(range(kind.count)))
    return builder.icmp_signed("<", positions, repeat(builder, builder.trunc(count, _INT32), kind))


def _is_whole(builder: Any, count: Any, kind: Any) -> Any:
    return builder.icmp_signed(">=", count, _INT64(kind.count))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _loader(kind: Any) -> Any:
    @intrinsic
    def load(_: Any, array: Any, at: Any, count: Any) -> Any:
        """The first `count` values from position `at`, or as many as fit."""

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            address = _address(context, builder, array, values[0], values[1], kind)

            def masked() -> Any:
                given = address, _INT32(4), _mask(builder, values[2], kind), kind.vector(None)
                name = f"llvm.masked.load.v{kind.count}f32.p0"
                return call_llvm(builder, name, kind.vector, *given)

            if _HAS_MASK_REGISTERS:
                return masked()
            result = cgutils.alloca_once(builder, kind.vector)
            with builder.if_else(_is_whole(builder, values[2], kind), likely=True) as (whole, part):
                with whole:
                    builder.store(builder.load(address, align=4), result)
                with part:
                    builder.store(masked(), result)
            return builder.load(result)

        return kind(array, types.int64, types.int64), generate

    return load


load, load_tile = _loader(_lanes), _loader(_tile)


@intrinsic
def address_of(_: Any, array: Any, row: Any) -> Any:
    """Where array[row] starts, even out of bounds."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        parts = context.make_array(array)(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(parts.strides, 0))
        return builder.add(builder.ptrtoint(parts.data, _INT64), offset)

    return types.int64(array, types.int64), generate


@intrinsic
def floats_at(_: Any, address: Any) -> Any:
    """A pointer, which can be indexed for single numbers."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(types.int64), generate


@intrinsic
def store(_: Any, array: Any, at: Any, count: Any, value: Any) -> Any:
    """Write up to `count` lanes of `value`, or a number up to LANES times, from `at`."""
    kind = _tile if value == _tile else _lanes

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], kind)
        vector = _as_lanes(context, builder, values[3], value, kind)
        # Masked stores are slow on some processors, so whole vectors avoid them.
        with builder.if_else(_is_whole(builder, values[2], kind), likely=True) as (whole, part):
            with whole:
                builder.store(vector, address, align=4)
            with part:
                masked = (vector, address, _INT32(4), _mask(builder, values[2], kind))
                call_llvm(builder, f"llvm.masked.store.v{kind.count}f32.p0", ir.VoidType(), *masked)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, value), generate


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """The square root of each lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return call_llvm(builder, f"llvm.sqrt.v{LANES}f32", VECTOR, values[0])

    return _lanes(_lanes), generate


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """e to the power of each lane, which must lie within 87 of 0."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def times_plus(*terms: Any) -> Any:
            lanes = (VECTOR([own] * LANES) if isinstance(own, float) else own for own in terms)
            return call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", VECTOR, *lanes)

        # This addend rounds to a whole power of 2, and leaves its exponent in the low bits.
        addend, whole = 1.5 * 2**23 + 127, ir.VectorType(_INT32, LANES)
        bits = times_plus(values[0], 1 / math.log(2), addend)
        rest = times_plus(times_plus(bits, 1.0, -addend), -math.log(2), values[0])
        series = 1 / math.factorial(6)
        for power in reversed(range(6)):
            series = times_plus(series, rest, 1 / math.factorial(power))
        scale = builder.shl(builder.bitcast(bits, whole), whole([23] * LANES))
        return builder.fmul(series, builder.bitcast(scale, VECTOR))

    return _lanes(_lanes), generate


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left < right else otherwise`. Any of them may be a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        a, b, *choices = (_as_lanes(context, builder, *pair, _lanes) for pair in pairs)
        return builder.select(builder.fcmp_ordered("<", a, b), *choices)

    return _lanes(left, right, then, otherwise), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start bringing a position, which may be out of bounds, into the cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], _lanes)
        call_llvm(
            builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1)
        )
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Make an operator work lane by lane, between lanes or between lanes and a number."""

    @type_callable(symbol)
    def infer(_: Any) -> Any:
        return lambda left, right: next((it for it in (_lanes, _tile) if it in (left, right)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, kind = zip(values, signature.args, strict=True), signature.return_type
        operands = (_as_lanes(context, builder, *pair, kind) for pair in pairs)
        return getattr(builder, instruction)(*operands)

    lanes, number = _LanesType, types.Number
    for operands in ((lanes, lanes), (lanes, number), (number, lanes)):
        lower_builtin(symbol, *operands)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
