"""A retriever and a ranker, each kept fresh. A new one that does not fit the other is refused."""

import threading
from collections.abc import Callable
from dataclasses import replace

from shardrec.serving.http.settings import NO_UPDATES, Settings
from shardrec.serving.http.watcher import Watcher
from shardrec.serving.predictor import Predictor
from shardrec.serving.scorer import Scorer
from shardrec.serving.two_stages import TwoStages


class StagesWatcher(Watcher):
    """Watches the retriever. A request reads `stages` once, and so is answered by one pair."""

    stages: TwoStages

    def __init__(self, settings: Settings, ranker: str) -> None:
        self._pair, self._pairing = dict[str, Predictor](), threading.Lock()
        super().__init__(settings)
        updates = NO_UPDATES if settings.updates == NO_UPDATES else None
        own = replace(settings, model=ranker, updates=updates)
        self._ranker = _RankerWatcher(own, lambda predictor: self._admit(ranker=predictor))

    @property
    def is_fresh(self) -> bool:
        return super().is_fresh and self._ranker.is_fresh

    def start(self) -> None:
        super().start()
        self._ranker.start()

    def stop(self) -> None:
        super().stop()
        self._ranker.stop()

    def _serve(self, scorer: Scorer) -> None:
        self._admit(retriever=scorer.predictor)
        super()._serve(scorer)

    def _admit(self, **new: Predictor) -> None:
        with self._pairing:
            if len(pair := self._pair | new) == 2:
                own = self._settings
                self.stages = TwoStages(**pair, candidates=own.candidates, score=own.score)
            self._pair = pair


class _RankerWatcher(Watcher):
    def __init__(self, settings: Settings, admit: Callable[[Predictor], None]) -> None:
        self._admit = admit
        super().__init__(settings)

    def _serve(self, scorer: Scorer) -> None:
        """The metric of the step in service stays the retriever's."""
        self._admit(scorer.predictor)
        self.scorer = scorer
