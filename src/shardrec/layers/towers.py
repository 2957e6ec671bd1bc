"""The layers that turn one side of a match, the user or the item, into vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from shardrec.kernels.unit_rows import LEAST_SQUARE
from shardrec.layers.dense import MLP
from shardrec.layers.fused import FusedUnitLength, can_fuse
from shardrec.layers.group import Group


class Encoded(NamedTuple):
    """What a tower gives."""

    vectors: Tensor
    """float32 [rows, width], or [rows, interests, width]. Their dot products rank the items."""
    inner: Tensor | None = None
    """What its head needs from inside it: DSSM's input, DAT's augment or MIND's capsules."""
    counts: Tensor | None = None
    """int64 [rows]: how many interests are live. The rest are zeros."""


def unit_length(x: Tensor) -> Tensor:
    if x.requires_grad and x.ndim == 2 and can_fuse(x):
        return FusedUnitLength.apply(x)
    return x * x.square().sum(-1, keepdim=True).clamp(min=LEAST_SQUARE).rsqrt()


class Vectors(nn.Module):
    """The end of a tower. With `unit`, dot products of its vectors are cosines."""

    def __init__(self, unit: bool) -> None:
        super().__init__()
        self.unit = unit

    def forward(self, x: Tensor, inner: Tensor | None = None) -> Encoded:
        return Encoded(unit_length(x.float()) if self.unit else x.float(), inner)


class Branch(nn.Sequential):
    """A group, joined, through some layers."""

    def forward(self, group: Group) -> Tensor:
        return super().forward(group if len(self) and isinstance(self[0], MLP) else group.joined)


class Encoder(nn.Module):
    """A branch for each input, and a DNN over them all. `inner` is the last branch's result."""

    def __init__(self, branches: Sequence[nn.Module], dnn: MLP, unit: bool) -> None:
        super().__init__()
        self.branches, self.dnn, self.end = nn.ModuleList(branches), dnn, Vectors(unit)

    def forward(self, *inputs: object) -> Encoded:
        parts = [branch(own) for branch, own in zip(self.branches, inputs, strict=True)]
        if len(parts) > 1:
            return self.end(self.dnn(torch.cat(parts, 1)), parts[-1])
        is_whole = isinstance(inputs[0], Group) and parts[0] is inputs[0].joined
        return self.end(self.dnn(inputs[0] if is_whole else parts[0]), parts[0])
