"""Builds the heads of ranking and multi-task models."""

from collections.abc import Iterable, Sequence

import torch

from shardrec.config.checked import dismiss, number, whole_number
from shardrec.config.ledger import Ledger, View
from shardrec.config.schema import Loss
from shardrec.errors import suggest
from shardrec.heads import EsmmHead, MultiTaskHead, RankingHead, readouts
from shardrec.heads.multi_task import FunnelOrder
from shardrec.heads.readouts import Readout
from shardrec.heads.terms import RowWeights, Term
from shardrec.models.objectives.context import HeadContext
from shardrec.models.objectives.distillation import distillation
from shardrec.models.objectives.losses import choose_loss, rescaled
from shardrec.models.objectives.metrics import build_measures

MAX_CLASSES = 2**24
_ORDER = "ORDER_CALIBRATE_LOSS"
_RATE = "negative_downsampling_rate"
_SHARED_NAMES = {
    "CLASSIFICATION": "cross_entropy_loss",
    "BINARY_CROSS_ENTROPY_LOSS": "cross_entropy_loss",
    "L2_LOSS": "l2_loss",
    "SIGMOID_L2_LOSS": "l2_loss",
}


def ranking_head(root: View, suffix: str = "", within: HeadContext | None = None) -> RankingHead:
    """The head of a single-task model.

    With a suffix, or `within` another head's context, it is part of that one and takes no `kd`.
    """
    model, context = root.model_config, within or HeadContext(root, scope="loss/")
    label, strategy = context.task_label(model, 0), model.loss_weight_strategy
    width, readout, terms = _terms(context, model, model.losses, label, suffix, strategy, 1.0)
    measures = build_measures(context, root.eval_config.metrics_set, readout.scores)
    widths = _widths(readout, width, "")
    return RankingHead(
        label,
        width,
        readout,
        terms,
        measures,
        suffix=suffix,
        random_weights=strategy == "Random" and len(terms) > 1,
        distillation=None if suffix or within else distillation(root, widths, context),
        kept_negatives=_kept_negatives(model, readout),
    )


def multi_task_head(root: View, towers: Sequence[View]) -> MultiTaskHead:
    """`towers` are TaskTower or BayesTaskTower messages."""
    context, strategy = HeadContext(root), root.model_config.loss_weight_strategy
    heads: dict[str, RankingHead] = {}
    widths: dict[str, int] = {}
    for position, (name, tower) in enumerate(_by_name(root, towers).items()):
        entries = [entry for entry in tower.losses if entry.loss_type != _ORDER]
        label, suffix = context.task_label(tower, position), f"_{name}"
        if strategy == "Random":
            tower.dismiss("The Random loss_weight_strategy draws the weights.", "weight")
        weight = number(tower, "weight") if strategy != "Random" else 1.0
        if len({entry.weight for entry in entries}) > 1 and strategy != "Random":
            tower.remark("Each loss has its own weight. EasyRec gives all the first's.", "losses")
        width, readout, terms = _terms(context, tower, entries, label, suffix, strategy, weight)
        if all(term.uncertainty is not None for term in terms):
            tower.dismiss("The weight of each of its losses is learned.", "weight")
        heads[name] = _tower_head(context, tower, label, width, readout, terms)
        widths |= _widths(readout, width, suffix)
    return MultiTaskHead(
        heads,
        orders=[order for tower in towers for order in _orders(tower, heads)],
        random_weights=strategy == "Random",
        distillation=distillation(root, widths, context),
    )


def esmm_head(root: View, ctr_tower: View, cvr_tower: View) -> EsmmHead:
    context = HeadContext(root)
    allowed = {"CLASSIFICATION": readouts.BINARY, "L2_LOSS": readouts.REGRESSION}
    heads, weights = {}, {}
    # With no label_name, conversion takes the first label field and the click the second.
    for position, (name, tower) in enumerate(_by_name(root, [cvr_tower, ctr_tower]).items()):
        kinds = ["CLASSIFICATION"] if tower is ctr_tower else list(allowed)
        if tower.loss_type not in kinds:
            raise tower.error(f"This tower of ESMM takes {' or '.join(kinds)}.", "loss_type")
        if tower.num_class != 1:
            raise tower.error("ESMM's towers give one logit each. Set this to 1.", "num_class")
        tower.dismiss("ESMM has two losses of its own.", "losses")
        label = context.task_label(tower, position)
        heads[name] = _tower_head(context, tower, label, 1, allowed[tower.loss_type], [])
        weights[name] = number(tower, "weight")
        if heads[name].row_weights.spaces:
            tower.remark("Task-space weights apply to this loss. EasyRec's ESMM ignores them.")
        if tower.use_sample_weight and tower.loss_type == "CLASSIFICATION":
            context.remark_on_sample_weights(tower)
    dismiss(root.model_config, "ESMM has two losses of its own.", "loss_weight_strategy", "kd")
    return EsmmHead(heads, ctr_tower.tower_name, cvr_tower.tower_name, weights)


