"""What a loaded model can do once it has a catalogue."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.artifacts.catalogue_file import CATALOGUE, read_catalogue
from shardrec.artifacts.stored import Stored
from shardrec.config.text_file import StrPath
from shardrec.errors import InputError
from shardrec.models.model import Model
from shardrec.retrieval.encoders import encoder_of
from shardrec.retrieval.ids import UNKNOWN
from shardrec.retrieval.implied import implied_task
from shardrec.retrieval.task import Task
from shardrec.retrieval.wals import FoldIn, Wals, is_wals
from shardrec.serving.recommend_files import write_recommendations, write_vectors
from shardrec.serving.recommender import Ids, Recommendation, Recommender

_PAIRS_AT_ONCE = 8192


def open_recommender(stored: Stored, model: Model) -> Recommender | None:
    """None for a model that has no catalogue, and can score without one."""
    folder, config = stored.data, model.root.raw
    if not (is_wals(config) or (folder / CATALOGUE).exists()):
        return None
    catalogue = read_catalogue(folder)
    if is_wals(config):
        fold_in = FoldIn(catalogue, Wals.from_config(model.root.model_config))
        return Recommender(catalogue, Task(model.root, model.layout), fold_in)
    # With no retrieval block, training found enough in the rest of the config.
    task = Task(model.root, model.layout) if config.HasField("retrieval") else implied_task(model)
    return Recommender(catalogue, task, encoder_of(model, catalogue.items, catalogue.item_vectors))


def score_pairs(recommender: Recommender, table: pa.RecordBatch) -> dict[str, pa.Array]:
    """The `score` of each row's user and item, which is 0 unless both are `known`."""
    catalogue, task = recommender.catalogue, recommender.task
    users = catalogue.users.numbers(table[task.user])
    items = catalogue.items.numbers(table[task.item])
    known, scores = (users != UNKNOWN) & (items != UNKNOWN), np.zeros(len(table), np.float32)
    for rows in np.array_split(np.flatnonzero(known), len(table) // _PAIRS_AT_ONCE + 1):
        vectors = catalogue.user_vectors.vectors[users[rows]], catalogue.item_vectors[items[rows]]
        scores[rows] = np.einsum("ij,ij->i", *vectors)
    return {"known": pa.array(known), "score": pa.array(scores)}


class Retrieving:
    """The part of a `Predictor` that searches the catalogue. Items are given by their own ids."""

    def __init__(self, recommender: Recommender | None) -> None:
        self._recommender_if_any = recommender

    @property
    def can_recommend(self) -> bool:
        return self._recommender_if_any is not None

    @property
    def _recommender(self) -> Recommender:
        if self._recommender_if_any is None:
            raise InputError(
                "This model has no catalogue of items to recommend from. Train a matching model or"
                " WALS to its end, with a retrieval { } block: examples/retrieval has some."
            )
        return self._recommender_if_any

    def recommend(
        self,
        user: Any = None,
        k: int = 10,
        *,
        features: Mapping[str, Any] | None = None,
        recent: Ids | None = None,
        allow: Ids | None = None,
        deny: Ids | None = None,
        include_seen: bool | None = None,
        exact: bool = False,
    ) -> Recommendation:
        """The top items for a user's id, `features`, `recent` items (oldest first), or several.

        With nothing to go on, they are the popular ones; the result's `basis` says so. Seen and
        recent items are left out, unless `include_seen` or the config says otherwise.
        """
        wishes = self._recommender.wishes(k, allow, deny, include_seen, exact)
        return self._recommender.recommend(user, features, recent, wishes)

    def similar_items(
        self, item: Any, k: int = 10, *, allow: Ids | None = None, deny: Ids | None = None
    ) -> Recommendation:
        """The other items whose vectors have the highest cosine with this one's."""
        return self._recommender.similar(item, self._recommender.wishes(k, allow, deny))

    def recommend_files(
        self,
        input_path: StrPath | None,
        output_path: StrPath,
        k: int = 10,
        *,
        allow: Ids | None = None,
        deny: Ids | None = None,
        include_seen: bool | None = None,
        exact: bool = False,
    ) -> dict[str, int]:
        """Write a row for each user and rank, and return the number of users of each `basis`.

        The input has a header, the user column, and all or none of the model's user features.
        None stands for all known users.
        """
        wishes = self._recommender.wishes(k, allow, deny, include_seen, exact)
        return write_recommendations(self._recommender, input_path, output_path, wishes)

    def export_vectors(
        self, side: str, output_path: StrPath, input_path: StrPath | None = None
    ) -> int:
        """Write the id and `vector` of each "user" or "item", and return the number of rows.

        The input has a header, the id and that tower's columns. None stands for all that are known.
        """
        return write_vectors(self._recommender, side, input_path, output_path)
