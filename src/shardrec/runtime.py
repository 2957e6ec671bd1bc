"""The process's threads, device and memory allocator, set for speed."""

import ctypes
import os
import platform
import re

import numba
import torch

from shardrec.artifacts.rule_tables import use_stored_tables
from shardrec.embedding.hardware import HOST, Hardware, with_triton
from shardrec.errors import InputError
from shardrec.kernels.tasks import set_threads

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def use_threads(threads: int | None, tuned: bool = True) -> int:
    """Set torch's and Numba's counts together, since they share one pool, and return the count.

    If `tuned`, the kernels then follow the rule tables that were stored for that count.
    """
    if threads is not None and not 0 < threads <= 1024:
        raise InputError(f"threads is {threads}. Give a number from 1 to 1024.")
    threads = threads or torch.get_num_threads()
    if "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
        numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    set_threads(threads)
    torch.set_num_threads(threads)
    if tuned:
        use_stored_tables(threads)
    return threads


def use_device(name: str | None) -> torch.device:
    """By default the GPU, if there is one. Each process of a machine takes its own."""
    name = (name or ("cuda" if torch.cuda.is_available() else "cpu")).lower()
    if name == "cpu":
        return HOST.device
    if not (parts := re.fullmatch(r"cuda(?::(\d{1,4}))?", name)):
        raise InputError(f'There is no device "{name}". Give cpu, cuda or cuda:N.')
    number, count = int(parts[1] or os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if number >= count:
        cause = f"sees {count} GPUs" if torch.version.cuda else "was built without CUDA"
        way_out = "Use fewer processes, another number" if count else "Install its CUDA build"
        raise InputError(f"cuda:{number}: PyTorch {cause} here. {way_out}, or give --device cpu.")
    torch.cuda.set_device(number)
    return torch.device("cuda", number)


def hardware_for(device: torch.device, rows_on_host: bool = False) -> Hardware:
    """As in EasyRec, the environment can ask for the rows to stay on the host too."""
    asked = os.environ.get("place_embedding_on_cpu", "").lower() in ("true", "1")  # noqa: SIM112
    return HOST if device.type == "cpu" else with_triton(device, rows_on_host or asked)


def keep_freed_memory() -> None:
    """Stop glibc from returning a step's tensors to the system, to fault them in at the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
