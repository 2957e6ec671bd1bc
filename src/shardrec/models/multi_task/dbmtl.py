"""Deep Bayesian multi-target learning (Wang et al., 2019): a task reads those that lead to it."""

from pkgutil import resolve_name

from torch import nn

from shardrec.models.context import Bottom, Context, Network
from shardrec.models.multi_task.bottom import build_bottom
from shardrec.models.multi_task.mmoe import alike_experts, build_mixture
from shardrec.models.multi_task.towers import DBMTL, build_towers
from shardrec.models.objectives import multi_task_head


def _encoder(context: Context) -> Bottom | None:
    """The first that is set of the bottoms that take the place of `bottom_dnn`."""
    settings = context.settings
    if context.model.has("backbone"):
        for other in ("bottom_cmbf", "bottom_uniter", "bottom_dnn"):
            settings.dismiss("The backbone takes its place.", other)
        return build_bottom(context)
    for kind in ("cmbf", "uniter"):
        if settings.has(field := f"bottom_{kind}"):
            for other in {"bottom_uniter", "bottom_dnn"} - {field}:
                settings.dismiss(f"{field} is set too, and is used instead.", other)
            build_encoder = resolve_name(f"shardrec.models.multimodal.{kind}:build_encoder")
            return build_encoder(context, getattr(settings, field))
    return None


def build(context: Context) -> Network:
    settings, tasks = context.settings, context.settings.task_towers
    head, encoder = multi_task_head(context.root, tasks), _encoder(context)
    bottom = encoder or build_bottom(context)
    stages: list[nn.Module] = []
    width = bottom.width
    if encoder is None:
        stages.append(shared := context.dnn(settings.bottom_dnn, width, "bottom_dnn"))
        width = shared.width
    if settings.has("expert_dnn"):
        mixture, width = build_mixture(context, alike_experts(settings), width, len(tasks))
        stages.append(mixture)
    else:
        settings.dismiss("There is no expert_dnn.", "num_expert")
    return bottom.network([*stages, build_towers(context, tasks, head, width, DBMTL)], head)
