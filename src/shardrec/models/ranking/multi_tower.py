"""A tower per feature group, and further towers that attend to histories."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.layers.dense import MLP
from shardrec.layers.group import Group, History
from shardrec.layers.naming import named
from shardrec.layers.normalization import BatchNorm
from shardrec.layers.sequence import TargetAttention
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head
from shardrec.models.pooling import build_scorer, require_equal_widths


class GroupTower(nn.Module):
    def __init__(self, norm: BatchNorm, dnn: MLP) -> None:
        super().__init__()
        self.norm, self.dnn = norm, dnn

    def forward(self, group: Group) -> Tensor:
        return self.dnn(self.norm(group.joined))


class MultiTower(nn.Module):
    def __init__(self, towers: Sequence[nn.Module], top: nn.Module) -> None:
        super().__init__()
        self.towers, self.top = nn.ModuleList(towers), top

    def forward(self, *inputs: Group | History) -> Tensor:
        outputs = [tower(own) for tower, own in zip(self.towers, inputs, strict=True)]
        return self.top(torch.cat(outputs, dim=1))


class _Tower(NamedTuple):
    reader: nn.Module
    module: nn.Module
    width: int


def _group_tower(context: Context, config: View) -> _Tower:
    name = config.require("input")
    reader = context.groups.read(name)
    dnn = context.dnn(config.dnn, reader.width, f"{name}_dnn")
    return _Tower(
        reader, GroupTower(named(BatchNorm(reader.width), f"{name}_fea_bn"), dnn), dnn.width
    )


def _din_tower(context: Context, config: View) -> _Tower:
    history = context.groups.read_history(name := config.require("input"))
    require_equal_widths(config, history)
    scorer = build_scorer(config.dnn, history.key_width, f"{name}_dnn", context.l2)
    return _Tower(history, TargetAttention(scorer), 2 * history.key_width)


def _network(context: Context, towers: list[_Tower]) -> Network:
    if not towers:
        raise context.settings.error("Add at least one tower.", "towers")
    head = ranking_head(context.root)
    readers, modules, widths = zip(*towers, strict=True)
    top = context.top(
        context.settings.final_dnn, sum(widths), "final_dnn", head.width, penalty=False
    )
    return Network(readers, MultiTower(modules, top), head)


def _group_towers(context: Context) -> list[_Tower]:
    return [_group_tower(context, config) for config in context.settings.towers]


def build(context: Context) -> Network:
    return _network(context, _group_towers(context))


def build_with_din(context: Context) -> Network:
    towers = _group_towers(context)
    return _network(context, towers + [_din_tower(context, c) for c in context.settings.din_towers])
