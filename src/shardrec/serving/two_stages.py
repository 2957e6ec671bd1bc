"""`shardrec.TwoStages`: a retrieval model's best items, in the order that a ranker gives them."""

import logging
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.config.text_file import StrPath
from shardrec.errors import DataError, InputError
from shardrec.features.formula import compile_formula
from shardrec.retrieval.encoders import history_of
from shardrec.retrieval.ids import UNKNOWN
from shardrec.retrieval.task import MAX_K
from shardrec.serving.indexing import check_attributes
from shardrec.serving.predictor import Predictor
from shardrec.serving.recommend_files import read_users
from shardrec.serving.recommender import Ids, Recommendation, listed_ids
from shardrec.serving.scorer import Scorer
from shardrec.sources import open_writer
from shardrec.sources.side_tables.joins import Joins, shown_keys
from shardrec.sources.side_tables.keyed_rows import found_in

logger = logging.getLogger("shardrec")

DEFAULT_CANDIDATES = 100
RETRIEVAL_SCORE = "retrieval_score"


class TwoStages:
    """Several threads may use one at once.

    `score` is a formula of the ranker's outputs and `retrieval_score`. By default it is `probs`, or
    for several tasks `probs_ctcvr` or else the product of their probabilities, or `y`.
    """

    def __init__(
        self,
        retriever: Predictor,
        ranker: Predictor,
        *,
        candidates: int | None = None,
        score: str | None = None,
    ) -> None:
        self.retriever, self.ranker = retriever, ranker
        self.candidates = DEFAULT_CANDIDATES if candidates is None else candidates
        if not 1 <= self.candidates <= MAX_K:
            raise InputError(f"candidates is {candidates}. Give a number from 1 to {MAX_K:,}.")
        if ranker.can_recommend and not retriever.can_recommend:
            raise InputError("The ranker has a catalogue, and the retriever has none. Swap them.")
        self._first = first = retriever._recommender
        self._user, self._item = first.task.user, first.task.item
        model, needed = ranker._model, ranker.input_names
        self._history = history_of(model, needed)
        made = self._user, self._item, self._history and self._history.column
        self.features = [name for name in needed if name not in made]
        """The ranker's columns that only a request can give."""
        self._refuse_misfits()
        try:
            joins = self._joins()
            self._scorer = scorer = Scorer(ranker, joins)
            ids = scorer.typed({self._item: first.catalogue.items.ids}, _in_retriever)[0]
            check_attributes(model, joins, self._item, ids.filter(first.catalogue.available))
            if self._user in needed:
                scorer.typed({self._user: first.catalogue.users.ids}, _in_retriever)
        except DataError as error:
            raise InputError(f"The ranker cannot read the retriever's data. {error}") from None
        self._optional = [n for n in scorer.optional_names if n not in joins.defaults(self._item)]
        self._nobody = joins.defaults(self._user)

        kinds = scorer.output_types.items()
        names = [name for name, (kind, shape) in kinds if kind != "object" and not shape]
        own = ranker.config.export_config.ranking_score
        self.score = (own or _default_score(names)) if score is None else score
        try:
            self._formula = compile_formula(self.score, [*names, RETRIEVAL_SCORE])
        except ValueError as error:
            raise InputError(f"--score: {error}") from None
        self._outputs = [name for name in names if name in re.findall(r"[\w.]+", self.score)]

    def _refuse_misfits(self) -> None:
        first, item, needed = self._first, self._item, self.ranker.input_names
        if item not in needed:
            raise InputError(
                f'The ranker does not read "{item}", the retriever\'s item_field, as a feature or'
                f" as a key. It needs {', '.join(needed)}. Name the column alike in both."
            )
        of_items = {*first.task.layout.joins.defaults(item), *first.encoder.item_columns}
        if lacking := [name for name in self.features if name in of_items]:
            raise InputError(
                f"The ranker reads the items' {', '.join(lacking)}, and has no side table to find"
                f' that in. Train it with data_config.side_tables {{ key: "{item}" … }}.'
            )
        if (name := self.retriever.config.data_config.history.input_name) in self.features:
            raise InputError(
                f'The ranker reads "{name}", which is a history to the retriever. Train it with'
                f' data_config.history {{ input_name: "{name}" }}.'
            )

    def _joins(self) -> Joins:
        """The ranker's tables, with the items that only the retriever has, or has refreshed."""
        joins, catalogue = self.ranker._model.layout.joins, self._first.catalogue
        if (own := joins.table_of(self._item)) is None:
            return joins
        newer = [] if catalogue.indexed is None else [catalogue.indexed]
        if theirs := self._first.task.item_table:
            rows = theirs.keyed.rows
            newer.insert(0, rows.filter(own.find(rows[0]) == len(own.keyed)))
        lacking = [field.name for field in own.fields[1:]]
        for rows in filter(len, newer):
            joins = joins.under(self._item, rows)
            lacking = [name for name in lacking if name not in found_in(rows, own.fields)]
        offered = catalogue.items.ids.filter(catalogue.available)
        if lacking and len(strays := offered.filter(own.find(offered) == len(own.keyed))):
            logger.warning(
                "The ranker has no %s for %s items, such as %s, and takes defaults. Give those"
                " columns to `shardrec index`.",
                *(", ".join(lacking), f"{len(strays):,}", shown_keys(strays)),
            )
        return joins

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
        """As `Predictor.recommend`, with the ranker's scores. It ranks `k` items at the least."""
        wishes = self._first.wishes(k, allow, deny, include_seen, exact)
        recent = listed_ids(recent, "recent")
        more = wishes._replace(k=max(wishes.k, self.candidates))
        found = self._first.recommend(user, features, recent, more)
        common = self._common(user, features or {}, recent)
        if not found.items:
            return found
        rows = self._scorer.typed({self._item: found.items}, _in_retriever)
        query = self._scorer.query(rows, common, self._outputs, lambda at: f"item {rows[0][at]}")
        [outputs] = self._scorer.score([query])
        columns = {RETRIEVAL_SCORE: np.array(found.scores)}
        columns |= {name: np.array(outputs[name], np.float64) for name in self._outputs}
        with np.errstate(all="ignore"):
            scores = np.broadcast_to(self._formula(columns), len(rows))
        best = np.argsort(-scores, kind="stable")[: wishes.k].tolist()  # NaN goes last.
        return replace(found, items=[found.items[at] for at in best], scores=scores[best].tolist())

    def _common(self, user: Any, features: Mapping[str, Any], recent: list[Any]) -> dict[str, Any]:
        """The ranker's columns that are the same for every candidate."""
        if missing := [name for name in self.features if name not in features]:
            cause = "Give each in features, or null for its default."
            raise InputError(f"The ranker also needs {', '.join(missing)}. {cause}")
        common = {name: features[name] for name in self.features}
        common |= {n: features[n] for n in self._optional if features.get(n) is not None}
        user, catalogue = features.get(self._user) if user is None else user, self._first.catalogue
        users = np.array([UNKNOWN]) if user is None else catalogue.users.find([user])
        if self._user in self._scorer.input_names:
            known = users[0] != UNKNOWN
            common[self._user] = catalogue.users.ids[users[0]].as_py() if known else self._fit(user)
            if common[self._user] is None:  # The default id may be that of someone in a table.
                common = self._nobody | common
        if history := self._history:
            items = np.append(catalogue.history.take(users).values, catalogue.items.find(recent))
            latest = catalogue.items.ids.take(items[items != UNKNOWN][-history.most :])
            common[history.column] = latest.cast(pa.string()).to_pylist()
        return common

    def _fit(self, user: Any) -> Any:
        """A text id can be no row of a table of whole numbers, so it stands for no user."""
        try:
            return (
                None
                if user is None
                else self._scorer.typed({self._user: [user]}, str)[0][0].as_py()
            )
        except DataError:
            return None

    def recommend_files(
        self, input_path: StrPath | None, output_path: StrPath, k: int = 10, **options: Any
    ) -> dict[str, int]:
        """As `Predictor.recommend_files`. The file also has the ranker's `features`."""
        counts, ids = Counter[str](), self._first.catalogue.items.ids
        options |= {
            n: listed_ids(options[n], n) for n in ("allow", "deny") if options.get(n) is not None
        }
        names = [*self._first.given_columns, *self.features, *self._optional]
        path = None if input_path is None else os.fspath(input_path)
        with open_writer(output_path) as writer:
            for users in read_users(self._first, path, names):
                found = [
                    self.recommend(None, k, features=row, **options) for row in users.to_pylist()
                ]
                counts.update(one.basis for one in found)
                owners = np.repeat(np.arange(len(found)), [len(one.items) for one in found])
                items = [item for one in found for item in one.items]
                columns = {
                    self._user: users[self._user].take(owners),
                    "rank": np.arange(len(owners)) - np.searchsorted(owners, owners) + 1,
                    self._item: pa.array(items, pa.int64() if ids.type == "int64" else pa.string()),
                    "score": np.array([score for one in found for score in one.scores], np.float32),
                    "basis": pa.array([one.basis for one in found]).take(owners),
                }
                writer.write(pa.record_batch(columns))
        return dict(counts)


def _in_retriever(_: int) -> str:
    return "the retriever's ids"


def _default_score(names: list[str]) -> str:
    for name in ("probs", "probs_ctcvr"):
        if name in names:
            return name
    if tasks := [name for name in names if name.startswith("probs_")]:
        return "*".join(tasks)
    if "y" not in names:
        raise InputError(f"Give --score, a formula of the ranker's outputs: {', '.join(names)}.")
    return "y"
