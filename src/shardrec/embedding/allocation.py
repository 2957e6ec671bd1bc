"""The tensors that a lookup pools into, at the sizes that a batch needs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from shardrec.embedding.hardware import HOST, Hardware
from shardrec.embedding.spec import Output
from shardrec.embedding.transfers import upload
from shardrec.errors import DataError
from shardrec.features import Batch
from shardrec.kernels.pooling import ROWS
from shardrec.memory import has_room

_PADDING_TO_CHECK = 256 << 20  # Bytes. Asking the system would slow an ordinary step.


def rows_of(output: Output, batch: Batch) -> int:
    if output.columns:
        return int(batch.entries.layout[output.columns[0].entries, ROWS])
    return len(batch.numbers[output.numbers[0].key]) if output.numbers else 0


def _lengths_of(output: Output, batch: Batch) -> list[np.ndarray]:
    """Each feature's steps per row, in order of place."""
    by_place = {column.place: batch.lengths[column.entries] for column in output.columns}
    for key, place, width in output.numbers:
        rows, size = batch.numbers[key].shape
        by_place[place] = np.full(rows, size // width)
    limit = output.max_steps or np.iinfo(np.int64).max
    return [np.minimum(by_place[place], limit) for place in sorted(by_place)]


def allocate(output: Output, batch: Batch, hardware: Hardware) -> tuple[Tensor, Tensor | None]:
    """The output's tensor, with its plain numbers in place, and its lengths."""
    rows, numbers = rows_of(output, batch), [batch.numbers[own.key] for own in output.numbers]
    shape, lengths, device = [rows, output.width], None, hardware.device
    if output.is_sequence:
        of_features = _lengths_of(output, batch)
        shape.insert(1, max(int(own.max(initial=1)) for own in of_features))
        if (size := 4 * rows * shape[1] * output.width) > _PADDING_TO_CHECK and not has_room(size):
            raise DataError(
                f"A sequence has {shape[1]:,} steps, and {rows:,} rows of that length cannot fit in"
                " memory.\n  Shorten it in the data, or lower batch_size."
            )
        (lengths,) = upload(device, of_features[0])
    # The CPU's kernel writes all of its columns, and a GPU's only where there are ids.
    is_written = hardware is HOST and not (output.is_sequence and numbers)
    values = (torch.empty if is_written else torch.zeros)(shape, device=device)
    into: Any = values.numpy() if values.is_cpu else values
    given: list[Any] = numbers if values.is_cpu or not numbers else upload(device, *numbers)
    for (_, place, width), own in zip(output.numbers, given, strict=True):
        if output.is_sequence:
            own = own.reshape(rows, own.shape[1] // width, width)[:, : shape[1]]
            into[:, : own.shape[1], place : place + width] = own
        else:
            into[:, place : place + width] = own
    return values, lengths
