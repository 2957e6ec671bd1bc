"""Builders of the layers that gate, mask or mix."""

from functools import partial

import torch
from torch import Tensor, nn

from shardrec.config.checked import chance, choice, number, whole_number
from shardrec.config.ledger import View
from shardrec.layers.dense import DenseBlock
from shardrec.layers.experts import MixtureOfExperts, mix
from shardrec.layers.gating import (
    Highway,
    InformationTransfer,
    MaskBlock,
    MaskBlocks,
    PersonalGates,
)
from shardrec.layers.naming import named
from shardrec.layers.normalization import BatchNorm, LayerNorm
from shardrec.models.backbone.builders.dense import optional_mlp
from shardrec.models.backbone.site import Builder, Site
from shardrec.models.backbone.values import Apply, Spread, Value
from shardrec.models.dense import build_activation

MAX_PARTS = 1024


def _count(settings: View, field: str) -> range:
    return range(whole_number(settings, field, most=MAX_PARTS))


def _input_norm(settings: View, width: int) -> nn.Module:
    return named(LayerNorm(width), "input_ln") if settings.input_layer_norm else nn.Identity()


def _one_mask_block(site: Site, settings: View, width: int, guide: int) -> tuple[MaskBlock, int]:
    if settings.has("reduction_factor"):
        settings.dismiss("reduction_factor is set, and is used instead", "aggregation_size")
        hidden = int(guide * number(settings, "reduction_factor", above=0))
    elif (hidden := settings.get("aggregation_size")) is None:
        raise settings.error("Set reduction_factor or aggregation_size.")
    mask, output = nn.Sequential(), nn.Sequential()
    if (projected := settings.get("projection_dim")) is not None:
        mask.append(site.dense(guide, projected, "project", bias=False))
    mask.append(site.dense(projected or guide, hidden, "aggregation", initializer="he_uniform"))
    mask.append(nn.ReLU()).append(site.dense(hidden, width, "weights"))
    if (size := settings.get("output_size")) is not None:
        output.append(site.dense(width, size, "output", bias=False))
        output.append(named(LayerNorm(size), "output_ln")).append(nn.ReLU())
    return MaskBlock(_input_norm(settings, width), mask, output), size or width


def _mask_block(site: Site) -> nn.Module:
    inputs = [site.tensor()] if isinstance(site.example, Tensor) else site.tensors(None, 2, 2)
    widths = inputs[0].shape[-1], inputs[-1].shape[-1]
    return Spread(_one_mask_block(site, site.settings("mask_block"), *widths)[0])


def _mask_net(site: Site) -> nn.Module:
    settings, guide = site.settings("masknet"), site.tensor(2).shape[1]
    blocks, widths, parallel = [], [guide], settings.use_parallel
    for index, config in enumerate(settings.require("mask_blocks")):
        block, width = _one_mask_block(site, config, guide if parallel else widths[-1], guide)
        blocks.append(named(block, f"block_{index}"))
        widths.append(width)
    mlp = optional_mlp(settings, "mlp", sum(widths[1:]) if parallel else widths[-1], "mlp")
    return nn.Sequential(_input_norm(settings, guide), MaskBlocks(blocks, parallel), mlp)


def _highway(site: Site) -> nn.Module:
    settings, width, layers = site.settings("highway"), site.tensor().shape[-1], nn.Sequential()
    settings.dismiss("a block's inputs say what it reads", "input")
    if settings.get("emb_size") not in (None, width):
        layers.append(site.dense(width, width := settings.emb_size, "input_projection"))
    activation = named(build_activation(settings, "activation", width), "dice")
    for index in _count(settings, "num_layers"):
        gate = site.dense(width, width, f"gate_{index}")
        assert gate.bias is not None
        nn.init.constant_(gate.bias, number(settings, "init_gate_bias"))
        dense = site.numbered(site.dense(width, width), "dense")
        transform = DenseBlock(dense, None, activation, chance(settings, "dropout_rate"))
        layers.append(Highway(gate, transform))
    return layers


def _weighted(index: int, inputs: Value) -> Tensor:
    weights, experts = inputs[index], torch.stack([*inputs[:index], *inputs[index + 1 :]], dim=1)
    return (weights[:, : experts.shape[1], None] * experts).sum(1)


