"""Task towers: the layers between a multi-task model's shared part and each task's logits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.heads import MultiTaskHead
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.group import Group
from shardrec.models.context import Context


class Scopes(NamedTuple):
    """EasyRec's names for a tower's layers, which differ by model class."""

    dnn: str
    output: str


NUMBERED = Scopes("{name}", "dnn_output_{index}")
DBMTL = Scopes("{name}/dnn", "{name}/output")
ESMM = Scopes("{name}", "{name}/dnn_output")
BACKBONE = Scopes("{name}", "{name}/output")


class Tower(nn.Module):
    """`relation` takes the result of `dnn` joined with those of the `related` towers' relations."""

    def __init__(
        self, name: str, dnn: MLP, related: Sequence[str], relation: MLP, output: Dense
    ) -> None:
        super().__init__()
        self.name, self.related = name, list(related)
        self.dnn, self.relation, self.output = dnn, relation, output

    def forward(self, x: Tensor | Group, earlier: Mapping[str, Tensor]) -> Tensor:
        own = self.dnn(x)
        if self.related:
            own = torch.cat([own, *(earlier[name] for name in self.related)], dim=-1)
        return self.relation(own)


class Towers(nn.Module):
    """Maps one tensor for all tasks, or one for each, to logits by tower name."""

    def __init__(self, towers: Sequence[Tower]) -> None:
        super().__init__()
        self.towers = nn.ModuleList(towers)
        self._towers = list(towers)

    def forward(self, inputs: Tensor | Group | Sequence[Tensor]) -> dict[str, Tensor]:
        each = inputs if isinstance(inputs, Sequence) else [inputs] * len(self._towers)
        hidden: dict[str, Tensor] = {}
        for tower, x in zip(self._towers, each, strict=True):
            hidden[tower.name] = tower(x, hidden)
        return {tower.name: tower.output(hidden[tower.name]) for tower in self._towers}


def build_towers(
    context: Context,
    configs: Sequence[View],
    head: MultiTaskHead,
    in_widths: int | Sequence[int],
    scopes: Scopes,
) -> Towers:
    """`configs` are the TaskTower or BayesTaskTower messages that `head` was built from."""
    in_widths = [in_widths] * len(configs) if isinstance(in_widths, int) else in_widths
    dnns = [
        context.dnn(config.dnn, width, scopes.dnn.format(name=config.tower_name))
        for config, width in zip(configs, in_widths, strict=True)
    ]
    towers: dict[str, Tower] = {}
    for index, (config, dnn) in enumerate(zip(configs, dnns, strict=True)):
        name, related, relation = config.tower_name, [], MLP(dnn.width, [])
        if _takes_relations(config, scopes):
            related = _earlier_towers(config, towers)
            width = dnn.width + sum(towers[other].relation.width for other in related)
            relation = context.dnn(config.relation_dnn, width, f"{name}/relation_dnn")
        scope = scopes.output.format(name=name, index=index)
        output = context.dense(relation.width, head.towers[name].width, scope)
        towers[name] = Tower(name, dnn, related, relation, output)
    return Towers(list(towers.values()))


def _takes_relations(config: View, scopes: Scopes) -> bool:
    if scopes != BACKBONE:
        return scopes == DBMTL
    if not config.has("relation_dnn") and all(
        loss.loss_type != "ORDER_CALIBRATE_LOSS" for loss in config.losses
    ):
        config.dismiss("The tower has no relation_dnn to read them.", "relation_tower_names")
    return config.has("relation_dnn")


def _earlier_towers(config: View, earlier: Mapping[str, Tower]) -> list[str]:
    for name in config.relation_tower_names:
        if name not in earlier:
            raise config.error(
                f'No tower before this one is named "{name}". {suggest(name, earlier)}\n'
                "List each tower after those that it reads.",
                "relation_tower_names",
            )
    return config.relation_tower_names
