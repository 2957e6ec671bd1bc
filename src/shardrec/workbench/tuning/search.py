"""The search: Optuna proposes edits, and workers train them.

Only this process writes to the study, and it holds the folder's lock. So a trial that is found
running was cut off, with no heartbeat needed to tell, and is run again under its own number.
"""

import logging
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from shardrec.errors import InputError, RetryableError
from shardrec.training.interrupts import InterruptedRunError, held_signals
from shardrec.workbench.tuning.study import FORMAT_VERSION, STUDY_NAME
from shardrec.workbench.tuning.terms import Terms
from shardrec.workbench.tuning.worker import Ended, Evaluated, Order, Resources, Worker

logger = logging.getLogger("shardrec")

# Trials are compared at each tenth of their steps. Regularised ones start slowly, so not at first.
_STAGES, _FIRST_STAGE_PRUNED = 10, 4


@dataclass
class _Attempt:
    trial: optuna.Trial
    reported: int
    """The last stage in the study, from an attempt that was cut off; or -1."""
    started: float = field(default_factory=time.monotonic)
    curve: dict[int, float] = field(default_factory=dict)
    stage: int = -1
    is_pruned: bool = False
    failure: str | None = None


class Search:
    def __init__(
        self, terms: Terms, storage: optuna.storages.RDBStorage, folder: Path, overwrite: bool
    ) -> None:
        self._terms, self._storage, self._scratch = terms, storage, folder / ".trials"
        self._warned: set[str] = set()
        notes = terms.notes()
        if STUDY_NAME in optuna.get_all_study_names(storage):
            earlier = optuna.load_study(study_name=STUDY_NAME, storage=storage)
            if overwrite or not earlier.get_trials(False, [TrialState.COMPLETE]):
                optuna.delete_study(study_name=STUDY_NAME, storage=storage)
            elif changed := [k for k in notes if notes[k] != earlier.user_attrs["terms"].get(k)]:
                raise InputError(
                    f"{folder}: holds a search with another {' and '.join(changed)}, whose trials"
                    " cannot be compared with new ones.\n  Restore that, add --overwrite to search"
                    " afresh, or set --model_dir."
                )
        self._study = optuna.create_study(
            storage=storage,
            study_name=STUDY_NAME,
            direction=terms.goal.direction,
            pruner=optuna.pruners.MedianPruner(n_warmup_steps=_FIRST_STAGE_PRUNED),
            load_if_exists=True,
        )
        self._study.set_user_attr("format_version", FORMAT_VERSION)
        self._study.set_user_attr("terms", notes)

    def run(self, total: int, resources: Resources, prune: bool) -> None:
        """Until `total` trials have ended, the earlier commands' included."""
        waiting, workers, busy = self._trials(total), list[Worker](), dict[Worker, _Attempt]()
        shutil.rmtree(self._scratch, ignore_errors=True)
        try:
            with held_signals() as signals:
                while not signals:
                    while len(busy) < resources.jobs and (trial := next(waiting, None)):
                        idle = next((w for w in workers if w not in busy and w.is_alive), None)
                        if idle is None:
                            workers.append(idle := Worker(resources))
                        busy[idle] = self._start(trial, idle)
                    if not busy:
                        return
                    ready = wait([worker.connection for worker in busy], timeout=0.2)
                    for worker in [worker for worker in busy if worker.connection in ready]:
                        # A signal to all our processes ends the workers too, by no trial's fault.
                        if not signals and self._hear(worker, busy[worker], prune):
                            del busy[worker]
            raise InterruptedRunError("Stopped. To go on, run the same command.", signals[0])
        finally:
            for worker in workers:
                worker.close()
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _trials(self, total: int) -> Iterator[optuna.Trial]:
        study = self._study
        states = [trial.state for trial in study.trials]
        if states:
            logger.info("Resuming a search of %d trials", len(states))
        for number in range(total):
            if number >= len(states):
                study.enqueue_trial(self._proposal(number))
            if number >= len(states) or states[number] == TrialState.WAITING:
                yield study.ask()
            elif states[number] == TrialState.RUNNING:
                study_id = self._storage.get_study_id_from_name(STUDY_NAME)
                found = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
                yield optuna.Trial(study, found)

    def _proposal(self, number: int) -> dict[str, Any]:
        terms = self._terms
        if terms.is_derived and number == 0:  # The config itself stands for the space's middle.
            return {dimension.key: dimension.middle() for dimension in terms.space}
        # A seed for each trial makes a resumed search propose what an unbroken one would.
        sampler = optuna.samplers.TPESampler(seed=(terms.seed * 100_003 + number) % 2**32)
        seen = optuna.create_study(direction=terms.goal.direction, sampler=sampler)
        for trial in self._study.trials:
            # TPE is blind to failures, and would propose them again as unexplored. It ranks a
            # pruned trial that has no values last.
            if trial.state == TrialState.FAIL:
                trial.state, trial.intermediate_values = TrialState.PRUNED, {}
            seen.add_trial(trial)
        proposal = seen.ask()
        for dimension in terms.space:
            dimension.draw(proposal)
        return proposal.params

    def _start(self, trial: optuna.Trial, worker: Worker) -> _Attempt:
        terms = self._terms
        edits = {dimension.key: dimension.draw(trial) for dimension in terms.space}
        edits = {} if terms.is_derived and trial.number == 0 else edits
        trial.set_user_attr("edits", edits)
        worker.send(Order(terms.config.SerializeToString(), edits, self._folder_of(trial)))
        stages = self._study.trials[trial.number].intermediate_values
        return _Attempt(trial, max(stages, default=-1))

    def _folder_of(self, trial: optuna.Trial) -> Path:
        return self._scratch / str(trial.number)

    def _hear(self, worker: Worker, attempt: _Attempt, prune: bool) -> bool:
        """Deal with one message, and say whether the trial has ended."""
        match message := worker.receive():
            case Evaluated():
                worker.send(self._goes_on(attempt, message, prune))
            case Ended():
                self._end(attempt, message)
            case str() if message not in self._warned:
                self._warned.add(message)
                logger.warning("Trial %d: %s", attempt.trial.number, message)
        return isinstance(message, Ended)

    def _judged_step(self, curve: dict[int, float]) -> int:
        return self._terms.goal.best_step(curve) if self._terms.cuts_short else max(curve)

    def _goes_on(self, attempt: _Attempt, evaluated: Evaluated, prune: bool) -> bool:
        try:
            attempt.curve[evaluated.step] = self._terms.goal.value(evaluated.metrics)
        except InputError as error:
            if not self._study.get_trials(False, [TrialState.COMPLETE]):
                raise  # No trial has shown that the metric's name is right.
            attempt.failure = str(error)
            return False
        attempt.is_pruned = self._is_behind(attempt, int(evaluated.progress * _STAGES)) and prune
        return not attempt.is_pruned

    def _is_behind(self, attempt: _Attempt, stage: int) -> bool:
        if not attempt.stage < stage < _STAGES:
            return False
        attempt.stage = stage
        if stage > attempt.reported:
            attempt.trial.report(attempt.curve[self._judged_step(attempt.curve)], stage)
        # Optuna judges by the last stage that it has, so a repeated attempt waits for that one.
        return stage >= attempt.reported and attempt.trial.should_prune()

    def _end(self, attempt: _Attempt, ended: Ended) -> None:
        trial, curve = attempt.trial, attempt.curve
        shutil.rmtree(self._folder_of(trial), ignore_errors=True)
        if ended.worth_retrying:
            raise RetryableError(f"Trial {trial.number}: {ended.failure}\n  Run this again.")
        seconds = time.monotonic() - attempt.started
        notes: dict[str, Any] = {"curve": list(curve.items()), "seconds": seconds}
        if failure := ended.failure or attempt.failure:
            state, outcome = TrialState.FAIL, f"failed: {failure}"
            notes["failure"] = failure
        else:
            state = TrialState.PRUNED if attempt.is_pruned else TrialState.COMPLETE
            notes |= {"step": (step := self._judged_step(curve)), "value": curve[step]}
            outcome = f"{state.name.lower()}: {curve[step]:.4f} at step {step}"
        for name, note in notes.items():
            trial.set_user_attr(name, note)
        self._study.tell(trial, notes["value"] if state == TrialState.COMPLETE else None, state)
        logger.info("Trial %d (%.0f s) %s", trial.number, seconds, outcome)
