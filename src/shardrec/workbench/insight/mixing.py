"""Batches in which each feature comes from rows of its own."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

import numpy as np

from shardrec.features import Batch, FeaturePlan
from shardrec.features.batch import Entries
from shardrec.features.survey import used_features

Unit = tuple[str, ...]
"""Features that move together."""


def name_of(unit: Unit) -> str:
    return " + ".join(unit)


class Mixer:
    def __init__(self, plan: FeaturePlan, batch: Batch) -> None:
        self._batch = batch
        ids, self._runs = plan.requests()
        self._entries = {index: feature.name for (feature, _), index in ids.items()}
        self._bags = [batch.entries.bags(index) for index in range(len(ids))]
        # Sequences whose lengths vary alike, such as items and their kinds, are read step by step.
        lengths = {
            self._entries[at]: it.tobytes() for at, it in batch.lengths.items() if np.ptp(it)
        }
        units: dict[object, Unit] = {}
        for name in used_features(plan):
            key = lengths.get(name, name)
            units[key] = (*units.get(key, ()), name)
        self.units = list(units.values())

    def ids(self, feature: str, row: int) -> list[int]:
        """The table rows that a feature looks up."""
        index = next((at for at, name in self._entries.items() if name == feature), None)
        ids = [] if index is None else self._bags[index].take(np.array([row])).ids.tolist()
        return [it for it in ids if it >= 0]

    def mixed(self, sources: Mapping[Unit, np.ndarray]) -> Batch:
        """Each unit from the rows given for it. Other units and the labels stay as they are."""
        batch, rows = self._batch, {name: at for unit, at in sources.items() for name in unit}
        bags, lengths, numbers = list(self._bags), dict(batch.lengths), {}
        for index, name in self._entries.items():
            if name in rows:
                bags[index] = bags[index].take(rows[name])
                if index in lengths:
                    lengths[index] = lengths[index][rows[name]]
        for run, key in self._runs.items():
            parts = np.split(batch.numbers[key], list(accumulate(f.width for f in run[:-1])), 1)
            taken = [
                own[rows.get(it.name, slice(None))] for it, own in zip(run, parts, strict=True)
            ]
            numbers[key] = np.concatenate(taken, axis=1)
        size = len(next(iter(rows.values())))
        return replace(
            batch, size=size, entries=Entries.pack(bags), lengths=lengths, numbers=numbers
        )
