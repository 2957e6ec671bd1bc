"""What a table's rows stand for. Its shape may stay the same while that changes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.config.ledger import Ledger, View, features_of
from shardrec.features.base import name_of
from shardrec.models.model import Model

_WORDS = "a vocabulary"


class Meaning(NamedTuple):
    kind: str
    values: tuple[str | float, ...] = ()

    def change_from(self, old: "Meaning") -> str:
        if self.kind != old.kind:
            return f"has {self.kind} in place of {old.kind}"
        if self.kind != _WORDS:
            return f"has other {self.kind}"
        now, before = set(self.values), set(old.values)
        counts = f"{len(now - before):,} words added, {len(before - now):,} removed"
        return f"has another vocabulary ({'the order differs' if now == before else counts})"

    def moves_from(self, old: "Meaning") -> np.ndarray | None:
        """Each old row's new place, or -1 if its word is gone. None unless both have words."""
        if not self.kind == old.kind == _WORDS:
            return None
        places = {word: place for place, word in enumerate(self.values)}
        return np.array([places.get(word, -1) for word in old.values], np.int64)


def _meaning(feature: View, vocabularies: Mapping[str, list[str]]) -> Meaning:
    raw = feature.raw
    if raw.hash_bucket_size:
        return Meaning("hashed ids")
    if words := raw.vocab_list or vocabularies.get(raw.vocab_file):
        return Meaning(_WORDS, tuple(words))
    return Meaning("boundaries", tuple(raw.boundaries)) if raw.boundaries else Meaning("plain ids")


def meanings(model: Model) -> dict[str, Meaning]:
    """By table. One that is shared goes by the first of its features."""
    features = {number: key[0] for key, number in model.plan.requests()[0].items()}
    first = {
        c.table.name: c.entries for out in model.tables.outputs[::-1] for c in out.columns[::-1]
    }
    words = model.origin.vocabularies
    return {name: _meaning(features[number].config, words) for name, number in first.items()}


def require_same_meanings(model: Model, checkpoint: Checkpoint) -> None:
    """For a run that resumes, and so cannot move its rows."""
    words = checkpoint.origin().vocabularies
    stored = {name_of(one): one for one in features_of(Ledger(checkpoint.config()).root)}
    for name, feature in model.plan.configs.items():
        now = _meaning(feature, model.origin.vocabularies)
        if name in stored and now != (before := _meaning(stored[name], words)):
            raise feature.error(
                f"Since the run began, this feature {now.change_from(before)}.\nRestore it, or"
                " start a new model_dir with --fine_tune_checkpoint."
            )
