"""The model classes that are a backbone and a head."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.heads.base import Head
from shardrec.layers.dense import Dense
from shardrec.layers.extras import collecting_extras
from shardrec.layers.naming import named
from shardrec.models.backbone.graph import build_backbone
from shardrec.models.backbone.values import EXAMPLE_ROWS, Value, describe
from shardrec.models.context import Context, Network, Topped
from shardrec.models.multi_task.towers import BACKBONE, build_towers
from shardrec.models.objectives import multi_task_head, ranking_head

_MATCHING_SETTINGS = (
    "user_tower_idx_in_output",
    "item_tower_idx_in_output",
    "simi_func",
    "temperature",
    "scale_simi",
)


def width_of(output: Value, model: View) -> int:
    """The width of one of a backbone's outputs, which must be [batch, width]."""
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != EXAMPLE_ROWS:
        raise model.error(
            f"{model.model_class} needs [batch, width] here, but gets {describe(output)}.\n"
            "Name the right blocks in concat_blocks, or add one that gives this shape.",
            "backbone",
        )
    return output.shape[1]


def _network(context: Context, head: Head, build_top: Callable[[Value], nn.Module]) -> Network:
    with collecting_extras() as extras:
        backbone = build_backbone(context)
    top = build_top(backbone.example).eval()
    if wanted := context.settings.outputs:  # Every output is given, so these are only checked.
        with torch.no_grad():
            known = [*head.outputs(top(backbone.example)), *extras.outputs]
        if unknown := [name for name in wanted if name not in known]:
            raise context.settings.error(
                f'The model has no output "{unknown[0]}". {suggest(unknown[0], known)}\n'
                "To make an MLP block's result an output, set add_to_outputs on it.",
                "outputs",
            )
    for field in _MATCHING_SETTINGS:
        context.settings.dismiss("it is for MatchModel", field)
    return Network(backbone.readers, Topped(backbone.module, top), head)


def build_ranking(context: Context) -> Network:
    head = ranking_head(context.root)
    context.settings.dismiss("they are for MultiTaskModel", "task_towers")

    def logits(output: Value) -> nn.Module:
        width = width_of(output, context.model)
        return nn.Identity() if width == head.width else named(Dense(width, head.width), "output")

    return _network(context, head, logits)


def build_multi_task(context: Context) -> Network:
    tasks = context.settings.task_towers
    head = multi_task_head(context.root, tasks)

    def towers(output: Value) -> nn.Module:
        outputs = output if isinstance(output, list | tuple) else [output] * len(tasks)
        if len(outputs) != len(tasks):
            raise context.model.error(
                f"It gives {describe(output)} to {len(tasks)} task_towers.\n"
                "Give one tensor for all, or list one block for each in output_blocks.",
                "backbone",
            )
        widths = [width_of(one, context.model) for one in outputs]
        return build_towers(context, tasks, head, widths, BACKBONE)

    return _network(context, head, towers)
