"""Modules that take a model's inputs out of a lookup, pooling sequences on the way."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shardrec.embedding.deferred import Deferred
from shardrec.embedding.tables import Lookup
from shardrec.layers.deferred_group import DeferredGroup
from shardrec.layers.extras import REGULARIZATION, add_loss
from shardrec.layers.group import Group, History, Steps


class Values(nn.Module):
    """One output, or the columns start:stop of it."""

    def __init__(self, output: int, columns: slice | None = None) -> None:
        super().__init__()
        self.output, self.columns = output, columns

    def forward(self, lookup: Lookup) -> Tensor:
        values = lookup.values(self.output)
        return values if self.columns is None else values[:, self.columns]


class StepsReader(nn.Module):
    def __init__(self, output: int, width: int) -> None:
        super().__init__()
        self.output, self.width = output, width

    def forward(self, lookup: Lookup) -> Steps:
        lengths = lookup.lengths[self.output]
        assert lengths is not None
        return Steps(lookup.values(self.output), lengths)


class HistoryReader(nn.Module):
    def __init__(
        self,
        keys: Sequence[Values],
        key_width: int,
        steps: StepsReader,
        auxiliary: Sequence[StepsReader],
    ) -> None:
        super().__init__()
        self.keys, self.key_width, self.steps = nn.ModuleList(keys), key_width, steps
        self.auxiliary = nn.ModuleList(auxiliary)
        self.auxiliary_width = sum(reader.width for reader in auxiliary)

    def forward(self, lookup: Lookup) -> History:
        steps = self.steps(lookup)
        auxiliary = [read(lookup).resized(steps.values.shape[1]).values for read in self.auxiliary]
        # An item's feature goes on with sampled negatives. A history attends to its row's own.
        keys = [read(lookup)[: steps.lengths.shape[0]] for read in self.keys]
        return History(_joined(keys), steps, auxiliary)


class Pooled(nn.Module):
    """A sequence or a history, pooled into a vector that may be penalised like an embedding."""

    def __init__(
        self, reader: nn.Module, pooling: nn.Module, width: int, penalty: float = 0.0
    ) -> None:
        super().__init__()
        self.reader, self.pooling, self.width, self.penalty = reader, pooling, width, penalty

    def forward(self, lookup: Lookup) -> Tensor:
        pooled = self.pooling(self.reader(lookup))
        if self.training and self.penalty:
            add_loss(REGULARIZATION, self.penalty / 2 * pooled.square().sum())
        return pooled


class GroupReader(nn.Module):
    """A feature group: its own `parts`, which `dropout` acts on, and then the `attended` ones."""

    def __init__(
        self,
        parts: Sequence[nn.Module],
        attended: Sequence[nn.Module],
        widths: dict[str, int],
        listed: Sequence[str],
        dropout: nn.Module | None = None,
    ) -> None:
        """`widths` is by feature as joined, and `listed` has the same names as listed."""
        super().__init__()
        self.parts, self.attended, self.dropout = (
            nn.ModuleList(parts),
            nn.ModuleList(attended),
            dropout,
        )
        is_one_output = len(parts) == 1 and not attended and dropout is None
        self._output = parts[0].output if is_one_output and isinstance(parts[0], Values) else None
        self.names = list(listed)
        self.widths = [widths[name] for name in listed]
        self.width = sum(self.widths)
        self.joined, self._joined_widths = widths, list(widths.values())
        places = {name: place for place, name in enumerate(widths)}
        self._listing = None if self.names == list(widths) else [places[name] for name in listed]

    def forward(self, lookup: Lookup) -> Group:
        if self._output is not None and isinstance(
            output := lookup.outputs[self._output], Deferred
        ):
            return DeferredGroup(output, self._joined_widths, self._listing)
        parts = [part(lookup) for part in self.parts]
        if self.dropout is not None:
            parts = [self.dropout(_joined(parts))]
        parts += [part(lookup) for part in self.attended]
        return Group(_joined(parts), self._joined_widths, self._listing)


class SequencesReader(nn.Module):
    """A group whose sequences are not pooled: those, and its other features if it has any."""

    def __init__(self, sequences: dict[str, StepsReader], plain: GroupReader | None) -> None:
        super().__init__()
        self.names = list(sequences)
        self.widths = [reader.width for reader in sequences.values()]
        self.sequences, self.plain = nn.ModuleList(sequences.values()), plain

    def forward(self, lookup: Lookup) -> tuple[list[Steps], Group | None]:
        plain = None if self.plain is None else self.plain(lookup)
        return [read(lookup) for read in self.sequences], plain


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
