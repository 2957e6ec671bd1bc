"""The head of the entire-space multi-task model (Ma et al., 2018)."""

from torch import Tensor
from torch.nn import functional

from shardrec.heads.base import Metrics, Needs, Targets
from shardrec.heads.losses.pointwise import EPSILON, squared_error
from shardrec.heads.losses.reductions import times
from shardrec.heads.metrics.scoreboard import Scoreboard, Scoreboards, Scored
from shardrec.heads.multi_task import MultiTaskHead, TowerLogits
from shardrec.heads.ranking import RankingHead


class EsmmHead(MultiTaskHead):
    """Learns conversion from every row, through its product with the chance of a click.

    The conversion tower gives a probability, or a number such as the time spent.
    """

    def __init__(
        self, towers: dict[str, RankingHead], ctr: str, cvr: str, weights: dict[str, float]
    ) -> None:
        super().__init__(towers)
        self.ctr, self.cvr = ctr, cvr
        self.task_weights = weights
        self.regression = "value" in towers[cvr].scores
        self.summed = [f"weighted_cross_entropy_loss_{name}" for name in (ctr, cvr)]
        self.needs |= Needs({towers[ctr].label: 2})
        self.needs |= Needs({towers[cvr].label: None if self.regression else 2})

    def outputs(self, raw: TowerLogits) -> dict[str, Tensor]:
        name = "y_ctcvr" if self.regression else "probs_ctcvr"
        return super().outputs(raw) | {name: self._product(raw)}

    def losses(self, raw: TowerLogits, targets: Targets) -> dict[str, Tensor]:
        ctr, cvr = self.towers[self.ctr], self.towers[self.cvr]
        # EasyRec sums both cross-entropies over the batch, but averages the squared error.
        click = functional.binary_cross_entropy_with_logits(
            ctr.logits(raw[self.ctr]).squeeze(1),
            targets.labels[ctr.label],
            ctr.row_weights(targets),
            reduction="sum",
        )
        product, labels = self._product(raw), self._joint_labels(targets)
        if self.regression:
            kind, joint = "l2", squared_error(product, labels, cvr.row_weights(targets))
        else:
            # Keras clips the probability, and then adds the same epsilon under the logarithm.
            product = product.clamp(EPSILON, 1 - EPSILON)
            likelihood = product.where(labels == 1, 1 - product) + EPSILON
            kind, joint = "cross_entropy", -times(likelihood.log(), cvr.row_weights(targets)).sum()
        return {
            f"weighted_{kind}_loss_{self.cvr}": joint * self.task_weights[self.cvr],
            f"weighted_cross_entropy_loss_{self.ctr}": click * self.task_weights[self.ctr],
        }

    def metrics(self) -> Metrics:
        measures = self.towers[self.cvr].measures
        return Scoreboards(
            [
                self._scoreboard(self.ctr),
                Scoreboard(measures, "_ctcvr", self._scored_jointly),
                Scoreboard(measures, f"_{self.cvr}_masked", self._scored_when_clicked),
            ]
        )

    def _product(self, raw: TowerLogits) -> Tensor:
        cvr = self.towers[self.cvr]
        read = cvr.scores["value" if self.regression else "probability"]
        return read(cvr.logits(raw[self.cvr])) * self._probability(raw, self.ctr)

    def _joint_labels(self, targets: Targets) -> Tensor:
        ctr, cvr = self.towers[self.ctr], self.towers[self.cvr]
        return targets.labels[ctr.label] * targets.labels[cvr.label]

    def _scored_jointly(self, raw: TowerLogits, targets: Targets) -> Scored:
        product, ctr, cvr = self._product(raw), self.towers[self.ctr], self.towers[self.cvr]
        return Scored(
            lambda kind: product.logit(EPSILON) if kind == "logit" else product,
            self._joint_labels(targets),
            targets.keys,
            cvr.scores,
            f"{ctr.label} * {cvr.label}",
        )

    def _scored_when_clicked(self, raw: TowerLogits, targets: Targets) -> Scored:
        clicked = targets.labels[self.towers[self.ctr].label] > 0
        rows = self.towers[self.cvr].scored(raw[self.cvr], targets)
        keys = {name: values[clicked] for name, values in rows.keys.items()}
        return Scored(
            lambda kind: rows.score(kind)[clicked],
            rows.labels[clicked],
            keys,
            rows.kinds,
            f"{rows.label} where clicked",
            clicked,
        )
