"""Builds the heads of matching models."""

from functools import partial
from typing import NamedTuple

from shardrec.config.checked import dismiss, number, whole_number
from shardrec.config.ledger import View
from shardrec.heads import RankingHead, readouts
from shardrec.heads.cosine import CosineHead, Mining
from shardrec.heads.losses import contrastive
from shardrec.heads.matching import ListWise, PointWise, Scale
from shardrec.heads.metric_learning import MetricLearningHead, PairLoss
from shardrec.heads.paths import RATE, PathsHead, rate_cross_entropy
from shardrec.heads.terms import Distillation, Term
from shardrec.models.objectives.context import HeadContext
from shardrec.models.objectives.distillation import distillation
from shardrec.models.objectives.losses import choose_loss
from shardrec.models.objectives.metrics import build_measures
from shardrec.models.objectives.tasks import ranking_head

LIST_WISE = "SOFTMAX_CROSS_ENTROPY"
_MINING = "SOFTMAX_CROSS_ENTROPY_WITH_NEGATIVE_MINING"
_COSINE_LOSSES = {
    "CLASSIFICATION": "sigmoid_loss",
    "PAIR_WISE_LOSS": "pairwise_loss",
    _MINING: "softmax_loss",
}
_COSINE = readouts.Readout({"similarity": readouts.BINARY.scores["logit"]}, readouts.BINARY.scores)
MAX_MINED = 65_536


class Objective(NamedTuple):
    """What every `MatchHead` starts from."""

    objective: PointWise | ListWise
    distillation: Distillation | None


def match_objective(root: View, settings: View, scale: Scale, width: int) -> Objective:
    """`settings` is the model's own message, and `width` that of the towers' vectors."""
    model, context = root.model_config, HeadContext(root, scope="loss/")
    _require_one_score(model)
    objective: PointWise | ListWise
    if model.loss_type == LIST_WISE:
        objective, scores = _list_wise(root, context, settings, scale), ["logits", "probs"]
    else:
        fields = _among(settings, "item_id", "ignore_in_batch_neg_sam")
        dismiss(settings, f"It matters only with loss_type: {LIST_WISE}.", *fields)
        if model.has("losses"):
            model.remark("They apply. EasyRec's matching models read only loss_type.", "losses")
        _remark_on_label_name(model)
        task = ranking_head(root, within=context)
        objective, scores = PointWise(scale, task), list(task.readers)
    widths = dict.fromkeys(scores, 1) | {"user_tower_emb": width, "item_tower_emb": width}
    return Objective(objective, distillation(root, widths, context))


def _among(settings: View, *fields: str) -> list[str]:
    return [field for field in fields if field in settings.raw.DESCRIPTOR.fields_by_name]


def _require_one_score(model: View) -> None:
    if model.num_class != 1:
        raise model.error(f"{model.model_class} gives one score. Set this to 1.", "num_class")


def _remark_on_label_name(model: View) -> None:
    if model.has("label_name"):
        model.remark("It applies. EasyRec takes the first label field here.", "label_name")


def _top_ks(root: View, *kinds: str, lenient: bool) -> list[list[int]]:
    """The k of each of these kinds of metric. Any other is refused, unless `lenient`."""
    found: dict[str | None, set[int]] = {kind: set() for kind in kinds}
    for entry in root.eval_config.metrics_set:
        if (kind := entry.which("metric")) in found:
            found[kind].add(whole_number(getattr(entry, kind), "topk"))
        elif lenient or kind is None:
            entry.dismiss(f"This task reports only {' and '.join(kinds)}.")
        else:
            cause = f"{kind} does not suit this task. It ranks each row's item among others"
            raise entry.error(f"{cause}: use {' or '.join(kinds)}.")
    return [sorted(ks) for ks in found.values()]


def _list_wise(root: View, context: HeadContext, settings: View, scale: Scale) -> ListWise:
    model, data = root.model_config, root.data_config
    dismiss(model, f"{LIST_WISE} has losses of its own.", "losses", "loss_weight_strategy")
    reason = f"Under {LIST_WISE} every row is a positive, whatever its label."
    model.dismiss(reason, "label_name")
    if model.has("kd"):
        model.remark("It teaches each row's own pair. EasyRec ignores it here.", "kd")
    else:
        dismiss(data, reason, "label_fields", "label_dim", "label_sep")
    for name in ("cross_entropy_loss", "reg_pos_loss"):
        context.loss_name(name, model)
    item_key, in_batch = None, True
    if _among(settings, "ignore_in_batch_neg_sam") and settings.ignore_in_batch_neg_sam:
        if not data.raw.WhichOneof("sampler"):
            cause = "With no negative sampler this leaves nothing to rank against. Remove it."
            raise settings.error(cause, "ignore_in_batch_neg_sam")
        dismiss(settings, "No other row's item is a negative.", *_among(settings, "item_id"))
        in_batch = False
    elif _among(settings, "item_id") and settings.item_id:
        item_key = context.column(settings, "item_id")
    (ks,) = _top_ks(root, "recall_at_topk", lenient=model.model_class == "MIND")
    return ListWise(scale, ks, item_key, in_batch)


