"""A run's checkpoints. The loop waits while the state is copied out, and no longer."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from shardrec.artifacts.checkpoint import TrainingState
from shardrec.artifacts.draft_checkpoint import Draft
from shardrec.artifacts.model_dir import ModelDir
from shardrec.artifacts.variables import NotFiniteError
from shardrec.errors import ShardrecError
from shardrec.retrieval.catalogue import Catalogue
from shardrec.training.learner import DivergedError, Learner

logger = logging.getLogger("shardrec")


def _behind(work: Callable[[], Any]) -> Future:
    """Not on an executor, since Python's exit would wait for that after a second Ctrl-C."""
    outcome: Future = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="checkpoint", daemon=True).start()
    return outcome


class Saver:
    """One checkpoint is in flight at a time. All the ranks must make the same calls.

    Ranks talk only on the thread that calls, so with many, the leader's commit starts from `poll`
    or `finish`, once each has sealed its own files.
    """

    def __init__(self, learner: Learner, catalogue: Callable[[], Catalogue] | None) -> None:
        self._learner, self._ranks, self._catalogue = learner, learner.model.ranks, catalogue
        self._work: Future | None = None
        self._commit: Callable[[list[dict[str, int]]], None] | None = None

    def start(self, folder: ModelDir, keep: int, notes: dict[str, Any]) -> None:
        self.finish()
        draft = self._draft(folder, notes)
        commit = partial(folder.commit, draft, keep=keep)
        if self._ranks.size == 1:
            self._work = _behind(lambda: commit([draft.seal()]))
        else:
            self._work, self._commit = _behind(draft.seal), commit

    def _draft(self, folder: ModelDir, notes: dict[str, Any]) -> Draft:
        learner = self._learner
        with learner.averages.in_use() as unaveraged:
            state = TrainingState(learner.optimizer_state() | unaveraged, notes)
            state.catalogue = self._catalogue() if self._catalogue else None
            try:
                return folder.draft(learner.model, state)
            except NotFiniteError as error:  # A step would find this only in its own loss.
                raise DivergedError(learner.steps, str(error)) from None

    def poll(self) -> None:
        """Move the checkpoint on if that needs no waiting, and raise what it has met."""
        if self._work and not self._ranks.any(not self._work.done()):
            self._advance(self._work)

    def finish(self) -> None:
        """Wait until the checkpoint is in its place, for every rank to see."""
        while self._work:
            self._advance(self._work)

    def _advance(self, work: Future) -> None:
        commit, self._work, self._commit = self._commit, None, None
        sealed = self._ranks.gather(work.result())
        if commit:
            self._work = _behind(lambda: commit(sealed) if self._ranks.leads else None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """An error that ends the run still lets the checkpoint in flight land, where it can."""
        if error is None:
            self.finish()
        elif self._work and isinstance(error, Exception):
            # All ranks diverge together. After any other error, the rest may never answer.
            if self._ranks.size > 1 and not isinstance(error, DivergedError):
                wait([self._work])
                return
            try:
                self.finish()
            except (ShardrecError, OSError) as second:
                logger.warning("%s", second)
