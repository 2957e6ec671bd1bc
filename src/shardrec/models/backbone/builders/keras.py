"""Builders of plain `tf.keras.layers`, which take Keras's arguments from `st_params`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.errors import suggest
from shardrec.layers.activations import ACTIVATIONS, activation
from shardrec.layers.dense import Dense
from shardrec.layers.initializers import parameter
from shardrec.layers.normalization import MOMENTUM, BatchNorm, LayerNorm
from shardrec.layers.transformer import rows_of
from shardrec.models.backbone.site import REQUIRED, Builder, Site
from shardrec.models.backbone.tf_functions import FUNCTIONS
from shardrec.models.backbone.values import Apply, Value

DENSE_OPTIONS = {
    "use_bias": True,
    "kernel_initializer": "glorot_uniform",
    "bias_initializer": "zeros",
    "kernel_regularizer": None,
    "bias_regularizer": None,
}
_KERAS_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "exponential": torch.exp,
    "gelu": functional.gelu,
    "hard_sigmoid": lambda x: (0.2 * x + 0.5).clamp(0, 1),
    "mish": functional.mish,
}


def keras_activation(site: Site, name: Any) -> nn.Module:
    if (name := str(name or "linear")) in _KERAS_ACTIVATIONS:
        return Apply(_KERAS_ACTIVATIONS[name])
    known = [*_KERAS_ACTIVATIONS, *(known for known in ACTIVATIONS if known != "dice")]
    if name.lower().rpartition(".")[2] not in known:
        raise site.error(f'has no activation "{name}". {suggest(name, known)}', "st_params")
    return activation(name, 0)


def keras_dense(site: Site, in_width: int, width: int, options: Mapping[str, Any]) -> Dense:
    """`options` has the keys of `DENSE_OPTIONS`."""
    dense = site.dense(in_width, width, bias=False, initializer=options["kernel_initializer"])
    if options["use_bias"]:
        dense.bias = parameter(width, initializer=options["bias_initializer"])
    return dense


def _dense(site: Site) -> nn.Module:
    options = site.arguments(units=REQUIRED, activation=None, **DENSE_OPTIONS)
    dense = keras_dense(site, site.tensor().shape[-1], options["units"], options)
    return nn.Sequential(dense, keras_activation(site, options["activation"]))


class Embedding(nn.Module):
    """A small table that is trained with the dense weights."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.embeddings = parameter(rows, width, initializer="random_uniform")

    def forward(self, ids: Tensor) -> Tensor:
        return rows_of(self.embeddings, ids)


def _embedding(site: Site) -> nn.Module:
    site.check_size(*(shape := site.arguments(input_dim=REQUIRED, output_dim=REQUIRED).values()))
    return Embedding(*shape)


def _dropout(site: Site) -> nn.Module:
    if (
        not isinstance(rate := site.arguments(rate=REQUIRED)["rate"], int | float)
        or not 0 <= rate < 1
    ):
        raise site.error(f"needs a rate from 0 to below 1, not {rate}.", "st_params")
    return nn.Dropout(rate)


