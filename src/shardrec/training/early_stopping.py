"""Early stopping, as a function of a run's evaluations alone."""

import json
from dataclasses import dataclass

from shardrec.config.checked import whole_number
from shardrec.config.ledger import View
from shardrec.training.criterion import Criterion, History

THRESHOLD_FUNCTION = "easy_rec.python.test.custom_early_stop_func.custom_early_stop_func"


@dataclass(frozen=True)
class Patience:
    """Stops once the best evaluation is `steps` old."""

    criterion: Criterion
    steps: int

    def reason(self, history: History) -> str | None:
        scores = self.criterion.scores(history)
        best = max(scores, key=scores.__getitem__)
        if max(history) - best < self.steps:
            return None
        return f"{self.criterion.metric} has not improved since step {best}."


@dataclass(frozen=True)
class Threshold:
    criterion: Criterion
    value: float

    def reason(self, history: History) -> str | None:
        if max(self.criterion.scores(history).values()) <= self.value:
            return None
        return f"{self.criterion.metric} is above {self.value:g}."


def build_early_stop(export: View) -> Patience | Threshold | None:
    if not export.enable_early_stop:
        export.dismiss("It needs enable_early_stop.", "early_stop_func")
        return None
    if export.early_stop_func:
        return _threshold(export)
    return Patience(Criterion.from_config(export), whole_number(export, "max_check_steps"))


def _threshold(export: View) -> Threshold:
    if export.early_stop_func != THRESHOLD_FUNCTION:
        raise export.error(
            "A config may not run Python code. Remove this to stop by max_check_steps, or stop at"
            f" a threshold with\n{THRESHOLD_FUNCTION}.",
            "early_stop_func",
        )
    try:
        given = json.loads(export.early_stop_params)
        criterion = Criterion(export, "early_stop_params", str(given["metric_name"]))
        return Threshold(criterion, float(given["thre"]))
    except (ValueError, KeyError, TypeError):
        example = '{"metric_name": "auc", "thre": 0.8}'
        raise export.error(f"Give JSON such as {example}.", "early_stop_params") from None
