"""What a `retrieval` block adds to a neural model's run: the split, the catalogue, its metrics."""

from pathlib import Path

from shardrec.artifacts.catalogue_file import CATALOGUE, write_catalogue
from shardrec.config.ledger import View
from shardrec.models.matching.sasrec import SASRec
from shardrec.models.model import Model
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.encoders import Towers, encoder_of
from shardrec.retrieval.interactions import Interactions
from shardrec.retrieval.metrics import measure_retrieval
from shardrec.retrieval.task import Task
from shardrec.sources import Layout, Location
from shardrec.training.event_feeds import EventFeed, PairFeed, SequenceFeed, item_table
from shardrec.training.feed import Order


def read_task(root: View, *locations: Location) -> Task | None:
    """The block, if there is one. What it makes idle elsewhere in the config is dismissed."""
    data, evaluation = root.data_config, root.eval_config
    if not root.has("retrieval"):
        if data.has("history"):
            cause = "It is made from the rows of a retrieval { } block. Add one."
            raise data.error(cause, "history")
        return None
    if not all(isinstance(location, str) for location in locations):
        raise root.error("It reads its rows more than once. Write them to files.", "retrieval")
    task = Task(root, Layout.from_config(root.require("data_config")))
    if history := data.get("history"):
        history.input_name, history.max_len  # noqa: B018  `Towers` checks them against the model.
    task.config.dismiss("Only WALS uses it. Set data_config.sample_weight.", "weight_field")
    data.dismiss("With a retrieval block, all the rows are shuffled.", "shuffle_buffer_size")
    reason = "With a retrieval block, the whole catalogue is ranked for every held-out user."
    evaluation.dismiss(reason, "num_examples")
    if not evaluation.eval_online:
        evaluation.dismiss(reason, "metrics_set")
    return task


class NeuralRetrieval:
    def __init__(
        self, model: Model, task: Task, paths: tuple[str, str], order: Order, threads: int
    ) -> None:
        """`paths` are the training input, and the evaluation input or ""."""
        self._model, self._towers = model, Towers(model)
        self.seen = seen = Interactions(task, *paths, threads)
        self.feed: EventFeed
        if isinstance(model.network, SASRec):
            self.feed = SequenceFeed(model, seen, paths[0], order)
        else:
            self.feed = PairFeed(model, seen, paths[0], order, threads)
        self._item_rows = item_table(seen, self._towers.item.columns)
        history = self._towers.history
        columns = [n for n in self._towers.user.columns if not history or n != history.column]
        self._user_rows = seen.user_rows(columns)
        self._latest: tuple[int, Catalogue] | None = None

    def catalogue(self) -> Catalogue:
        """From the model's present weights. A checkpoint and its evaluation share one."""
        model, seen = self._model, self.seen
        if self._latest is None or self._latest[0] != model.tables.step:
            model.network.eval()
            items = self._towers.item_vectors(self._item_rows)
            users = encoder_of(model, seen.items, items).users(self._user_rows, seen.history)
            self._latest = model.tables.step, Catalogue.of(seen, users, items)
        return self._latest[1]

    def measure(self) -> dict[str, float]:
        assert self.seen.held_out is not None
        return measure_retrieval(self.catalogue(), self.seen.held_out, self.seen.task)

    def store(self, checkpoint: Path) -> None:
        """Add the catalogue to the checkpoint of the present step, unless it has one."""
        if not (checkpoint / CATALOGUE).exists():
            write_catalogue(checkpoint, self.catalogue())
