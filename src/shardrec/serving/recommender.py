"""Top items by their own ids, for a known user, given features or recent items."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.errors import InputError
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import UNKNOWN, Lists
from shardrec.retrieval.index import Index
from shardrec.retrieval.search import Ranking, exact_top, most_popular
from shardrec.retrieval.task import MAX_K, Task
from shardrec.retrieval.vectors import Encoder, UserVectors
from shardrec.sources import conform

Ids = Iterable[Any]

MAX_RECENT = 100_000
BASES = ("user", "recent", "features", "popular")
_USER, _RECENT, _FEATURES, _POPULAR = range(len(BASES))


@dataclass(frozen=True)
class Recommendation:
    items: list[Any]
    """Raw ids, the best first. Fewer than k, if no more may be given."""
    scores: list[float]
    basis: str
    """What the list was made from: the stored "user", "recent" items, "features", an "item", or
    nothing but what is "popular", where the scores are numbers of training rows."""
    unknown_items: list[Any]
    """Those of `recent` that are not in the catalogue, and so had no effect."""


class Wishes(NamedTuple):
    """What holds for all the users of a call."""

    k: int
    allowed: np.ndarray
    include_seen: bool
    exact: bool


class Recommender:
    """Several threads may use one at once."""

    def __init__(self, catalogue: Catalogue, task: Task, encoder: Encoder) -> None:
        self.catalogue, self.task, self.encoder = catalogue, task, encoder
        joins, columns = task.layout.joins, encoder.user_columns
        self.given_columns = [name for name in joins.with_keys(columns) if name != task.user]
        self.feature_columns = [name for name in self.given_columns if name not in joins.fields]
        """Those of the user's columns that no side table has."""
        is_all_joined = self.given_columns and not self.feature_columns
        self.user_table = joins.table_of(task.user) if is_all_joined else None
        self._index = Index.of(catalogue)

    def recommend(
        self, user: Any, features: Mapping[str, Any] | None, recent: Ids | None, wishes: Wishes
    ) -> Recommendation:
        if not isinstance(features := {} if features is None else features, Mapping):
            raise InputError('features are columns and their values, as in {"age": 30}.')
        user = features.get(self.task.user) if user is None else user
        users = np.array([UNKNOWN]) if user is None else self.catalogue.users.find([user])
        if len(given := listed_ids(recent, "recent")) > MAX_RECENT:
            raise InputError(f"recent has {len(given):,} items. Give the last {MAX_RECENT:,}.")
        numbers = self.catalogue.items.find(given)
        unknown = [raw for raw, number in zip(given, numbers, strict=True) if number == UNKNOWN]
        lists = Lists.of([numbers[numbers != UNKNOWN]])
        featured = any(name in features for name in self.given_columns)
        if self.user_table and user is not None and users[0] == UNKNOWN and not featured:
            featured = self.are_only_listed(pa.array([str(user).encode(errors="replace")]), users)[
                0
            ]
        table = None
        if featured or (len(lists.values) and self.encoder.uses_recent):
            table = self._row(user, users[0] != UNKNOWN, features if featured else None)
        ranking, bases = self.rank(users, table, featured, lists, wishes)
        return self._first(ranking, BASES[bases[0]], unknown)

    def are_only_listed(self, ids: pa.Array, users: np.ndarray) -> np.ndarray:
        """Which users training never saw, though a side table has all of their features."""
        if (table := self.user_table) is None:
            return np.zeros(len(users), bool)
        return (users == UNKNOWN) & (table.find(ids) < len(table.keyed))

    def similar(self, item: Any, wishes: Wishes) -> Recommendation:
        numbers = self.catalogue.items.find([item])
        if numbers[0] == UNKNOWN:
            raise InputError(f"The item {item!r:.60} is not in the catalogue. Check its id.")
        query, itself = UserVectors(self._directions[numbers]), Lists.of([numbers])
        ranking = exact_top(self._directions, query, wishes.k, itself, wishes.allowed)
        return self._first(ranking, "item", [])

    def wishes(
        self,
        k: int,
        allow: Ids | None = None,
        deny: Ids | None = None,
        include_seen: bool | None = None,
        exact: bool = False,
    ) -> Wishes:
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 1 <= k <= MAX_K:
            raise InputError(f"k is {k!r:.60}. Give a whole number from 1 to {MAX_K:,}.")
        allowed = self.catalogue.available
        if allow is not None:
            allowed = allowed & self._mask(allow, "allow")
        if deny is not None:
            allowed = allowed & ~self._mask(deny, "deny")
        seen = self.task.include_seen if include_seen is None else include_seen
        return Wishes(int(k), allowed, seen, exact)

    def rank(
        self,
        users: np.ndarray,
        table: pa.RecordBatch | None,
        featured: bool | np.ndarray,
        recent: Lists,
        wishes: Wishes,
    ) -> tuple[Ranking, np.ndarray]:
        """Each user's items, and the place in `BASES` of what they were made from.

        `table` has the encoder's columns wherever it will be asked, and is `featured` if they were
        given and are not mere defaults.
        """
        catalogue, known = self.catalogue, users != UNKNOWN
        seen = catalogue.history.take(users).followed_by(recent)
        excluded = Lists.empty(len(users)) if wishes.include_seen else seen
        has_recent = (recent.lengths > 0) & (self.encoder.uses_recent | ~known)
        bases = np.where(has_recent, _RECENT, np.where(known, _USER, _POPULAR))
        bases = np.where(featured, _FEATURES, bases)
        best = Ranking.blank(len(users), wishes.k)
        for basis in np.unique(bases):
            some = np.flatnonzero(bases == basis)
            limits = wishes.k, excluded.take(some), wishes.allowed
            if basis == _POPULAR:
                best.put(some, most_popular(catalogue, *limits))
                continue
            if basis == _USER:
                vectors = catalogue.user_vectors.take(users[some])
            elif table is not None:
                rows = table if len(some) == len(users) else table.take(some)
                vectors = self.encoder.users(rows, seen.take(some))
            else:  # The model knows nothing of histories, but items that are alike lie near.
                means = [catalogue.item_vectors[recent.at(user)].mean(0) for user in some.tolist()]
                vectors = UserVectors(np.stack(means))
            if self._index and not wishes.exact:
                best.put(some, self._index.top(vectors, *limits))
            else:
                best.put(some, exact_top(catalogue.item_vectors, vectors, *limits))
        return best, bases

    def _row(self, user: Any, known: bool, features: Mapping[str, Any] | None) -> pa.RecordBatch:
        columns = self.encoder.user_columns
        if features is None and known and self.feature_columns:
            raise InputError(
                "To take recent items into account for a known user, this model needs the user's"
                f" features too: {', '.join(self.feature_columns)}."
            )
        row = dict(features or dict.fromkeys(columns))
        # A text id can be no row of a table of whole numbers.
        fits = known or not self.catalogue.users.is_numeric or str(user).isdecimal()
        if user is None or not fits:  # The default id may be that of someone in a side table.
            given = {name: value for name, value in row.items() if value is not None}
            row |= self.task.layout.joins.defaults(self.task.user) | given
        return conform(self.task.layout, [row | {self.task.user: user if fits else None}], columns)

    def _mask(self, ids: Ids, name: str) -> np.ndarray:
        numbers = self.catalogue.items.find(listed_ids(ids, name))
        mask = np.zeros(len(self.catalogue.items), bool)
        mask[numbers[numbers != UNKNOWN]] = True
        return mask

    def _first(self, ranking: Ranking, basis: str, unknown: list[Any]) -> Recommendation:
        found = ranking.items[0] != UNKNOWN
        items = self.catalogue.items.ids.take(ranking.items[0, found]).to_pylist()
        return Recommendation(items, ranking.scores[0, found].tolist(), basis, unknown)

    @cached_property
    def _directions(self) -> np.ndarray:
        vectors = self.catalogue.item_vectors
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)


def listed_ids(ids: Ids | None, name: str) -> list[Any]:
    if isinstance(ids, pa.Array | pa.ChunkedArray):
        return ids.to_pylist()
    if isinstance(ids, str | bytes | Mapping) or not isinstance(ids, Iterable | None):
        raise InputError(f"{name} is {ids!r:.60}. Give a list of item ids.")
    return [] if ids is None else list(ids)
