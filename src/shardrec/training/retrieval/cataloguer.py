"""The catalogue of a neural model: which items it holds, and their vectors at the present step."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.artifacts.catalogue_file import CATALOGUE, write_catalogue
from shardrec.errors import InputError
from shardrec.models.matching.towers import TwoTowers
from shardrec.models.model import Model
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.encoders import Towers, encoder_of
from shardrec.retrieval.graph_files import read_items
from shardrec.retrieval.ids import as_ids
from shardrec.retrieval.implied import implied_task
from shardrec.retrieval.index import with_index
from shardrec.retrieval.interactions import Interactions
from shardrec.retrieval.task import Task
from shardrec.sources import Location

logger = logging.getLogger("shardrec")

MOST_ROWS_UNASKED = 10_000_000


class _WithItemFile(Interactions):
    """The items that may be recommended are those of a sampler's file."""

    def __init__(
        self,
        ids: pa.Array,
        columns: pa.RecordBatch,
        task: Task,
        paths: Sequence[Location],
        threads: int,
    ) -> None:
        self._ids, self._columns = ids, columns
        super().__init__(task, paths[0], paths[1], threads)

    def _listed_items(self) -> list[pa.Array]:
        return [as_ids(self._ids)]

    @property
    def described(self) -> np.ndarray:
        return self.available

    def item_rows(self, columns: Sequence[str]) -> pa.RecordBatch:
        places = np.zeros(len(self.items), np.int64)
        places[self.items.numbers(self._ids)] = np.arange(len(self._ids))
        return self._columns.select(columns).take(places)


def read_interactions(
    model: Model, task: Task, paths: Sequence[Location], threads: int
) -> Interactions:
    """`paths` are the training input, and the evaluation input or an empty string."""
    sampling = model.sampling
    if task.item_table or not (sampling and sampling.files and sampling.item == task.item):
        return Interactions(task, paths[0], paths[1], threads)
    items = read_items(sampling.files, model.layout, task.item, unweighted=True)
    return _WithItemFile(items.ids, items.attributes, task, paths, threads)


def item_table(seen: Interactions, columns: Sequence[str]) -> pa.RecordBatch:
    """These columns for each item, with their keys. What is not known of one has its default."""
    task, fields = seen.task, seen.task.layout.fields
    table = {task.item: seen.items.ids.cast(fields[task.item].type)}
    if others := [name for name in task.layout.joins.sources(columns) if name != task.item]:
        for name, column in zip(others, seen.item_rows(others).columns, strict=True):
            is_list = pa.types.is_list(column.type)
            blank = pa.scalar([], column.type) if is_list else fields[name].filler
            table[name] = pc.if_else(seen.described, column, blank)
    return task.layout.joins.filled(pa.record_batch(table), columns)


class Cataloguer:
    def __init__(self, model: Model, seen: Interactions) -> None:
        self._model, self._seen, self._towers = model, seen, Towers(model)
        self._item_rows = item_table(seen, self._towers.item.columns)
        self._user_rows = seen.user_rows(self._towers.user_columns)
        self._latest: tuple[int, Catalogue] | None = None

    def catalogue(self) -> Catalogue:
        """From the model's present weights. A checkpoint and its evaluation share one."""
        model, seen = self._model, self._seen
        if self._latest is None or self._latest[0] != model.tables.step:
            model.network.eval()
            items = self._towers.item_vectors(self._item_rows)
            users = encoder_of(model, seen.items, items).users(self._user_rows, seen.history)
            self._latest = model.tables.step, Catalogue.of(seen, users, items)
        return self._latest[1]

    def complete(self, checkpoint: Path) -> None:
        """Give a run's last checkpoint what it lacks: the catalogue, or a large one's index."""
        catalogue = self.catalogue()  # Every rank takes part in its lookups.
        if self._model.ranks.leads:
            catalogue = with_index(catalogue)
            if catalogue.index is not None or not (checkpoint / CATALOGUE).exists():
                write_catalogue(checkpoint, catalogue)


def add_implied_catalogue(
    model: Model, location: Location, rows: int | None, checkpoint: Path, threads: int
) -> None:
    """For two towers with no `retrieval` block. Nobody asked for it, so it fails no run."""
    if not isinstance(model.network, TwoTowers) or not isinstance(location, str):
        return
    try:
        task, _ = implied_task(model), Towers(model)
        if (rows or 0) > MOST_ROWS_UNASKED:
            block = f'retrieval {{ user_field: "{task.user}" item_field: "{task.item}" }}'
            raise InputError(f"It would hold every row's ids in memory. To allow it, add {block}.")
        seen = read_interactions(model, task, (location, ""), threads)
        Cataloguer(model, seen).complete(checkpoint)
    except InputError as error:
        logger.info("No catalogue was stored for `shardrec recommend`. %s", error)
