"""Unaligned loads and stores at plain addresses, for use inside kernels.

Addresses let one call read from any number of mapped files. Nothing here checks bounds. Every
integer is an int64, and a little-endian machine is assumed.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a kernel function from `emit(builder, *arguments)`, which writes its LLVM code."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = emit(builder, *arguments)
            return context.get_dummy_value() if result == types.void else value

        typed = result(*parameters), generate
        by_arity = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return intrinsic(by_arity[len(parameters) - 1])

    return define


def _loader(width: Any) -> Any:
    @operation(types.int64, types.int64)
    def load(builder: Any, address: Any) -> Any:
        value = builder.load(builder.inttoptr(address, width.as_pointer()), align=1)
        return builder.zext(value, I64)

    return load


def _storer(width: Any) -> Any:
    @operation(types.void, types.int64, types.int64)
    def store(builder: Any, address: Any, value: Any) -> None:
        pointer = builder.inttoptr(address, width.as_pointer())
        builder.store(builder.trunc(value, width), pointer, align=1)

    return store


load8, load32, load64 = _loader(I8), _loader(I32), _loader(I64)  # Zero-extended.
store8, store32, store64 = _storer(I8), _storer(I32), _storer(I64)


@operation(types.int64, types.int64)
def load_address(builder: Any, address: Any) -> Any:
    """Load an aligned address to read from, and keep the loop around it scalar.

    LLVM would use vector gathers, which took three times as long. It leaves atomic loads alone.
    """
    return builder.load_atomic(builder.inttoptr(address, I64.as_pointer()), "unordered", 8)


@operation(types.void, types.int64, types.int64, types.int64)
def copy(builder: Any, target: Any, source: Any, size: Any) -> None:
    pointers = (builder.inttoptr(address, I8.as_pointer()) for address in (target, source))
    cgutils.raw_memcpy(builder, *pointers, size, 1)


@operation(types.void, types.int64)
def prefetch(builder: Any, address: Any) -> None:
    """Start to load a cache line. Any address will do: this never faults."""
    kind = ir.FunctionType(ir.VoidType(), [I8.as_pointer(), I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, I8.as_pointer()), I32(0), I32(2), I32(1)])


@operation(types.int64, types.int64)
def swap_bytes(builder: Any, value: Any) -> Any:
    return builder.bswap(value)


@operation(types.int64, types.int64, types.int64)
def shift_right(builder: Any, value: Any, bits: Any) -> Any:
    """Shift zeros in, where `>>` would copy the sign."""
    return builder.lshr(value, bits)


@operation(types.int64, types.int64)
def narrow_float(builder: Any, bits: Any) -> Any:
    """The bits of the float32 nearest to a float64."""
    single = builder.fptrunc(builder.bitcast(bits, ir.DoubleType()), ir.FloatType())
    return builder.zext(builder.bitcast(single, I32), I64)


@operation(types.int64, types.int64)
def widen_float(builder: Any, bits: Any) -> Any:
    """The bits of the float64 equal to the float32 in the low half."""
    single = builder.bitcast(builder.trunc(bits, I32), ir.FloatType())
    return builder.bitcast(builder.fpext(single, ir.DoubleType()), I64)
