"""Products between features."""

import torch
from torch import Tensor, nn

from shardrec.layers.fused import FusedPairwiseDots, FusedPairwiseSum, can_fuse, in_whole_lanes
from shardrec.layers.initializers import parameter
from shardrec.layers.naming import named


def factorization_machine(fields: Tensor) -> Tensor:
    """Map [batch, fields, width] to the sum over pairs of their products, [batch, width]."""
    if can_fuse(fields):
        return FusedPairwiseSum.apply(fields)
    # Squaring the sum yields every pair twice plus the self-products: no loop over pairs.
    return 0.5 * (fields.sum(1).square() - fields.square().sum(1))


def pairwise_dots(first: Tensor, others: Tensor, with_self: bool = False) -> Tensor:
    """The upper triangle, row by row, of the dot products between some fields.

    They are `first`, [batch, width], and `others`, [batch, fields - 1, width].
    """
    if first.requires_grad and can_fuse(others):  # Scoring need not wait for it to compile.
        return FusedPairwiseDots.apply(*map(in_whole_lanes, (first.float(), others)), with_self)
    fields = torch.cat([first.unsqueeze(1), others], dim=1)
    count = fields.shape[1]
    rows, columns = torch.triu_indices(count, count, 0 if with_self else 1, device=fields.device)
    return (fields @ fields.mT).flatten(1).index_select(1, rows * count + columns)


class CrossNetwork(nn.Module):
    """x <- x0 * (x . w) + b + x, once per layer (Wang et al., 2017)."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.weights, self.biases = (
            nn.ParameterList(
                named(parameter(width), f"cross_layer_{i}_{kind}") for i in range(layers)
            )
            for kind in "wb"
        )

    def forward(self, x0: Tensor) -> Tensor:
        x = x0
        for weight, bias in zip(self.weights, self.biases, strict=True):
            x = torch.addcmul(x + bias, x0, x @ weight.unsqueeze(1))
        return x
