"""Builders for BERT's parts under EasyRec's names, which CMBF, Uniter and the BST layer share."""

from dataclasses import dataclass

import torch
from torch import nn

from shardrec.config.checked import chance, number, whole_number
from shardrec.config.ledger import View
from shardrec.layers.attention import Attention
from shardrec.layers.dense import Dense
from shardrec.layers.naming import named, numbered
from shardrec.layers.normalization import LayerNorm
from shardrec.layers.transformer import CrossAttentionLayer, Transformer, TransformerLayer
from shardrec.models.dense import MAX_LAYERS, build_activation

MAX_WIDTH = 16_384
_DEVIATION = 0.02
_EPSILON = 1e-12


def read_size(config: View, field: str, most: int = MAX_WIDTH) -> int:
    return whole_number(config, field, most=most)


def read_depth(config: View, field: str) -> int:
    return whole_number(config, field, least=0, most=MAX_LAYERS)


def read_width(config: View, heads_field: str, size_field: str) -> int:
    """The width of some heads side by side."""
    heads = read_size(config, heads_field)
    return heads * read_size(config, size_field, most=MAX_WIDTH // heads)


def read_heads(config: View, field: str, width: int) -> int:
    if width % (heads := read_size(config, field)):
        cause = f"{heads} heads cannot share a width of {width} equally. Choose a divisor of it."
        raise config.error(cause, field)
    return heads


def read_activation(config: View, field: str) -> nn.Module:
    activation = build_activation(config, field, 1)
    if list(activation.parameters()):
        raise config.error("A transformer takes an activation with no weights.", field)
    return activation


def _truncated_normal(values: torch.Tensor, deviation: float) -> torch.Tensor:
    return nn.init.trunc_normal_(values, 0, deviation, -2 * deviation, 2 * deviation)


def embedding_rows(rows: int, width: int, name: str) -> nn.Parameter:
    """A small table, such as one of positions."""
    return named(nn.Parameter(_truncated_normal(torch.empty(rows, width), _DEVIATION)), name)


def embedding_norm(width: int) -> LayerNorm:
    return numbered(LayerNorm(width, _EPSILON), "/LayerNorm")


@dataclass(frozen=True)
class Bert:
    """The settings that all layers of an encoder have in common."""

    width: int
    heads: int
    inner_width: int
    activation: nn.Module
    hidden_dropout: float
    attention_dropout: float
    deviation: float = _DEVIATION

    @classmethod
    def from_config(cls, config: View) -> "Bert":
        """From a message with BERT's own field names."""
        width = read_size(config, "hidden_size")
        return cls(
            width,
            read_heads(config, "num_attention_heads", width),
            read_size(config, "intermediate_size", most=4 * MAX_WIDTH),
            read_activation(config, "hidden_act"),
            chance(config, "hidden_dropout_prob"),
            chance(config, "attention_probs_dropout_prob"),
            number(config, "initializer_range", above=0),
        )

    def encoder(self, depth: int, name: str) -> Transformer:
        def layer() -> TransformerLayer:
            return self._layer(self._dense(self.width, self.width, "attention/output/dense"))

        return Transformer(named(layer(), f"{name}_layer_{index}") for index in range(depth))

    def cross_layer(self, in_width: int, other_width: int, name: str) -> CrossAttentionLayer:
        cross = self._attention(in_width, other_width, "attention/cross")
        return named(CrossAttentionLayer(cross, self._layer(nn.Identity())), name)

    def _dense(self, in_width: int, width: int, name: str) -> Dense:
        dense = Dense(in_width, width, initializer="zeros")
        _truncated_normal(dense.kernel, self.deviation)
        return named(dense, name)

    def _attention(self, in_width: int, source_width: int, name: str) -> Attention:
        widths = {"query": in_width, "key": source_width, "value": source_width}
        projections = [self._dense(width, self.width, role) for role, width in widths.items()]
        return named(Attention(projections, self.heads, dropout=self.attention_dropout), name)

    def _layer(self, output: nn.Module) -> TransformerLayer:
        attention = self._attention(self.width, self.width, "attention/self")
        feed_forward = nn.Sequential(
            self._dense(self.width, self.inner_width, "intermediate/dense"),
            self.activation,
            self._dense(self.inner_width, self.width, "output/dense"),
        )
        norms = [
            named(LayerNorm(self.width, _EPSILON), f"{scope}/LayerNorm")
            for scope in ("attention/output", "output")
        ]
        return TransformerLayer(attention, output, feed_forward, norms, self.hidden_dropout)
