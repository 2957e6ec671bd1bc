"""The head of a model with one tower, whose rows of one class should lie close together."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from shardrec.heads.base import Head, Metrics, Needs, Targets, Text
from shardrec.heads.metrics.retrieval import SampleMeans, Samples, neighbour_metrics
from shardrec.layers.towers import Encoded, unit_length

PairLoss = Callable[[Tensor, Tensor, Tensor | None], Tensor]
"""(cosines, which rows are of one class, row weights or None) to a number."""


class MetricLearningHead(Head):
    def __init__(
        self,
        keys: Sequence[str],
        losses: Mapping[str, PairLoss],
        recall_ks: Sequence[int],
        precision_ks: Sequence[int],
        with_unit_length: bool,
        echoes: Mapping[str, str],
    ) -> None:
        """Rows are of one class if they agree in all the `keys` columns."""
        super().__init__()
        self.needs, self.echoes = Needs(keys=set(keys)), echoes
        self._losses, self._ks = losses, (recall_ks, precision_ks)
        self._with_unit_length = with_unit_length

    def outputs(self, raw: Encoded) -> dict[str, Tensor]:
        units = {"norm_emb": unit_length(raw.vectors)} if self._with_unit_length else {}
        return {"float_emb": raw.vectors} | units

    def texts(self, raw: Encoded) -> dict[str, Text]:
        names = {"float_emb": "embedding", "norm_emb": "norm_embedding"}
        return {names[name]: Text(values) for name, values in self.outputs(raw).items()}

    def _pairs(self, raw: Encoded, targets: Targets) -> tuple[Tensor, Tensor]:
        units, keys = unit_length(raw.vectors), [targets.keys[key] for key in self.needs.keys]
        return units @ units.T, torch.stack([key.unsqueeze(1) == key for key in keys]).all(0)

    def losses(self, raw: Encoded, targets: Targets) -> dict[str, Tensor]:
        pairs = self._pairs(raw, targets)
        return {name: loss(*pairs, targets.weights) for name, loss in self._losses.items()}

    def _samples(self, raw: Encoded, targets: Targets) -> Samples:
        return neighbour_metrics(*self._pairs(raw, targets), *self._ks)

    def metrics(self) -> Metrics:
        return SampleMeans(self._samples)
