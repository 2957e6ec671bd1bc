"""Multi-gate mixture of experts (Ma et al., 2018)."""

from collections.abc import Sequence

from shardrec.config.checked import whole_number
from shardrec.config.ledger import View
from shardrec.layers.experts import MixtureOfExperts
from shardrec.models.context import Context, Network
from shardrec.models.multi_task.bottom import build_bottom
from shardrec.models.multi_task.towers import NUMBERED, build_towers
from shardrec.models.objectives import multi_task_head

MAX_EXPERTS = 1024


def alike_experts(settings: View) -> list[View]:
    """`expert_dnn`, once for each of `num_expert`."""
    return [settings.expert_dnn] * whole_number(settings, "num_expert", most=MAX_EXPERTS)


def build_mixture(
    context: Context, configs: Sequence[View], in_width: int, tasks: int
) -> tuple[MixtureOfExperts, int]:
    """The mixture of one expert for each DNN config, and the width that it gives each task."""
    experts = [context.dnn(dnn, in_width, f"mmoe/expert_{i}") for i, dnn in enumerate(configs)]
    for dnn, expert in zip(configs, experts, strict=True):
        dnn.dismiss("As in EasyRec, these experts never drop out.", "dropout_ratio")
        if expert.width != experts[0].width:
            raise dnn.error(
                "Experts are added up, so they must end in the same number of units."
                f"\nThis one ends in {expert.width}, and the first in {experts[0].width}.",
                "hidden_units",
            )
    gates = [context.dense(in_width, len(experts), f"mmoe/gate_{i}/dnn") for i in range(tasks)]
    # EasyRec never tells these experts that they are training. Its weights count on that.
    return MixtureOfExperts(experts, gates, always_inferring=True), experts[0].width


def _expert_configs(settings: View) -> list[View]:
    if settings.has("expert_dnn"):
        settings.dismiss("expert_dnn is set too, and is used instead.", "experts")
        return alike_experts(settings)
    if not settings.has("experts"):
        raise settings.error("Set expert_dnn and num_expert.")
    settings.dismiss("There is one expert for each entry of experts.", "num_expert")
    for expert in settings.experts:
        expert.dismiss("Experts are known by their position.", "expert_name")
    return [expert.dnn for expert in settings.experts]


def build(context: Context) -> Network:
    tasks = context.settings.task_towers
    head, bottom = multi_task_head(context.root, tasks), build_bottom(context)
    experts = _expert_configs(context.settings)
    mixture, width = build_mixture(context, experts, bottom.width, len(tasks))
    return bottom.network([mixture, build_towers(context, tasks, head, width, NUMBERED)], head)
