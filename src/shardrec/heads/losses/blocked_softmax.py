"""`own_item_softmax` of users times items, with no matrix of all their logits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from shardrec.heads.losses.contrastive import FLOOR
from shardrec.kernels import item_softmax
from shardrec.kernels.item_softmax import BLOCK
from shardrec.kernels.products import padded
from shardrec.kernels.tasks import summing_tasks, threads_for
from shardrec.layers.fused import array_of, in_whole_lanes, spare_tiles, threads_worth


def blocked_softmax(
    users: Tensor,
    items: Tensor,
    shares: Tensor,
    log_expected: Tensor | None,
    barred: Tensor | None,
    keys: Tensor | None,
) -> Tensor:
    """The sum of the rows' losses by their `shares`. Rows with equal `keys` are no rivals."""
    shifts = np.full(padded(len(items)), -np.inf, np.float32)
    shifts[: len(items)] = 0
    if log_expected is not None:
        shifts[: len(log_expected)] -= log_expected.numpy()
    rivals = (
        np.empty((0, 0), bool) if barred is None else array_of(barred),
        np.empty(0, np.int64) if keys is None else array_of(keys.long()),
    )
    return _Softmax.apply(in_whole_lanes(users), in_whole_lanes(items), shares, shifts, rivals)


class _Softmax(torch.autograd.Function):
    """Its gradients are found on the way forward."""

    @staticmethod
    def forward(
        context: Any,
        users: Tensor,
        items: Tensor,
        shares: Tensor,
        shifts: np.ndarray,
        rivals: tuple[np.ndarray, np.ndarray],
    ) -> Tensor:
        tasks = summing_tasks(threads_worth(len(users) * items.numel()), -(-len(users) // BLOCK))
        threads = threads_for(tasks)
        vectors = array_of(users), array_of(items), torch.empty(items.shape[1], len(shifts)).numpy()
        item_softmax.turn(*vectors[1:])
        losses, of_users = np.empty(len(users), np.float32), np.empty_like(vectors[0])
        of_items = torch.empty(tasks, *items.shape).numpy()
        scratch = torch.empty(threads, BLOCK, len(shifts)).numpy(), spare_tiles(threads)
        given = *vectors, shifts, *rivals, array_of(shares), FLOOR
        item_softmax.forward_and_back(tasks, *given, losses, of_users, of_items, *scratch)
        context.gradients = of_users, of_items.sum(0)
        return torch.tensor(losses.sum())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factor = gradient.item()
        return *(torch.from_numpy(own * factor) for own in context.gradients), None, None, None
