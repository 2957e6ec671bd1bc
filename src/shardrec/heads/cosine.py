"""DropoutNet's head: ranking losses on a cosine, and a softmax against other rows' items."""

from dataclasses import dataclass

import torch
from torch import Tensor

from shardrec.heads.base import Targets
from shardrec.heads.losses.contrastive import mined_softmax
from shardrec.heads.matching import Match, MatchHead, PointWise


@dataclass(frozen=True)
class Mining:
    """Each positive row meets the items that lie `count` random distances above it."""

    name: str
    weight: float
    label: str
    count: int
    margin: float
    gamma: float
    boost: float

    def __call__(self, raw: Match, targets: Targets, training: bool) -> Tensor:
        rows, device = len(raw.users), raw.users.device
        draws = None if training else torch.Generator().manual_seed(0)  # Evaluation repeats.
        shifts = torch.randint(1, max(rows, 2), (self.count if rows > 1 else 0,), generator=draws)
        positive = (targets.labels[self.label] > 0).nonzero().squeeze(1)
        columns = (positive.unsqueeze(1) - shifts.to(device)) % rows
        users, items = raw.users[positive], raw.own_items
        if self.count * items.shape[1] < rows:  # Whichever takes less memory.
            others = (users.unsqueeze(1) * items[columns]).sum(2)
        else:
            others = (users @ items.T).gather(1, columns)
        weights = None if targets.weights is None else targets.weights[positive]
        own = raw.own_products()[positive]
        return self.weight * mined_softmax(
            own, others, weights, self.margin, self.gamma, self.boost
        )


class CosineHead(MatchHead):
    def __init__(self, objective: PointWise, minings: list[Mining]) -> None:
        super().__init__(objective, None)
        self.minings = minings

    def vectors(self, raw: Match) -> dict[str, Tensor]:
        return {}

    def losses(self, raw: Match, targets: Targets) -> dict[str, Tensor]:
        mined = {mining.name: mining(raw, targets, self.training) for mining in self.minings}
        return super().losses(raw, targets) | mined
