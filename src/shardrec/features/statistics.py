"""What a model remembers of its data, and how two such records differ."""

import base64
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from shardrec.errors import require_known_format

FORMAT_VERSION = 1


@dataclass(frozen=True)
class LabelStatistics:
    mean: float
    deviation: float
    error: float
    """The standard error of `mean`."""
    least: float
    most: float

    @property
    def is_constant(self) -> bool:
        return self.least == self.most


@dataclass(frozen=True)
class IdStatistics:
    """Of a feature's values before they become table rows. Empty cells are left out."""

    rows: int
    """Those of the data that the values are from."""
    distinct: int
    table_rows: int
    """Those that the distinct values take. They are fewer if some collide."""
    novelty: float
    """The share of values that more data of the same kind would have, and `known` lacks."""
    common: dict[str, float]
    """The shares of the commonest values, by their fingerprints."""
    known: str
    """The values' 32-bit fingerprints, in base 64."""

    def fingerprints(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.known), "<u4")

    def drift(self, other: "IdStatistics") -> float:
        """The largest change in one value's share."""
        values = self.common.keys() | other.common.keys()
        return max(abs(self.common.get(it, 0) - other.common.get(it, 0)) for it in values)


def quantile_drift(one: list[float], other: list[float]) -> float:
    """The largest change in the share of numbers up to some value (Kolmogorov and Smirnov)."""
    below = [np.searchsorted(own, one + other, side="right") / len(own) for own in (one, other)]
    return float(np.abs(below[0] - below[1]).max())


@dataclass(frozen=True)
class Statistics:
    rows: int
    is_whole: bool
    """Whether every row was read. If not, `rows` and `labels` are estimates."""
    sampled: int
    """The rows behind `empty`, `ids` and `quantiles`."""
    labels: dict[str, LabelStatistics]
    empty: dict[str, float]
    """The share of empty cells, by column."""
    ids: dict[str, IdStatistics]
    quantiles: dict[str, list[float]]
    """By feature, of those that are numbers. Empty cells are left out."""

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], where: object) -> "Statistics":
        fields = dict(stored)
        version = fields.pop("format_version")
        require_known_format(f"{where}, in its statistics", version, FORMAT_VERSION)
        fields["labels"] = {name: LabelStatistics(**it) for name, it in fields["labels"].items()}
        fields["ids"] = {name: IdStatistics(**it) for name, it in fields["ids"].items()}
        return cls(**fields)
