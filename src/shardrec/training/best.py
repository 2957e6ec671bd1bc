"""`exporter_type: "best"`: a checkpoint in `model_dir/best` each time the metric improves."""

import logging
from dataclasses import dataclass

from shardrec.artifacts.model_dir import ModelDir, step_of
from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.training.criterion import Criterion, History

logger = logging.getLogger("shardrec")

_EXPORTER_TYPES = ("final", "latest", "best", "none")


@dataclass(frozen=True)
class BestKeeping:
    criterion: Criterion
    keep: int

    def improved(self, kept: ModelDir, history: History) -> bool:
        """Whether the last evaluation beats those of the checkpoints kept."""
        metric, latest = self.criterion.metric, history[max(history)]
        if metric not in latest:  # No cause to stop: several of EasyRec's own samples do this.
            logger.warning(
                'No best model is kept: best_exporter_metric is "%s", which evaluation does not'
                " give. %s",
                metric,
                suggest(metric, latest),
            )
            return False
        scores = self.criterion.scores(history)
        rivals = [scores[at] for at in map(step_of, kept.checkpoints()) if at in scores]
        return all(scores[max(history)] > rival for rival in rivals)


def build_best_keeping(export: View, evaluates: bool) -> BestKeeping | None:
    if (kind := export.raw.exporter_type) not in _EXPORTER_TYPES:
        raise export.error(
            f'There is no "{kind}". {suggest(kind, _EXPORTER_TYPES)}', "exporter_type"
        )
    if kind != "best":
        return None
    if not evaluates:
        export.dismiss("There is no evaluation data to find the best model by.", "exporter_type")
        return None
    return BestKeeping(Criterion.from_config(export), export.exports_to_keep)
