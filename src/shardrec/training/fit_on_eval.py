"""`--fit_on_eval`: once the model has been evaluated, it learns from the evaluation rows too."""

import copy
from collections.abc import Mapping
from typing import Any

from shardrec.errors import InputError
from shardrec.heads import RankingHead
from shardrec.models.model import Model
from shardrec.training.feed import Feed
from shardrec.training.settings import Settings


class FitOnEval:
    """Takes `steps` steps, or 0 for no limit, within `num_epochs` passes."""

    def __init__(self, model: Model, settings: Settings, threads: int, steps: int) -> None:
        if not settings.eval_path:
            raise InputError("--fit_on_eval needs evaluation data. Give --eval_input_path.")
        heads = (it for it in model.network.head.modules() if isinstance(it, RankingHead))
        if any(head.is_downsampled for head in heads):
            raise InputError(
                "--fit_on_eval would take the evaluation rows for downsampled ones, and skew the"
                " scores. Leave it out, since negative_downsampling_rate is set."
            )
        order = copy.copy(settings.order)
        if not (order.epochs or steps):
            order.epochs = 1
        self.feed = Feed(model, settings.eval_path, threads, order)
        self._steps = steps
        self.start: int | None = None
        """The step at which the training data ended, once it has."""

    def begin(self, step: int) -> int:
        """Returns the step to stop at, or 0 for none."""
        self.start = step if self.start is None else self.start
        return self._steps and self.start + self._steps

    def notes(self) -> dict[str, Any]:
        if self.start is None:
            return {}
        return {"fit_on_eval": {"start": self.start, "position": self.feed.position}}

    def resume(self, notes: Mapping[str, Any]) -> None:
        if own := notes.get("fit_on_eval"):
            self.start = own["start"]
            self.feed.resume(own["position"])
