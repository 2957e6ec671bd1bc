"""From a loss per row to one number, by TensorFlow's conventions."""

import numpy as np
from torch import Tensor


def times(first: Tensor, second: Tensor | None) -> Tensor:
    return first if second is None else first * second


def weighted_mean(losses: Tensor, weights: Tensor | None) -> Tensor:
    """The weighted sum over the number of non-zero weights, not over their sum. 0 for no rows."""
    if weights is None:
        return losses.mean() if losses.numel() else losses.sum()
    if losses.dim() == 2:
        losses = losses.mean(1)
    return losses.dot(weights) / weights.count_nonzero().clamp(min=1)


def hardest_mean(losses: Tensor, weights: Tensor | None, share: float) -> Tensor:
    """The mean over the given share of rows with the largest weighted loss, zeros left out."""
    if share == 1:
        return weighted_mean(losses, weights)
    # In float32, so that a count near a half rounds as it does in EasyRec.
    count = int(np.rint(np.float32(len(losses)) * np.float32(share)))
    hardest = times(losses, weights).topk(count, sorted=False).values.relu()
    return hardest.sum() / hardest.count_nonzero().clamp(min=1)
