"""Negatives for a batch, appended to the features of its items."""

import logging
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from shardrec.features import Batch
from shardrec.features.cells import places_within
from shardrec.heads.matching import BARRED, HARD_PLACES, HARD_ROWS, LOG_EXPECTED
from shardrec.models.matching.sampling import FROM_DATA, Sampling
from shardrec.models.model import Model
from shardrec.retrieval.draws import AliasTable, Positives, generator
from shardrec.retrieval.ids import UNKNOWN
from shardrec.retrieval.pools import Edges, Pool, numbers_of, open_pool
from shardrec.sources import input_location
from shardrec.sources.hive.table import HiveTable

logger = logging.getLogger("shardrec")


class Sampler:
    """The items' features were transformed once, so a step only picks rows of them."""

    def __init__(self, sampling: Sampling, pool: Pool, seed: int) -> None:
        self._sampling, self._pool, self._seed = sampling, pool, seed
        self._table = AliasTable(pool.weights**sampling.exponent)
        self._row_shares = pool.weights / pool.weights.sum()
        self._positives = pool.positive and Positives(pool.positive.items, len(pool.keys))
        self._is_checked = False

    def extend(self, batch: Batch, number: int, *, training: bool) -> Batch:
        """The batch with negatives. `number` is the step, or the batch's place in an evaluation."""
        sampling, pool = self._sampling, self._pool
        random = generator(self._seed, "train" if training else "eval", number)
        own = numbers_of(batch.keys[sampling.item], pool.keys)
        self._warn_if_strange(own)
        shared = self._draw(random, sampling.count if training else sampling.eval_count, own)
        candidates, draws = np.concatenate([own, shared]), {}
        if not sampling.avoids_batch:
            draws[BARRED] = self._barred(batch, candidates)
        if training and sampling.corrects:
            # How often each item is among one row's negatives, on average.
            expected = len(shared) * self._table.shares[candidates]
            expected += sampling.in_batch * (batch.size - 1) * self._row_shares[candidates]
            usable = (candidates != UNKNOWN) & (expected > 0)
            draws[LOG_EXPECTED] = np.log(np.where(usable, expected, 1)).astype(np.float32)
        if pool.hard:
            rows, places, hard = self._hard(random, batch, pool.hard, own)
            shared = np.concatenate([shared, hard])
            draws |= {HARD_ROWS: rows, HARD_PLACES: places} if len(rows) else {}
        return replace(batch.extended(pool.features.take(shared)), draws=draws)

    def _draw(self, random: np.random.Generator, count: int, own: np.ndarray) -> np.ndarray:
        if not self._sampling.avoids_batch:
            return self._table.draw(random, count)
        ordered = np.sort(own)
        taken = ordered[np.diff(ordered, prepend=UNKNOWN) > 0]
        if not self._sampling.is_uniform:
            return self._table.draw_without(random, count, taken)
        size = len(self._pool.keys)
        drawn = random.choice(size, min(count + len(taken), size), replace=False)
        return drawn[numbers_of(drawn, taken) == UNKNOWN][:count]

    def _barred(self, batch: Batch, candidates: np.ndarray) -> np.ndarray:
        """A row's own item, and its user's other items."""
        size, edges, numbers = batch.size, self._pool.positive, candidates.astype(np.int32)
        barred = (numbers[:size, None] == numbers) & (numbers != UNKNOWN)
        if edges and self._positives:
            users = numbers_of(batch.keys[self._sampling.user], edges.users)
            barred |= self._positives.among(users, candidates)
        if self._sampling.files:  # As in EasyRec, edges have no say on the batch's own items.
            barred[:, :size] = False
        return barred

    def _hard(
        self, random: np.random.Generator, batch: Batch, edges: Edges, own: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each hard negative: its row, its place among that row's, and its item."""
        users = numbers_of(batch.keys[self._sampling.user], edges.users)
        starts = edges.items.offsets[users]
        degrees = np.where(users == UNKNOWN, 0, edges.items.offsets[users + 1] - starts)
        counts = np.minimum(degrees, self._sampling.hard_count)
        rows = np.repeat(np.arange(batch.size), counts)
        places = places_within(np.concatenate([[0], np.cumsum(counts)]))
        # A run of the user's edges from a random one on, so that in time all of them serve.
        turns = random.integers(np.maximum(degrees, 1))
        items = edges.items.values[starts[rows] + (turns[rows] + places) % degrees[rows]]
        kept = items != own[rows]
        return rows[kept], places[kept], items[kept]

    def _warn_if_strange(self, own: np.ndarray) -> None:
        if not self._is_checked and self._sampling.files and (own == UNKNOWN).all():
            logger.warning(
                '%s: it has none of the first batch\'s items. Are its ids those of "%s"?',
                self._pool.name,
                self._sampling.item,
            )
        self._is_checked = True


_opened: WeakKeyDictionary[Model, Sampler] = WeakKeyDictionary()


def sampler_of(model: Model, threads: int = 1) -> Sampler | None:
    """The config's sampler. Training and evaluation share it, so its files are read once."""
    if (sampling := model.sampling) and model not in _opened:
        rows = "" if sampling.files else input_location(model.root, "train")
        if not isinstance(rows, str | HiveTable) or not (rows or sampling.files):
            cause = "It draws from the training files. Set train_input_path."
            raise model.root.data_config.error(cause, FROM_DATA)
        pool = open_pool(sampling, model.layout, rows, threads)
        _opened[model] = Sampler(sampling, pool, model.root.train_config.seed)
    return _opened.get(model)
