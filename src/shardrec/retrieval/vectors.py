"""What a retrieval model gives. A score is the inner product of a user's and an item's vector."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from shardrec.retrieval.ids import Lists


class UserVectors(NamedTuple):
    """float32 [users, width], or [users, interests, width] where the best interest counts.

    A model that scores by cosine gives vectors of length 1, on both sides.
    """

    vectors: np.ndarray
    counts: np.ndarray | None = None
    """How many of each user's interests are in use. None stands for all."""

    def take(self, users: np.ndarray | slice) -> "UserVectors":
        return UserVectors(self.vectors[users], None if self.counts is None else self.counts[users])

    def interests(self) -> np.ndarray:
        """Always [users, interests, width], with copies of the first in place of unused ones."""
        if self.vectors.ndim == 2:
            return self.vectors[:, None]
        if self.counts is None:
            return self.vectors
        used = np.arange(self.vectors.shape[1]) < self.counts[:, None]
        return np.where(used[..., None], self.vectors, self.vectors[:, :1])


class Encoder(Protocol):
    """Makes the vectors that a catalogue does not hold. Several threads may use one at once.

    A call may be for all users or all items, so it works through them in batches.
    """

    @property
    def user_columns(self) -> Sequence[str]:
        """The input columns that `users` needs, but for those that it makes from `recent`."""

    @property
    def item_columns(self) -> Sequence[str]:
        """The input columns that `items` needs. Empty if it cannot place new items."""

    @property
    def uses_recent(self) -> bool:
        """Whether `recent` bears on a user's vectors."""

    def users(self, features: pa.RecordBatch, recent: Lists) -> UserVectors:
        """A row of `user_columns` in their declared types, and a list, for each user.

        A list holds the catalogue's numbers of items, oldest first, and may be empty. For a known
        user, it starts with the stored history.
        """

    def items(self, features: pa.RecordBatch) -> np.ndarray:
        """float32 [rows, width], for rows of `item_columns` in their declared types."""
