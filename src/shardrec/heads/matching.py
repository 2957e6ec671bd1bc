"""The head of a two-tower model: each user against its own item, or against all the batch's."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from shardrec.heads.base import Head, Metrics, Needs, Targets, Text
from shardrec.heads.losses.blocked_softmax import blocked_softmax
from shardrec.heads.losses.contrastive import own_item_softmax, share_weighted_mean, shares_of
from shardrec.heads.metrics.retrieval import SampleMeans, Samples, recalls, rivals_ahead
from shardrec.heads.metrics.scoreboard import Scoreboard, Scored
from shardrec.heads.ranking import RankingHead
from shardrec.heads.terms import Distillation
from shardrec.layers.fused import can_fuse
from shardrec.layers.towers import Encoded

# The names in `Targets.draws`. The batch's own items and the shared negatives are its candidates.
BARRED = "barred"
"""bool [batch, candidates]: those that are no negatives for a row."""
LOG_EXPECTED = "log_expected"
"""float32 [candidates]: the log of how often each is among a row's negatives, on average."""
HARD_ROWS, HARD_PLACES = "hard_rows", "hard_places"
"""int64 [hard]: for each of the last items, the only row that it meets, and its place there."""


def products(users: Tensor, items: Tensor, targets: Targets) -> Tensor:
    """[batch, candidates + most hard negatives], with -inf where a row has fewer of those."""
    if (rows := targets.draws.get(HARD_ROWS)) is None:
        return users @ items.T
    places = targets.draws[HARD_PLACES]
    shared, hard = items.split([len(items) - len(rows), len(rows)])
    padded = users.new_full((len(users), int(places.max()) + 1), -torch.inf)
    padded[rows, places] = (users.index_select(0, rows) * hard).sum(1)
    return torch.cat([users @ shared.T, padded], 1)


class Match(NamedTuple):
    """Item i is user i's own. Any items after the last user's are sampled negatives."""

    users: Tensor
    """[batch, width]: the one vector that stands for each user."""
    user: Encoded
    item: Encoded

    @property
    def own_items(self) -> Tensor:
        return self.item.vectors[: self.users.shape[0]]

    def own_products(self) -> Tensor:
        return (self.users * self.own_items).sum(1)


class Scale(nn.Module):
    """From a dot product to a logit. It keeps the order, so a search can leave it out."""

    def __init__(self, temperature: float, learned: bool) -> None:
        super().__init__()
        self.temperature = temperature
        self.sim_w = nn.Parameter(torch.ones(1)) if learned else None
        self.sim_b = nn.Parameter(torch.zeros(1)) if learned else None

    def factor(self) -> Tensor | float:
        return (1.0 if self.sim_w is None else self.sim_w.abs()) / self.temperature

    def forward(self, products: Tensor) -> Tensor:
        scaled = products * self.factor()
        return scaled if self.sim_b is None else scaled + self.sim_b


class PointWise(Head):
    """A ranking task on the logit of each row's own pair."""

    def __init__(self, scale: Scale, task: RankingHead) -> None:
        super().__init__()
        self.scale, self.task, self.needs = scale, task, task.needs

    def _logits(self, raw: Match) -> Tensor:
        return self.scale(raw.own_products()).unsqueeze(1)

    def _scored(self, raw: Match, targets: Targets) -> Scored:
        return self.task.scored(self._logits(raw), targets)

    def outputs(self, raw: Match) -> dict[str, Tensor]:
        return self.task.outputs(self._logits(raw))

    def losses(self, raw: Match, targets: Targets) -> dict[str, Tensor]:
        return self.task.losses(self._logits(raw), targets)

    def metrics(self) -> Metrics:
        return Scoreboard(self.task.measures, "", self._scored)


