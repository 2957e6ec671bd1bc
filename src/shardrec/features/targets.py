"""What a labelled batch carries for the head, beside its features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from shardrec.features import cells
from shardrec.features.base import Columns
from shardrec.features.batch import Batch
from shardrec.features.jobs import Job
from shardrec.features.labels import Label, sample_weights


@dataclass(frozen=True)
class TargetColumns:
    labels: Sequence[Label] = ()
    weights: str | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    """The column behind each name by which a loss or a metric groups rows."""
    flags: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """The column behind each name and text. The flag is set where a cell is that text."""

    def names(self) -> set[str]:
        names = {*(label.name for label in self.labels), *self.keys.values(), *self.flags.values()}
        return names | {self.weights} if self.weights else names

    def jobs(self) -> dict[Any, Job]:
        jobs: dict[Any, Job] = {}
        for label in self.labels:
            jobs["label", label.name] = Job(f'label "{label.name}"', label.values)
        if name := self.weights:
            jobs["weights"] = Job(f'sample weight "{name}"', lambda c: sample_weights(c[name]))
        for key, column in self.keys.items():
            jobs["key", key] = Job(f'column "{column}"', partial(_keys, column))
        for flag, column in self.flags.items():
            jobs["flag", flag] = Job(f'column "{column}"', partial(_flags, column, flag[1]))
        return jobs

    def added_to(self, batch: Batch, done: Mapping[Any, Any]) -> Batch:
        """`done` has the results of the `jobs`."""
        return replace(
            batch,
            labels={label.name: np.array(done["label", label.name]) for label in self.labels},
            weights=np.array(done["weights"]) if self.weights else None,
            keys={key: done["key", key] for key in self.keys},
            flags={flag: done["flag", flag] for flag in self.flags},
        )


def _keys(name: str, columns: Columns) -> np.ndarray:
    return cells.fingerprints(cells.to_text(columns[name])).view(np.int64)


def _flags(name: str, text: str, columns: Columns) -> np.ndarray:
    return pc.equal(cells.to_text(columns[name]), text).to_numpy(zero_copy_only=False)
