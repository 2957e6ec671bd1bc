"""The head of a model that gives one task's logits."""

import math
from collections.abc import Sequence

from torch import Tensor, nn

from shardrec.heads.base import Head, Metrics, Needs, Targets
from shardrec.heads.metrics.scoreboard import Measure, Scoreboard, Scored
from shardrec.heads.readouts import Readout
from shardrec.heads.terms import Distillation, RowWeights, Term, randomly_weighted


class RankingHead(Head):
    """Reads logits [batch, width] as a probability, as classes or as a number."""

    def __init__(
        self,
        label: str,
        width: int,
        readout: Readout,
        terms: Sequence[Term],
        measures: Sequence[Measure],
        *,
        suffix: str = "",
        row_weights: RowWeights | None = None,
        random_weights: bool = False,
        distillation: Distillation | None = None,
        kept_negatives: float = 1.0,
    ) -> None:
        """`kept_negatives` is the share of the negative rows that training sees."""
        super().__init__()
        self.label = label
        self.width = width
        self.suffix = suffix
        self.readers = {name.format(suffix): read for name, read in readout.outputs.items()}
        self.scores = readout.scores
        self.terms = nn.ModuleList(terms)
        self.measures = list(measures)
        self.row_weights = row_weights or RowWeights()
        self.random_weights = random_weights
        self.distillation = distillation
        self.is_downsampled, positive = kept_negatives < 1, int(width == 2)
        self._shift = [math.log(kept_negatives) * (at == positive) for at in range(width)]
        # Going through a ModuleList costs microseconds on every step.
        self._terms = list(terms)
        self.needs = Needs({label: None}, {measure.key for measure in measures if measure.key})
        self.needs |= self.row_weights.needs | (distillation.needs if distillation else Needs())
        for term in terms:
            self.needs |= term.needs

    def logits(self, raw: Tensor) -> Tensor:
        """Outside training, undoes what downsampling did to the odds (He et al., 2014)."""
        logits = raw.float()
        if self.training or not self.is_downsampled:
            return logits
        return logits + logits.new_tensor(self._shift)

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        logits = self.logits(raw)
        return {name: read(logits) for name, read in self.readers.items()}

    def losses(self, raw: Tensor, targets: Targets) -> dict[str, Tensor]:
        logits = self.logits(raw)
        scores = logits.squeeze(1) if self.width == 1 else logits
        weights = self.row_weights(targets)
        losses = {term.name: term(scores, targets, weights) for term in self._terms}
        if self.random_weights:
            losses = randomly_weighted(losses, self.training)
        if self.distillation is not None:
            losses |= self.distillation.losses(lambda name: self.readers[name](logits), targets)
        return losses

    def metrics(self) -> Metrics:
        return Scoreboard(self.measures, self.suffix, self.scored)

    def scored(self, raw: Tensor, targets: Targets) -> Scored:
        """The batch as the metrics see it."""
        logits, labels = self.logits(raw), targets.labels[self.label]
        return Scored(
            lambda kind: self.scores[kind](logits), labels, targets.keys, self.scores, self.label
        )
