"""Who chose what and when, as integer arrays, split into rows to train on and rows to find."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError
from shardrec.retrieval.events import Events, as_times, read_events, read_filled
from shardrec.retrieval.ids import Lists, Vocabulary, as_ids
from shardrec.retrieval.task import Task
from shardrec.sources import Location
from shardrec.sources.reader import batch_of
from shardrec.sources.side_tables.joins import shown_keys

logger = logging.getLogger("shardrec")


class HeldOut(NamedTuple):
    """The distinct items to find for each judged user. UNKNOWN marks what training never saw."""

    users: np.ndarray
    items: Lists

    @classmethod
    def of(
        cls, raw_users: pa.Array, raw_items: pa.Array, users: Vocabulary, items: Vocabulary
    ) -> "HeldOut":
        own_users, own_items = Vocabulary.of(raw_users), Vocabulary.of(raw_items)
        pairs = own_users.numbers(raw_users).astype(np.int64) << 32 | own_items.numbers(raw_items)
        pairs = np.unique(pairs)
        wanted = items.numbers(own_items.ids)[pairs & 0xFFFFFFFF]
        return cls(users.numbers(own_users.ids), Lists.grouped(pairs >> 32, wanted, len(own_users)))


class Interactions:
    """The training input, less its held-out rows. Nothing here but `held_out` knows of those.

    Users and items are numbered by `users` and `items`, which hold only the ids of training rows
    and of the item table. `history.at(user)` is a user's items from the first to the last, repeats
    included; `times`, `weights` and `rows` run beside its `values`. `rows` are places in the
    input, from 0, so any row that it lacks is held out.
    """

    def __init__(
        self, task: Task, path: Location, eval_path: Location = "", threads: int = 1
    ) -> None:
        if eval_path and task.holdout != "NONE":
            raise task.config.error(
                "There is an eval_input_path too. Remove it, or set holdout: NONE.", "holdout"
            )
        self.task, self._path, self._threads = task, path, threads
        events = read_events(task, path, threads)
        everyone = Vocabulary.of(events.users)
        users = everyone.numbers(events.users)
        order = np.lexsort((events.times, users))  # It is stable, so ties keep the file's order.
        held = _held_rows(task, events, users, order)
        self._row_count = len(held)
        self.rows = order[~held[order]]
        if not len(self.rows):
            raise task.config.error(f"That holds out every row of {path}.", "holdout")

        trained = np.bincount(users[self.rows], minlength=len(everyone)) > 0
        self.users = Vocabulary(everyone.ids.filter(trained))
        owners = (np.cumsum(trained) - 1)[users[self.rows]]
        raw_items, listed = events.items.take(self.rows), self._listed_items()
        self.items = Vocabulary.of(pa.concat_arrays([pc.unique(raw_items), *listed]))
        self.history = Lists.grouped(owners, self.items.numbers(raw_items), len(self.users))
        self.times, self.weights = events.times[self.rows], events.weights[self.rows]
        self.popularity = np.bincount(self.history.values, minlength=len(self.items))
        """The number of training rows of each item."""
        self.available = np.full(len(self.items), not listed)
        """Whether each item may be recommended: with a table of items, only its own."""
        for ids in listed:
            self.available[self.items.numbers(ids)] = True
        if task.item_table and len(strays := self.items.ids.filter(~self.available)):
            logger.warning(
                "%s: lacks %s of the items in %s, such as %s. They are never recommended.",
                *(task.item_table.path, f"{len(strays):,}", path, shown_keys(strays)),
            )

        self.held_out: HeldOut | None = None
        if eval_path:
            self.held_out = read_held_out(task, eval_path, self.users, self.items, threads)
        elif held.any():
            wanted = events.users.filter(held), events.items.filter(held)
            self.held_out = HeldOut.of(*wanted, self.users, self.items)
        elif task.holdout != "NONE":
            cause = "no user has two rows" if task.holdout == "LAST" else "no row is that late"
            raise task.config.error(f"Nothing is held out of {path}: {cause}.", "holdout")

    @property
    def described(self) -> np.ndarray:
        """Whether `item_rows` knows each item."""
        return self.popularity > 0

    def user_rows(self, columns: Sequence[str]) -> pa.RecordBatch:
        """These columns of each user's last training row, in the order of `users`."""
        return self._reread(columns, self.rows[self.history.offsets[1:] - 1])

    def item_rows(self, columns: Sequence[str]) -> pa.RecordBatch:
        """These columns for each item, in the order of `items`.

        They come from the item's last training row. An item that is not `described` has another's.
        """
        order = np.lexsort((self.rows, self.times, self.history.values))
        return self._reread(columns, self.rows[order[np.cumsum(self.popularity) - 1]])

    def _reread(self, columns: Sequence[str], rows: np.ndarray) -> pa.RecordBatch:
        if not columns:
            return batch_of([], [], len(rows))
        wanted, parts, first = np.sort(rows), [], 0
        task = self.task
        # With the same columns as before, ignore_error skips the same rows.
        others = [*columns, *filter(None, [task.user, task.item, task.time, task.weight])]
        for window in read_filled(task.layout, self._path, [], others, self._threads):
            start, stop = np.searchsorted(wanted, [first, first + len(window.table)])
            parts.append(window.table.select(columns).take(wanted[start:stop] - first))
            first += len(window.table)
        if first != self._row_count:
            raise DataError(
                f"{self._path}: gave {self._row_count} rows, and now {first}. Keep it unchanged"
                " during the run, and mend the rows that ignore_error skips."
            )
        return pa.concat_batches(parts).take(np.searchsorted(wanted, rows))

    def _listed_items(self) -> list[pa.Array]:
        return [as_ids(table.keyed.rows[0])] if (table := self.task.item_table) else []


def _held_rows(task: Task, events: Events, users: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A mask of the input's rows, which `order` sorts by user and time."""
    times = events.times
    if task.holdout == "NONE":
        return np.zeros(len(users), bool)
    if task.holdout == "BY_TIME":
        if task.holdout_from:
            given, field = pa.array([task.holdout_from]), task.layout.fields[task.time]
            cut = as_times(given, field, lambda _: "retrieval.holdout_from")[0]
        else:
            cut = np.quantile(times, 1 - task.holdout_share, method="higher")
        return times >= cut
    counts = np.bincount(users)
    last = order[np.cumsum(counts) - 1]
    # A copy of the last row would give the answer away, so it is held out too.
    same_item = pc.equal(events.items, events.items.take(last[users])).to_numpy(False)
    held = same_item & (times == times[last][users])
    judged = np.bincount(users[held], minlength=len(counts)) < counts
    return held & judged[users]


def read_held_out(
    task: Task, path: Location, users: Vocabulary, items: Vocabulary, threads: int = 1
) -> HeldOut:
    events = read_events(task, path, threads, pairs_only=True)
    return HeldOut.of(events.users, events.items, users, items)
