"""Deep & Cross (Wang et al., 2017)."""

import torch
from torch import Tensor, nn

from shardrec.layers.dense import MLP
from shardrec.layers.group import Group
from shardrec.layers.interactions import CrossNetwork
from shardrec.models.bert import read_depth
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head


class DCN(nn.Module):
    def __init__(self, deep: MLP, cross: CrossNetwork, top: nn.Module) -> None:
        super().__init__()
        self.deep, self.cross, self.top = deep, cross, top

    def forward(self, features: Group) -> Tensor:
        return self.top(torch.cat([self.deep(features), self.cross(features.joined)], dim=1))


def build(context: Context) -> Network:
    settings, head = context.settings, ranking_head(context.root)
    features = context.groups.read("all")
    settings.deep_tower.dismiss('DCN always reads the group "all"', "input")
    deep = context.dnn(settings.require("deep_tower").dnn, features.width, "dnn")
    cross = CrossNetwork(features.width, read_depth(settings.cross_tower, "cross_num"))
    joined = deep.width + features.width
    top = context.top(settings.final_dnn, joined, "final_dnn", head.width, penalty=False)
    return Network([features], DCN(deep, cross, top), head)
