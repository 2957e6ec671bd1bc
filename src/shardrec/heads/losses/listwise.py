"""Losses that take a softmax over the rows of each session in the batch."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.heads.losses.pointwise import softmax_cross_entropy
from shardrec.heads.losses.reductions import times

Transform = Callable[[Tensor], Tensor]


class _Sessions:
    """Sums over each row's session. Every result has a row for each row of the batch."""

    def __init__(self, keys: Tensor) -> None:
        distinct, self.index = keys.unique(return_inverse=True)
        self.count = len(distinct)

    def sum(self, values: Tensor) -> Tensor:
        totals = values.new_zeros(self.count, *values.shape[1:]).index_add(0, self.index, values)
        return totals.index_select(0, self.index)

    def logsumexp(self, values: Tensor) -> Tensor:
        index = self.index if values.dim() == 1 else self.index.unsqueeze(1).expand_as(values)
        peaks = values.new_full((self.count, *values.shape[1:]), -math.inf)
        peaks = peaks.scatter_reduce(0, index, values.detach(), "amax").index_select(0, self.index)
        return self.sum((values - peaks).exp()).log() + peaks

    def log_softmax(self, values: Tensor) -> Tensor:
        return values - self.logsumexp(values)


class _Listwise(nn.Module):
    """Cross-entropy between a session's wanted shares and the softmax of its logits."""

    def __init__(self, temperature: float, transform: Transform | None, scaled: bool) -> None:
        super().__init__()
        self.temperature = temperature
        self.transform = transform
        self.scale_w = nn.Parameter(torch.ones(1)) if scaled else None
        self.scale_b = nn.Parameter(torch.zeros(1)) if scaled else None

    def shares(self, labels: Tensor, sessions: _Sessions) -> Tensor:
        raise NotImplementedError

    def forward(
        self, logits: Tensor, labels: Tensor, weights: Tensor | None, keys: Tensor
    ) -> Tensor:
        sessions = _Sessions(keys)
        if self.scale_w is not None and self.scale_b is not None:
            logits = logits * self.scale_w.abs() + self.scale_b
        shares = times(self.shares(labels, sessions), weights)
        total = -sessions.log_softmax(logits / self.temperature).dot(shares)
        if weights is None:
            return total / sessions.count
        return total / max(1, len(sessions.index[weights != 0].unique()))


class ListwiseRank(_Listwise):
    """The labels are the shares as they stand, or else logits of them."""

    def __init__(
        self, temperature: float, transform: Transform | None, scaled: bool, label_is_logits: bool
    ) -> None:
        super().__init__(temperature, transform, scaled)
        self.label_is_logits = label_is_logits

    def shares(self, labels: Tensor, sessions: _Sessions) -> Tensor:
        if self.label_is_logits:
            labels = labels / self.temperature
        if self.transform:
            labels = self.transform(labels)
        return sessions.log_softmax(labels).exp() if self.label_is_logits else labels


class ListwiseDistill(_Listwise):
    """The labels are the positions, from 1, at which a teacher ranked the rows."""

    def __init__(
        self, temperature: float, transform: Transform | None, scaled: bool, last_position: float
    ) -> None:
        super().__init__(temperature, transform, scaled)
        self.last_position = last_position

    def shares(self, labels: Tensor, sessions: _Sessions) -> Tensor:
        positions = labels.clamp(1, self.last_position)
        if self.transform:
            gains = self.transform(positions)
        else:
            gains = math.log1p(self.last_position) - positions.log()
        totals = sessions.sum(gains)
        return torch.where(totals == 0, 0.0, gains / totals)


class JointRankingCalibration(nn.Module):
    """Cross-entropy over a row's two logits, plus each logit's softmax over the session.

    Sheng et al., 2022. `strategy` says how the two parts are mixed.
    """

    STRATEGIES = ("fixed", "uncertainty", "random_uniform", "random_normal", "random_bernoulli")

    def __init__(self, alpha: float, strategy: str, same_label_competes: bool) -> None:
        super().__init__()
        self.alpha = alpha
        self.strategy = strategy
        self.same_label_competes = same_label_competes
        if strategy == "uncertainty":
            self.row_uncertainty = nn.Parameter(torch.zeros(()))
            self.session_uncertainty = nn.Parameter(torch.zeros(()))

    def forward(
        self, logits: Tensor, labels: Tensor, weights: Tensor | None, keys: Tensor
    ) -> Tensor:
        by_row = softmax_cross_entropy(logits, labels, weights)
        by_session = times(self._session_losses(logits, labels, _Sessions(keys)), weights).mean()
        if self.strategy == "uncertainty":
            row, session = self.row_uncertainty, self.session_uncertainty
            return (-row).exp() * by_row + (-session).exp() * by_session + 0.5 * (row + session)
        return torch.lerp(by_session, by_row, self._row_share())

    def _session_losses(self, logits: Tensor, labels: Tensor, sessions: _Sessions) -> Tensor:
        label = labels.long().unsqueeze(1)
        if self.same_label_competes:
            losses = -sessions.log_softmax(logits).gather(1, label).squeeze(1)
            return sessions.sum(losses) / sessions.sum(torch.ones_like(losses))
        rivals = sessions.logsumexp(logits.scatter(1, label, -1e9))
        return functional.softplus((rivals - logits).gather(1, label).squeeze(1))

    def _row_share(self) -> float:
        if self.strategy == "fixed":
            return self.alpha
        if not self.training:
            return 0.5  # The mean of each random strategy.
        if self.strategy == "random_uniform":
            return torch.rand(()).item()
        if self.strategy == "random_normal":
            return torch.randn(2).softmax(0)[0].item()
        return torch.randint(2, (2,)).sum().item() / 2
