"""Eight float32 lanes as one Numba value.

Table rows are a few floats long, too short for LLVM to vectorise a loop of unknown length, and
compiling a kernel per width is slow. A kernel walks a row with `for at in range(0, width, LANES)`
and passes `width - at` as the count; lanes past the count read as zero and are never written.
An `array` is a contiguous float32 array taken as flat, or the address of one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _repeat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(vector, value, _INT32(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_INT32, LANES)(None))


def _as_lanes(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    return _repeat(builder, context.cast(builder, value, numba_type, types.float32))


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    if isinstance(array_type, types.Integer):
        data = builder.inttoptr(array, ir.FloatType().as_pointer())
    else:
        data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _mask(builder: Any, count: Any) -> Any:
    positions = ir.VectorType(_INT32, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", positions, _repeat(builder, builder.trunc(count, _INT32)))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """The first min(count, LANES) values from position `at`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1])
        mask, zeros = _mask(builder, values[2]), _VECTOR(None)
        return _call(builder, "llvm.masked.load.v8f32.p0", _VECTOR, address, _INT32(4), mask, zeros)

    return _lanes(array, types.int64, types.int64), generate


@intrinsic
def store(_: Any, array: Any, at: Any, count: Any, value: Any) -> Any:
    """Write the first min(count, LANES) lanes of `value`, or a number as often, from `at`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1])
        vector = _as_lanes(context, builder, values[3], value)
        # Masked stores are slow on some processors, so whole vectors avoid them.
        with builder.if_else(builder.icmp_signed(">=", values[2], _INT64(LANES))) as (whole, part):
            with whole:
                builder.store(vector, address, align=4)
            with part:
                masked = (vector, address, _INT32(4), _mask(builder, values[2]))
                _call(builder, "llvm.masked.store.v8f32.p0", ir.VoidType(), *masked)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, value), generate


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """The square root of each lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(builder, "llvm.sqrt.v8f32", _VECTOR, values[0])

    return _lanes(_lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start bringing a position, which may be out of bounds, into the cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1])
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Make an operator work lane by lane, between lanes or between lanes and a number."""

    @type_callable(symbol)
    def infer(_: Any) -> Any:
        return lambda left, right: _lanes if _lanes in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return getattr(builder, instruction)(*(_as_lanes(context, builder, *p) for p in pairs))

    for operands in ((_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)):
        lower_builtin(symbol, *operands)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
