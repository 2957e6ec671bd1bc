"""AutoInt: self-attention among a row's features (Song et al., 2019)."""

import math
from collections.abc import Sequence

from torch import Tensor, nn

from shardrec.layers.attention import Attention
from shardrec.layers.dense import Dense
from shardrec.layers.extras import penalised
from shardrec.layers.group import Group
from shardrec.layers.naming import named
from shardrec.models.bert import read_depth, read_width
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head
from shardrec.models.readers import GroupReader


class InteractingLayer(nn.Module):
    def __init__(self, in_width: int, width: int, heads: int) -> None:
        super().__init__()
        *projections, self.residual = (
            named(Dense(in_width, width, bias=False), name)
            for name in ("query/dnn", "key/dnn", "value/dnn", "dnn")
        )
        # EasyRec multiplies by this root, where a transformer divides by it.
        self.attention = Attention(projections, heads, scale=math.sqrt(width // heads))

    def forward(self, fields: Tensor) -> Tensor:
        return (self.attention(fields, fields) + self.residual(fields)).relu()


class AutoInt(nn.Module):
    def __init__(self, fields: int, layers: Sequence[InteractingLayer], output: Dense) -> None:
        super().__init__()
        self.fields, self.layers, self.output = fields, nn.Sequential(*layers), output

    def forward(self, features: Group) -> Tensor:
        return self.output(self.layers(features.joined.unflatten(1, (self.fields, -1))).flatten(1))


def _field_width(context: Context, features: GroupReader) -> int:
    """What `sequence_features` gives is cut into fields as wide as the other features."""
    own = features.widths[: len(features.widths) - len(features.attended)]
    if len(set(own)) == 1 and features.width % own[0] == 0:
        return own[0]
    return context.groups.require_one_width("all", features, "AutoInt attends among these features")


def build(context: Context) -> Network:
    settings, head = context.settings, ranking_head(context.root)
    features = context.groups.read("all")
    width = _field_width(context, features)
    fields, layers = features.width // width, []
    inner_width = read_width(settings, "multi_head_num", "multi_head_size")
    for index in range(read_depth(settings, "interacting_layer_num")):
        layer = penalised(InteractingLayer(width, inner_width, settings.multi_head_num), context.l2)
        layers.append(named(layer, f"multi_head_self_attention_layer_{index}"))
        width = inner_width
    output = context.dense(fields * width, head.width, "output", penalty=False)
    return Network([features], AutoInt(fields, layers, output), head)
