"""From `model_config.kd` to the terms that pull a head's outputs towards a teacher's."""

from collections.abc import Mapping

from shardrec.config.checked import dismiss, number
from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.heads.losses import pointwise, soft
from shardrec.heads.terms import Distillation, RowWeights, Term
from shardrec.models.objectives.context import HeadContext
from shardrec.models.objectives.losses import Choice, choose_loss

_SOFTENED = {
    "BINARY_CROSS_ENTROPY_LOSS": soft.binary_cross_entropy,
    "CROSS_ENTROPY_LOSS": soft.log_loss,
    "KL_DIVERGENCE_LOSS": soft.kl_divergence,
}


def distillation(
    root: View, widths: Mapping[str, int], context: HeadContext | None = None
) -> Distillation | None:
    """`widths` has the numbers a row of each output that may be taught. None with no `kd`."""
    context = context or HeadContext(root)
    lessons = []
    for entry in root.model_config.kd:
        output = entry.require("pred_name")
        if output not in widths:
            known = suggest(output, widths)
            raise entry.error(f'"{output}" is not an output of this model. {known}', "pred_name")
        label = context.label(entry, "soft_label_name", widths[output])
        name = entry.loss_name or f"kd_loss_{output}_{label}".replace("/", "_")
        name = context.loss_name(name, entry)
        choice = _choose(context, entry, name, widths[output])
        weight = number(entry, "loss_weight")
        term = Term(name, choice.loss, label, session=choice.session, weight=weight)
        lessons.append((output, term, RowWeights(spaces=context.task_spaces(entry))))
        context.remark_on_sample_weights(entry)
    return Distillation(lessons) if lessons else None


def _choose(context: HeadContext, entry: View, name: str, width: int) -> Choice:
    kind = entry.loss_type
    if kind in _SOFTENED:
        student, teacher = entry.pred_is_logits, entry.label_is_logits
        if kind == "CROSS_ENTROPY_LOSS" and width == 1 and not (student and teacher):
            entry.remark(
                "A probability p becomes the logit log(p / (1 - p)). EasyRec takes log(p), which"
                " turns every probability into one below a half."
            )
        temperature = number(entry, "temperature", least=0) or 1.0
        return Choice(soft.Softened(_SOFTENED[kind], temperature, student, teacher))
    fields = ("temperature", "pred_is_logits", "label_is_logits")
    dismiss(entry, f"{kind} compares the output and the label as they stand.", *fields)
    if kind in ("L2_LOSS", "SIGMOID_L2_LOSS"):
        return Choice(pointwise.squared_error)
    if kind in ("JRC_LOSS", "ZILN_LOSS") or (width > 1 and kind != "CLASSIFICATION"):
        raise entry.error(
            f"{kind} cannot teach this output. Use L2_LOSS, {', '.join(_SOFTENED)}.", "loss_type"
        )
    return choose_loss(context, entry, entry, name, 1)
