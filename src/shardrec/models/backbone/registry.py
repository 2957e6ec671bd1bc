"""The layers that a `keras_layer` can name: ours, and those of users."""

import inspect
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points

from torch import nn

from shardrec.config.ledger import View
from shardrec.errors import InputError, suggest
from shardrec.layers.naming import named
from shardrec.models.backbone.builders import (
    attention,
    dense,
    gating,
    interactions,
    keras,
    numbers,
    sequence,
    text,
)
from shardrec.models.backbone.site import Builder, Site

ENTRY_POINT_GROUP = "shardrec.layers"
LAYERS: dict[str, Builder] = {
    name: builder
    for family in (attention, dense, gating, interactions, keras, numbers, sequence, text)
    for name, builder in family.LAYERS.items()
}
_registered: dict[str, Callable[..., nn.Module]] = {}


def register_layer(name: str, factory: Callable[..., nn.Module]) -> None:
    """Let backbone blocks use `keras_layer { class_name: name }`.

    `factory` is an `nn.Module` class, or a function that returns a module. It gets the block's
    `st_params` as keyword arguments and, if it has a parameter `example`, an example of its input.
    """
    if name in LAYERS:
        raise InputError(f'"{name}" is a built-in layer. Register yours under another name.')
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError(f'Register "{name}" as a class or a function that makes the module.')
    _registered[name] = factory


def find_layer(config: View) -> Builder:
    name = config.require("class_name").strip()
    if name in LAYERS:
        return LAYERS[name]
    if name in _registered:
        return partial(_own_layer, _registered[name])
    if name in (installed := entry_points(group=ENTRY_POINT_GROUP)).names:
        return partial(_own_layer, installed[name].load())
    raise config.error(
        f'There is no layer "{name}". {suggest(name, [*LAYERS, *_registered, *installed.names])}\n'
        "A layer of your own has to be registered first, with shardrec.register_layer.",
        "class_name",
    )


def _own_layer(factory: Callable[..., nn.Module], site: Site) -> nn.Module:
    signature, arguments = inspect.signature(factory), site.st_params()
    if "example" in signature.parameters:
        arguments["example"] = site.example
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise site.error(f"cannot be made from these settings: {error}.", "st_params") from None
    if not isinstance(module := factory(**arguments), nn.Module):
        raise site.error(f"has to make an nn.Module, but made a {type(module).__name__}.")
    for path, part in module.named_modules():
        named(part, path.rpartition(".")[2])
    return module
