"""The head of a light network that learns from a booster trained beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from shardrec.heads.base import Head, Metrics, Targets
from shardrec.heads.losses.pointwise import squared_error
from shardrec.heads.metrics.scoreboard import Scoreboard, Scoreboards
from shardrec.heads.ranking import RankingHead

LAYER_WEIGHT = 0.1


class Launch(NamedTuple):
    """Logits [batch, width], and pairs of hidden layers: the light network's, the booster's."""

    light: Tensor
    booster: Tensor
    layers: Sequence[tuple[Tensor, Tensor]]


class RocketHead(Head):
    """Both networks learn the label. The light one also follows the booster's logits and layers."""

    def __init__(self, light: RankingHead, booster: RankingHead, cosine: bool) -> None:
        super().__init__()
        self.light, self.booster, self.cosine = light, booster, cosine
        self.needs = light.needs | booster.needs

    def outputs(self, raw: Launch) -> dict[str, Tensor]:
        return self.light.outputs(raw.light) | self.booster.outputs(raw.booster)

    def losses(self, raw: Launch, targets: Targets) -> dict[str, Tensor]:
        losses = self.booster.losses(raw.booster, targets)
        for name, loss in self.light.losses(raw.light, targets).items():
            losses[name + self.light.suffix * (name in losses)] = loss
        light, booster = raw.light.float(), raw.booster.detach().float()
        weights = targets.weights
        weights = None if weights is None else weights.repeat_interleave(light.shape[1])
        losses["hint_loss"] = squared_error(light.flatten(), booster.flatten(), weights)
        for index, (own, model) in enumerate(raw.layers):
            losses[f"similarity_{index}"] = self._gap(own.float(), model.detach().float())
        return losses

    def _gap(self, own: Tensor, model: Tensor) -> Tensor:
        if not self.cosine:
            return LAYER_WEIGHT * torch.linalg.vector_norm(own - model)
        # This floor is TensorFlow's, and bounds the gradient of a row that ReLU has emptied.
        own, model = (functional.normalize(layer, eps=1e-6) for layer in (own, model))
        return -LAYER_WEIGHT * (own * model).sum(1).mean()

    def metrics(self) -> Metrics:
        light, booster = self.light, self.booster
        return Scoreboards(
            [
                Scoreboard(light.measures, light.suffix, lambda r, t: light.scored(r.light, t)),
                Scoreboard(
                    booster.measures, booster.suffix, lambda r, t: booster.scored(r.booster, t)
                ),
            ]
        )
