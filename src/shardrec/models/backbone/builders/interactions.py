"""Builders of the layers that multiply features with one another."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from shardrec.config.checked import choice, whole_number
from shardrec.config.ledger import View
from shardrec.layers.field_interactions import (
    Bilinear,
    CompressedInteraction,
    Cross,
    FieldwiseDense,
    StackedDense,
    lower_dots,
)
from shardrec.layers.gating import GroupedSqueezeExcitation
from shardrec.layers.initializers import parameter
from shardrec.layers.interactions import factorization_machine
from shardrec.layers.naming import named
from shardrec.layers.normalization import LayerNorm
from shardrec.models.backbone.builders.dense import optional_mlp
from shardrec.models.backbone.builders.keras import DENSE_OPTIONS, keras_activation, keras_dense
from shardrec.models.backbone.site import Builder, Site
from shardrec.models.backbone.values import Apply, Spread, Value, joined, stacked


def _fm(site: Site) -> nn.Module:
    settings = site.settings("fm")
    settings.dismiss("the layer has no weights", "l2_regularization")
    site.fields()
    if settings.use_variant:
        return Apply(lambda fields: factorization_machine(stacked(fields)))
    return Apply(lambda fields: factorization_machine(stacked(fields)).sum(-1, keepdim=True))


def _dot_interaction(site: Site) -> nn.Module:
    with_self, square = site.arguments(self_interaction=False, skip_gather=False).values()
    site.fields()
    return Apply(lambda fields: lower_dots(stacked(fields), with_self, square))


def _cross(site: Site) -> nn.Module:
    defaults = DENSE_OPTIONS | {"kernel_initializer": "truncated_normal"}
    options = site.arguments(projection_dim=None, diag_scale=0.0, preactivation=None, **defaults)
    inputs = [site.tensor()] if isinstance(site.example, Tensor) else site.tensors(None, 2, 2)
    if (width := inputs[0].shape[-1]) != inputs[-1].shape[-1]:
        raise site.mismatch("two tensors of one width")
    if options["diag_scale"] < 0:
        raise site.error("needs a diag_scale of 0 or more.", "st_params")
    layers = []
    if (inner := options["projection_dim"]) is not None:
        layers.append(keras_dense(site, width, inner, options | {"use_bias": False}))
    layers.append(keras_dense(site, inner or width, width, options))
    transform = nn.Sequential(
        *(site.numbered(layer, "dense", series=1) for layer in layers),
        keras_activation(site, options["preactivation"]),
    )
    return Spread(Cross(transform, options["diag_scale"]))


def _cin(site: Site) -> nn.Module:
    sizes, (fields, _) = site.settings("cin").require("hidden_feature_sizes"), site.fields()
    for before, size in zip([fields, *sizes], sizes, strict=False):
        site.check_size(size, before, fields)
    return nn.Sequential(Apply(stacked), CompressedInteraction(fields, sizes, f"/{site.name}"))


def _widths(site: Site) -> list[int]:
    return [feature.shape[1] for feature in site.tensors(2)]


def _senet(site: Site, settings: View) -> nn.Module:
    widths, groups = _widths(site), settings.num_squeeze_group
    if not groups or any(width % groups for width in widths):
        cause = f"It has to divide each feature's width. Those are {sorted(set(widths))}."
        raise settings.error(cause, "num_squeeze_group")
    squeezed, width = 2 * groups * len(widths), sum(widths)
    reduced = max(1, squeezed // whole_number(settings, "reduction_ratio"))
    excite = nn.Sequential(
        site.dense(squeezed, reduced, "W1", initializer="he_normal"),
        nn.ReLU(),
        site.dense(reduced, width, "W2", initializer="glorot_normal"),
    )
    norm = named(LayerNorm(width), "output_ln") if settings.use_output_layer_norm else nn.Identity()
    senet = GroupedSqueezeExcitation(widths, groups, excite, settings.use_skip_connection, norm)
    return nn.Sequential(Apply(joined), senet)


def _padded(width: int, features: Sequence[Tensor]) -> Tensor:
    return stacked([nn.functional.pad(x, (0, width - x.shape[1])) for x in features])


def _bilinear(site: Site, settings: View) -> nn.Module:
    kind, widths = choice(settings, "type", "all", "each", "interaction"), _widths(site)
    fields, width, is_even = len(widths), max(widths), len(set(widths)) == 1
    if fields < 2 or not (is_even or kind == "interaction"):
        raise site.mismatch('2 or more features, of one width unless the type is "interaction"')
    pairs = fields * (fields - 1) // 2
    maps: nn.Module
    if kind == "all":
        maps = site.dense(width, width, "all")
    elif kind == "each":
        maps = StackedDense(site.dense(width, width, f"each_{i}") for i in range(fields - 1))
    else:  # EasyRec fails on this type, so there are no names to keep.
        site.check_size(pairs, width, width)
        first = parameter(pairs, width, width) * pairs**0.5  # Each pair's own Glorot range.
        maps = named(FieldwiseDense(pairs, width, first), "interaction")
    products = pairs if settings.use_plus else pairs * width
    output = site.dense(products, settings.require("num_output_units"), "output")
    bilinear = Bilinear(fields, maps, kind == "interaction", settings.use_plus, output)
    return nn.Sequential(Apply(stacked if is_even else partial(_padded, width)), bilinear)


class _SideBySide(nn.ModuleList):
    def forward(self, value: Value) -> Tensor:
        return torch.cat([branch(value) for branch in self], dim=-1)


def _fibinet(site: Site) -> nn.Module:
    settings, width = site.settings("fibinet"), sum(_widths(site))
    branches = [named(_senet(site, settings.senet), f"{site.name}/senet")]
    if settings.has("bilinear"):
        branches.append(named(_bilinear(site, settings.bilinear), f"{site.name}/bilinear"))
        width += settings.bilinear.num_output_units
    mlp = optional_mlp(settings, "mlp", width, f"{site.name}/mlp")
    return nn.Sequential(_SideBySide(branches), mlp)


LAYERS: dict[str, Builder] = {
    "BiLinear": lambda site: _bilinear(site, site.settings("bilinear")),
    "CIN": _cin,
    "Cross": _cross,
    "DotInteraction": _dot_interaction,
    "FM": _fm,
    "FiBiNet": _fibinet,
    "SENet": lambda site: _senet(site, site.settings("senet")),
}
