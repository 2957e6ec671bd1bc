"""The parts of the backbone's transformers, under the names that Keras gives them."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from shardrec.config.checked import chance
from shardrec.config.ledger import View
from shardrec.layers.initializers import parameter
from shardrec.layers.keras_attention import MultiHeadAttention, Projection
from shardrec.layers.naming import named
from shardrec.layers.normalization import LayerNorm
from shardrec.layers.transformer import (
    Transformer,
    TransformerLayer,
    WordEmbedding,
    WordTransformer,
)
from shardrec.models.backbone.site import Site
from shardrec.models.bert import read_activation, read_depth, read_heads, read_size

_EPSILON = 1e-6


def multi_head_attention(
    site: Site,
    widths: Sequence[int],
    head_shape: tuple[int, int, int],
    dropout: float,
    causal: bool = False,
    **initializers: Any,
) -> MultiHeadAttention:
    """`widths` are of the queries, keys, values and result.

    `head_shape` is the number of heads, and the width of a key and of a value in each.
    """
    (query, key, value, output), (heads, key_width, value_width) = widths, head_shape
    shapes = [
        ([query], [heads, key_width]),
        ([key], [heads, key_width]),
        ([value], [heads, value_width]),
        ([heads, value_width], [output]),
    ]
    projections = []
    for suffix, (in_shape, shape) in zip(("", "_1", "_2", "_3"), shapes, strict=True):
        site.check_size(*in_shape, *shape)
        projections.append(projection := Projection(in_shape, shape, **initializers))
        for kind, weight in projection.named_parameters():
            named(weight, kind + suffix)
    return MultiHeadAttention(projections, heads, dropout, causal)


def transformer_layer(site: Site, settings: View) -> TransformerLayer:
    width = read_size(settings, "hidden_size")
    heads = read_heads(settings, "num_attention_heads", width)
    attention = multi_head_attention(
        site,
        [width] * 4,
        (heads, width // heads, width // heads),
        chance(settings, "attention_probs_dropout_prob"),
    )
    inner = settings.intermediate_size or width
    # Keras's gelu is the exact one, unlike that of EasyRec's other layers.
    is_gelu = settings.hidden_act == "gelu"
    feed_forward = nn.Sequential(
        site.numbered(site.dense(width, inner), "dense", early=True),
        nn.GELU() if is_gelu else read_activation(settings, "hidden_act"),
        site.numbered(site.dense(inner, width), "dense", early=True),
    )
    norms = [
        site.numbered(LayerNorm(width, _EPSILON), "layer_normalization", early=True)
        for _ in range(2)
    ]
    dropout = chance(settings, "hidden_dropout_prob")
    named(attention, "multi_head_attn")
    return TransformerLayer(attention, nn.Identity(), feed_forward, norms, dropout)


def word_transformer(site: Site, settings: View, words: int) -> WordTransformer:
    site.check_size(words, width := read_size(settings, "hidden_size"))
    if not settings.use_position_embeddings:
        settings.dismiss("fixed waves always mark the positions", "use_position_embeddings")
    steps = read_size(settings, "max_position_embeddings")
    embedding = WordEmbedding(parameter(words, width, initializer="random_uniform"), steps)
    site.numbered(embedding, "embedding", early=True)
    depth = read_depth(settings, "num_hidden_layers") if settings.has("num_hidden_layers") else 1
    return WordTransformer(
        named(nn.Sequential(embedding), "pos_embedding"),
        chance(settings, "hidden_dropout_prob"),
        Transformer(named(transformer_layer(site, settings), f"layer_{i}") for i in range(depth)),
        steps,
        settings.output_all_token_embeddings,
    )
