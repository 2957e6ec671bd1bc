"""Layers that scale their input by weights computed from it, or from another input."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from shardrec.layers.dense import Dense


class GroupedSqueezeExcitation(nn.Module):
    """FiBiNet++'s SENet (Zhang et al., 2022), on fields that lie side by side.

    Each field is cut into `groups`. Their maxima and means give a weight for every column.
    """

    group_of: Tensor
    sizes: Tensor

    def __init__(
        self, widths: Sequence[int], groups: int, excite: nn.Module, skip: bool, norm: nn.Module
    ) -> None:
        super().__init__()
        self.shape, self.is_even = (len(widths), groups), len(set(widths)) == 1
        self.excite, self.skip, self.norm = excite, skip, norm
        sizes = torch.tensor(widths).repeat_interleave(groups) // groups
        self.register_buffer("sizes", sizes, persistent=False)
        self.register_buffer("group_of", torch.repeat_interleave(sizes), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.is_even:
            groups = x.unflatten(1, (len(self.sizes), -1))
            maxima, means = groups.amax(-1), groups.mean(-1)
        else:
            lowest = x.new_full((x.shape[0], len(self.sizes)), -torch.inf)
            maxima = lowest.scatter_reduce(1, self.group_of.expand_as(x), x, "amax")
            means = torch.zeros_like(lowest).index_add(1, self.group_of, x) / self.sizes
        squeezed = torch.cat([part.unflatten(1, self.shape) for part in (maxima, means)], dim=-1)
        weights = self.excite(squeezed.flatten(1))
        return self.norm(torch.addcmul(x, x, weights) if self.skip else x * weights)


class MaskBlock(nn.Module):
    """output(norm(x) * mask(guide)), as in MaskNet (Wang et al., 2021)."""

    def __init__(self, norm: nn.Module, mask: nn.Module, output: nn.Module) -> None:
        super().__init__()
        self.norm, self.mask, self.output = norm, mask, output

    def forward(self, x: Tensor, guide: Tensor | None = None) -> Tensor:
        return self.output(self.norm(x) * self.mask(x if guide is None else guide))


class MaskBlocks(nn.Module):
    """Blocks side by side, or each on the result of the one before. The input guides them all."""

    def __init__(self, blocks: Iterable[MaskBlock], parallel: bool) -> None:
        super().__init__()
        self.blocks, self.parallel = nn.ModuleList(blocks), parallel

    def forward(self, guide: Tensor) -> Tensor:
        if self.parallel:
            return torch.cat([block(guide) for block in self.blocks], dim=1)
        x = guide
        for block in self.blocks:
            x = block(x, guide)
        return x


class Highway(nn.Module):
    """One layer that blends x with transform(x) by a sigmoid gate (Srivastava et al., 2015)."""

    def __init__(self, gate: Dense, transform: nn.Module) -> None:
        super().__init__()
        self.gate, self.transform = gate, transform

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(x, self.gate(x).sigmoid(), self.transform(x) - x)


class PersonalGates(nn.Module):
    """PPNet (Chang et al., 2023): each stage's result is scaled by 2 * sigmoid of its gate.

    There may be one stage more than gates. With `sees_input`, the gates read x too, as a constant.
    """

    def __init__(
        self, stages: Iterable[nn.Module], gates: Iterable[nn.Module], sees_input: bool
    ) -> None:
        super().__init__()
        self.stages, self.gates = nn.ModuleList(stages), nn.ModuleList(gates)
        self.sees_input = sees_input

    def forward(self, x: Tensor, prior: Tensor) -> Tensor:
        if self.sees_input:
            prior = torch.cat([x.detach(), prior], dim=-1)
        for stage, gate in zip(self.stages, self.gates, strict=False):
            x = stage(x) * (2 * gate(prior).sigmoid())
        return self.stages[-1](x) if len(self.stages) > len(self.gates) else x


class InformationTransfer(nn.Module):
    """AITM (Xi et al., 2021): the first tower attends to itself and to the towers after it.

    Each tower has a query, a key and a value layer. Only the first query reaches the result.
    """

    def __init__(
        self,
        queries: Iterable[Dense],
        keys: Iterable[Dense],
        values: Iterable[Dense],
        transfer: nn.Module,
        detach: bool,
    ) -> None:
        super().__init__()
        self.queries, self.keys, self.values = map(nn.ModuleList, (queries, keys, values))
        self.transfer, self.detach = transfer, detach

    def forward(self, own: Tensor, *others: Tensor) -> Tensor:
        towers = [own, *(self.transfer(x.detach() if self.detach else x) for x in others)]
        keys, values = (
            torch.stack([layer(x) for layer, x in zip(layers, towers, strict=True)], dim=1)
            for layers in (self.keys, self.values)
        )
        scores = (keys * self.queries[0](own).unsqueeze(1)).sum(-1, keepdim=True)
        return ((scores * keys.shape[-1] ** -0.5).softmax(1) * values).sum(1)
