"""A whole float32 row as one Numba value, which LLVM keeps in registers.

Unlike `lanes`, the width is a constant of the kernel, so each width is compiled apart. That suits
a model with one width. Rows add, subtract, multiply and divide by element, or with a number.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INT32 = ir.IntType(32)


class _Row(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Row{width}")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(ir.FloatType(), row.width))


def _address(context: Any, builder: Any, matrix_type: Any, values: Any, width: int) -> Any:
    data = context.make_array(matrix_type)(context, builder, values[0]).data
    first = builder.gep(data, [builder.mul(values[1], values[1].type(width))])
    return builder.bitcast(first, ir.VectorType(ir.FloatType(), width).as_pointer())


@intrinsic(prefer_literal=True)
def get_row(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """A row of a contiguous matrix whose `width` is a constant."""
    if not isinstance(width, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, matrix, values, width.literal_value)
        return builder.load(address, align=4)

    return _Row(width.literal_value)(matrix, types.int64, width), generate


@intrinsic
def set_row(_: Any, matrix: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, matrix, values, value.width), align=4)
        return context.get_dummy_value()

    return types.void(matrix, types.int64, value), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of a row's elements."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), values[0].type])
        name = f"llvm.vector.reduce.fadd.v{value.width}f32"
        add_up = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(add_up, [ir.FloatType()(-0.0), values[0]], fastmath=("fast",))

    return types.float32(value), generate


def _as_row(context: Any, builder: Any, value: Any, numba_type: Any, width: int) -> Any:
    if isinstance(numba_type, _Row):
        return value
    vector = ir.VectorType(ir.FloatType(), width)(ir.Undefined)
    number = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(vector, number, _INT32(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_INT32, width)(None))


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def infer(_: Any) -> Any:
        return lambda left, right: next((t for t in (left, right) if isinstance(t, _Row)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, width = zip(values, signature.args, strict=True), signature.return_type.width
        operands = (_as_row(context, builder, *pair, width) for pair in pairs)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    for operands in ((_Row, _Row), (_Row, types.Number), (types.Number, _Row)):
        lower_builtin(symbol, *operands)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
