"""The head of a model with a tower of logits for each task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from shardrec.heads.base import Head, Metrics, Needs, Targets
from shardrec.heads.metrics.scoreboard import Scoreboard, Scoreboards, Scored
from shardrec.heads.ranking import RankingHead
from shardrec.heads.terms import Distillation, randomly_weighted

TowerLogits = Mapping[str, Tensor]


@dataclass(frozen=True)
class FunnelOrder:
    """A penalty on a task's probability for passing that of an earlier step (Xi et al., 2021)."""

    later: str
    earlier: str
    weight: float


class MultiTaskHead(Head):
    """A ranking head for each tower. `raw` maps each tower's name to its logits."""

    def __init__(
        self,
        towers: Mapping[str, RankingHead],
        *,
        orders: Sequence[FunnelOrder] = (),
        random_weights: bool = False,
        distillation: Distillation | None = None,
    ) -> None:
        super().__init__()
        # Not a ModuleDict, which refuses names such as "type" or "a.b".
        self.towers = dict(towers)
        self.heads = nn.ModuleList(towers.values())
        self.orders = list(orders)
        self.random_weights = random_weights
        self.distillation = distillation
        self.needs = distillation.needs if distillation else Needs()
        for tower in towers.values():
            self.needs |= tower.needs

    def outputs(self, raw: TowerLogits) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = {}
        for name, tower in self.towers.items():
            outputs |= tower.outputs(raw[name])
        return outputs

    def losses(self, raw: TowerLogits, targets: Targets) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        for name, tower in self.towers.items():
            losses |= tower.losses(raw[name], targets)
        if self.random_weights:
            losses = randomly_weighted(losses, self.training)
        if self.orders:
            first, *rest = (self._disorder(raw, order) for order in self.orders)
            losses["order_calibrate_loss"] = sum(rest, first)
        if self.distillation is not None:
            losses |= self.distillation.losses(partial(self._output, raw), targets)
        return losses

    def metrics(self) -> Metrics:
        return Scoreboards([self._scoreboard(name) for name in self.towers])

    def _scoreboard(self, name: str) -> Scoreboard:
        tower = self.towers[name]

        def scored(raw: TowerLogits, targets: Targets) -> Scored:
            return tower.scored(raw[name], targets)

        return Scoreboard(tower.measures, tower.suffix, scored)

    def _probability(self, raw: TowerLogits, name: str) -> Tensor:
        tower = self.towers[name]
        return tower.scores["probability"](tower.logits(raw[name]))

    def _disorder(self, raw: TowerLogits, order: FunnelOrder) -> Tensor:
        excess = self._probability(raw, order.later) - self._probability(raw, order.earlier)
        return excess.relu().mean() * order.weight

    def _output(self, raw: TowerLogits, output: str) -> Tensor:
        name = next(name for name, tower in self.towers.items() if output in tower.readers)
        return self.towers[name].readers[output](self.towers[name].logits(raw[name]))
