"""Batches from the rows that a `retrieval` block leaves to train on. They are held in memory."""

import logging
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shardrec.artifacts.inputs import first_rows
from shardrec.errors import DataError
from shardrec.features import Batch
from shardrec.heads.matching import BARRED, LOG_EXPECTED
from shardrec.heads.next_item import NEXT_ITEMS
from shardrec.models.matching.sasrec import SASRec
from shardrec.models.model import Model
from shardrec.retrieval.draws import AliasTable, Positives, generator
from shardrec.retrieval.encoders import Towers
from shardrec.retrieval.events import read_filled
from shardrec.retrieval.histories import earlier, id_lists, packed, stretches
from shardrec.retrieval.interactions import Interactions
from shardrec.retrieval.pools import open_pool, pool_of_rows
from shardrec.retrieval.samplers import Sampler
from shardrec.sources import Location, Position
from shardrec.sources.dealing import rank_of_rows
from shardrec.training.feed import Batches, Order
from shardrec.training.retrieval.cataloguer import item_table

logger = logging.getLogger("shardrec")

_ROWS_AT_ONCE = 32_768


class EventFeed(Batches):
    """Epochs over `size` units, such as rows. Each epoch is shuffled whole."""

    _order: Order

    def __init__(self, model: Model, seen: Interactions, path: Location, order: Order, size: int):
        super().__init__(model, path, [seen.task.item], order)
        self._seen, self._size = seen, size
        self._stride = self.batch_size * model.ranks.size
        if order.drop_remainder and size < self._stride:
            raise DataError(f"{path}: gives less than one batch. Turn drop_remainder off.")

    def estimated_rows(self) -> int:
        """With the last batch of an epoch counted as full."""
        return -(-self._size // self._stride) * self._stride

    def resume(self, position: Position | None) -> None:
        if position and "units" not in position:  # The run had no retrieval block until now.
            if self._seen.task.holdout != "NONE":
                logger.warning("This model has trained on the held-out rows, which flatters it.")
            position = self._place(position.get("epoch", 0), 0) | {"files": position.get("files")}
        if position and position != self._place(position["epoch"], position["used"]):
            raise DataError(
                f"{self.source.name}: these are not the rows that the run was reading.\n  Restore"
                " the files, the holdout, shuffle and max_seq_len, or start a new model_dir with"
                " --fine_tune_checkpoint."
            )
        self.position = position

    def _place(self, epoch: int, used: int) -> Position:
        files, shuffle = self.source.fingerprint, self._order.shuffle
        return {
            "files": files,
            "units": self._size,
            "shuffle": shuffle,
            "epoch": epoch,
            "used": used,
        }

    @abstractmethod
    def _batches(self, units: np.ndarray) -> Iterator[Batch]:
        """One for each `batch_size` of these units, made when it is asked for."""

    def _own_batches(self, units: np.ndarray) -> Iterator[Batch]:
        """This rank's, and an empty one if the last step has no units left for it."""
        ranks = self._model.ranks
        yield from self._batches(
            units[rank_of_rows(len(units), self.batch_size, ranks.size) == ranks.rank]
        )
        if 0 < len(units) % self._stride <= ranks.rank * self.batch_size:
            yield next(self._batches(units[:1])).slice(0, 0)

    def __iter__(self) -> Iterator[Batch]:
        order, size, start = self._order, self._stride, self.position or self._place(0, 0)
        self._steps = self._numbers()
        stop, used = self._size - order.drop_remainder * (self._size % size), start["used"]
        for epoch in range(start["epoch"], order.epochs or 2**62):
            units = np.arange(self._size)
            if order.shuffle:
                generator(order.seed, "order", epoch).shuffle(units)
            for batch in self._own_batches(units[used:stop]):
                used = min(used + size, stop)
                self.position = self._place(epoch, used)
                yield batch
            used = 0


class PairFeed(EventFeed):
    """For two towers: each training row, with the history before it and its item's features."""

    def __init__(
        self, model: Model, seen: Interactions, path: Location, order: Order, threads: int
    ) -> None:
        super().__init__(model, seen, path, order, len(seen.rows))
        towers, task = Towers(model), seen.task
        self._threads, self._history = threads, towers.history
        self._earlier = earlier(seen.history, towers.history.most if towers.history else 0)
        self._made = towers.from_history
        columns = [name for name in model.plan.columns(labelled=True) if name not in self._made]
        columns += filter(None, [task.user, task.item, task.time, task.weight])
        self._read = list(read_filled(task.layout, path, [], columns, threads))
        rows = pa.concat_batches([window.table for window in self._read])
        if task.layout.ignore_error:
            seen.user_rows(columns)  # It refuses if these columns cause more rows to be skipped.
        self._rows = rows.take(seen.rows)
        if sampling := model.sampling:
            pool = (
                open_pool(sampling, model.layout, path)
                if sampling.files
                else pool_of_rows(sampling, str(path), [(self._rows, self._locate)])
            )
            self._sampler = Sampler(sampling, pool, order.seed)

    def _locate(self, unit: int) -> str:
        row = int(self._seen.rows[unit])
        for window in self._read:
            if row < len(window.table):
                break
            row -= len(window.table)
        return window.locate(row)

    def transformed(self, units: np.ndarray) -> Batch:
        table, seen = self._rows.take(units), self._seen
        if self._history:
            ids = id_lists(seen.items, seen.history, self._earlier.take(units))
            table = table.append_column(self._history.column, ids)
            table = self._model.layout.joins.filled(table, self._made)
        self.examples = self.examples or first_rows(self._model, table)
        return self._model.plan.transform(
            table, labelled=True, locate=lambda row: self._locate(units[row]), threads=self._threads
        )

    def _batches(self, units: np.ndarray) -> Iterator[Batch]:
        size = self.batch_size
        at_once = max(_ROWS_AT_ONCE // size, 1) * size
        for first in range(0, len(units), at_once):
            rows = self.transformed(units[first : first + at_once])
            for start in range(0, rows.size, size):
                yield self._with_negatives(rows.slice(start, start + size), next(self._steps))


class SequenceFeed(EventFeed):
    """For SASRec: stretches of histories. A batch's size is its number of items to predict."""

    def __init__(self, model: Model, seen: Interactions, path: Location, order: Order) -> None:
        network = model.network
        assert isinstance(network, SASRec)
        self._users, self._spans = stretches(seen.history, network.max_steps)
        if not len(self._users):
            raise DataError(f"{path}: no user has two rows to train on, so no item has a next one.")
        super().__init__(model, seen, path, order, len(self._users))
        table, self._count = item_table(seen, model.plan.columns(labelled=False)), network.negatives
        self._features = model.plan.transform(
            table, labelled=False, locate=lambda row: f"{path}, item {seen.items.ids[row]}"
        )
        self.examples = first_rows(model, table)
        # An item with no rows would only ever be pushed away.
        self._trained = np.flatnonzero(seen.popularity)
        self._table = AliasTable(seen.popularity[self._trained].astype(float) ** network.exponent)
        self._positives = Positives(seen.history, len(seen.items))

    def _negatives(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Distinct items, and the log of how often each was expected over how often it came."""
        if self._count >= len(self._trained):
            return self._trained, np.zeros(len(self._trained), np.float32)
        drawn = self._table.draw(generator(self._order.seed, "train", step), self._count)
        drawn, times = np.unique(drawn, return_counts=True)
        ratios = self._count * self._table.shares[drawn] / times
        return self._trained[drawn], np.log(ratios, dtype=np.float32)

    def _batches(self, units: np.ndarray) -> Iterator[Batch]:
        values = self._seen.history.values
        for start in range(0, len(units), self.batch_size):
            some = units[start : start + self.batch_size]
            spans = self._spans.take(some)
            negatives, log_expected = self._negatives(next(self._steps))
            places = spans.places()
            items, rows = np.unique(values[np.stack([places, places + 1])], return_inverse=True)
            present, following = rows.reshape(2, -1) + len(negatives)
            if self._seen.task.include_seen:
                barred = values[places + 1, None] == negatives
            else:  # They are never recommended, so their scores do not matter.
                barred = self._positives.among(self._users[some].repeat(spans.lengths), negatives)
            draws = {NEXT_ITEMS: following, LOG_EXPECTED: log_expected, BARRED: barred}
            features = self._features.take(np.concatenate([negatives, items]))
            yield replace(features, size=len(places), draws=draws | packed(present, spans.lengths))
