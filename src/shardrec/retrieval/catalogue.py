"""All that is needed to recommend to the users whom a model was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shardrec.retrieval.ids import Lists, Vocabulary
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

    @cached_property
    def by_popularity(self) -> np.ndarray:
        """Item numbers from the most popular down, the lower id first on ties."""
        return np.argsort(-self.popularity, kind="stable").astype(np.int32)
