"""The metric by which evaluations are compared."""

from collections.abc import Mapping
from dataclasses import dataclass

from shardrec.config.ledger import View
from shardrec.errors import suggest

History = Mapping[int, Mapping[str, float]]
"""The metrics of each evaluation, by step."""


@dataclass(frozen=True)
class Criterion:
    export: View
    field: str
    """The field of `export` that names the metric."""
    metric: str
    bigger: bool = True

    @classmethod
    def from_config(cls, export: View) -> "Criterion":
        field = "best_exporter_metric"
        return cls(export, field, getattr(export, field), export.metric_bigger)

    def scores(self, history: History) -> dict[int, float]:
        """The metric by step, signed so that more is better. The last evaluation must have it."""
        if self.metric not in (latest := history[max(history)]):
            raise self.export.error(
                f'Evaluation gives no "{self.metric}". {suggest(self.metric, latest)}\n'
                "The checkpoint is saved: correct this, and add --continue_train.",
                self.field,
            )
        sign = 1 if self.bigger else -1
        return {
            at: sign * found[self.metric] for at, found in history.items() if self.metric in found
        }
