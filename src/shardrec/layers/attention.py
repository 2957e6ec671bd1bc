"""Attention between the steps of sequences (Vaswani et al., 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.layers.dense import Dense

# BERT's. Unlike -inf, it leaves finite weights where every key is padding.
_PADDING_SCORE = -10_000.0


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Map [batch, steps, heads * width] to [batch, heads, steps, width]."""
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def _attend(
    projected: Sequence[Tensor],
    heads: int,
    mask: Tensor | None = None,
    scale: float | None = None,
    dropout: float = 0.0,
) -> Tensor:
    """Mix values by softmax(scale * query . key), where `scale` defaults to 1 / sqrt(head width).

    `projected` is the queries, keys and values, each [batch, steps, heads * head width].
    `mask` is bool [batch, key steps] or [batch, query steps, key steps], true at the keys to see.
    """
    query, key, value = (split_heads(x, heads) for x in projected)
    bias = None
    if mask is not None:
        hidden = ~(mask[:, None, None] if mask.dim() == 2 else mask[:, None])
        bias = hidden.to(query.dtype) * _PADDING_SCORE
    return join_heads(
        functional.scaled_dot_product_attention(query, key, value, bias, dropout, scale=scale)
    )


class Attention(nn.Module):
    """Each step of `x` gathers from the steps of `source`. The heads come out side by side."""

    def __init__(
        self,
        projections: Sequence[nn.Module],
        heads: int,
        scale: float | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.query, self.key, self.value = projections
        self.heads, self.scale, self.dropout = heads, scale, dropout

    def forward(self, x: Tensor, source: Tensor, mask: Tensor | None = None) -> Tensor:
        projected = self.query(x), self.key(source), self.value(source)
        return _attend(projected, self.heads, mask, self.scale, self.dropout * self.training)


class SlicedAttention(nn.Module):
    """Unscaled attention whose heads each see only their own slice of the width.

    Each argument has one square layer per head. The last head may be narrower than the others.
    """

    def __init__(
        self, queries: Sequence[Dense], keys: Sequence[Dense], values: Sequence[Dense]
    ) -> None:
        super().__init__()
        self.queries, self.keys, self.values = map(nn.ModuleList, (queries, keys, values))
        self.shortfall = queries[0].width - queries[-1].width

    def _project(self, x: Tensor, layers: nn.ModuleList) -> Tensor:
        # One product serves all heads, and columns of zeros make up a narrow last one.
        kernel = torch.block_diag(*(layer.kernel for layer in layers))
        bias = torch.cat([layer.get_parameter("bias") for layer in layers])
        padding = (0, self.shortfall)
        return functional.linear(
            x, functional.pad(kernel, padding).T, functional.pad(bias, padding)
        )

    def forward(self, x: Tensor, source: Tensor, mask: Tensor | None = None) -> Tensor:
        pairs = (x, self.queries), (source, self.keys), (source, self.values)
        mixed = _attend([self._project(*pair) for pair in pairs], len(self.keys), mask, scale=1.0)
        return mixed[..., : x.shape[-1]]
