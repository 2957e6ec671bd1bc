"""The factorization machine (Rendle, 2010)."""

import torch
from torch import Tensor, nn

from shardrec.layers.dense import Dense
from shardrec.layers.group import Group
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head


class FM(nn.Module):
    def __init__(self, classes: int, pair_logits: Dense | None) -> None:
        super().__init__()
        self.pair_logits = pair_logits
        self.fm_bias = nn.Parameter(torch.zeros(classes))

    def forward(self, wide: Group, fields: Group) -> Tensor:
        pairs = fields.pairs()
        pairs = pairs.sum(1, keepdim=True) if self.pair_logits is None else self.pair_logits(pairs)
        # EasyRec adds the wide columns of all classes into one number.
        return wide.total(1) + pairs + self.fm_bias


def build(context: Context) -> Network:
    groups, head = context.groups, ranking_head(context.root)
    groups.wide_width = head.width
    wide, deep = groups.read("wide"), groups.read("deep")
    width = groups.require_one_width("deep", deep, "FM multiplies these features pairwise")
    pair_logits = context.dense(width, head.width, "fm_logits") if head.width > 1 else None
    context.settings.dismiss("it is for the backbone's FM layer", "use_variant")
    return Network([wide, deep], FM(head.width, pair_logits), head)
