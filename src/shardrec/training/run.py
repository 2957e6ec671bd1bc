"""One run of the loop: steps, reports, checkpoints and evaluations, each when it is due."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import torch

from shardrec.artifacts.checkpoint import Checkpoint, TrainingState
from shardrec.artifacts.evaluations import Metrics
from shardrec.artifacts.model_dir import ModelDir
from shardrec.features import Batch
from shardrec.training.delivery import Delivery
from shardrec.training.events import EventLog, NoEvents, step_scalars
from shardrec.training.feed import Batches
from shardrec.training.fit_on_eval import FitOnEval
from shardrec.training.interrupts import held_signals, stopped_and_saved
from shardrec.training.judge import Judge
from shardrec.training.learner import Learner
from shardrec.training.online import OnlineMetrics
from shardrec.training.progress import Clock, Display, describe_device
from shardrec.training.row_meanings import require_same_meanings
from shardrec.training.run_data import RunData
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
        model = learner.model
        self._ranks, self._device = model.ranks, describe_device(model, threads)
        self.data = data = RunData(model, settings, threads, self._must_stop)
        self._judge = Judge(learner, settings, folder, data.measure)
        self._saver = Saver(learner, data.catalogue)
        self._delivery = Delivery(learner, settings.delivery, folder, data.feed, self._saver)
        self._online = (
            OnlineMetrics(model.network.head, model.ranks) if settings.eval_online else None
        )
        self.clock = Clock(warms_up=model.device.type == "cuda")
        self.evaluates, self.evaluations = settings.evaluates, self._judge.evaluations
        self._events = self._eval_events = NoEvents(folder.path)
        self._signals: list[int] = []
        self._stops_early = False
        self._watcher: Watcher | None = None
        self._saved_step, self._saved_at = -1, time.monotonic()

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
        self.data.feed.resume(state.notes.get("position"))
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

    def report_to(self, watcher: Watcher) -> None:
        settings, self._watcher = self._settings, watcher
        if not settings.judged:
            settings.judged = True
            if expected := self.data.expected_steps():  # A topic keeps the config's pace.
                settings.save_steps = math.ceil(expected / 10)

    def to_end(self, bar: bool) -> None:
        device = self._learner.model.device
        with torch.random.fork_rng(devices=[device] * (device.type == "cuda")), torch.enable_grad():
            self._delivery.start()
            self._take_passes(bar)
            with self._learner.averages.in_use():
                self.data.complete_catalogue(self._folder.checkpoint_at(self.steps))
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
                self._pass(self.data.feed, settings.max_steps, self.data.expected_steps(), bar)
                self._evaluate()
            if fit:
                logger.info("Training on the evaluation data")
                self._stops_early, last_step = False, fit.begin(learner.steps)
                self._pass(fit.feed, last_step, last_step or None, bar)

    def _pass(self, feed: Batches, last_step: int, expected: int | None, bar: bool) -> None:
        learner = self._learner
        display = Display(self._device, self.clock, learner.steps, expected, bar)
        with display, held_signals() as signals:
            self._signals, feed.stop = signals, self._while_idle
            self._train(feed, last_step, display)
            display.finish(learner.steps)
            self._save()
            self._saver.finish()
            if self._online:
                self._online.save(self._folder.path, learner.steps)
        if signals := [number for own in self._ranks.gather(signals) for number in own]:
            raise stopped_and_saved(learner.steps, signals[0])

    def _train(self, feed: Batches, last_step: int, display: Display) -> None:
        learner, settings, batches = self._learner, self._settings, iter(feed)
        first_step, watch = learner.steps + 1, self._online.update if self._online else None
        while not (self._stops_early or 0 < last_step <= learner.steps):
            with self.clock.timing("input"):
                batch = self._next_batch(batches)
            if batch is None:
                return
            step = learner.steps + 1
            if step == first_step:
                learner.precision.choose(partial(learner.rehearse, batch))
            logs = step == first_step or _due(step, settings.log_steps)
            summarises = _due(step, settings.summary_steps)
            with self.clock.timing("steps"):
                terms = learner.step(batch, report=logs or summarises, watch=watch)
            self.clock.count(learner.team.samples)
            del batch  # It would keep its window in memory beside the next.
            display.advance(step)
            self._record(terms, summarises)
            if logs:
                display.report(step, terms)
            self._saver.poll()
            self._delivery.after_step()
            self._save_and_evaluate_if_due(step)

    def _next_batch(self, batches: Iterator[Batch]) -> Batch | None:
        """None at the end. A new run takes one step whatever its limits, to have a model."""
        must_stop = self._must_stop() if self.steps else self._ranks.any(self._signals)
        return None if must_stop else next(batches, None)

    def _record(self, terms: dict[str, float], summarises: bool) -> None:
        if terms:
            rates = self._learner.assignment.rates(self.steps - 1)
            self._events.scalars(self.steps, step_scalars(terms, rates, self.clock.rate))
        if summarises and self._online:
            self._events.scalars(self.steps, self._online.recent())

    def _must_stop(self) -> bool:
        if limit := self._settings.limits.reached():
            logger.warning("Stopping at step %d: %s", self._learner.steps, limit)
        return self._ranks.any(limit or self._signals)

    def _while_idle(self) -> bool:
        """No step may come for hours, so what is due by the clock is saved meanwhile."""
        self._saver.poll()
        is_unsaved = self._learner.steps > max(self._saved_step, 0)
        if is_unsaved and self._is_time_to_save():
            self._save()
            self._delivery.export("latest")
        return self._must_stop()

    def _is_time_to_save(self) -> bool:
        """By any rank's clock, so that all decide alike."""
        seconds = self._settings.save_seconds
        return seconds > 0 and self._ranks.any(time.monotonic() - self._saved_at >= seconds)

    def _save_and_evaluate_if_due(self, step: int) -> None:
        on_schedule = _due(step, self._settings.save_steps)
        if not (on_schedule or self._is_time_to_save()):
            return
        has_rested = self._judge.has_rested()  # Asked first, since saving is no rest.
        self._save()
        self._delivery.export("latest")
        evaluates = on_schedule if self._settings.judged else has_rested
        if evaluates and not self._is_fitting_on_eval:
            self._evaluate()

    def _save(self) -> None:
        if self._saved_step != self._learner.steps:
            self._write(self._folder, self._settings.keep)
            self._saved_step, self._saved_at = self._learner.steps, time.monotonic()

    def _write(self, folder: ModelDir, keep: int) -> None:
        learner = self._learner
        notes: dict[str, Any] = {"position": self.data.feed.position, "adam_age": learner.adam_age}
        notes |= self._fit.notes() if self._fit else {}
        notes |= {"precision": learner.precision.chosen, **self._delivery.notes_for_checkpoint()}
        self._saver.start(folder, keep, notes)

    def _evaluate(self) -> None:
        if not self._judge.evaluate(self._eval_events):
            return
        step, best, kept = self.steps, self._settings.best, self._folder.best
        if self._watcher:
            self._watcher(step, step / (self.data.expected_steps() or step or 1), self.metrics)
        if best and self._judge.is_new_best():
            self._write(kept, best.keep)
            self._saver.finish()
            logger.info("The best so far is now in %s", kept.path)
        # Also if an earlier command saved it, since that may have died before the export.
        if best and self._ranks.from_leader(kept.checkpoint_at(step).exists):
            self._delivery.export("best")
        self._stops_early = self._judge.stops_early()