class _GaussianNoise(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.deviation = float(site.arguments(stddev=REQUIRED)["stddev"])

    def forward(self, x: Tensor) -> Tensor:
        return x.add(torch.randn_like(x), alpha=self.deviation) if self.training else x


class _PReLU(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        site.arguments()
        self.alpha = nn.Parameter(torch.zeros(site.tensor().shape[1:]))

    def forward(self, x: Tensor) -> Tensor:
        return x.relu() - self.alpha * (-x).relu()


def _last_axis(site: Site, axis: Any) -> int:
    """The width of the example, which `axis` has to name."""
    if axis not in (-1, [-1], (last := site.tensor().ndim - 1), [last]):
        raise site.error("works on the last axis only. Transpose its input.", "st_params")
    return site.example.shape[-1]


def _batch_norm(site: Site) -> nn.Module:
    axis, momentum, epsilon, center, scale = site.arguments(
        axis=-1, momentum=MOMENTUM, epsilon=1e-3, center=True, scale=True
    ).values()
    if momentum != MOMENTUM:
        site.config.remark(f"The moving statistics have a momentum of {MOMENTUM}.", "st_params")
    norm = BatchNorm(_last_axis(site, axis), epsilon)
    norm.gamma, norm.beta = norm.gamma if scale else None, norm.beta if center else None
    return norm


def _layer_norm(site: Site) -> nn.Module:
    axis, epsilon = site.arguments(axis=-1, epsilon=1e-3).values()
    return LayerNorm(_last_axis(site, axis), epsilon)


def _plain(function: Callable[..., Tensor], **defaults: Any) -> Builder:
    """A layer with no weights, on one tensor. The function gets the arguments in order."""

    def build(site: Site) -> nn.Module:
        arguments = list(site.arguments(**defaults).values())
        if not isinstance(site.example, Tensor):
            raise site.mismatch("one tensor")
        return Apply(lambda x: function(x, *arguments))

    return build


def _merge(function: Callable[..., Tensor], most: float = math.inf, **defaults: Any) -> Builder:
    """A layer with no weights, on a list of tensors."""

    def build(site: Site) -> nn.Module:
        arguments = list(site.arguments(**defaults).values())
        site.tensors(None, 2 if most == 2 else 1, most)
        return Apply(lambda inputs: function(inputs, *arguments))

    return build


def _folded(function: Callable[[Tensor, Tensor], Tensor], inputs: Value) -> Tensor:
    """Keras gives a tensor of fewer axes new ones after the batch's."""
    rank = max(x.ndim for x in inputs)
    aligned = (x if x.ndim == rank else x[:, *[None] * (rank - x.ndim)] for x in inputs)
    return reduce(function, aligned)


def _dot(inputs: Value, axes: Any, normalize: bool) -> Tensor:
    pairs = zip(inputs, [axes, axes] if isinstance(axes, int) else axes, strict=True)
    a, b = (x.movedim(axis, -1) for x, axis in pairs)
    if normalize:
        a, b = (FUNCTIONS["l2_normalize"](x, -1) for x in (a, b))
    dots = a.unsqueeze(1).flatten(1, -2) @ b.unsqueeze(1).flatten(1, -2).mT
    return dots.reshape(a.shape[0], *([*a.shape[1:-1], *b.shape[1:-1]] or [1]))


def _reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    """A -1 is worked out from one row's size, so a batch may have no rows."""
    flat = FUNCTIONS["layers.flatten"](x)
    return flat.unflatten(1, shape) if shape else flat.reshape(x.shape[0])


def _relu(x: Tensor, most: float | None, slope: float, threshold: float) -> Tensor:
    above = x if most is None else x.clamp(max=most)
    return torch.where(x > threshold, above, slope * (x - threshold))


LAYERS: dict[str, Builder] = {
    "Activation": lambda site: keras_activation(
        site, *site.arguments(activation=REQUIRED).values()
    ),
    "Add": _merge(partial(_folded, torch.add)),
    "Average": _merge(lambda inputs: _folded(torch.add, inputs) / len(inputs)),
    "BatchNormalization": _batch_norm,
    "Concatenate": _merge(FUNCTIONS["concat"], axis=-1),
    "Dense": _dense,
    "Dot": _merge(_dot, 2, axes=REQUIRED, normalize=False),
    "Dropout": _dropout,
    "ELU": _plain(functional.elu, alpha=1.0),
    "Embedding": _embedding,
    "Flatten": _plain(FUNCTIONS["layers.flatten"]),
    "GaussianNoise": _GaussianNoise,
    "LayerNormalization": _layer_norm,
    "LeakyReLU": _plain(functional.leaky_relu, alpha=0.3),
    "Maximum": _merge(partial(_folded, torch.maximum)),
    "Minimum": _merge(partial(_folded, torch.minimum)),
    "Multiply": _merge(partial(_folded, torch.mul)),
    "PReLU": _PReLU,
    "Permute": _plain(lambda x, dims: x.permute(0, *dims), dims=REQUIRED),
    "ReLU": _plain(_relu, max_value=None, negative_slope=0.0, threshold=0.0),
    "RepeatVector": _plain(lambda x, n: FUNCTIONS["tile"](x[:, None], [1, n, 1]), n=REQUIRED),
    "Reshape": _plain(_reshaped, target_shape=REQUIRED),
    "Softmax": _plain(torch.softmax, axis=-1),
    "Subtract": _merge(partial(_folded, torch.sub), 2),
    "UnitNormalization": _plain(FUNCTIONS["l2_normalize"], axis=-1),
}
