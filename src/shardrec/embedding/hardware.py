"""Where a model computes, and where its tables' rows are kept."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch

from shardrec.embedding.gather import Gather
from shardrec.embedding.records import Records
from shardrec.extras import require_extra


class Hardware(NamedTuple):
    device: torch.device
    records: Callable[..., Records]
    gather: Callable[..., Gather]


HOST = Hardware(torch.device("cpu"), Records, Gather)


def with_triton(device: torch.device, rows_on_host: bool = False) -> Hardware:
    """The device may be the CPU, under Triton's interpreter."""
    require_extra("triton", "gpu")
    from shardrec.embedding.gpu.gather import GpuGather, RaggedCopies
    from shardrec.embedding.gpu.records import GpuRecords

    records = Records if rows_on_host else partial(GpuRecords, device)
    return Hardware(device, records, partial(GpuGather, RaggedCopies(device)))
