"""Interactions between fields that have weights of their own."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shardrec.layers.dense import Dense
from shardrec.layers.initializers import parameter
from shardrec.layers.naming import named


def lower_dots(fields: Tensor, with_self: bool, square: bool) -> Tensor:
    """The lower triangle of the fields' dot products, row by row. `square` keeps zeros above it."""
    count, diagonal, dots = fields.shape[1], 0 if with_self else -1, fields @ fields.mT
    if square:
        return dots.tril(diagonal).flatten(1)
    rows, columns = torch.tril_indices(count, count, diagonal, device=fields.device)
    return dots.flatten(1).index_select(1, rows * count + columns)


class Cross(nn.Module):
    """x0 * (transform(x) + diagonal * x) + x: one layer of DCN-V2 (Wang et al., 2021)."""

    def __init__(self, transform: nn.Module, diagonal: float) -> None:
        super().__init__()
        self.transform, self.diagonal = transform, diagonal

    def forward(self, x0: Tensor, x: Tensor | None = None) -> Tensor:
        x = x0 if x is None else x
        crossed = self.transform(x)
        return torch.addcmul(
            x, x0, crossed.add(x, alpha=self.diagonal) if self.diagonal else crossed
        )


class CompressedInteraction(nn.Module):
    """xDeepFM's CIN (Lian et al., 2018): [batch, fields, width] to [batch, sum of sizes]."""

    def __init__(self, fields: int, sizes: Sequence[int], scope: str) -> None:
        super().__init__()
        self.kernels, self.biases = nn.ParameterList(), nn.ParameterList()
        for index, (before, size) in enumerate(zip([fields, *sizes], sizes, strict=False)):
            kernel = parameter(size, before, fields, initializer="he_normal")
            self.kernels.append(named(kernel, f"{scope}/cin_kernel_{index}"))
            self.biases.append(named(nn.Parameter(torch.zeros(size)), f"{scope}/cin_bias_{index}"))

    def forward(self, fields: Tensor) -> Tensor:
        x = first = fields.mT.contiguous()
        pooled = []
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            pairs = (x.unsqueeze(-1) * first.unsqueeze(-2)).flatten(-2)
            x = nn.functional.linear(pairs, kernel.flatten(1), bias).relu()
            pooled.append(x.sum(1))
        return torch.cat(pooled, dim=-1)


class Bilinear(nn.Module):
    """FiBiNet's (e_i W + b) times e_j for each i < j, then `output` (Huang et al., 2019).

    The maps W serve all fields, one field each, or one pair each. `summed` takes dot products.
    """

    firsts: Tensor
    seconds: Tensor

    def __init__(
        self, fields: int, maps: nn.Module, per_pair: bool, summed: bool, output: Dense
    ) -> None:
        super().__init__()
        self.maps, self.per_pair, self.summed, self.output = maps, per_pair, summed, output
        firsts, seconds = torch.triu_indices(fields, fields, 1)
        self.register_buffer("firsts", firsts, persistent=False)
        self.register_buffer("seconds", seconds, persistent=False)

    def forward(self, fields: Tensor) -> Tensor:
        if self.per_pair:
            mapped = self.maps(fields.index_select(1, self.firsts))
        elif self.summed:
            dots = (self.maps(fields[:, :-1]) @ fields.mT).flatten(1)
            return self.output(dots.index_select(1, self.firsts * fields.shape[1] + self.seconds))
        else:
            mapped = self.maps(fields[:, :-1]).index_select(1, self.firsts)
        products = mapped * fields.index_select(1, self.seconds)
        return self.output(products.sum(-1) if self.summed else products.flatten(1))


def _fieldwise(x: Tensor, kernels: Tensor, biases: Tensor) -> Tensor:
    """Map [batch, fields, in] by kernels [fields, in, out] and biases [fields, out]."""
    return torch.baddbmm(biases.unsqueeze(1), x.transpose(0, 1), kernels).transpose(0, 1)


class FieldwiseDense(nn.Module):
    """A square linear layer for each field, stored as one weight."""

    def __init__(self, fields: int, width: int, first_kernels: Tensor) -> None:
        super().__init__()
        self.weights = nn.Parameter(first_kernels.detach().reshape(1, fields, width, width))
        self.bias = nn.Parameter(torch.zeros(1, fields, width))

    def forward(self, x: Tensor) -> Tensor:
        return _fieldwise(x, self.weights.squeeze(0), self.bias.squeeze(0))


class StackedDense(nn.ModuleList):
    """A linear layer for each field, stored one by one and applied in one product."""

    def forward(self, x: Tensor) -> Tensor:
        weights: list[Tensor] = list(self.parameters())
        return _fieldwise(x, torch.stack(weights[::2]), torch.stack(weights[1::2]))
