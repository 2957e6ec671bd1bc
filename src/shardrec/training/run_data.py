"""What a network's run trains and evaluates on: labelled rows, or a retrieval task's."""

import logging
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from shardrec.artifacts.evaluations import Metrics
from shardrec.models.model import Model
from shardrec.retrieval.catalogue import Catalogue
from shardrec.sources import Position
from shardrec.sources.kafka.topic import KafkaTopic
from shardrec.training.evaluation import measure
from shardrec.training.feed import Batches, Feed
from shardrec.training.retrieval.cataloguer import add_implied_catalogue
from shardrec.training.retrieval.neural import NeuralRetrieval
from shardrec.training.settings import Settings

logger = logging.getLogger("shardrec")


class RunData:
    """An evaluation that waits for a topic gives up once `must_stop` says so."""

    feed: Batches
    measure: Callable[[], Metrics] | None = None
    """Evaluates the model, if there is anything to evaluate on."""
    catalogue: Callable[[], Catalogue] | None = None
    """Makes the one that each checkpoint of a retrieval task holds."""

    def __init__(
        self, model: Model, settings: Settings, threads: int, must_stop: Callable[[], bool]
    ) -> None:
        self._model, self._settings, self._threads = model, settings, threads
        self._retrieval: NeuralRetrieval | None = None
        if settings.task:
            paths = settings.train_path, settings.eval_path
            self._retrieval = NeuralRetrieval(model, settings.task, paths, settings.order, threads)
            self.feed, self.catalogue = self._retrieval.feed, self._retrieval.catalogue
            self.measure = self._retrieval.measure if settings.evaluates else None
            return
        self.feed = training = Feed(model, settings.train_path, threads, settings.order)
        training.cache = settings.cache
        if settings.eval_path:
            evaluation = Feed(model, settings.eval_path, threads)
            evaluation.stop, evaluation.cache = must_stop, settings.cache
            self.measure = partial(measure, model, evaluation)

    def expected_steps(self) -> int | None:
        settings = self._settings
        rows = (self.feed.estimated_rows() or 0) * settings.order.epochs
        limits = settings.max_steps, math.ceil(rows / settings.batch_size / self._model.ranks.size)
        return min(filter(None, limits), default=None)

    def follow(self, position: Position | None) -> None:
        """As in EasyRec, a run that is fine-tuned on a topic goes on where its source stopped."""
        topic = self._settings.train_path
        if isinstance(topic, KafkaTopic) and topic.inherits(position):
            self.feed.resume(position)
            logger.info("%s: going on from the offsets of the fine_tune_checkpoint", topic)

    def complete_catalogue(self, last_checkpoint: Path) -> None:
        if self._retrieval:
            self._retrieval.complete(last_checkpoint)
        else:
            location, rows = self._settings.train_path, self.feed.estimated_rows()
            add_implied_catalogue(self._model, location, rows, last_checkpoint, self._threads)
