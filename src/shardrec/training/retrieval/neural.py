"""What a `retrieval` block adds to a neural model's run: the split, the catalogue, its metrics."""

import logging
from functools import partial

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.models.matching.sasrec import SASRec
from shardrec.models.model import Model
from shardrec.retrieval.metrics import measure_retrieval
from shardrec.retrieval.task import Task
from shardrec.sources import Layout, Location
from shardrec.sources.hive.table import HiveTable
from shardrec.training.feed import Order
from shardrec.training.retrieval.cataloguer import Cataloguer, read_interactions
from shardrec.training.retrieval.feeds import EventFeed, PairFeed, SequenceFeed

logger = logging.getLogger("shardrec")


def read_task(root: View, *locations: Location) -> Task | None:
    """The block, if there is one. What it makes idle elsewhere in the config is dismissed."""
    data, evaluation = root.data_config, root.eval_config
    if history := data.get("history"):
        history.max_len  # noqa: B018  `history_of` checks it, and the field against a model.
        names = [field.input_name for field in data.raw.input_fields]
        if (name := history.require("input_name")) not in names:
            cause = f'"{name}" is not in data_config.input_fields. {suggest(name, names)}'
            raise history.error(cause, "input_name")
    if not root.has("retrieval"):
        return None
    if not all(isinstance(location, str | HiveTable) for location in locations):
        raise root.error("It reads its rows more than once. Write them to files.", "retrieval")
    task = Task(root, Layout.from_config(root.require("data_config")))
    task.config.dismiss("Only WALS uses it. Set data_config.sample_weight.", "weight_field")
    data.dismiss("With a retrieval block, all the rows are shuffled.", "shuffle_buffer_size")
    reason = "With a retrieval block, the whole catalogue is ranked for every held-out user."
    evaluation.dismiss(reason, "num_examples")
    if not evaluation.eval_online:
        evaluation.dismiss(reason, "metrics_set")
    return task


class NeuralRetrieval(Cataloguer):
    def __init__(
        self, model: Model, task: Task, paths: tuple[Location, Location], order: Order, threads: int
    ) -> None:
        """`paths` are the training input, and the evaluation input or an empty string."""
        task.layout = model.layout  # So that side tables are read once.
        self.seen = seen = read_interactions(model, task, paths, threads)
        super().__init__(model, seen)
        if model.network.head.needs.labels:
            logger.warning(
                "To retrieval, each row is an item that its user chose, whatever its label."
            )
        self.feed: EventFeed
        if isinstance(model.network, SASRec):
            self.feed = SequenceFeed(model, seen, paths[0], order)
        else:
            self.feed = PairFeed(model, seen, paths[0], order, threads)

    def measure(self) -> dict[str, float]:
        assert self.seen.held_out is not None
        measure = partial(measure_retrieval, self.catalogue(), self.seen.held_out, self.seen.task)
        return self._model.ranks.from_leader(measure)