def _gate(site: Site) -> nn.Module:
    settings, inputs = site.settings("gate"), site.tensors(2, 2)
    index = settings.weight_index
    widths = {x.shape[1] for place, x in enumerate(inputs) if place != index}
    if index >= len(inputs) or len(widths) > 1 or inputs[index].shape[1] < len(inputs) - 1:
        raise site.mismatch(f"tensors of one width, and at index {index} a weight for each of them")
    mlp = optional_mlp(settings, "mlp", widths.pop(), "top_mlp")
    return nn.Sequential(Apply(partial(_weighted, index)), mlp)


def _personal_gate(site: Site, config: View, in_width: int, width: int, name: str) -> nn.Module:
    hidden, normalised = config.get("hidden_dim") or width, config.use_bn
    dense = partial(site.dense, bias=not normalised, initializer="he_uniform")
    block = DenseBlock(
        site.numbered(dense(in_width, hidden), "dense", early=True, series=1),
        site.numbered(BatchNorm(hidden), "batch_normalization", early=True) if normalised else None,
        site.numbered(build_activation(config, "activation", hidden), "dice", early=True),
        chance(config, "dropout_rate"),
    )
    return named(nn.Sequential(block, dense(hidden, width, "weight")), name)


def _ppnet(site: Site) -> nn.Module:
    settings = site.settings("ppnet", mode="lazy")
    width, prior = (x.shape[-1] for x in site.tensors(None, 2, 2))
    stages = list(optional_mlp(settings, "mlp", width, "").blocks)
    config, widths = settings.gate_params, settings.require("mlp").hidden_units
    if eager := choice(settings, "mode", "eager", "lazy") == "eager":
        if config.get("output_dim") not in (None, width):
            raise config.error(f"It scales the first input, so set it to {width}.", "output_dim")
        stages, widths = [nn.Identity(), *stages], [width, *widths[:-1]]
    else:
        config.dismiss('it is for mode: "eager"', "output_dim")
    prior += width * settings.full_gate_input
    gates = [
        _personal_gate(site, config, prior, size, f"gate_{index}")
        for index, size in enumerate(widths, start=0 if eager else 1)
    ]
    return Spread(PersonalGates(stages, gates, settings.full_gate_input))


class _GivenExperts(nn.ModuleList):
    """The gates of a mixture whose inputs are its experts' results, and last the gates' input."""

    def forward(self, inputs: Value) -> list[Tensor]:
        return mix(inputs[:-1], [gate(inputs[-1]) for gate in self])


def _mmoe(site: Site) -> nn.Module:
    settings = site.settings("mmoe")
    experts, tasks = _count(settings, "num_expert"), _count(settings, "num_task")
    has_experts, inputs = settings.has("expert_mlp"), len(experts) + 1
    width = (site.tensor(2) if has_experts else site.tensors(2, inputs, inputs)[-1]).shape[1]
    gates = [site.dense(width, len(experts), f"gate_{task}") for task in tasks]
    if not has_experts:
        return _GivenExperts(gates)
    mlps = [optional_mlp(settings, "expert_mlp", width, f"expert_{index}") for index in experts]
    return MixtureOfExperts(mlps, gates)


def _aitm(site: Site) -> nn.Module:
    settings = site.settings("aitm")
    if isinstance(site.example, Tensor):
        settings.dismiss("with one input, the layer passes it on")
        return nn.Identity()
    own, *others = (tower.shape[1] for tower in site.tensors(2))
    transfer = optional_mlp(settings, "transfer_mlp", others[0] if others else own, "transfer")
    if transfer.blocks:
        if len(set(others)) != 1:
            raise site.mismatch("a tower, and then others of one width for its transfer_mlp")
        others = [transfer.width] * len(others)
    queries, keys, values = (
        [
            site.dense(w, settings.project_dim or own, f"{role}_{i}")
            for i, w in enumerate([own, *others])
        ]
        for role in ("query", "key", "value")
    )
    return Spread(InformationTransfer(queries, keys, values, transfer, settings.stop_gradient))


LAYERS: dict[str, Builder] = {
    "AITMTower": _aitm,
    "Gate": _gate,
    "Highway": _highway,
    "MMoE": _mmoe,
    "MaskBlock": _mask_block,
    "MaskNet": _mask_net,
    "PPNet": _ppnet,
}
