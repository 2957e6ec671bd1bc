"""Activations by the names that EasyRec configs use."""

import re
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from shardrec.layers.naming import named, numbered
from shardrec.layers.normalization import BatchNorm


class Dice(nn.Module):
    """p * x + alpha * (1 - p) * x, where p is the sigmoid of x normalised (Zhou et al., 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = named(nn.Parameter(torch.zeros(width)), "dice_alpha")
        self.norm = numbered(BatchNorm(width, epsilon=1e-9, affine=False), "batch_normalization")

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.addcmul(self.alpha, 1 - self.alpha, self.norm(x).sigmoid())


_PLAIN: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "identity": nn.Identity,
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "gelu": partial(nn.GELU, approximate="tanh"),
    "leaky_relu": partial(nn.LeakyReLU, 0.2),
    "prelu": partial(nn.LeakyReLU, 0.2),  # EasyRec's has this fixed slope.
    "elu": nn.ELU,
    "selu": nn.SELU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "swish": nn.SiLU,
    "silu": nn.SiLU,
    "softplus": nn.Softplus,
    "softsign": nn.Softsign,
    "softmax": partial(nn.Softmax, dim=-1),
}
ACTIVATIONS = [*_PLAIN, "dice"]
_MODULE = re.compile(r"^(tf|tensorflow)\.(nn\.|math\.|keras\.activations\.)?")


def activation(name: str, width: int) -> nn.Module:
    """The activation of a bare or a TensorFlow name. An unknown one is a KeyError."""
    bare = _MODULE.sub("", name.lower()) or "linear"
    if bare == "gelu" and bare != name.lower():  # TensorFlow's own is the exact form.
        return nn.GELU()
    return Dice(width) if bare == "dice" else _PLAIN[bare]()
