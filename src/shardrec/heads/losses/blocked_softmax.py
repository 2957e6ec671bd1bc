"""`own_item_softmax` of users times items, with no matrix of all their logits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from shardrec.heads.losses.contrastive import FLOOR
from shardrec.kernels import item_softmax
from shardrec.kernels.item_softmax import BLOCK
from shardrec.kernels.stack import padded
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
        tasks = threads_worth(len(users) * items.numel())
        turned = torch.nn.functional.pad(items.T, (0, len(shifts) - len(items)))
        chances, of_users = torch.empty(len(users)), torch.empty(users.shape)
        of_items, logits = torch.zeros(tasks, *items.shape), torch.empty(tasks, BLOCK, len(shifts))
        given = *map(array_of, (users, items, turned)), shifts, *rivals, array_of(shares), FLOOR
        found = map(array_of, (chances, of_users, of_items, logits))
        item_softmax.forward_and_back(tasks, *given, *found, spare_tiles(tasks))
        context.save_for_backward(of_users, of_items.sum(0))
        return -(chances + FLOOR).log().dot(shares)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        of_users, of_items = context.saved_tensors
        return of_users * gradient, of_items * gradient, None, None, None
