"""A run's evaluations, and what they decide: which model is the best, and whether to stop."""

import logging
import time
from collections.abc import Callable
from functools import partial

from shardrec.artifacts.evaluations import Evaluations, Metrics
from shardrec.artifacts.model_dir import ModelDir
from shardrec.training.events import NoEvents
from shardrec.training.learner import Learner
from shardrec.training.progress import describe
from shardrec.training.settings import Settings

logger = logging.getLogger("shardrec")

SECONDS_BETWEEN_EVALUATIONS = 10


class Judge:
    """`measure` is None if there is nothing to evaluate on. All the ranks make the same calls."""

    def __init__(
        self,
        learner: Learner,
        settings: Settings,
        folder: ModelDir,
        measure: Callable[[], Metrics] | None,
    ) -> None:
        self._learner, self._settings, self._folder = learner, settings, folder
        self._measure, self._ranks = measure, learner.model.ranks
        self.evaluations = Evaluations(folder.evaluations)
        self._evaluated_step, self._evaluated_at = -1, time.monotonic()

    @property
    def metrics(self) -> Metrics:
        """From the last evaluation."""
        return next(reversed(self.evaluations.by_step.values()), {}) if self._measure else {}

    def has_rested(self) -> bool:
        return self._ranks.any(time.monotonic() - self._evaluated_at >= SECONDS_BETWEEN_EVALUATIONS)

    def evaluate(self, events: NoEvents) -> bool:
        """Returns whether it did, which is once for a step."""
        step = self._learner.steps
        if self._measure is None or self._evaluated_step == step:
            return False
        with self._learner.averages.in_use():
            self.evaluations.by_step[step] = self._measure()
        self._ranks.from_leader(self.evaluations.save)
        events.scalars(step, self.metrics)
        logger.info("Evaluation at step %d: %s", step, describe(self.metrics))
        self._evaluated_step, self._evaluated_at = step, time.monotonic()
        return True

    def is_new_best(self) -> bool:
        """Whether the last evaluation beats those of the checkpoints in `best/`."""
        best, history = self._settings.best, self.evaluations.by_step
        return best is not None and self._ranks.from_leader(
            partial(best.improved, self._folder.best, history)
        )

    def stops_early(self) -> bool:
        step, settings, history = self._learner.steps, self._settings, self.evaluations.by_step
        if not settings.early_stop or step % settings.save_steps:
            return False
        # An evaluation at the end of an earlier command is one that an unbroken run lacks.
        scheduled = {at: history[at] for at in history if at % settings.save_steps == 0}
        if reason := settings.early_stop.reason(scheduled):
            logger.info("Stopping early at step %d: %s", step, reason)
        return bool(reason)
