"""Causal self-attention over a user's items, to find the next (Kang and McAuley, 2018)."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from shardrec.config.checked import chance, dismiss, number, whole_number
from shardrec.config.ledger import View
from shardrec.embedding.tables import Lookup
from shardrec.heads.next_item import NextItemHead, Predictions
from shardrec.layers.attention import Attention
from shardrec.layers.causal import CausalEncoder, Packed
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.naming import named
from shardrec.layers.normalization import LayerNorm
from shardrec.layers.towers import Branch, Encoder, Vectors
from shardrec.layers.transformer import TokenEmbedding, Transformer, TransformerLayer
from shardrec.models.context import Context, Network
from shardrec.models.dense import MAX_LAYER_WEIGHTS
from shardrec.models.matching.sampling import MAX_SAMPLES
from shardrec.models.matching.towers import Tower

_DEVIATION, _EPSILON = 0.02, 1e-8


class SASRec(Network):
    """A batch's rows are items, and its `draws` say how they form sequences."""

    def __init__(self, settings: View, item: Tower, encoder: CausalEncoder, head: NextItemHead):
        super().__init__([item], encoder, head)
        self.towers, self.end = {"item": item}, Vectors(settings.has("temperature"))
        self.max_steps: int = settings.max_seq_len
        self.negatives = whole_number(settings, "num_sample", most=MAX_SAMPLES)
        self.exponent = number(settings, "popularity_exponent", least=0, most=4)

    def encode(self, items: Tensor, packing: Mapping[str, np.ndarray]) -> Tensor:
        """What the wanted steps expect next. `packing` has the fields of `Packed`."""
        packed = Packed(*(torch.as_tensor(packing[n], device=items.device) for n in Packed._fields))
        return self.end(self.body(items, packed)).vectors

    def forward(self, lookup: Lookup) -> Predictions:
        items, draws = self.towers["item"](lookup).vectors, lookup.batch.draws
        return Predictions(items, self.encode(items, draws) if draws else None)


def _dense(in_width: int, width: int, name: str) -> Dense:
    dense = named(Dense(in_width, width), name)
    nn.init.normal_(dense.kernel, std=_DEVIATION)
    return dense


def _layer(width: int, heads: int, inner: int, dropout: float) -> TransformerLayer:
    return TransformerLayer(
        Attention([_dense(width, width, name) for name in ("query", "key", "value")], heads),
        _dense(width, width, "output"),
        nn.Sequential(_dense(width, inner, "expand"), nn.ReLU(), _dense(inner, width, "reduce")),
        [named(LayerNorm(width, _EPSILON), name) for name in ("attention_norm", "output_norm")],
        dropout,
    )


def _encoder(settings: View, width: int) -> CausalEncoder:
    heads = whole_number(settings, "num_heads")
    if width % heads:
        cause = f"The items' vectors are {width} wide, and cannot be cut into {heads} heads."
        raise settings.error(f"{cause} Change this, or the embedding_dim.", "num_heads")
    dropout = chance(settings, "dropout_ratio")
    widest = MAX_LAYER_WEIGHTS // width
    inner = whole_number(settings, "feed_forward_size", least=0, most=widest) or 2 * width
    steps = whole_number(settings, "max_seq_len", most=4096)
    positions = named(nn.Parameter(torch.randn(steps, width) * _DEVIATION), "positions")
    norm = named(LayerNorm(width, _EPSILON), "input_norm")
    layers = [
        named(_layer(width, heads, inner, dropout), f"layer_{index}")
        for index in range(whole_number(settings, "num_layers", most=64))
    ]
    embedding = TokenEmbedding(nn.Identity(), norm, dropout, positions)
    return named(CausalEncoder(embedding, Transformer(layers)), "sasrec")


def build(context: Context) -> SASRec:
    root, settings, data = context.root, context.settings, context.root.data_config
    if not root.raw.HasField("retrieval"):
        raise root.error(
            "SASRec builds histories from the training rows. Name their columns:\n"
            'retrieval { user_field: "…" item_field: "…" time_field: "…" }',
            "retrieval",
        )
    for field in ("sample_weight", data.raw.WhichOneof("sampler"), "history"):
        if field and data.has(field):
            raise data.error("SASRec makes its own batches and negatives. Remove this.", field)
    dismiss(data, "Every row is a positive.", "label_fields", "label_dim", "label_sep")
    root.eval_config.dismiss("SASRec reports the metrics of retrieval.k.", "metrics_set")
    reader, unit = context.groups.read("item"), settings.has("temperature")
    if reader.width**2 > MAX_LAYER_WEIGHTS:
        raise context.groups.config("item").error("It is too wide. Lower its embedding_dim.")
    item = Tower([reader], Encoder([Branch()], MLP(reader.width, []), unit), reader.width)
    head = NextItemHead(number(settings, "temperature", above=0) if unit else 1.0)
    return SASRec(settings, item, _encoder(settings, reader.width), head)
