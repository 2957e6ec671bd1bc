"""From a config's `metrics_set` to the measures that a head reports."""

from collections.abc import Collection, Sequence
from functools import partial

from shardrec.config.checked import whole_number
from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.heads.metrics import exact, means, thresholds
from shardrec.heads.metrics.scoreboard import Measure, Metric
from shardrec.heads.readouts import Score
from shardrec.models.objectives.context import HeadContext

MAX_THRESHOLDS = 10_000_000
_GROUP_FIELDS = {"gauc": "uid_field", "session_auc": "session_id_field"}
_ERRORS = {
    "mean_absolute_error": partial(means.Mean, means.absolute_error),
    "mean_squared_error": partial(means.Mean, means.squared_error),
    "root_mean_squared_error": partial(means.Mean, means.squared_error, root=True),
}
_AT_ONE_HALF: dict[str, type[Metric]] = {
    "precision": thresholds.Precision,
    "recall": thresholds.Recall,
}


def build_measures(
    context: HeadContext, entries: Sequence[View], scores: Collection[Score], remark: bool = True
) -> list[Measure]:
    """`scores` is what the logits can be read as. `remark` if EasyRec has no precision there."""
    measures: list[Measure] = []
    kinds = [entry.which("metric") for entry in entries]
    for position, (entry, kind) in enumerate(zip(entries, kinds, strict=True)):
        if kind is None:
            entry.dismiss("It names no metric.")
        elif kind in kinds[position + 1 :]:
            entry.dismiss(f"A later entry also reports {kind}, and takes the name.")
        elif kind == "precision_at_topk" or (kind in _AT_ONE_HALF and "probability" not in scores):
            entry.dismiss(f"{kind} is not reported for this kind of task.")
        else:
            built = _measures(context, kind, getattr(entry, kind), scores)
            if any(measure.reads not in scores for measure in built):
                raise entry.error(f"{kind} does not suit this task. {_suitable(scores)}")
            if remark and kind in _AT_ONE_HALF:
                getattr(entry, kind).remark(
                    f"Reported at a probability of 0.5. EasyRec reports no {kind} for this task."
                )
            measures += built
    return measures


def _measures(
    context: HeadContext, kind: str, params: View, scores: Collection[Score]
) -> list[Measure]:
    if kind == "auc":
        count = whole_number(params, "num_thresholds", least=2, most=MAX_THRESHOLDS)
        return [
            Measure("auc", partial(thresholds.ThresholdAuc, count), "probability"),
            Measure("auc_exact", exact.ExactAuc, "probability"),
        ]
    if kind == "max_f1":
        return [
            Measure("max_f1", thresholds.ThresholdMaxF1, "logit"),
            Measure("max_f1_exact", exact.ExactMaxF1, "probability"),
        ]
    if kind in _GROUP_FIELDS:
        reduction = params.reduction
        if reduction not in exact.GROUP_WEIGHTS:
            known = suggest(reduction, exact.GROUP_WEIGHTS)
            raise params.error(f'"{reduction}" is not a reduction. {known}', "reduction")
        key = context.column(params, _GROUP_FIELDS[kind])
        return [Measure(kind, partial(exact.GroupedAuc, reduction), "probability", key)]
    if kind in _ERRORS:
        return [Measure(kind, _ERRORS[kind], "value" if "value" in scores else "probability")]
    if kind in _AT_ONE_HALF:
        return [Measure(kind, _AT_ONE_HALF[kind], "probability")]
    if kind == "accuracy" and "classes" not in scores:
        return [Measure(kind, partial(means.Mean, means.on_the_right_side), "probability")]
    k = 1 if kind == "accuracy" else whole_number(params, "topk")
    return [Measure(kind, partial(means.Mean, partial(means.in_top, k=k)), "classes")]


def _suitable(scores: Collection[Score]) -> str:
    if "probability" in scores:
        return "It gives one probability a row: use auc, gauc, max_f1 or accuracy."
    if "classes" in scores:
        return "It has more than two classes: use accuracy or recall_at_topk."
    return f"It predicts a number: use {', '.join(_ERRORS)}."