def _by_name(root: View, towers: Iterable[View]) -> dict[str, View]:
    model, by_name = root.model_config, {}
    for tower in towers:
        if (name := tower.require("tower_name")) in by_name:
            raise tower.error(f'Another tower is named "{name}". Rename one.', "tower_name")
        by_name[name] = tower
    if not by_name:
        raise model.error("A multi-task model needs at least one entry in task_towers.")
    if model.has(_RATE):
        raise model.error("Set it in the tower of each task whose negatives were dropped.", _RATE)
    fields = ("loss_type", "num_class", "losses", "label_name")
    dismiss(model, "In a multi-task model each tower has its own.", *fields)
    root.eval_config.dismiss("A multi-task model reports its towers' metrics_set.", "metrics_set")
    return by_name


def _tower_head(
    context: HeadContext, tower: View, label: str, width: int, readout: Readout, terms: list[Term]
) -> RankingHead:
    spaces = context.task_spaces(tower, "task_space_indicator_label")
    return RankingHead(
        label,
        width,
        readout,
        terms,
        build_measures(context, tower.metrics_set, readout.scores),
        suffix=f"_{tower.tower_name}",
        row_weights=RowWeights(tower.use_sample_weight, spaces),
        kept_negatives=_kept_negatives(tower, readout),
    )


def _kept_negatives(task: View, readout: Readout) -> float:
    if task.has(_RATE) and "probability" not in readout.scores:
        raise task.error("It corrects one probability a row, and this task gives none.", _RATE)
    return number(task, _RATE, above=0, most=1)


def _terms(
    context: HeadContext,
    task: View,
    entries: Sequence[View],
    label: str,
    suffix: str,
    strategy: str,
    task_weight: float,
) -> tuple[int, Readout, list[Term]]:
    """A task's width, readout and terms: one for each entry of `losses`, else for `loss_type`."""
    width = whole_number(task, "num_class", most=MAX_CLASSES)
    if entries:
        task.dismiss("The entries of losses take its place.", "loss_type")
    readout, terms = Readout({}, {}), []
    for owner, entry in [(entry, entry) for entry in entries] or [(task, Ledger(Loss()).root)]:
        kind = owner.loss_type
        name = context.loss_name(_name(kind, entry.loss_name, suffix), owner)
        choice = choose_loss(context, owner, entry, name, width)
        if kind == "L2_LOSS":
            choice = rescaled(choice, *context.label_scaling(label))
        if choice.width != width:
            raise task.error(f"{kind} needs num_class: {choice.width}, not {width}.", "num_class")
        learned = strategy == "Uncertainty" and entry.learn_loss_weight
        if strategy != "Uncertainty":
            entry.dismiss("It needs loss_weight_strategy: Uncertainty.", "learn_loss_weight")
        if learned or strategy == "Random":
            entry.dismiss(f"The {strategy} loss_weight_strategy sets the weight.", "weight")
            weight = 0.5 if learned and _SHARED_NAMES.get(kind) == "l2_loss" else 1.0
        else:
            weight = number(entry, "weight") * task_weight
        term = Term(
            name,
            choice.loss,
            label,
            classes=choice.classes,
            session=choice.session,
            weight=weight,
            learned=learned,
        )
        if term.uncertainty is not None:
            context.name_weight(term.uncertainty, f"{name}_loss_weight")
        terms.append(term)
        readout |= choice.readout
    return width, readout, terms


def _name(kind: str, given: str, suffix: str) -> str:
    if kind in _SHARED_NAMES:
        return given or _SHARED_NAMES[kind] + suffix  # Only these keep a given name as it is.
    return (given or kind.lower()) + suffix


def _widths(readout: Readout, width: int, suffix: str) -> dict[str, int]:
    row = torch.zeros(1, width)
    return {name.format(suffix): read(row).numel() for name, read in readout.outputs.items()}


def _orders(tower: View, heads: dict[str, RankingHead]) -> list[FunnelOrder]:
    orders = []
    for entry in tower.losses:
        if entry.loss_type != _ORDER:
            continue
        if not (earlier := list(getattr(tower, "relation_tower_names", ()))):
            entry.dismiss("The tower has no relation_tower_names to stay below.")
            continue
        for name in (tower.tower_name, *earlier):
            if name not in heads:
                known = suggest(name, heads)
                raise tower.error(f'No tower is named "{name}". {known}', "relation_tower_names")
            if "probability" not in heads[name].scores:
                raise entry.error(
                    f'{_ORDER} compares probabilities, and the tower "{name}" gives none.'
                    " Remove this loss, or make that task a binary one."
                )
        dismiss(entry, f"{_ORDER} has a fixed name and weight.", "loss_name", "learn_loss_weight")
        orders += [FunnelOrder(tower.tower_name, name, number(entry, "weight")) for name in earlier]
    return orders