class ListWise(Head):
    """A softmax over all the items, in which each row's own is the positive whatever its label."""

    def __init__(
        self, scale: Scale, ks: Sequence[int], item_key: str | None, in_batch: bool
    ) -> None:
        """Other rows' items are negatives if `in_batch`, but for those with the same `item_key`."""
        super().__init__()
        self.scale, self.ks, self.item_key, self.in_batch = scale, ks, item_key, in_batch
        self.needs = Needs(keys={item_key} if item_key else set())

    def candidate_logits(self, raw: Match, targets: Targets) -> Tensor:
        """[batch, items], for the loss and the metrics alike, with -inf where one is left out."""
        # A softmax cancels the scale's bias, and its factor costs less on the vectors.
        logits = products(raw.users * self.scale.factor(), raw.item.vectors, targets)
        self._adjust(logits, targets)
        return logits

    def _keys(self, targets: Targets, users: Tensor) -> Tensor | None:
        """Rows with the same key are no negatives for each other."""
        if not self.in_batch:
            return users.new_zeros(len(users), dtype=torch.int64)
        return targets.keys[self.item_key] if self.item_key else None

    @torch.no_grad()  # A shift keeps the gradient, and a share of 0 needs none masked.
    def _adjust(self, logits: Tensor, targets: Targets) -> None:
        """Leave candidates out, and correct for how they were drawn, as `blocked_softmax` does."""
        own = logits.diagonal().clone()
        if (log_expected := targets.draws.get(LOG_EXPECTED)) is not None:
            logits[:, : len(log_expected)] -= log_expected
        if (barred := targets.draws.get(BARRED)) is not None:
            logits[:, : barred.shape[1]].masked_fill_(barred, -torch.inf)
        if (keys := self._keys(targets, logits)) is not None:
            logits[:, : len(keys)].masked_fill_(keys.unsqueeze(1) == keys, -torch.inf)
        logits.diagonal().copy_(own)  # It is not drawn, so is neither barred nor corrected.

    def _softmax_loss(self, raw: Match, targets: Targets) -> Tensor:
        weights, draws, users = targets.weights, targets.draws, raw.users
        if HARD_ROWS in draws or not (users.requires_grad and can_fuse(users)):
            return own_item_softmax(self.candidate_logits(raw, targets), weights)
        shares = torch.full([len(users)], 1 / len(users)) if weights is None else shares_of(weights)
        rivals = draws.get(LOG_EXPECTED), draws.get(BARRED), self._keys(targets, users)
        return blocked_softmax(users * self.scale.factor(), raw.item.vectors, shares, *rivals)

    def outputs(self, raw: Match) -> dict[str, Tensor]:
        logits = self.scale(raw.own_products())
        return {"logits": logits, "probs": logits.sigmoid()}

    def losses(self, raw: Match, targets: Targets) -> dict[str, Tensor]:
        weights = targets.weights
        return {
            "cross_entropy_loss": self._softmax_loss(raw, targets),
            "reg_pos_loss": share_weighted_mean((-raw.own_products()).relu(), weights),
        }

    def _recalls(self, raw: Match, targets: Targets) -> Samples:
        in_batch, sampled = rivals_ahead(self.candidate_logits(raw, targets))
        yield from recalls("recall@{}", in_batch + sampled, self.ks)
        yield from recalls("recall_in_batch@{}", in_batch, self.ks)
        yield from recalls("recall_neg_sam@{}", sampled, self.ks)

    def metrics(self) -> Metrics:
        return SampleMeans(self._recalls)


class MatchHead(Head):
    """An objective, distillation, and the towers' vectors as outputs."""

    def __init__(self, objective: PointWise | ListWise, distillation: Distillation | None) -> None:
        super().__init__()
        self.objective, self.distillation = objective, distillation
        self.needs = objective.needs | (distillation.needs if distillation else Needs())

    def vectors(self, raw: Match) -> dict[str, Tensor]:
        return {"user_tower_emb": raw.users, "item_tower_emb": raw.own_items}

    def outputs(self, raw: Match) -> dict[str, Tensor]:
        return self.objective.outputs(raw) | self.vectors(raw)

    def texts(self, raw: Match) -> dict[str, Text]:
        return {"user_emb": Text(raw.users), "item_emb": Text(raw.own_items)}

    def losses(self, raw: Match, targets: Targets) -> dict[str, Tensor]:
        losses = self.objective.losses(raw, targets)
        if self.distillation is not None:
            taught = self.objective.outputs(raw) | MatchHead.vectors(self, raw)
            losses |= self.distillation.losses(taught.__getitem__, targets)
        return losses

    def metrics(self) -> Metrics:
        return self.objective.metrics()


def inner_of(encoded: Encoded, rows: int) -> Tensor:
    assert encoded.inner is not None
    return encoded.inner[:rows]


class DssmHead(MatchHead):
    """Also shows what went into the towers."""

    def texts(self, raw: Match) -> dict[str, Text]:
        return super().texts(raw) | {
            "user_tower_feature": Text(inner_of(raw.user, len(raw.users))),
            "item_tower_feature": Text(inner_of(raw.item, len(raw.users))),
        }


class MimicHead(MatchHead):
    """DAT's: each side's augment learns to mimic the other side's vector (Yu et al., 2021)."""

    def __init__(
        self,
        objective: PointWise | ListWise,
        distillation: Distillation | None,
        user_weight: float,
        item_weight: float,
    ) -> None:
        super().__init__(objective, distillation)
        self.user_weight, self.item_weight = user_weight, item_weight

    def vectors(self, raw: Match) -> dict[str, Tensor]:
        return super().vectors(raw) | {
            "augmented_a_u": inner_of(raw.user, raw.users.shape[0]),
            "augmented_a_i": inner_of(raw.item, raw.users.shape[0]),
            "augmented_p_u": raw.users,
            "augmented_p_i": raw.own_items,
        }

    def losses(self, raw: Match, targets: Targets) -> dict[str, Tensor]:
        def gap(side: Encoded, other: Tensor) -> Tensor:
            squares = (inner_of(side, len(other)) - other.detach()).square()
            return share_weighted_mean(squares.mean(1), targets.weights)

        return super().losses(raw, targets) | {
            "amm_loss_u": self.user_weight * gap(raw.user, raw.own_items),
            "amm_loss_i": self.item_weight * gap(raw.item, raw.users),
        }
