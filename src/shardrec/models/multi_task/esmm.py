"""The entire-space multi-task model (Ma et al., 2018): a click tower and a conversion tower."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from shardrec.layers.dense import MLP
from shardrec.layers.group import Group
from shardrec.models.context import Bottom, Context, Network
from shardrec.models.multi_task.bottom import build_bottom
from shardrec.models.multi_task.towers import ESMM, build_towers
from shardrec.models.objectives import esmm_head


class GroupDnns(nn.Module):
    def __init__(self, dnns: Iterable[MLP]) -> None:
        super().__init__()
        self.dnns = nn.ModuleList(dnns)

    def forward(self, *groups: Group) -> Tensor:
        pairs = zip(self.dnns, groups, strict=True)
        return torch.cat([dnn(group) for dnn, group in pairs], dim=1)


def _bottom(context: Context) -> Bottom:
    if context.model.has("backbone"):
        context.settings.dismiss("The backbone takes their place.", "groups")
        return build_bottom(context)
    if not (groups := context.settings.groups):
        return build_bottom(context)
    readers = [context.groups.read(group.require("input")) for group in groups]
    dnns = [
        context.dnn(group.dnn, reader.width, group.input)
        for group, reader in zip(groups, readers, strict=True)
    ]
    return Bottom(readers, GroupDnns(dnns), sum(dnn.width for dnn in dnns))


def build(context: Context) -> Network:
    ctr, cvr = context.settings.require("ctr_tower"), context.settings.require("cvr_tower")
    head, bottom = esmm_head(context.root, ctr, cvr), _bottom(context)
    return bottom.network([build_towers(context, [cvr, ctr], head, bottom.width, ESMM)], head)
