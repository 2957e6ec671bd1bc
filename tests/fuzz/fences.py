"""Memory that ends at an unreadable page, for the loads that escape Numba's bounds checks."""

import ctypes
import mmap

import numpy as np
import pyarrow as pa

_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def fenced(data):
    """A copy of a buffer's bytes. To touch the byte after it is a segmentation fault."""
    size = memoryview(data).nbytes
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, room + mmap.PAGESIZE), np.uint8)
    assert _mprotect(whole.ctypes.data + room, mmap.PAGESIZE, 0) == 0
    whole[room - size : room] = np.frombuffer(data, np.uint8)
    return whole[room - size : room]


def fenced_text(texts):
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = (pa.py_buffer(fenced(part)) for part in (offsets, b"".join(encoded)))
    return pa.StringArray.from_buffers(len(texts), *buffers)


def fenced_like(array):
    copy = fenced(array.reshape(-1).view(np.uint8)).view(array.dtype).reshape(array.shape)
    copy.flags.writeable = array.flags.writeable
    return copy


def fence_arguments(patch, module, *names):
    """Have these kernels work on fenced copies of their arrays, inputs and outputs."""

    def with_copies(given, copies):
        if isinstance(given, tuple):
            return tuple(with_copies(part, copies) for part in given)
        if not (isinstance(given, np.ndarray) and given.flags.c_contiguous):
            return given
        copies.append((given, copy := fenced_like(given)))
        return copy

    def fencing(kernel):
        def call(*given):
            result = kernel(*with_copies(given, copies := []))
            for array, copy in copies:
                if array.flags.writeable:
                    array[...] = copy
            return result

        return call

    for name in names:
        patch.setattr(module, name, fencing(getattr(module, name)))
