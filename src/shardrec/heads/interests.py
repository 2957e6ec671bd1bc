"""MIND's head, for a user tower that gives several interests a row."""

import torch
from torch import Tensor

from shardrec.heads.base import Metrics, Targets, Text
from shardrec.heads.matching import ListWise, Match, MatchHead, PointWise, inner_of, products
from shardrec.heads.metrics.retrieval import SampleMeans, Samples, recalls, rivals_ahead
from shardrec.heads.metrics.scoreboard import Scoreboards
from shardrec.heads.terms import Distillation
from shardrec.layers.towers import unit_length


def _counts(raw: Match) -> Tensor:
    assert raw.user.counts is not None
    return raw.user.counts


def similarity(vectors: Tensor, counts: Tensor) -> Tensor:
    """The mean cosine between a row's live vectors, mapped to [0, 1], over rows with several."""
    units, several = unit_length(vectors), counts > 1
    pair_sums = units.sum(1).square().sum(1) - units.square().sum((1, 2))
    cosines = pair_sums / (counts * (counts - 1)).clamp(min=1)
    return ((cosines + 1) / 2 * several).sum() / several.sum().clamp(min=1)


class InterestsHead(MatchHead):
    def __init__(
        self, objective: PointWise | ListWise, distillation: Distillation | None, ceiling: float
    ) -> None:
        """Interests more similar than a `ceiling` below 1 are penalised."""
        super().__init__(objective, distillation)
        self.ceiling = ceiling

    def vectors(self, raw: Match) -> dict[str, Tensor]:
        return {
            "user_interests": raw.user.vectors,
            "user_emb_num": _counts(raw).int(),
            "item_tower_emb": raw.own_items,
        }

    def texts(self, raw: Match) -> dict[str, Text]:
        return super().texts(raw) | {"user_emb": Text(raw.user.vectors, "|,")}

    def losses(self, raw: Match, targets: Targets) -> dict[str, Tensor]:
        losses = super().losses(raw, targets)
        if self.ceiling < 1:
            excess = similarity(raw.user.vectors, _counts(raw)) - self.ceiling
            losses["reg_interest_simi"] = excess.relu()
        return losses

    def _samples(self, raw: Match, targets: Targets) -> Samples:
        yield "interest_similarity", similarity(raw.user.vectors, _counts(raw))
        yield "capsule_similarity", similarity(inner_of(raw.user, len(raw.users)), _counts(raw))
        if isinstance(self.objective, ListWise) and (ks := self.objective.ks):
            # As in EasyRec, an interest that is not live scores 0, and no item is masked.
            first, *others = raw.user.vectors.unbind(1)
            best = products(first, raw.item.vectors, targets)
            for interest in others:
                torch.maximum(best, products(interest, raw.item.vectors, targets), out=best)
            in_batch, sampled = rivals_ahead(best)
            yield from recalls("interests_recall@{}", in_batch + sampled, ks)
            yield from recalls("interests_neg_sam_recall@{}", sampled, ks)

    def metrics(self) -> Metrics:
        return Scoreboards([super().metrics(), SampleMeans(self._samples)])
