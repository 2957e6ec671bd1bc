"""All that is needed to recommend to the users whom a model was trained on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from shardrec.retrieval.ids import UNKNOWN, Lists, Vocabulary, as_ids
from shardrec.retrieval.interactions import HeldOut, Interactions
from shardrec.retrieval.vectors import UserVectors


@dataclass(frozen=True)
class Catalogue:
    """Arrays follow the numbers of `users` and `items`. `Interactions` says what each holds."""

    users: Vocabulary
    items: Vocabulary
    user_vectors: UserVectors
    item_vectors: np.ndarray
    history: Lists
    weights: np.ndarray
    popularity: np.ndarray
    available: np.ndarray
    held_out: HeldOut | None
    index: np.ndarray | None = None
    """The bytes of an approximate index, if the catalogue is large."""
    indexed: pa.RecordBatch | None = None
    """All that `shardrec index` has been told of items, as text: their ids, and any columns."""

    @classmethod
    def of(cls, seen: Interactions, users: UserVectors, items: np.ndarray) -> "Catalogue":
        """From the vectors of all of `seen.users` and `seen.items`, in their order."""
        assert (len(users.vectors), len(items)) == (len(seen.users), len(seen.items))
        return cls(
            seen.users,
            seen.items,
            users,
            np.ascontiguousarray(items, np.float32),
            seen.history,
            seen.weights,
            seen.popularity,
            seen.available,
            seen.held_out,
        )

    def with_items(self, ids: pa.Array) -> "Catalogue":
        """Any of these that are new have zero vectors, and are not available. It has no index."""
        items = Vocabulary.of(pa.concat_arrays([self.items.ids, as_ids(ids)]))
        places = items.numbers(self.items.ids)
        numbers = np.append(places, np.int32(UNKNOWN))  # So that UNKNOWN stays what it is.

        def moved(values: np.ndarray) -> np.ndarray:
            longer = np.zeros((len(items), *values.shape[1:]), values.dtype)
            longer[places] = values
            return longer

        def renumbered(lists: Lists) -> Lists:
            return Lists(lists.offsets, numbers[lists.values])

        held_out = self.held_out
        return replace(
            self,
            items=items,
            item_vectors=moved(self.item_vectors),
            history=renumbered(self.history),
            popularity=moved(self.popularity),
            available=moved(self.available),
            held_out=held_out and HeldOut(held_out.users, renumbered(held_out.items)),
            index=None,
        )

    @property
    def indexed_at(self) -> str | None:
        return None if self.indexed is None else self.indexed.schema.metadata[b"at"].decode()

    @cached_property
    def by_popularity(self) -> np.ndarray:
        """Item numbers from the most popular down, the lower id first on ties."""
        return np.argsort(-self.popularity, kind="stable").astype(np.int32)
