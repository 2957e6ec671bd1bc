"""The tensors that a model gets for its feature groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from shardrec.layers.interactions import factorization_machine
from shardrec.layers.stack import product


@dataclass
class Group:
    """Features side by side. EasyRec joins them in one order and lists them in another."""

    joined: Tensor
    """[batch, width]."""
    widths: Sequence[int]
    """Of the features, as joined."""
    listing: Sequence[int] | None = None
    """Where each listed feature is among the joined ones, if the orders differ."""

    def __matmul__(self, kernel: Tensor) -> Tensor:
        return product(self.joined, kernel)

    def total(self, width: int) -> Tensor:
        """[batch, width]: the sum of each run of that many numbers."""
        return self.joined.unflatten(1, (-1, width)).sum(1)

    def pairs(self) -> Tensor:
        """The factorization machine's sum, for features of one width."""
        return factorization_machine(self.stacked(ordered=False))

    def features(self) -> list[Tensor]:
        """[batch, its width] for each feature, as listed."""
        parts = self.joined.split(list(self.widths), dim=-1)
        return [parts[index] for index in self.listing or range(len(parts))]

    def listed(self) -> Tensor:
        """[batch, width], joined as listed."""
        return torch.cat(self.features(), dim=-1) if self.listing else self.joined

    def as_listed(self) -> "Group | Tensor":
        """`listed`, but still a group where the two orders agree."""
        return self.listed() if self.listing else self

    def stacked(self, *, ordered: bool = True) -> Tensor:
        """[batch, features, width] for features of one width; as listed if `ordered`."""
        return (self.listed() if ordered else self.joined).unflatten(-1, (len(self.widths), -1))


@dataclass
class Unformed:
    """An input that is never formed, since a linear layer needs only its product with a kernel."""

    times: Callable[[Tensor], Tensor]

    def __matmul__(self, kernel: Tensor) -> Tensor:
        return self.times(kernel)


Operand = Tensor | Group | Unformed
"""What a linear layer takes."""


def formed(x: Tensor | Group) -> Tensor:
    return x.joined if isinstance(x, Group) else x


def side_by_side(parts: Sequence[Tensor | Group], training: bool) -> Tensor | Unformed:
    """The parts, joined. In training each meets its own rows of a kernel, and a group stays one."""
    if not training:
        return torch.cat([formed(part) for part in parts], dim=1)

    def times(kernel: Tensor) -> Tensor:
        widths = [sum(part.widths) if isinstance(part, Group) else part.shape[1] for part in parts]
        kernels = kernel.split(widths)
        pairs = sorted(zip(parts, kernels, strict=True), key=lambda own: isinstance(own[0], Tensor))
        total = pairs[0][0] @ pairs[0][1]
        for part, own in pairs[1:]:
            total = total + part @ own if isinstance(part, Group) else product(part, own, total)
        return total

    return Unformed(times)


class Steps(NamedTuple):
    """A sequence, padded on the right with zeros."""

    values: Tensor
    """[batch, steps, width]."""
    lengths: Tensor
    """int64 [batch]."""

    def mask(self) -> Tensor:
        """bool [batch, steps]: true at the real steps."""
        return (
            torch.arange(self.values.shape[1], device=self.lengths.device) < self.lengths[:, None]
        )

    def resized(self, steps: int) -> "Steps":
        """Cut or padded on the right to that many steps."""
        missing = steps - self.values.shape[1]
        values = self.values
        if torch.compiler.is_exporting() or missing:  # A trace must hold for other lengths too.
            values = torch.nn.functional.pad(values, (0, 0, 0, missing))
        return Steps(values, self.lengths.clamp(max=steps))


class History(NamedTuple):
    """A key and the sequence that it attends to."""

    key: Tensor
    """[batch, key width]."""
    steps: Steps
    auxiliary: Sequence[Tensor] = ()
    """Further sequences [batch, steps, width], pooled by the same weights."""
