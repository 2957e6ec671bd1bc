"""CRC-32C (Castagnoli): by the processor's instruction on x86, and by tables elsewhere."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen

from shardrec.kernels.record_memory import I64, load8, load64, operation


def _tables() -> np.ndarray:
    """Entry [k, b] is the remainder of byte b followed by k zero bytes."""
    tables = np.empty((8, 256), np.int64)
    remainder = np.arange(256)
    for table in tables:
        for _ in range(8):
            remainder = (remainder >> 1) ^ (remainder & 1) * 0x82F63B78
        table[:] = remainder
    return tables


_TABLES = _tables()
_FEATURES = numba.config.CPU_FEATURES  # None unless the user compiles for another processor.

if "+crc32" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES).split(","):

    @operation(types.int64, types.int64, types.int64)
    def _add_word(builder: Any, crc: Any, word: Any) -> Any:
        kind, name = ir.FunctionType(I64, [I64, I64]), "llvm.x86.sse42.crc32.64.64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [crc, word])

else:

    @numba.njit(cache=True, nogil=True)
    def _add_word(crc: int, word: int) -> int:
        word ^= crc
        crc = 0
        for byte in range(8):
            crc ^= _TABLES[7 - byte, (word >> 8 * byte) & 0xFF]
        return crc


@numba.njit(cache=True, nogil=True)
def crc32c_at(address: int, size: int) -> int:
    """The checksum of `size` bytes at an address."""
    crc = 0xFFFFFFFF
    for word in range(size >> 3):
        crc = _add_word(crc, load64(address + 8 * word))
    # Up to seven bytes are left. Zeros ahead of them change nothing once the state is folded in.
    left = size & 7
    if left:
        tail = 0
        if size > 8:
            tail = load64(address + size - 8) >> 64 - 8 * left
        else:
            for byte in range(left):
                tail |= load8(address + byte) << 8 * byte
        crc = _add_word(0, (tail ^ crc) << 64 - 8 * left) ^ (crc >> 8 * left)
    return crc ^ 0xFFFFFFFF


def crc32c(buffer: Any) -> int:
    """The checksum of any contiguous buffer, such as bytes or an array."""
    data = np.frombuffer(buffer, np.uint8)
    return crc32c_at(data.ctypes.data, data.size)


@numba.njit(cache=True, nogil=True)
def masked_crc32c_at(address: int, size: int) -> int:
    """A checksum as TensorFlow stores it: rotated, with a constant added."""
    crc = crc32c_at(address, size)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def masked_crc32c(buffer: Any) -> int:
    data = np.frombuffer(buffer, np.uint8)
    return masked_crc32c_at(data.ctypes.data, data.size)
