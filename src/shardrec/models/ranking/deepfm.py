"""DeepFM (Guo et al., 2017)."""

import torch
from torch import Tensor, nn

from shardrec.config.checked import whole_number
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.group import Group
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head
from shardrec.models.placement import MAX_EMBEDDING_DIM


class Summed(nn.Module):
    """Without a final DNN, the three terms are added up."""

    def __init__(self, pair_logits: Dense | None, deep_logits: Dense) -> None:
        super().__init__()
        self.pair_logits, self.deep_logits = pair_logits, deep_logits

    def forward(self, wide: Tensor, pairs: Tensor, deep: Tensor) -> Tensor:
        pairs = pairs.sum(1, keepdim=True) if self.pair_logits is None else self.pair_logits(pairs)
        return wide + pairs + self.deep_logits(deep)


class Joined(nn.Module):
    def __init__(self, top: nn.Module) -> None:
        super().__init__()
        self.top = top

    def forward(self, *terms: Tensor) -> Tensor:
        return self.top(torch.cat(terms, dim=1))


class DeepFM(nn.Module):
    """First-order, pairwise and deep terms, which `top` turns into logits."""

    def __init__(self, wide_terms: int, deep: MLP, top: nn.Module) -> None:
        super().__init__()
        self.wide_terms, self.deep, self.top = wide_terms, deep, top

    def forward(self, wide: Group, deep: Group, fields: Group | None = None) -> Tensor:
        return self.top(wide.total(self.wide_terms), (fields or deep).pairs(), self.deep(deep))


def build(context: Context) -> Network:
    settings, groups, head = context.settings, context.groups, ranking_head(context.root)
    groups.wide_width = whole_number(settings, "wide_output_dim", most=MAX_EMBEDDING_DIM)
    multiplied = "fm" if "fm" in groups else "deep"
    readers = [groups.read(name) for name in dict.fromkeys(["wide", "deep", multiplied])]
    why = "DeepFM multiplies these features pairwise"
    way_out = ', or list the features to multiply in a group named "fm"' * (multiplied == "deep")
    width = groups.require_one_width(multiplied, readers[-1], why, way_out)
    deep = context.dnn(settings.require("dnn"), readers[1].width, "deep_feature")
    # A wide part that does not have a column per logit is added up to one number.
    wide_terms = head.width if set(readers[0].widths) == {head.width} else 1
    top: nn.Module
    if settings.final_dnn.has("hidden_units"):
        in_width = wide_terms + width + deep.width
        top = Joined(context.top(settings.final_dnn, in_width, "final_dnn", head.width))
    else:
        pair_logits = context.dense(width, head.width, "fm_logits") if head.width > 1 else None
        top = Summed(pair_logits, context.dense(deep.width, head.width, "deep_logits"))
    return Network(readers, DeepFM(wide_terms, deep, top), head)