def cosine_head(root: View, settings: View) -> CosineHead:
    """DropoutNet's."""
    model, context = root.model_config, HeadContext(root)
    _require_one_score(model)
    _remark_on_label_name(model)
    dismiss(model, "DropoutNet adds its losses by their weights.", "loss_type", "kd")
    label, terms, minings = context.task_label(model, 0), [], []
    if not model.has("losses"):
        raise model.error(
            "DropoutNet needs one, such as losses { loss_type: CLASSIFICATION }.", "losses"
        )
    for entry in model.losses:
        kind, weight = entry.loss_type, number(entry, "weight")
        name = context.loss_name(entry.loss_name or _COSINE_LOSSES.get(kind, kind.lower()), entry)
        if kind == _MINING:
            entry.dismiss("DropoutNet takes these from its own softmax_loss.", "softmax_loss")
            minings.append(_mining(settings.require("softmax_loss"), name, weight, label))
            continue
        choice = choose_loss(context, entry, entry, name, 1)
        if choice.readout is not readouts.BINARY:
            cause = f"{kind} does not suit a cosine. Use {' or '.join(_COSINE_LOSSES)}."
            raise entry.error(cause, "loss_type")
        if kind not in _COSINE_LOSSES or entry.which("loss_param"):
            entry.remark("It applies as written. EasyRec's DropoutNet ignores it, or its settings.")
        if kind == "PAIR_WISE_LOSS":
            context.remark_on_sample_weights(entry)
        classes, session = choice.classes, choice.session
        terms.append(
            Term(name, choice.loss, label, classes=classes, session=session, weight=weight)
        )
    if not minings:
        settings.dismiss(f"No entry of losses is {_MINING}.", "softmax_loss")
    measures = build_measures(context, root.eval_config.metrics_set, _COSINE.scores, remark=False)
    if measures and root.data_config.has("sample_weight"):
        root.eval_config.remark(
            "Rows count alike. EasyRec's DropoutNet weighs them.", "metrics_set"
        )
    task = RankingHead(label, 1, _COSINE, terms, measures)
    return CosineHead(PointWise(Scale(1.0, learned=False), task), minings)


def _mining(config: View, name: str, weight: float, label: str) -> Mining:
    return Mining(
        name,
        weight,
        label,
        whole_number(config, "num_negative_samples", most=MAX_MINED),
        number(config, "margin"),
        number(config, "gamma", above=0),
        number(config, "coefficient_of_support_vector"),
    )


def paths_head(root: View) -> PathsHead:
    """PDN's."""
    model, context = root.model_config, HeadContext(root)
    _require_one_score(model)
    _remark_on_label_name(model)
    if model.loss_type != "CLASSIFICATION":
        raise model.error("PDN gives a probability, so it takes CLASSIFICATION.", "loss_type")
    dismiss(model, "PDN has a loss of its own.", "losses", "loss_weight_strategy")
    model.remark(
        "The loss is the cross-entropy of PDN's probability p. EasyRec takes log p for a logit,"
        " which trains p / (1 + p) in its place.",
        "model_class",
    )
    label, name = context.task_label(model, 0), context.loss_name("cross_entropy_loss", model)
    terms = [Term(name, rate_cross_entropy, label, classes=2)]
    measures = build_measures(context, root.eval_config.metrics_set, RATE.scores)
    taught = distillation(root, dict.fromkeys(RATE.outputs, 1), context)
    return PathsHead(RankingHead(label, 1, RATE, terms, measures, distillation=taught))


def metric_learning_head(root: View, settings: View) -> MetricLearningHead:
    model, data, context = root.model_config, root.data_config, HeadContext(root)
    fields = ("losses", "loss_weight_strategy", "kd", "num_class", "label_name")
    dismiss(model, "Metric learning has one loss, on the first label field.", *fields)
    dismiss(data, "A label only says which rows belong together.", "label_dim", "label_sep")
    session = [context.column(settings, "session_id")] if settings.session_id else []
    if not (labels := [name for name in data.label_fields if name != settings.session_id]):
        raise data.error("Add the column that holds each row's class.", "label_fields")
    context.remark_on_sample_weights(settings)
    recall_ks, precision_ks = _top_ks(root, "recall_at_topk", "precision_at_topk", lenient=True)
    return MetricLearningHead(
        [labels[0], *session],
        _pair_loss(model, settings),
        recall_ks,
        precision_ks,
        settings.output_l2_normalized_emb,
        {"sample_id": context.column(settings, "sample_id")} if settings.sample_id else {},
    )


def _pair_loss(model: View, settings: View) -> dict[str, PairLoss]:
    kind = model.loss_type
    if kind not in ("CIRCLE_LOSS", "MULTI_SIMILARITY_LOSS"):
        raise model.error("Set it to CIRCLE_LOSS or MULTI_SIMILARITY_LOSS.", "loss_type")
    if (given := settings.which("loss")) not in (kind.lower(), None):
        raise settings.error(f"{kind} takes its parameters in {kind.lower()}. Rename this.", given)
    params = getattr(settings, kind.lower())
    if kind == "CIRCLE_LOSS":
        margin, gamma = number(params, "margin"), number(params, "gamma", above=0)
        return {"circle_loss": partial(contrastive.circle, margin=margin, gamma=gamma)}
    params.dismiss("EasyRec never mines pairs.", "eps")
    model.remark(
        "Rows of one class are pulled together, as in the paper. EasyRec's mask has an axis too"
        " many, and pairs the wrong rows.",
        "loss_type",
    )
    alpha, beta = number(params, "alpha", above=0), number(params, "beta", above=0)
    loss = partial(
        contrastive.multi_similarity, alpha=alpha, beta=beta, base=number(params, "lamb")
    )
    return {"ms_loss": loss}
