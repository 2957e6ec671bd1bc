"""`own_item_softmax` of users times items, in blocks of rows whose logits stay in the cache."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from shardrec.heads.losses.contrastive import FLOOR

_BLOCK_LOGITS, _LEAST_ROWS = 1 << 18, 64


class BlockedSoftmax(torch.autograd.Function):
    """The sum of the rows' losses by their `shares`. Its gradients are found on the way forward.

    `adjust` changes a block of logits in place, and is told the block's first row.
    """

    @staticmethod
    def forward(
        context: Any,
        users: Tensor,
        items: Tensor,
        shares: Tensor,
        adjust: Callable[[Tensor, int], None],
    ) -> Tensor:
        of_users, of_items = torch.empty_like(users), items.new_zeros(items.T.shape)
        chances, size = torch.empty(len(users)), max(_BLOCK_LOGITS // len(items), _LEAST_ROWS)
        space = torch.empty(size, len(items))
        for first in range(0, len(users), size):
            rows = slice(first, first + size)
            block = torch.mm(users[rows], items.T, out=space[: len(users[rows])])
            adjust(block, first)
            own = torch.softmax(block, 1, out=block).diagonal(first)
            chances[rows] = own
            scales = (shares[rows] * own / (own + FLOOR)).unsqueeze(1)
            own -= 1
            torch.mul(block @ items, scales, out=of_users[rows])
            of_items.addmm_((users[rows] * scales).T, block)
        context.save_for_backward(of_users, of_items.T)
        return -(chances + FLOOR).log().dot(shares)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        of_users, of_items = context.saved_tensors
        return of_users * gradient, of_items * gradient, None, None
