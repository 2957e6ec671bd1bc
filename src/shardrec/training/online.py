"""`eval_online`: metrics of the training batches, each scored before the model learns from it."""

import json
import logging
from pathlib import Path
from typing import Any

import torch

from shardrec.artifacts.evaluations import replace_text
from shardrec.heads import Head, Metrics, Targets

logger = logging.getLogger("shardrec")


class OnlineMetrics:
    def __init__(self, head: Head) -> None:
        self._head = head
        self._overall: Metrics | None = None
        self._recent: Metrics | None = None

    @torch.no_grad()
    def update(self, raw: Any, targets: Targets) -> None:
        self._overall = self._overall or self._head.metrics()
        self._recent = self._recent or self._head.metrics()
        self._overall.update(raw, targets)
        self._recent.update(raw, targets)

    def recent(self) -> dict[str, float]:
        """Of the batches since the last call, under EasyRec's tags."""
        metrics, self._recent = self._recent.result() if self._recent else {}, None
        return {f"{name}/batch": value for name, value in metrics.items()}

    def save(self, folder: Path, step: int) -> None:
        """Write the metrics of all batches so far, if there were any."""
        if self._overall:
            metrics, self._overall = self._overall.result(), None
            replace_text(folder / f"online_eval_result.txt-{step}", json.dumps(metrics, indent=1))
            logger.info("On the training batches: %s", describe(metrics))


def describe(metrics: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in metrics.items() if "/" not in name)
