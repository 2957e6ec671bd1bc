"""Keeps the served model fresh. A new one is loaded and warmed aside, and then swapped in whole."""

import gc
import logging
import threading
import time
from pathlib import Path

from shardrec.artifacts.mirror import local_folder
from shardrec.artifacts.stored import Live, open_stored, resolve
from shardrec.errors import DataError, ShardrecError
from shardrec.serving.follower import Follower
from shardrec.serving.http import metrics
from shardrec.serving.http.settings import NO_UPDATES, Settings
from shardrec.serving.predictor import load_stored
from shardrec.serving.scorer import Scorer

logger = logging.getLogger("shardrec")

RETRY_SECONDS = 30


class Watcher:
    """A request reads `scorer` once, and so is answered by one model from start to end."""

    scorer: Scorer

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._follower: Follower | None = None
        self._refused: dict[Live, float] = {}
        self._fault: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watcher", daemon=True)
        self._live: Live | None = resolve(settings.model)
        try:
            self._load(self._live.path)
        except DataError:
            if self._live.path == (folder := local_folder(settings.model)):
                raise
            self._live = None
            self._load(folder)  # By its folder's name, it falls back to an older one.

    @property
    def is_fresh(self) -> bool:
        """False while a newer export is refused, or updates cannot be applied."""
        follower = self._follower
        return not (self._fault or self._refused or (follower and follower.problem))

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        if self._follower:
            self._follower.close()

    def _watch(self) -> None:
        while (seconds := self._settings.poll_seconds) and not self._stopping.wait(seconds):
            fault = None
            for look in self._reload, self._update:
                try:
                    look()
                except Exception as error:  # Whatever is wrong with the new, the old still serves.
                    if (fault := str(error)) != self._fault:
                        is_ours = not isinstance(error, ShardrecError | OSError)
                        version = self.scorer.version
                        logger.warning("%s Still serving %s.", error, version, exc_info=is_ours)
            self._fault = fault

    def _reload(self) -> None:
        now = time.monotonic()
        barred = [live for live, until in self._refused.items() if until > now]
        live = resolve(self._settings.model, [refused.path for refused in barred])
        self._refused = {refused: self._refused[refused] for refused in barred}
        if live == self._live or live in barred:
            return
        try:
            self._load(live.path)
        except Exception:
            self._refused[live] = now + RETRY_SECONDS
            metrics.reloads.labels("refused").inc()
            raise
        self._live, self._refused = live, {}
        metrics.reloads.labels("loaded").inc()
        logger.info("Serving version %s.", self.scorer.version)
        gc.collect()  # The old model has cycles, and its files stay mapped until it goes.

    def _load(self, path: Path) -> None:
        own, stored, follower = self._settings, open_stored(path), None
        if own.updates != NO_UPDATES and (own.updates or stored.lineage().address):
            follower = Follower(
                stored, own.updates, kafka_settings=own.kafka_settings, threads=own.threads
            )
            follower.poll()  # Before the swap, so that the served step does not fall back.
            predictor = follower.predictor
        else:
            predictor = load_stored(stored, threads=own.threads)
        self._serve(Scorer(predictor))
        if self._follower:
            self._follower.close()
        self._follower = follower

    def _update(self) -> None:
        if not (follower := self._follower):
            return
        problem = follower.problem
        follower.poll()
        if follower.problem not in (None, problem):
            metrics.updates.labels("refused").inc()
        if follower.predictor is not self.scorer.predictor:
            self._serve(Scorer(follower.predictor))
            metrics.updates.labels("applied").inc()

    def _serve(self, scorer: Scorer) -> None:
        self.scorer = scorer
        metrics.step.set(scorer.step)
