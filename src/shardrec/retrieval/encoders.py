"""Neural models as `Encoder`s: the vectors of users and of items, each from its own columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from shardrec.config.checked import whole_number
from shardrec.errors import suggest
from shardrec.layers.towers import Encoded
from shardrec.models.matching.sasrec import SASRec
from shardrec.models.matching.towers import TwoTowers
from shardrec.models.model import Model
from shardrec.models.parts import Part
from shardrec.retrieval.histories import id_lists, latest, packed
from shardrec.retrieval.ids import Lists, Vocabulary
from shardrec.retrieval.vectors import Encoder, UserVectors

MAX_HISTORY = 10_000

_ROWS_AT_ONCE = 2048
_STEPS_AT_ONCE = 8192


class History(NamedTuple):
    """The input field that is filled with a user's latest items, and how many it takes."""

    column: str
    most: int


def history_of(model: Model, user_columns: Sequence[str]) -> History | None:
    """`user_columns` are those that may read it, or be joined by it."""
    if (config := model.root.data_config.get("history")) is None:
        return None
    if (name := config.require("input_name")) not in model.layout.joins.with_keys(user_columns):
        cause = f'No feature of the user reads "{name}". {suggest(name, user_columns)}'
        raise config.error(cause, "input_name")
    features = [own.raw for own in model.plan.configs.values() if name in own.raw.input_names]
    if model.layout.fields[name].type != pa.string() or any(
        own.feature_type not in (own.TagFeature, own.SequenceFeature) for own in features
    ):
        cause = f'Declare "{name}" as STRING, and read it as a TagFeature or a SequenceFeature.'
        raise config.error(cause, "input_name")
    return History(name, whole_number(config, "max_len", most=MAX_HISTORY))


def _parts(table: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        yield table.slice(start, _ROWS_AT_ONCE)


@torch.no_grad()
def _encoded(tower: Part, parts: Iterable[pa.RecordBatch]) -> Iterator[Encoded]:
    first = 1

    def locate(row: int) -> str:
        return f"row {first + row}"

    for part in parts:
        yield tower.read(tower.plan.transform(part, labelled=False, locate=locate))[0]
        first += len(part)


class Towers:
    """The parts of a model that a catalogue can be made from. It refuses any other."""

    def __init__(self, model: Model) -> None:
        network, config = model.network, model.root.model_config
        if not isinstance(network, TwoTowers | SASRec):
            raise config.error(
                f"This {config.model_class} has no separate vectors for users and items to search."
                "\nUse DSSM, DSSM_SENet, DAT, MIND, DropoutNet, SASRec, WALS or a MatchModel whose"
                " output_blocks share no block. Or remove retrieval { }.",
                "model_class",
            )
        self.item = model.part([network.towers["item"]])
        self.user = model.part([network.towers["user"]] if "user" in network.towers else [])
        self.history = history = history_of(model, self.user.columns)
        self.joins = joins = model.layout.joins
        self.from_history = [
            name
            for name in self.user.columns
            if history and history.column in joins.with_keys([name])
        ]
        self.user_columns = [name for name in self.user.columns if name not in self.from_history]
        """Those that are given, and not made from the user's items."""
        if both := [name for name in self.user.columns if name in self.item.columns]:
            raise config.error(
                f"The user's tower reads the item's {', '.join(both)}, so a user has no vector of"
                " its own to search with.\nTake that out of the user's groups and attention keys.",
                "feature_groups",
            )

    def item_vectors(self, features: pa.RecordBatch) -> np.ndarray:
        parts = _encoded(self.item, _parts(features))
        return torch.cat([part.vectors for part in parts]).cpu().numpy()


class _TowerEncoder:
    def __init__(self, towers: Towers, items: Vocabulary) -> None:
        self._towers, self._items, self.uses_recent = towers, items, towers.history is not None
        self.user_columns, self.item_columns = towers.user_columns, towers.item.columns

    def items(self, features: pa.RecordBatch) -> np.ndarray:
        return self._towers.item_vectors(features)

    def _with_histories(self, features: pa.RecordBatch, recent: Lists) -> Iterator[pa.RecordBatch]:
        """A part at a time: as text, all users' histories may be more than one column holds."""
        if (history := self._towers.history) is None:
            yield from _parts(features)
            return
        spans = latest(recent, history.most)
        for start in range(0, max(recent.size, 1), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            columns = {name: features[name][some] for name in self.user_columns}
            columns[history.column] = id_lists(self._items, recent, spans.take(some))
            yield self._towers.joins.filled(pa.record_batch(columns), self._towers.from_history)

    def users(self, features: pa.RecordBatch, recent: Lists) -> UserVectors:
        parts = list(_encoded(self._towers.user, self._with_histories(features, recent)))
        counts = [part.counts.cpu().numpy() for part in parts if part.counts is not None]
        vectors = torch.cat([part.vectors for part in parts]).cpu().numpy()
        return UserVectors(vectors, np.concatenate(counts) if counts else None)


class _SequenceEncoder:
    user_columns: Sequence[str] = ()
    uses_recent = True

    def __init__(self, towers: Towers, network: SASRec, item_vectors: np.ndarray) -> None:
        self._towers, self._network, self._vectors = towers, network, item_vectors
        self.item_columns = towers.item.columns

    def items(self, features: pa.RecordBatch) -> np.ndarray:
        return self._towers.item_vectors(features)

    @torch.no_grad()
    def users(self, features: pa.RecordBatch, recent: Lists) -> UserVectors:
        """With no items, a user's vector is 0."""
        network, spans = self._network, latest(recent, self._network.max_steps)
        vectors = np.zeros((recent.size, self._vectors.shape[1]), np.float32)
        users, device = np.flatnonzero(spans.lengths), next(network.parameters()).device
        turns = np.cumsum(spans.lengths[users]) // _STEPS_AT_ONCE
        for some in np.split(users, np.flatnonzero(np.diff(turns)) + 1) if len(users) else []:
            own = spans.take(some)
            steps = torch.from_numpy(self._vectors[recent.values[own.places()]]).to(device)
            packing = packed(np.arange(len(steps)), own.lengths)
            packing["wanted"] = packing["wanted"][np.cumsum(own.lengths) - 1]
            vectors[some] = network.encode(steps, packing).cpu().numpy()
        return UserVectors(vectors)


def encoder_of(model: Model, items: Vocabulary, item_vectors: np.ndarray) -> Encoder:
    """For a model in evaluation mode, and the ids and vectors of its catalogue's items."""
    if isinstance(model.network, SASRec):
        return _SequenceEncoder(Towers(model), model.network, item_vectors)
    return _TowerEncoder(Towers(model), items)
