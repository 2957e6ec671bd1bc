"""Metrics of how high the right candidates rank among those of the batch."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from shardrec.cluster.ranks import Ranks
from shardrec.heads.base import Targets

log = logging.getLogger("shardrec")

Samples = Iterable[tuple[str, Tensor]]
"""Each metric's name, with the values that one batch adds to its mean."""


class SampleMeans:
    def __init__(self, sample: Callable[[Any, Targets], Samples]) -> None:
        self._sample = sample
        self._totals, self._counts = defaultdict[str, float](float), defaultdict[str, float](int)

    @torch.no_grad()
    def update(self, raw: Any, targets: Targets) -> None:
        for name, values in self._sample(raw, targets):
            self._totals[name] += values.sum(dtype=torch.float64).item()
            self._counts[name] += values.numel()

    def gather(self, ranks: Ranks) -> None:
        self._totals.update(ranks.sum_by_name(self._totals))
        self._counts.update(ranks.sum_by_name(self._counts))

    def result(self) -> dict[str, float]:
        if undefined := [name for name, count in self._counts.items() if not count]:
            cause = "no two rows of a batch belong together"
            log.warning("%s: undefined, since %s. Left out.", ", ".join(undefined), cause)
        return {name: self._totals[name] / count for name, count in self._counts.items() if count}


def rivals_ahead(scores: Tensor) -> tuple[Tensor, Tensor]:
    """How many of the batch's other items, and how many sampled ones, beat each row's own.

    Of scores [batch, batch + sampled], row i owns column i. The earlier column wins a tie.
    """
    rows, own = len(scores), scores.diagonal().unsqueeze(1)
    square = scores[:, :rows]
    in_batch = (square > own) | (square == own).tril_(-1)
    return in_batch.count_nonzero(1), (scores[:, rows:] > own).count_nonzero(1)


def recalls(pattern: str, rivals: Tensor, ks: Sequence[int]) -> Samples:
    return [(pattern.format(k), rivals < k) for k in ks]


def _nearest(scores: Tensor, count: int) -> Tensor:
    """Each row's best columns. A nudge below float32's precision lets the earlier win a tie."""
    nudge = torch.arange(scores.shape[1], dtype=torch.float64, device=scores.device) * 1e-13
    return (scores - nudge).topk(min(count, len(nudge))).indices


def neighbour_metrics(
    cosines: Tensor, alike: Tensor, recall_ks: Sequence[int], precision_ks: Sequence[int]
) -> Iterator[tuple[str, Tensor]]:
    """Whether a row's nearest rows are of its class: as EasyRec counts it, and exactly."""
    if not (deepest := max([*recall_ks, *precision_ks], default=0)):
        return
    partners = alike.clone().fill_diagonal_(False)
    counts = partners.count_nonzero(1)
    cosines = cosines.clone().fill_diagonal_(-2)
    nearest, judged = _nearest(cosines, deepest), counts > 0
    hits = partners.gather(1, nearest)
    # EasyRec wants k rows found, and makes up a shortfall of partners with the batch's first rows.
    wanted = _nearest(cosines.masked_fill(~partners, -2), deepest)
    for k in recall_ks:
        is_wanted = torch.zeros_like(alike).scatter_(1, wanted[:, :k], True)
        yield f"recall@{k}", is_wanted.gather(1, nearest[:, :k]).float().mean(1)
        yield f"recall@{k}_exact", (hits[:, :k].sum(1) / counts)[judged]
    for k in precision_ks:
        # EasyRec counts the row itself, and divides by the size of the batch's largest class.
        largest = min(k, int(counts.max()) + 1)
        yield f"MAP@{k}", _summed_precision(alike.gather(1, nearest[:, :k])) / largest
        yield f"MAP@{k}_exact", (_summed_precision(hits[:, :k]) / counts.clamp(max=k))[judged]


def _summed_precision(hits: Tensor) -> Tensor:
    places = torch.arange(1, hits.shape[1] + 1, device=hits.device)
    return (hits * hits.cumsum(1) / places).sum(1)
