"""Losses over pairs of rows with different labels. A pair weighs what its better row weighs."""

import torch
from torch import Tensor
from torch.nn import functional

from shardrec.heads.losses import pointwise
from shardrec.heads.losses.reductions import hardest_mean


def ordered_pairs(labels: Tensor, sessions: Tensor | None) -> tuple[Tensor, Tensor]:
    """Every (better, worse) pair of rows within a session, with no batch-by-batch mask."""
    order = labels.argsort(stable=True)
    opens_session = torch.zeros_like(order, dtype=torch.bool)
    if sessions is not None:
        sessions, by_session = sessions[order].sort(stable=True)
        order = order[by_session]
        opens_session = sessions != sessions.roll(1)
    labels = labels[order]
    position = torch.arange(len(order), device=order.device)
    session_start = (position * opens_session).cummax(0).values
    label_start = (position * (opens_session | (labels != labels.roll(1)))).cummax(0).values
    # In this order a row beats those from the start of its session to the start of its label.
    beaten = label_start - session_start
    better = torch.repeat_interleave(beaten)
    shift = session_start - (beaten.cumsum(0) - beaten)
    worse = torch.arange(len(better), device=order.device) + shift.index_select(0, better)
    return order.index_select(0, better), order.index_select(0, worse)


class _Pairs:
    def __init__(self, labels: Tensor, weights: Tensor | None, sessions: Tensor | None) -> None:
        self.better, self.worse = ordered_pairs(labels, sessions)
        self.weights = None if weights is None else weights.index_select(0, self.better)

    def gaps(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.better) - values.index_select(0, self.worse)


def logistic(
    logits: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    sessions: Tensor | None = None,
    *,
    temperature: float,
    margin: float | None,
    hardest: float = 1.0,
) -> Tensor:
    """RankNet's log(1 + exp(margin - gap)). With no margin, the labels' gap serves as one."""
    pairs = _Pairs(labels, weights, sessions)
    if margin is None:
        shortfall = pairs.gaps((labels - logits) / temperature)
    else:
        shortfall = margin - pairs.gaps(logits / temperature)
    return hardest_mean(functional.softplus(shortfall), pairs.weights, hardest)


def focal(
    logits: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    sessions: Tensor | None = None,
    *,
    temperature: float,
    margin: float | None,
    gamma: float,
    alpha: float | None,
    hardest: float,
) -> Tensor:
    """The focal loss of each gap. Pairs whose gap has reached the margin are left out."""
    pairs = _Pairs(labels, weights, sessions)
    gaps, weights = pairs.gaps(logits / temperature), pairs.weights
    if margin is not None:
        close = gaps < margin
        gaps, weights = gaps[close], None if weights is None else weights[close]
    wins = torch.ones_like(gaps)
    return pointwise.focal(gaps, wins, weights, gamma=gamma, alpha=alpha, hardest=hardest)


def hinge(
    logits: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    sessions: Tensor | None = None,
    *,
    temperature: float,
    margin: float | None,
    hardest: float,
    label_is_logits: bool,
    exponential: bool,
) -> Tensor:
    """max(0, margin - gap). With no margin, the labels' gap serves as one.

    The exponential form takes the gaps between sigmoids, and is max(0, exp(margin - gap) - 1).
    """
    pairs = _Pairs(labels, weights, sessions)
    logits = logits / temperature
    if label_is_logits:
        labels = labels / temperature
    if exponential:
        logits, labels = logits.sigmoid(), labels.sigmoid()
    shortfall = pairs.gaps(labels - logits) if margin is None else margin - pairs.gaps(logits)
    if exponential:
        shortfall = shortfall.clamp(max=88.0).expm1()  # exp(89) overflows float32.
    return hardest_mean(shortfall.relu(), pairs.weights, hardest)
