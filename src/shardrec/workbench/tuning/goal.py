"""What a search makes better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from shardrec.config.schema import EasyRecConfig
from shardrec.config.selection import messages_in
from shardrec.errors import InputError, suggest
from shardrec.workbench.tuning.study import Direction


@dataclass(frozen=True)
class Goal:
    metric: str
    """Several names with commas between them stand for their mean."""
    direction: Direction

    @classmethod
    def of(cls, config: EasyRecConfig, metric: str | None, direction: str | None) -> "Goal":
        export = config.export_config
        if (
            metric is None
            and export.exporter_type == "best"
            and export.HasField("best_exporter_metric")
        ):
            metric = export.best_exporter_metric
            direction = direction or ("maximize" if export.metric_bigger else "minimize")
        names = [name.strip() for name in metric.split(",")] if metric else _first_metrics(config)
        if direction is None:
            if len({*map(_is_cost, names)}) > 1:
                raise InputError(f"--metric {metric}: some should rise and some fall. Choose one.")
            direction = "minimize" if _is_cost(names[0]) else "maximize"
        if direction not in ("maximize", "minimize"):
            raise InputError(f'--direction is maximize or minimize, not "{direction}".')
        return cls(",".join(names), "maximize" if direction == "maximize" else "minimize")

    def value(self, metrics: Mapping[str, float]) -> float:
        names = self.metric.split(",")
        for name in names:
            if not math.isfinite(metrics.get(name, math.nan)):
                raise InputError(
                    f'Evaluation gives no "{name}". Set --metric. {suggest(name, metrics)}'
                )
        return fmean(metrics[name] for name in names)

    def best_step(self, curve: Mapping[int, float]) -> int:
        return (max if self.direction == "maximize" else min)(curve, key=curve.__getitem__)


def _is_cost(name: str) -> bool:
    return name.startswith(("loss", "mean_absolute_error", "mean_squared_", "root_mean_squared_"))


def _first_metrics(config: EasyRecConfig) -> list[str]:
    """Each task's first metric if those can be averaged, and otherwise the loss."""
    if config.HasField("retrieval"):
        return [f"ndcg@{min(config.retrieval.k, default=10)}"]
    names = [
        f"{part.metrics_set[0].WhichOneof('metric')}_{part.tower_name}"
        for _, part in messages_in(config.model_config, "model_config")
        if getattr(part, "metrics_set", None)
    ]
    names = names or [
        str(first.WhichOneof("metric")) for first in config.eval_config.metrics_set[:1]
    ]
    return names if len({*map(_is_cost, names)}) == 1 else ["loss"]
