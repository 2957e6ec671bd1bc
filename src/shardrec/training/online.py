"""`eval_online`: metrics of the training batches, each scored before the model learns from it."""

import json
import logging
from pathlib import Path
from typing import Any

import torch

from shardrec.cluster.ranks import Ranks
from shardrec.heads import Head, Targets
from shardrec.training.evaluation import over_all
from shardrec.training.progress import describe
from shardrec.whole_files import replace_text

logger = logging.getLogger("shardrec")


class OnlineMetrics:
    def __init__(self, head: Head, ranks: Ranks) -> None:
        self._head, self._ranks = head, ranks
        self._overall, self._recent, self._has_rows = head.metrics(), head.metrics(), False

    @torch.no_grad()
    def update(self, raw: Any, targets: Targets) -> None:
        self._has_rows = True
        self._overall.update(raw, targets)
        self._recent.update(raw, targets)

    def recent(self) -> dict[str, float]:
        """Of the batches since the last call, under EasyRec's tags."""
        metrics, self._recent = over_all(self._recent, self._ranks), self._head.metrics()
        return {f"{name}/batch": value for name, value in metrics.items()}

    def save(self, folder: Path, step: int) -> None:
        """Write the metrics of all batches so far, if there were any."""
        if not self._ranks.any(self._has_rows):
            return
        metrics = over_all(self._overall, self._ranks)
        self._overall, self._has_rows = self._head.metrics(), False
        if self._ranks.leads:
            file = folder / f"online_eval_result.txt-{step}"
            replace_text(file, json.dumps(metrics, indent=1), "add --continue_train")
            logger.info("On the training batches: %s", describe(metrics))
