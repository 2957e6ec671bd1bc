"""Wide & Deep (Cheng et al., 2016)."""

import torch
from torch import Tensor, nn

from shardrec.config.checked import whole_number
from shardrec.layers.dense import MLP
from shardrec.layers.group import Group
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head
from shardrec.models.placement import MAX_EMBEDDING_DIM


class WideAndDeep(nn.Module):
    """`top` takes both parts joined or, if `adds_wide`, gives logits that the wide part adds to."""

    def __init__(self, deep: MLP, top: nn.Module, adds_wide: bool) -> None:
        super().__init__()
        self.deep, self.top, self.adds_wide = deep, top, adds_wide

    def forward(self, wide: Group, deep: Group) -> Tensor:
        linear = wide.total(wide.widths[0])
        hidden = self.deep(deep.as_listed())
        if self.adds_wide:
            return self.top(hidden) + linear
        return self.top(torch.cat([linear, hidden], dim=1))


def build(context: Context) -> Network:
    settings, groups, head = context.settings, context.groups, ranking_head(context.root)
    has_final = settings.final_dnn.has("hidden_units")
    if not has_final:
        settings.dismiss(
            "without final_dnn the wide part has a column per logit", "wide_output_dim"
        )
    groups.wide_width = head.width
    if has_final:
        groups.wide_width = whole_number(settings, "wide_output_dim", most=MAX_EMBEDDING_DIM)
    wide, deep = groups.read("wide"), groups.read("deep")
    width = groups.require_one_width("wide", wide, "WideAndDeep adds these features up")
    hidden = context.dnn(settings.require("dnn"), deep.width, "deep_feature")
    if has_final:
        top = context.top(settings.final_dnn, width + hidden.width, "final_dnn", head.width)
    elif width == head.width:
        top = context.dense(hidden.width, head.width, "deep_out")
    else:
        raise groups.config("wide").error("Set it to WIDE, or add a final_dnn.", "wide_deep")
    return Network([wide, deep], WideAndDeep(hidden, top, not has_final), head)
