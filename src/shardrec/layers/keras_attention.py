"""Keras's two attention layers, whose weights have its shapes and whose scores can be read."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.layers.attention import join_heads, split_heads
from shardrec.layers.initializers import parameter

# Keras adds this. It swamps any score, so a query that may see no key weighs them all evenly.
_HIDDEN_SCORE = -1e9


def _weights(scores: Tensor, visible: Tensor | None, causal: bool) -> Tensor:
    if causal:
        earlier = scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril()
        visible = earlier if visible is None else visible & earlier
    return (scores if visible is None else scores + ~visible * _HIDDEN_SCORE).softmax(-1)


class PlainAttention(nn.Module):
    """Attention with no projections: by dot products (Luong) or by sums (Bahdanau).

    `scale` multiplies the dot products, or the sums before their tanh.
    """

    def __init__(
        self,
        scale: nn.Parameter | float,
        additive: bool,
        causal: bool,
        dropout: float,
        with_scores: bool,
    ) -> None:
        super().__init__()
        self.scale, self.causal, self.with_scores = scale, causal, with_scores
        self.concat_score_weight = nn.Parameter(torch.ones(())) if additive else None
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, query: Tensor, value: Tensor, key: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        key = value if key is None else key
        if self.concat_score_weight is not None:
            sums = query.unsqueeze(-2) + key.unsqueeze(-3)
            scores = self.concat_score_weight * (self.scale * sums).tanh().sum(-1)
        elif self.with_scores:
            scores = (self.scale * query) @ key.mT
        else:
            return functional.scaled_dot_product_attention(
                self.scale * query.unsqueeze(1),
                key.unsqueeze(1),
                value.unsqueeze(1),
                dropout_p=self.dropout.p * self.training,
                is_causal=self.causal,
                scale=1.0,
            ).squeeze(1)
        weights = self.dropout(_weights(scores, None, self.causal))
        return (weights @ value, weights) if self.with_scores else weights @ value


class Projection(nn.Module):
    """A linear layer whose weights keep the heads on an axis of their own."""

    def __init__(
        self,
        in_shape: Sequence[int],
        shape: Sequence[int],
        initializer: str = "glorot_uniform",
        bias_initializer: str | None = "zeros",
    ) -> None:
        super().__init__()
        self.width = math.prod(shape)
        self.kernel = parameter(*in_shape, *shape, initializer=initializer)
        self.bias = parameter(*shape, initializer=bias_initializer) if bias_initializer else None

    def forward(self, x: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.flatten()
        return functional.linear(x, self.kernel.view(-1, self.width).T, bias)


class MultiHeadAttention(nn.Module):
    """Projects queries, keys and values [batch, steps, width], attends, and projects the result."""

    def __init__(
        self, projections: Sequence[Projection], heads: int, dropout: float, causal: bool = False
    ) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = projections
        self.heads, self.dropout, self.causal = heads, nn.Dropout(dropout), causal

    def _split(self, query: Tensor, value: Tensor, key: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return (
            split_heads(self.query(query), self.heads),
            split_heads(self.key(key), self.heads),
            split_heads(self.value(value), self.heads),
        )

    def scored(
        self, query: Tensor, value: Tensor, key: Tensor, visible: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The result, and its weights [batch, heads, queries, keys] before dropout."""
        query, key, value = self._split(query, value, key)
        weights = _weights(query / math.sqrt(key.shape[-1]) @ key.mT, visible, self.causal)
        return self.output(join_heads(self.dropout(weights) @ value)), weights

    def mixed(self, query: Tensor, value: Tensor, key: Tensor) -> Tensor:
        mixed = functional.scaled_dot_product_attention(
            *self._split(query, value, key),
            dropout_p=self.dropout.p * self.training,
            is_causal=self.causal,
        )
        return self.output(join_heads(mixed))

    def forward(self, x: Tensor, source: Tensor, mask: Tensor | None = None) -> Tensor:
        """Self-attention for `x`, the first steps of `source`. Padding is masked on both sides."""
        if mask is None:
            return self.mixed(x, source, source)
        # The fused kernel gives other gradients for a padded query, which may see no key.
        visible = mask[:, None, : x.shape[1], None] & mask[:, None, None, :]
        return self.scored(x, source, source, visible)[0]


class AttentionOverAxes(nn.Module):
    """Takes the cells along `axes` as the steps. Any other axis but the last counts as rows."""

    def __init__(
        self, attention: MultiHeadAttention, axes: Sequence[int], with_scores: bool
    ) -> None:
        super().__init__()
        self.attention, self.axes, self.with_scores = attention, tuple(axes), with_scores

    def forward(
        self, query: Tensor, value: Tensor, key: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        last = tuple(range(-len(self.axes) - 1, -1))
        moved = [x.movedim(self.axes, last) for x in (query, value, value if key is None else key)]
        query, value, key = (x.flatten(last[0], -2).flatten(0, -3) for x in moved)

        def restored(result: Tensor) -> Tensor:
            return result.reshape(*moved[0].shape[:-1], result.shape[-1]).movedim(last, self.axes)

        if not self.with_scores:
            return restored(self.attention.mixed(query, value, key))
        result, weights = self.attention.scored(query, value, key)
        queries, keys = (x.shape[last[0] : -1] for x in moved[:2])
        rows, heads = moved[0].shape[: last[0]], self.attention.heads
        return restored(result), weights.reshape(*rows, heads, *queries, *keys)
