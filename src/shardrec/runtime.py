"""The process's threads and memory allocator, set for speed."""

import ctypes
import os
import platform

import numba
import torch

from shardrec.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def use_threads(threads: int | None) -> int:
    """Set torch's and Numba's counts together, since they share one pool, and return the count."""
    if threads is not None and not 0 < threads <= 1024:
        raise InputError(f"threads is {threads}. Give a number from 1 to 1024.")
    threads = threads or torch.get_num_threads()
    if "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
        numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)
    return threads


def keep_freed_memory() -> None:
    """Stop glibc from returning a step's tensors to the system, to fault them in at the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
