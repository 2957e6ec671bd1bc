"""FarmHash Fingerprint64 of Arrow strings, equal to TensorFlow's bit for bit.

Every value is kept uint64: Numba turns a mix of signed and unsigned integers into floats.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

U64 = np.uint64
K0, K1, K2 = U64(0xC3A5C85C97CB3127), U64(0xB492B66FBE98F273), U64(0x9AE16A3B2F90404F)


def _reader(bits: int) -> Any:
    @intrinsic
    def read(_: Any, data: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            start = context.make_array(data)(context, builder, values[0]).data
            word = ir.IntType(bits)
            address = builder.bitcast(builder.gep(start, [values[1]]), word.as_pointer())
            return builder.zext(builder.load(address, align=1, typ=word), ir.IntType(64))

        return types.uint64(data, types.int64), generate

    return read


_read32, _read64 = _reader(32), _reader(64)


@numba.njit(cache=True)
def _rotate(value: Any, bits: Any) -> Any:
    return (value >> bits) | (value << (U64(64) - bits))


@numba.njit(cache=True)
def _fold(value: Any) -> Any:
    return value ^ (value >> U64(47))


@numba.njit(cache=True)
def _mix(first: Any, second: Any, factor: Any) -> Any:
    return _fold((second ^ _fold((first ^ second) * factor)) * factor) * factor


@numba.njit(cache=True, _nrt=False)
def _absorb(data: np.ndarray, at: int, a: Any, b: Any) -> tuple[Any, Any]:
    """Fold 32 bytes into two words of state."""
    last = _read64(data, at + 24)
    a += _read64(data, at)
    total = a + _read64(data, at + 8) + _read64(data, at + 16)
    return total + last, _rotate(b + a + last, U64(21)) + _rotate(total, U64(44)) + a


@numba.njit(cache=True, _nrt=False)
def _over_64_bytes(data: np.ndarray, start: int, end: int) -> Any:
    y = U64(81) * K1 + U64(113)
    x, z = U64(81) * K2 + _read64(data, start), _fold(y * K2 + U64(113)) * K2
    v0 = v1 = w0 = w1 = U64(0)
    factor, boost = K1, U64(1)
    blocks = (end - start - 1) // 64
    for block in range(blocks + 1):
        at = start + 64 * block
        if block == blocks:  # The last 64 bytes, overlapping the block before, mix harder.
            at, factor, boost = end - 64, K1 + ((z & U64(0xFF)) << U64(1)), U64(9)
            w0 += U64((end - start - 1) & 63)
            v0 += w0
            w0 += v0
        x = _rotate(x + y + v0 + _read64(data, at + 8), U64(37)) * factor
        y = _rotate(y + v1 + _read64(data, at + 48), U64(42)) * factor
        x ^= w1 * boost
        y += v0 * boost + _read64(data, at + 40)
        z = _rotate(z + w0, U64(33)) * factor
        v0, v1 = _absorb(data, at, v1 * factor, x + w0)
        w0, w1 = _absorb(data, at + 32, z + w1, y + _read64(data, at + 16))
        x, z = z, x
    return _mix(_mix(v0, w0, factor) + _fold(y) * K0 + z, _mix(v1, w1, factor) + x, factor)


@numba.njit(cache=True, _nrt=False)
def _over_16_bytes(data: np.ndarray, start: int, end: int) -> Any:
    size = end - start
    if size > 64:
        return _over_64_bytes(data, start, end)
    factor = K2 + U64(2 * size)
    a, b = _read64(data, start) * (K1 if size <= 32 else K2), _read64(data, start + 8)
    c, d = _read64(data, end - 8) * factor, _read64(data, end - 16) * K2
    y = _rotate(a + b, U64(43)) + _rotate(c, U64(30)) + d
    z = _mix(y, a + _rotate(b + K2, U64(18)) + c, factor)
    if size <= 32:
        return z
    e, f = _read64(data, start + 16) * factor, _read64(data, start + 24)
    g, h = (y + _read64(data, end - 32)) * factor, (z + _read64(data, end - 24)) * factor
    y = _rotate(e + f, U64(43)) + _rotate(g, U64(30)) + h
    return _mix(y, e + _rotate(f + a, U64(18)) + g, factor)


@numba.njit(cache=True, nogil=True, _nrt=False)
def fingerprint_strings(data: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Set out[i], a uint64, to the fingerprint of data[offsets[i]:offsets[i + 1]]."""
    for i in range(len(out)):
        start, end = np.int64(offsets[i]), np.int64(offsets[i + 1])
        size = end - start
        factor = K2 + U64(2 * size)
        if size > 16:
            out[i] = _over_16_bytes(data, start, end)
        elif size >= 8:
            a, b = _read64(data, start) + K2, _read64(data, end - 8)
            first = _rotate(b, U64(37)) * factor + a
            out[i] = _mix(first, (_rotate(a, U64(25)) + b) * factor, factor)
        elif size >= 4:
            first = U64(size) + (_read32(data, start) << U64(3))
            out[i] = _mix(first, _read32(data, end - 4), factor)
        elif size > 0:
            y = U64(data[start]) + (U64(data[start + size // 2]) << U64(8))
            z = U64(size) + (U64(data[end - 1]) << U64(2))
            out[i] = _fold((y * K2) ^ (z * K0)) * K2
        else:
            out[i] = K2


def chain_fingerprints(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """TensorFlow's FingerprintCat64 of two uint64 arrays, by which it hashes crosses."""
    factor, fold = U64(0xC6A4A7935BD1E995), _fold.py_func
    mixed = (first ^ factor ^ (fold(second * factor) * factor)) * factor
    return fold(fold(mixed) * factor)
