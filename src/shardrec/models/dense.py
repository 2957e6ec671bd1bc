"""Builders for the two kinds of dense stack in a config: `DNN` and the backbone's `MLP`."""

from torch import nn

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.layers.activations import ACTIVATIONS, Dice, activation
from shardrec.layers.dense import MLP, Dense, DenseBlock
from shardrec.layers.extras import penalised
from shardrec.layers.initializers import INITIALIZERS
from shardrec.layers.naming import named, numbered
from shardrec.layers.normalization import BatchNorm

MAX_LAYER_WEIGHTS = 2**30
MAX_LAYERS = 256
# EasyRec takes these for names to import, finds nothing, and goes without. Its weights count on it.
_UNKNOWN_WHEN_BARE = ("relu6", "silu", "softmax", "softplus", "softsign")


def build_activation(config: View, field: str, width: int, by_keras: bool = False) -> nn.Module:
    """`by_keras` is for the layers in which EasyRec leaves it to Keras to look the name up."""
    name = getattr(config, field)
    if name.lower() in _UNKNOWN_WHEN_BARE and not by_keras:
        config.dismiss(f'as in EasyRec, "{name}" does nothing; write "tf.nn.{name.lower()}"', field)
        return nn.Identity()
    try:
        return activation(name, width)
    except KeyError:
        cause = f'"{name}" is not an activation. {suggest(name, ACTIVATIONS)}'
        raise config.error(cause, field) from None


def _layer_sizes(config: View, in_width: int) -> list[tuple[int, int, float]]:
    """Each layer's input width, output width and dropout rate."""
    units, rates = config.hidden_units, config.dropout_ratio
    if len(units) > MAX_LAYERS:
        raise config.error(f"There are {len(units):,} layers. Keep {MAX_LAYERS}.", "hidden_units")
    sizes = list(zip([in_width, *units], units, [*rates, *[0.0] * len(units)], strict=False))
    for inputs, outputs, rate in sizes:
        if not 0 < inputs * outputs <= MAX_LAYER_WEIGHTS:
            cause = f"A layer of {inputs} x {outputs} needs 1 to {MAX_LAYER_WEIGHTS:,} weights."
            raise config.error(cause, "hidden_units")
        if not 0 <= rate < 1:
            raise config.error(f"{rate:g} is not a chance below 1.", "dropout_ratio")
    if len(rates) > len(units):
        raise config.error(f"There are {len(rates)} for {len(units)} layers.", "dropout_ratio")
    return sizes


def build_dnn(config: View, in_width: int, name: str, l2: float, bare_last: bool = False) -> MLP:
    """With `bare_last` the last layer has no batch norm and no activation."""
    sizes = [] if config.hidden_units == [0] else _layer_sizes(config, in_width)
    blocks = []
    for index, (inputs, outputs, rate) in enumerate(sizes):
        norm, nonlinear = None, None
        if not (bare_last and index == len(sizes) - 1):
            norm = named(BatchNorm(outputs), "bn") if config.use_bn else None
            nonlinear = build_activation(config, "activation", outputs)
        if isinstance(nonlinear, Dice):
            named(nonlinear.alpha, f"/alpha_{name}/dnn_{index}/act")
            numbered(nonlinear.norm, "/batch_normalization")
        blocks.append(
            named(DenseBlock(Dense(inputs, outputs), norm, nonlinear, rate), f"dnn_{index}")
        )
    return penalised(named(MLP(in_width, blocks), name), l2)


def build_mlp(config: View, in_width: int, name: str) -> MLP:
    """EasyRec never penalises these kernels."""
    config.require("hidden_units")
    if config.initializer not in INITIALIZERS:
        raise config.error(suggest(config.initializer, INITIALIZERS), "initializer")
    sizes, blocks = _layer_sizes(config, in_width), []
    for index, (inputs, outputs, rate) in enumerate(sizes):
        final = "final_" if index == len(sizes) - 1 else ""
        dense = Dense(inputs, outputs, getattr(config, f"use_{final}bias"), config.initializer)
        block = DenseBlock(
            named(dense, "dense"),
            named(BatchNorm(outputs), "bn") if getattr(config, f"use_{final}bn") else None,
            named(build_activation(config, f"{final}activation", outputs), "act"),
            rate,
            config.use_bn_after_activation,
        )
        blocks.append(named(block, f"layer_{index}"))
    return named(MLP(in_width, blocks), name)
