"""Progressive layered extraction (Tang et al., 2020)."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn

from shardrec.config.checked import whole_number
from shardrec.config.ledger import View
from shardrec.layers.dense import MLP, Dense, through_each
from shardrec.layers.experts import mix
from shardrec.layers.group import Group
from shardrec.models.context import Context, Network
from shardrec.models.multi_task.bottom import build_bottom
from shardrec.models.multi_task.mmoe import MAX_EXPERTS
from shardrec.models.multi_task.towers import NUMBERED, build_towers
from shardrec.models.objectives import multi_task_head


class Path(nn.Module):
    """The experts and the gate of one task, or the shared ones."""

    def __init__(self, experts: Iterable[MLP], gate: Dense | None) -> None:
        super().__init__()
        self.experts, self.gate = nn.ModuleList(experts), gate

    def forward(self, x: Tensor | Group) -> tuple[list[Tensor], Tensor | None]:
        if self.gate is None:
            return through_each(list(self.experts), x, self.training), None
        *experts, gate = through_each([*self.experts, self.gate], x, self.training)
        return experts, gate


class Extraction(nn.Module):
    """Each task mixes its own experts with the shared ones, and the shared path mixes all.

    Inputs and results are the tasks' and then the shared path's, which the last network lacks.
    """

    def __init__(self, tasks: Iterable[Path], shared: Path) -> None:
        super().__init__()
        self.tasks, self.shared = nn.ModuleList(tasks), shared

    def forward(self, inputs: Tensor | Group | Sequence[Tensor]) -> list[Tensor]:
        *own, common = inputs if isinstance(inputs, Sequence) else [inputs] * (len(self.tasks) + 1)
        shared, shared_gate = self.shared(common)
        mixed, everyones = [], []
        for path, x in zip(self.tasks, own, strict=True):
            experts, gate = path(x)
            mixed += mix(experts + shared, [gate])
            everyones += experts
        return mixed if shared_gate is None else mixed + mix(everyones + shared, [shared_gate])


def _extraction(
    context: Context, config: View, in_width: int, tasks: int, last: bool
) -> tuple[Extraction, int]:
    name = config.network_name
    own, shared = (
        whole_number(config, field, least=0, most=MAX_EXPERTS)
        for field in ("expert_num_per_task", "share_num")
    )
    if not own + shared:
        raise config.error("There is no expert. Set expert_num_per_task or share_num above 0.")
    widths = set[int]()

    def experts(field: str, count: int, scope: str) -> list[MLP]:
        if not count:
            config.dismiss("The number of these experts is 0.", field)
        scopes = [f"{scope}_expert_{index}/dnn" for index in range(count)]
        built = [context.dnn(getattr(config, field), in_width, scope) for scope in scopes]
        widths.update(expert.width for expert in built)
        return built

    def gate(count: int, scope: str) -> Dense:
        return context.dense(in_width, count, f"{scope}_gate/dnn")

    common = experts("share_expert_net", shared, f"{name}_share/dnn")
    paths = [
        Path(experts("task_expert_net", own, scope), gate(own + shared, scope))
        for scope in (f"{name}_task_{task}" for task in range(tasks))
    ]
    if len(widths) > 1:
        raise config.error(
            "Experts are added up, so task_expert_net and share_expert_net must end in the same"
            f" number of hidden_units. Found {min(widths)} and {max(widths)}."
        )
    shared_gate = None if last else gate(tasks * own + shared, f"{name}_share")
    return Extraction(paths, Path(common, shared_gate)), widths.pop()


def build(context: Context) -> Network:
    tasks, networks = context.settings.task_towers, context.settings.extraction_networks
    head, bottom = multi_task_head(context.root, tasks), build_bottom(context)
    stages, width = [], bottom.width
    for config in networks:
        stage, width = _extraction(context, config, width, len(tasks), config is networks[-1])
        stages.append(stage)
    return bottom.network([*stages, build_towers(context, tasks, head, width, NUMBERED)], head)
