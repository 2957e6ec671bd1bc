"""Arrays from the host to a device, without waiting for either."""

from functools import cache
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

_ALIGNMENT = 16


@cache
def _copy_stream(device: torch.device) -> torch.Stream:
    return torch.Stream(device)


@cache
def _torch_type(dtype: np.dtype) -> torch.dtype:
    return torch.from_numpy(np.empty(0, dtype)).dtype


def upload(device: torch.device, *arrays: np.ndarray) -> list[Tensor]:
    """In one copy from pinned memory, on a stream that runs beside the kernels already queued."""
    if device.type == "cpu":
        return [torch.from_numpy(array) for array in arrays]
    sizes = (-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array in arrays)
    starts = list(accumulate(sizes, initial=0))
    pinned = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=True)
    staged = pinned.numpy()
    for start, array in zip(starts, arrays, strict=False):
        np.ndarray(array.shape, array.dtype, staged, start)[...] = array
    working, copying = torch.accelerator.current_stream(device), _copy_stream(device)
    with copying:
        copy = pinned.to(device, non_blocking=True)
    working.wait_stream(copying)
    copy.record_stream(working)
    return [
        copy[start : start + array.nbytes].view(_torch_type(array.dtype)).view(array.shape)
        for start, array in zip(starts, arrays, strict=False)
    ]
