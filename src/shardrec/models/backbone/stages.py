"""What a block does to its input: a layer, a lambda, a repeat, a recurrence, or a row of these."""

import re
from collections import Counter
from functools import partial

import torch
from torch import Tensor, nn

from shardrec.config.checked import whole_number
from shardrec.config.ledger import View
from shardrec.layers.activations import Dice
from shardrec.layers.naming import named
from shardrec.models.backbone.builders.dense import backbone_mlp
from shardrec.models.backbone.expressions import function_of, slice_of
from shardrec.models.backbone.program import Node, Recorder, blaming
from shardrec.models.backbone.registry import find_layer
from shardrec.models.backbone.site import Site, Unnamed
from shardrec.models.backbone.values import Value, describe
from shardrec.models.context import Context

MAX_COPIES = 1000


def _gathered(axis: int | None, *outputs: Value) -> Value:
    if len(outputs) == 1:
        return outputs[0]
    return list(outputs) if axis is None else torch.cat(outputs, dim=axis)


def _next_state(fixed: int, state: Value, output: Value) -> list[Value]:
    """The state with all but its fixed entry replaced by the step's output."""
    free = len(state) - 1
    parts = list(output[:free]) if isinstance(output, list | tuple) else [output] * free
    return [*parts[:fixed], state[fixed], *parts[fixed:]]


def _without(fixed: int, state: Value) -> Value:
    return _gathered(None, *state[:fixed], *state[fixed + 1 :])


def _declared_at(site: Site) -> tuple[bool, list[int]]:
    path = site.config.path
    return ".packages[" in path, [int(index) for index in re.findall(r"\[(\d+)\]", path)]


def _dice_norms(layer: nn.Module) -> list[Unnamed]:
    norms = [part.norm for part in layer.modules() if isinstance(part, Dice)]
    return [Unnamed(norm, "batch_normalization", False, 0) for norm in norms]


class Stages:
    """Builds each layer at its first use. A package's later uses share its weights."""

    def __init__(self, context: Context, recorder: Recorder) -> None:
        self._context, self._recorder = context, recorder
        self._layers: dict[tuple[str, str], nn.Module] = {}
        self._sites: list[Site] = []

    def of_block(self, block: View, node: Node, scope: str) -> Node:
        kind = block.which("layer")
        if not block.has("layers"):
            return self._stage(block, block, block.name, scope, node) if kind else node
        if kind:
            block.dismiss("layers is set, and is used instead", kind)
        for index, config in enumerate(block.layers):
            node = self._stage(block, config, f"{block.name}_l{index}", scope, node)
        return node

    def top_mlp(self, backbone: View, node: Node) -> Node:
        if not isinstance(node.example, Tensor) or node.example.ndim < 2:
            cause = f"It takes rows of numbers, but the blocks give {describe(node.example)}."
            raise backbone.error(cause, "top_mlp")
        mlp = backbone_mlp(backbone.top_mlp, node.example.shape[-1], "backbone_top_mlp")
        self._sites.append(Site(backbone, "", node.example, self._context, _dice_norms(mlp)))
        return self._recorder.call(backbone, mlp, node)

    def number_unnamed(self, embeddings: int) -> None:
        """`embeddings` is how many of that name the `embedding_layer` blocks have taken."""
        seen = Counter({("embedding", 0): embeddings})
        for turn, sites in ((True, sorted(self._sites, key=_declared_at)), (False, self._sites)):
            for module, scope, early, series in (part for site in sites for part in site.unnamed):
                if early == turn:
                    named(module, f"{scope}_{count}" if (count := seen[scope, series]) else scope)
                    seen[scope, series] += 1

    def _stage(self, block: View, config: View, name: str, scope: str, node: Node) -> Node:
        kind = config.which("layer")
        if kind == "keras_layer":
            return self._layer(block, config, name, scope, node)
        if kind == "lambda":
            return self._recorder.call(block, function_of(config.get(kind), "expression"), node)
        if kind == "repeat":
            return self._repeat(block, config.repeat, name, scope, node)
        if kind == "recurrent":
            return self._recurrent(block, config.recurrent, name, scope, node)
        raise config.error("Set keras_layer, lambda, repeat or recurrent.")

    def _layer(self, block: View, owner: View, name: str, scope: str, node: Node) -> Node:
        if (key := (owner.path, name)) not in self._layers:
            site = Site(owner.require("keras_layer"), name, node.example, self._context)
            with blaming(block, node.example):
                self._layers[key] = named(find_layer(site.config)(site), f"{scope}/{name}")
            site.unnamed += _dice_norms(self._layers[key])
            self._sites.append(site)
        elif again := getattr(self._layers[key], "for_another_use", None):
            return self._recorder.call(block, again(), node)
        return self._recorder.call(block, self._layers[key], node)

    def _repeat(self, block: View, config: View, name: str, scope: str, node: Node) -> Node:
        outputs = []
        for index in range(whole_number(config, "num_repeat", most=MAX_COPIES)):
            own = node
            for field, compiled in (("input_slice", slice_of), ("input_fn", function_of)):
                if config.has(field):
                    own = self._recorder.call(block, compiled(config, field, index), own)
            # With an input_fn, TensorFlow has already used these names for the function's ops.
            taken = "_1" if index and config.has("input_fn") else ""
            outputs.append(self._layer(block, config, f"{name}_{index}{taken}", scope, own))
        gather = partial(_gathered, config.get("output_concat_axis"))
        return self._recorder.call(block, gather, *outputs)

    def _recurrent(self, block: View, config: View, name: str, scope: str, node: Node) -> Node:
        fixed, call = config.get("fixed_input_index"), self._recorder.call
        size = len(node.example) if isinstance(node.example, list | tuple) else 0
        if fixed is not None and size <= max(fixed, 1):
            raise config.error(
                f"It needs a list of {max(fixed, 1) + 1} or more inputs, "
                f"but gets {describe(node.example)}.",
                "fixed_input_index",
            )
        for index in range(whole_number(config, "num_steps", most=MAX_COPIES)):
            output = self._layer(block, config, f"{name}_{index}", scope, node)
            node = (
                output if fixed is None else call(block, partial(_next_state, fixed), node, output)
            )
        return node if fixed is None else call(block, partial(_without, fixed), node)
