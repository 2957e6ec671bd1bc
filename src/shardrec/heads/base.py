"""What every head offers, and what it asks of the data."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor, nn

from shardrec.cluster.ranks import Ranks


@dataclass
class Targets:
    """The part of a batch that a head compares the network's result with."""

    labels: Mapping[str, Tensor]
    """float32, [batch] or [batch, label_dim]."""
    weights: Tensor | None = None
    """Sample weights, float32 [batch]."""
    keys: Mapping[str, Tensor] = field(default_factory=dict)
    """int64 [batch]: a fingerprint of a column's text, for sessions, users and items."""
    flags: Mapping[tuple[str, str], Tensor] = field(default_factory=dict)
    """bool [batch] by (column, text): whether the column holds that text."""
    draws: Mapping[str, Tensor] = field(default_factory=dict)
    """What a sampler says of its negatives, under the names that the head's module gives."""


@dataclass
class Needs:
    """The entries of `Targets` that a head reads."""

    labels: dict[str, int | None] = field(default_factory=dict)
    """n where every value must be a whole number in range(n); None for any finite number."""
    keys: set[str] = field(default_factory=set)
    flags: set[tuple[str, str]] = field(default_factory=set)

    def __or__(self, other: "Needs") -> "Needs":
        """Both needs; a label that both name gets the stricter rule."""
        labels = dict(self.labels)
        for name, classes in other.labels.items():
            limits = [limit for limit in (labels.get(name), classes) if limit is not None]
            labels[name] = min(limits, default=None)
        return Needs(labels, self.keys | other.keys, self.flags | other.flags)


@dataclass(frozen=True)
class Text:
    """An output that is given as numbers written out and joined. Making this costs nothing."""

    values: Tensor
    """[batch, ...]."""
    separators: str = ","
    """One for each axis after the first."""
    lengths: Tensor | None = None
    """int64 [batch]: how much of the second axis each row has."""
    digits: int | None = None
    """Significant digits. None for six decimals."""


class Metrics(Protocol):
    """Accumulates one evaluation."""

    def update(self, raw: Any, targets: Targets) -> None: ...

    def gather(self, ranks: Ranks) -> None:
        """After the last batch: give the leader what the other ranks have accumulated."""

    def result(self) -> dict[str, float]:
        """Every metric by name. All values are finite."""


class Head(nn.Module, ABC):
    """The end of a model. `raw` is whatever its network returns."""

    needs: Needs
    echoes: Mapping[str, str] = {}
    """Outputs that repeat an input column, with that column."""
    summed: Collection[str] = ()
    """The loss terms that are sums over a batch's rows. The others are means."""

    @abstractmethod
    def outputs(self, raw: Any) -> dict[str, Tensor]:
        """The predictions, by EasyRec's names."""

    def texts(self, raw: Any) -> dict[str, Text]:
        """The predictions that EasyRec gives as text."""
        return {}

    @abstractmethod
    def losses(self, raw: Any, targets: Targets) -> dict[str, Tensor]:
        """The weighted terms, by EasyRec's names. The training loss is their sum."""

    @abstractmethod
    def metrics(self) -> Metrics:
        """A fresh accumulator."""
