"""A tower per feature group, and further towers that attend to histories."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.layers.attention import SlicedAttention
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.group import Group, History
from shardrec.layers.naming import named, numbered
from shardrec.layers.normalization import BatchNorm, LayerNorm
from shardrec.layers.sequence import TargetAttention
from shardrec.layers.transformer import Tokens, TransformerLayer, join_tokens
from shardrec.models.bert import read_size
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head
from shardrec.models.pooling import build_scorer, require_equal_widths


class GroupTower(nn.Module):
    def __init__(self, norm: BatchNorm, dnn: MLP) -> None:
        super().__init__()
        self.norm, self.dnn = norm, dnn

    def forward(self, group: Group) -> Tensor:
        return self.dnn(self.norm(group.joined))


class BSTTower(nn.Module):
    """A transformer layer over a history of fixed length and then its key (Chen et al., 2019)."""

    def __init__(self, layer: TransformerLayer, steps: int) -> None:
        super().__init__()
        self.layer, self.steps = layer, steps

    def forward(self, history: History) -> Tensor:
        past = history.steps.resized(self.steps - 1)
        runs = Tokens(past.values, past.mask()), Tokens(history.key.unsqueeze(1))
        return self.layer(join_tokens(runs)).flatten(1)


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


def _bst_norm(width: int) -> LayerNorm:
    norm = numbered(LayerNorm(width, epsilon=1e-6), "layer_normalization")
    named(norm.gamma, "layer_norm_scale")
    named(norm.beta, "layer_norm_bias")
    return norm


def _bst_tower(context: Context, config: View, shared: dict[str, Dense]) -> _Tower:
    """EasyRec's names omit the tower, so towers share each linear layer whose width agrees."""
    history = context.groups.read_history(name := config.require("input"), times_key_penalised=2)
    require_equal_widths(config, history)
    width, steps = history.key_width, read_size(config, "seq_len")

    def dense(role: str, size: int = width) -> Dense:
        scope = f"{role}/{role}_0"
        if scope in shared and shared[scope].width != size:
            scope = f"{name}/{scope}"
        return shared.setdefault(scope, named(Dense(size, size), scope))

    # multi_head_size is the number of heads.
    starts = range(0, width, math.ceil(width / read_size(config, "multi_head_size")))
    queries, keys, values = (
        [dense(f"multi_head_{start}_{role}", min(starts.step, width - start)) for start in starts]
        for role in ("query", "key", "value")
    )
    layer = TransformerLayer(
        SlicedAttention(queries, keys, values),
        dense("multi_head_attention"),
        dense("feed_forward_net"),
        [_bst_norm(width), _bst_norm(width)],
    )
    return _Tower(history, BSTTower(layer, steps), steps * width)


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


def build_with_bst(context: Context) -> Network:
    towers = _group_towers(context)
    shared: dict[str, Dense] = {}
    towers += [_bst_tower(context, config, shared) for config in context.settings.bst_towers]
    return _network(context, towers)
