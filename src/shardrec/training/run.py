"""One run of the loop: steps, reports, checkpoints and evaluations, each when it is due."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import torch

from shardrec.artifacts.checkpoint import Checkpoint, TrainingState
from shardrec.artifacts.evaluations import Metrics
from shardrec.artifacts.model_dir import ModelDir
from shardrec.sources import Position
from shardrec.sources.kafka.topic import KafkaTopic
from shardrec.training.delivery import Delivery
from shardrec.training.evaluation import measure
from shardrec.training.events import EventLog, NoEvents
from shardrec.training.feed import Batches, Feed
from shardrec.training.fit_on_eval import FitOnEval
from shardrec.training.interrupts import held_signals, stopped_and_saved
from shardrec.training.judge import Judge
from shardrec.training.learner import Learner
from shardrec.training.online import OnlineMetrics
from shardrec.training.progress import Clock, Display
from shardrec.training.retrieval.cataloguer import add_implied_catalogue
from shardrec.training.retrieval.neural import NeuralRetrieval
from shardrec.training.row_meanings import require_same_meanings
from shardrec.training.saving import Saver
from shardrec.training.settings import Settings

logger = logging.getLogger("shardrec")

Watcher = Callable[[int, float, Metrics], None]


def _due(step: int, every: int) -> bool:
    return every > 0 and step % every == 0


class Run:
    def __init__(
        self,
        learner: Learner,
        settings: Settings,
        folder: ModelDir,
        threads: int,
        fit: FitOnEval | None = None,
    ) -> None:
        self._learner, self._settings, self._folder, self._fit = learner, settings, folder, fit
        model, self._threads = learner.model, threads
        self._ranks = ranks = model.ranks
        self._device = f"{model.device} ({threads} thread{'s' * (threads > 1)})"
        self._device += f" x {ranks.size}" * (ranks.size > 1)
        self._retrieval: NeuralRetrieval | None = None
        self._feed, evaluation = self._open_inputs()
        self._judge = Judge(learner, settings, folder, evaluation)
        self._online = OnlineMetrics(model.network.head, ranks) if settings.eval_online else None
        self._saver = Saver(learner, self._retrieval.catalogue if self._retrieval else None)
        self._delivery = Delivery(learner, settings.delivery, folder, self._feed, self._saver)
        self.clock = Clock(warms_up=model.device.type == "cuda")
        self.evaluates, self.evaluations = settings.evaluates, self._judge.evaluations
        self._signals: list[int] = []
        self._stops_early = False
        self._watcher: Watcher | None = None
        self._saved_step, self._saved_at = -1, time.monotonic()

    def _open_inputs(self) -> tuple[Batches, Callable[[], Metrics] | None]:
        """The batches to train on, and a way to evaluate if there is one."""
        model, settings, threads = self._learner.model, self._settings, self._threads
        if settings.task:
            paths = settings.train_path, settings.eval_path
            self._retrieval = NeuralRetrieval(model, settings.task, paths, settings.order, threads)
            return self._retrieval.feed, self._retrieval.measure if settings.evaluates else None
        feed = Feed(model, settings.train_path, threads, settings.order)
        feed.cache = settings.cache
        if not settings.eval_path:
            return feed, None
        evaluation = Feed(model, settings.eval_path, threads)
        evaluation.stop, evaluation.cache = self._must_stop, settings.cache
        return feed, partial(measure, model, evaluation)

    @property
    def steps(self) -> int:
        return self._learner.steps

    @property
    def metrics(self) -> Metrics:
        return self._judge.metrics

    @property
    def _is_fitting_on_eval(self) -> bool:
        return self._fit is not None and self._fit.start is not None

    def resume(self, checkpoint: Checkpoint, state: TrainingState) -> None:
        require_same_meanings(self._learner.model, checkpoint)
        checkpoint.restore(self._learner.model)
        self._learner.load_optimizer_state(state.arrays)
        self._learner.precision.resume(state.notes.get("precision"))
        self._feed.resume(state.notes.get("position"))
        self.evaluations.resume(checkpoint.step)
        self._delivery.resume(checkpoint, state)
        if self._fit:
            self._fit.resume(state.notes)
        elif "fit_on_eval" in state.notes:
            logger.warning("This model has trained on its evaluation data, which flatters it.")
        # A new retrieval block asks for another catalogue, and so for the checkpoint anew.
        if checkpoint.config().retrieval == self._learner.model.root.raw.retrieval:
            self._saved_step = checkpoint.step
        logger.info("Resuming from %s", checkpoint.path)

    def follow(self, position: Position | None) -> None:
        """As in EasyRec, a run that is fine-tuned on a topic goes on where its source stopped."""
        topic = self._settings.train_path
        if isinstance(topic, KafkaTopic) and topic.inherits(position):
            self._feed.resume(position)
            logger.info("%s: going on from the offsets of the fine_tune_checkpoint", topic)

    def report_to(self, watcher: Watcher) -> None:
        settings, self._watcher = self._settings, watcher
        if not settings.judged:
            settings.save_steps = math.ceil((self._expected_steps() or 0) / 10)
            settings.judged = True

    def to_end(self, bar: bool) -> None:
        device = self._learner.model.device
        with torch.random.fork_rng(devices=[device] * (device.type == "cuda")), torch.enable_grad():
            self._delivery.start()
            self._take_passes(bar)
            self._complete_catalogue()
            self._delivery.finish()

    def _take_passes(self, bar: bool) -> None:
        learner, settings, fit = self._learner, self._settings, self._fit
        log, bar = (EventLog, bar) if self._ranks.leads else (NoEvents, False)
        with (
            closing(log(self._folder.path)) as self._events,
            closing(log(self._folder.eval_events)) as self._eval_events,
            self._saver,
        ):
            if not self._is_fitting_on_eval:
                # The run may have died between a checkpoint and its evaluation.
                if settings.judged and learner.steps and _due(learner.steps, settings.save_steps):
                    self._evaluate()
                self._pass(self._feed, settings.max_steps, self._expected_steps(), bar)
                self._evaluate()
            if fit:
                logger.info("Training on the evaluation data")
                self._stops_early, last_step = False, fit.begin(learner.steps)
                self._pass(fit.feed, last_step, last_step or None, bar)

    def _complete_catalogue(self) -> None:
        model, last = self._learner.model, self._folder.checkpoint_at(self.steps)
        with self._learner.averages.in_use():
            if self._retrieval:
                self._retrieval.complete(last)
            else:
                location, rows = self._settings.train_path, self._feed.estimated_rows()
                add_implied_catalogue(model, location, rows, last, self._threads)

    def _pass(self, feed: Batches, last_step: int, expected: int | None, bar: bool) -> None:
        learner = self._learner
        display = Display(self._device, self.clock, learner.steps, expected, bar)
        with display, held_signals() as signals:
            self._signals, feed.stop = signals, self._while_idle
            self._train(feed, last_step, display, signals)
            display.finish(learner.steps)
            self._save()
            self._saver.finish()
            if self._online:
                self._online.save(self._folder.path, learner.steps)
        if signals := [number for own in self._ranks.gather(signals) for number in own]:
            raise stopped_and_saved(learner.steps, signals[0])

    def _train(self, feed: Batches, last_step: int, display: Display, signals: list[int]) -> None:
        learner, settings, batches = self._learner, self._settings, iter(feed)
        first_step, watch = learner.steps + 1, self._online.update if self._online else None
        while not (self._stops_early or 0 < last_step <= learner.steps):
            with self.clock.timing("input"):
                if self._must_stop() if learner.steps else self._ranks.any(signals):
                    return
                batch = next(batches, None)
            if batch is None:
                return
            step = learner.steps + 1
            if step == first_step:
                learner.precision.choose(partial(learner.rehearse, batch))
            report = step == first_step or _due(step, settings.log_steps)
            summary = _due(step, settings.summary_steps)
            with self.clock.timing("steps"):
                terms = learner.step(batch, report=report or summary, watch=watch)
            self.clock.count(learner.team.samples)
            del batch  # It would keep its window in memory beside the next.
            display.advance(step)
            if terms:
                self._events.scalars(step, self._scalars(terms))
            if summary and self._online:
                self._events.scalars(step, self._online.recent())
            if report:
                display.report(step, terms)
            self._saver.poll()
            self._delivery.after_step()
            self._save_and_evaluate_if_due(step)

    def _must_stop(self) -> bool:
        if limit := self._settings.limits.reached():
            logger.warning("Stopping at step %d: %s", self._learner.steps, limit)
        return self._ranks.any(limit or self._signals)

    def _while_idle(self) -> bool:
        """No step may come for hours, so what is due by the clock is saved meanwhile."""
        self._saver.poll()
        is_unsaved = self._learner.steps > max(self._saved_step, 0)
        if is_unsaved and self._have_passed(self._settings.save_seconds, self._saved_at):
            self._save()
            self._delivery.export("latest")
        return self._must_stop()

    def _have_passed(self, seconds: float, since: float) -> bool:
        """By any rank's clock, so that all decide alike. 0 seconds never pass."""
        return seconds > 0 and self._ranks.any(time.monotonic() - since >= seconds)

    def _save_and_evaluate_if_due(self, step: int) -> None:
        settings, on_schedule = self._settings, _due(step, self._settings.save_steps)
        if on_schedule or self._have_passed(settings.save_seconds, self._saved_at):
            rested = self._judge.has_rested()
            self._save()
            self._delivery.export("latest")
            if (on_schedule if settings.judged else rested) and not self._is_fitting_on_eval:
                self._evaluate()

    def _scalars(self, terms: dict[str, float]) -> dict[str, float]:
        scalars = {"loss": terms["total_loss"], "samples_per_second": self.clock.rate}
        for name, value in terms.items():
            tag = "global_norm/gradient_norm" if name == "gradient_norm" else f"loss/{name}"
            scalars[tag] = value
        for index, rate in enumerate(self._learner.assignment.rates(self._learner.steps - 1)):
            scalars[f"learning_rate_{index}" if index else "learning_rate"] = rate
        return scalars

    def _expected_steps(self) -> int | None:
        settings = self._settings
        rows = (self._feed.estimated_rows() or 0) * settings.order.epochs
        limits = settings.max_steps, math.ceil(rows / settings.batch_size / self._ranks.size)
        return min((limit for limit in limits if limit), default=None)

    def _save(self) -> None:
        if self._saved_step != self._learner.steps:
            self._write(self._folder, self._settings.keep)
            self._saved_step, self._saved_at = self._learner.steps, time.monotonic()

    def _write(self, folder: ModelDir, keep: int) -> None:
        learner = self._learner
        notes: dict[str, Any] = {"position": self._feed.position, "adam_age": learner.adam_age}
        notes |= self._fit.notes() if self._fit else {}
        notes |= {"precision": learner.precision.chosen, **self._delivery.notes_for_checkpoint()}
        self._saver.start(folder, keep, notes)

    def _evaluate(self) -> None:
        if not self._judge.evaluate(self._eval_events):
            return
        step, best, kept = self.steps, self._settings.best, self._folder.best
        if self._watcher:
            self._watcher(step, step / (self._expected_steps() or step), self.metrics)
        if best and self._judge.is_new_best():
            self._write(kept, best.keep)
            self._saver.finish()
            logger.info("The best so far is now in %s", kept.path)
        # Also if an earlier command saved it, since that may have died before the export.
        if best and self._ranks.from_leader(kept.checkpoint_at(step).exists):
            self._delivery.export("best")
        self._stops_early = self._judge.stops_early()
