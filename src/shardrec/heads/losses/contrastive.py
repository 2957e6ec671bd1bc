"""Losses that pull vectors that belong together closer than the rest of the batch."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from shardrec.heads.losses.reductions import weighted_mean

FLOOR = 1e-12
# Unlike -inf, it gives a row with no partner a loss of 0 and no NaN.
_LEFT_OUT = -1e12


def share_weighted_mean(losses: Tensor, weights: Tensor | None) -> Tensor:
    """The weighted sum over the sum of the weights, as EasyRec's list-wise losses have it."""
    return losses.mean() if weights is None else losses.dot(shares_of(weights))


def shares_of(weights: Tensor) -> Tensor:
    total = weights.sum()
    return weights / torch.where(total == 0, 1, total)


def own_item_softmax(logits: Tensor, weights: Tensor | None) -> Tensor:
    """-log(p + 1e-12), where p is the share of column i in row i of logits [batch, candidates]."""
    own = torch.arange(len(logits), device=logits.device)
    log_share = -functional.cross_entropy(logits, own, reduction="none")
    return share_weighted_mean(-log_share.logaddexp(logits.new_tensor(math.log(FLOOR))), weights)


def mined_softmax(
    own: Tensor, others: Tensor, weights: Tensor | None, margin: float, gamma: float, boost: float
) -> Tensor:
    """Softmax of own [batch] among others [batch, n], with those that beat it raised further.

    This is the support-vector-guided softmax (Wang et al., 2018).
    """
    own = own.unsqueeze(1) - margin
    others = torch.where(others > own, others * boost + (boost - 1), others)
    return weighted_mean(-(torch.cat([own, others], 1) * gamma).log_softmax(1)[:, 0], weights)


def _pairs(alike: Tensor) -> tuple[Tensor, Tensor]:
    return alike.clone().fill_diagonal_(False), ~alike


def _log_sum_exp(values: Tensor, among: Tensor) -> Tensor:
    return torch.where(among, values, _LEFT_OUT).logsumexp(1)


def circle(
    cosines: Tensor, alike: Tensor, weights: Tensor | None, *, margin: float, gamma: float
) -> Tensor:
    """Circle loss (Sun et al., 2020). `alike` [batch, batch] marks the rows of one class."""
    positive, negative = _pairs(alike)
    fixed = cosines.detach()
    pull = (1 + margin - fixed).relu() * gamma * (1 - margin - cosines)
    push = (fixed + margin).relu() * gamma * (cosines - margin)
    losses = functional.softplus(_log_sum_exp(pull, positive) + _log_sum_exp(push, negative))
    return weighted_mean(losses, weights)


def multi_similarity(
    cosines: Tensor,
    alike: Tensor,
    weights: Tensor | None,
    *,
    alpha: float,
    beta: float,
    base: float,
) -> Tensor:
    """Multi-similarity loss with no mining (Wang et al., 2019). A negative cosine counts as 0."""
    positive, negative = _pairs(alike)
    excess = cosines.relu() - base
    pull = functional.softplus(_log_sum_exp(-alpha * excess, positive)) / alpha
    push = functional.softplus(_log_sum_exp(beta * excess, negative)) / beta
    return weighted_mean(pull + push, weights)
