"""One run of the loop: steps, reports, checkpoints and evaluations, each when it is due."""

import logging
import math
import time
from contextlib import closing

import numpy as np

from shardrec.artifacts.checkpoint import Checkpoint, TrainingState
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config.ledger import View
from shardrec.training.evaluation import measure
from shardrec.training.events import EventLog
from shardrec.training.feed import Feed, Order, batch_size_of, input_path
from shardrec.training.interrupts import InterruptedRunError, held_signals
from shardrec.training.learner import Learner
from shardrec.training.progress import Clock, Display

logger = logging.getLogger("shardrec")

SECONDS_BETWEEN_EVALUATIONS = 10


class Settings:
    """Every field that the loop honours, read before it starts so that the ledger is complete."""

    def __init__(self, root: View) -> None:
        train = root.train_config
        self.order = Order(root)
        self.batch_size = batch_size_of(root)
        self.train_path, self.eval_path = input_path(root, "train"), input_path(root, "eval")
        self.max_steps: int = train.num_steps
        self.log_steps: int = train.log_step_count_steps
        self.summary_steps: int = train.save_summary_steps
        self.save_seconds: int = train.save_checkpoints_secs
        self.save_steps: int = train.save_checkpoints_steps
        if self.save_seconds and not train.has("save_checkpoints_steps"):
            self.save_steps = 0
        self.keep: int = train.keep_checkpoint_max
        self.eval_examples: int = root.eval_config.num_examples
        root.model_dir  # noqa: B018  The caller has opened it.
        if not (self.max_steps or self.order.epochs):
            raise train.error(
                "Nothing would end the run. Set it, or data_config.num_epochs.", "num_steps"
            )


def _due(step: int, every: int) -> bool:
    return every > 0 and step % every == 0


class Run:
    def __init__(
        self, learner: Learner, settings: Settings, folder: ModelDir, threads: int
    ) -> None:
        self._learner, self._settings, self._folder = learner, settings, folder
        self._device = f"cpu ({threads} thread{'s' * (threads > 1)})"
        model = learner.model
        self._feed = Feed(model, settings.train_path, threads, settings.order)
        self._eval_feed = Feed(model, settings.eval_path, threads) if settings.eval_path else None
        self.clock = Clock()
        self.metrics: dict[str, float] = {}
        self._saved_step, self._evaluated_step = -1, -1
        self._saved_at = self._evaluated_at = time.monotonic()

    def resume(self, checkpoint: Checkpoint) -> None:
        checkpoint.restore(self._learner.model)
        state = checkpoint.training()
        self._learner.load_optimizer_state(state.arrays)
        self._feed.resume(state.notes.get("position"))
        self._saved_step = checkpoint.step
        logger.info("Resuming from %s", checkpoint.path)

    def to_end(self, bar: bool) -> None:
        learner = self._learner
        with (
            closing(EventLog(self._folder.path)) as events,
            closing(EventLog(self._folder.eval_events)) as self._eval_events,
        ):
            display = Display(self._device, self.clock, learner.steps, self._expected_steps(), bar)
            with display, held_signals() as signals:
                self._train(events, display, signals)
                display.finish(learner.steps)
                self._save()
            if signals:
                raise InterruptedRunError(
                    f"Stopped and saved at step {learner.steps}. "
                    "To go on, run the same command with --continue_train.",
                    signals[0],
                )
            self._evaluate()

    def _train(self, events: EventLog, display: Display, signals: list[int]) -> None:
        learner, settings, batches = self._learner, self._settings, iter(self._feed)
        first_step = learner.steps + 1
        while not signals and not 0 < settings.max_steps <= learner.steps:
            with self.clock.timing("input"):
                batch = next(batches, None)
            if batch is None:
                return
            step = learner.steps + 1
            report = step == first_step or _due(step, settings.log_steps)
            with self.clock.timing("steps"):
                terms = learner.step(batch, report=report or _due(step, settings.summary_steps))
            self.clock.samples += batch.size
            del batch  # It would keep its window in memory beside the next.
            display.advance(step)
            if terms:
                events.scalars(step, self._scalars(terms))
            if report:
                display.report(step, terms)
            overdue = 0 < settings.save_seconds <= time.monotonic() - self._saved_at
            if overdue or _due(step, settings.save_steps):
                self._save()
                if time.monotonic() - self._evaluated_at >= SECONDS_BETWEEN_EVALUATIONS:
                    self._evaluate()

    def _scalars(self, terms: dict[str, float]) -> dict[str, float]:
        scalars = {"loss": terms["total_loss"], "samples_per_second": self.clock.rate}
        for name, value in terms.items():
            scalars["global_norm/gradient_norm" if name == "gradient_norm" else f"loss/{name}"] = (
                value
            )
        for index, optimizer in enumerate(self._learner.assignment.optimizers):
            rate = optimizer.schedule(np.array([self._learner.steps - 1]))[0]
            scalars[f"learning_rate_{index}" if index else "learning_rate"] = rate
        return scalars

    def _expected_steps(self) -> int | None:
        settings = self._settings
        rows = (self._feed.source.estimated_rows() or 0) * settings.order.epochs
        limits = settings.max_steps, math.ceil(rows / settings.batch_size)
        return min((limit for limit in limits if limit), default=None)

    def _save(self) -> None:
        if self._saved_step != self._learner.steps:
            state = TrainingState(
                self._learner.optimizer_state(), {"position": self._feed.position}
            )
            self._folder.save(self._learner.model, state, self._settings.keep)
            self._saved_step, self._saved_at = self._learner.steps, time.monotonic()

    def _evaluate(self) -> None:
        step = self._learner.steps
        if self._eval_feed is None or self._evaluated_step == step:
            return
        self.metrics = measure(self._learner.model, self._eval_feed)
        self._eval_events.scalars(step, self.metrics)
        shown = [f"{name} {value:.4f}" for name, value in self.metrics.items() if "/" not in name]
        logger.info("Evaluation at step %d: %s", step, "  ".join(shown))
        self._evaluated_step, self._evaluated_at = step, time.monotonic()
