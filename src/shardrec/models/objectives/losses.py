"""From a loss type and its parameters to a loss, and to the way that it reads the logits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from shardrec.config.checked import dismiss, number
from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.heads import readouts
from shardrec.heads.losses import listwise, pairwise, pointwise
from shardrec.heads.terms import Loss
from shardrec.models.objectives.context import HeadContext


@dataclass(frozen=True)
class Choice:
    """A loss, with what it asks of the labels and of the logits."""

    loss: Loss
    classes: int | None = None
    session: str | None = None
    readout: readouts.Readout = readouts.BINARY
    width: int = 1


@dataclass(frozen=True)
class _Site:
    """Where a loss is asked for. `owner` holds its loss_type, and `params` its settings."""

    context: HeadContext
    owner: View
    params: View
    name: str

    def session(self) -> str | None:
        has_one = self.params.has("session_name")
        return self.context.column(self.params, "session_name") if has_one else None

    def required_session(self) -> str:
        if session := self.session():
            return session
        kind = self.owner.loss_type
        raise self.owner.error(
            f"{kind} compares the rows of a session, but no column is named for that. Write"
            f' losses {{ loss_type: {kind} {_KINDS[kind][0]} {{ session_name: "COLUMN" }} }}.'
        )

    def temperature(self) -> float:
        return number(self.params, "temperature", above=0)

    def hardest(self) -> float:
        return number(self.params, "ohem_ratio", above=0, most=1)

    def smoothing(self) -> float:
        return number(self.params, "label_smoothing", least=0, most=1)

    def alpha(self) -> float | None:
        return number(self.params, "alpha", least=0, most=1) if self.params.has("alpha") else None

    def margin(self, field: str) -> float | None:
        """None where the gap between the labels is the margin."""
        if self.params.use_label_margin:
            self.params.dismiss("use_label_margin makes the labels' gap the margin.", field)
            return None
        return number(self.params, field)


def _f1_reweighted(site: _Site) -> Choice:
    beta_square = number(site.params, "f1_beta_square", above=0)
    return Choice(
        partial(pointwise.f1_reweighted, beta_square=beta_square, smoothing=site.smoothing()), 2
    )


def _focal(site: _Site) -> Choice:
    loss = partial(
        pointwise.focal,
        gamma=number(site.params, "gamma", least=0),
        alpha=site.alpha(),
        hardest=site.hardest(),
        smoothing=site.smoothing(),
    )
    return Choice(loss, 2)


def _pairwise(site: _Site) -> Choice:
    margin = number(site.params, "margin")
    loss = partial(pairwise.logistic, temperature=site.temperature(), margin=margin)
    return Choice(loss, session=site.session())


def _pairwise_logistic(site: _Site) -> Choice:
    loss = partial(
        pairwise.logistic,
        temperature=site.temperature(),
        margin=site.margin("hinge_margin"),
        hardest=site.hardest(),
    )
    return Choice(loss, session=site.session())


def _pairwise_focal(site: _Site) -> Choice:
    params = site.params
    loss = partial(
        pairwise.focal,
        temperature=site.temperature(),
        margin=number(params, "hinge_margin") if params.has("hinge_margin") else None,
        gamma=number(params, "gamma", least=0),
        alpha=site.alpha(),
        hardest=site.hardest(),
    )
    return Choice(loss, session=site.session())


def _pairwise_hinge(site: _Site) -> Choice:
    params = site.params
    if params.use_exponent:
        params.remark(
            "The gaps are between the sigmoids of the logits. EasyRec takes those of the labels"
            " instead, so that its loss cannot train.",
            "use_exponent",
        )
    loss = partial(
        pairwise.hinge,
        temperature=site.temperature(),
        margin=site.margin("margin"),
        hardest=site.hardest(),
        label_is_logits=params.label_is_logits,
        exponential=params.use_exponent,
    )
    return Choice(loss, session=site.session())


_TRANSFORMS = ("abs", "exp", "log", "log1p", "reciprocal", "relu", "rsqrt", "sigmoid", "sqrt")


def _transform(params: View) -> listwise.Transform | None:
    if not (path := params.transform_fn.strip()):
        return None
    module, _, name = path.rpartition(".")
    if module.split(".")[0] in ("tf", "tensorflow") and name in _TRANSFORMS:
        return getattr(torch, name)
    known = suggest(path, [f"tf.math.{name}" for name in _TRANSFORMS])
    raise params.error(f'"{path}" is not a known function of the labels. {known}', "transform_fn")


def _listwise(site: _Site) -> Choice:
    params = site.params
    shared = (site.temperature(), _transform(params), params.scale_logits)
    loss: listwise.ListwiseRank | listwise.ListwiseDistill
    if site.owner.loss_type == "LISTWISE_RANK_LOSS":
        scope, loss = "listwise_loss", listwise.ListwiseRank(*shared, params.label_is_logits)
    else:
        last_position = number(params, "label_clip_max_value", least=1)
        scope, loss = "listwise_distill_loss", listwise.ListwiseDistill(*shared, last_position)
    for name, parameter in loss.named_parameters():
        site.context.name_weight(parameter, f"{scope}/{name}", scoped=False)
    site.context.remark_on_sample_weights(site.owner)
    return Choice(loss, session=site.required_session())


def _joint(site: _Site) -> Choice:
    params, known = site.params, listwise.JointRankingCalibration.STRATEGIES
    strategy = params.loss_weight_strategy
    if strategy not in known:
        raise params.error(
            f'"{strategy}" is not a strategy. {suggest(strategy, known)}', "loss_weight_strategy"
        )
    if strategy == "fixed":
        alpha = number(params, "alpha", least=0, most=1)
    else:
        alpha = 0.5
        params.dismiss(f'The "{strategy}" strategy mixes the two parts.', "alpha")
    loss = listwise.JointRankingCalibration(alpha, strategy, params.same_label_loss)
    if strategy == "uncertainty":
        # EasyRec has these two names the wrong way round, and checkpoints carry them.
        site.context.name_weight(loss.row_uncertainty, f"{site.name}_ranking_loss_weight")
        site.context.name_weight(loss.session_uncertainty, f"{site.name}_calibration_loss_weight")
    return Choice(loss, 2, site.required_session(), readouts.TWO_LOGITS, width=2)


def _lognormal(site: _Site) -> Choice:
    params = site.params
    max_sigma = number(params, "max_sigma", above=0)
    loss = partial(
        pointwise.zero_inflated_lognormal,
        max_sigma=max_sigma,
        mu_penalty=number(params, "mu_regularization", least=0),
        sigma_penalty=number(params, "sigma_regularization", least=0),
        classification_weight=number(params, "classification_weight", least=0),
        regression_weight=number(params, "regression_weight", least=0),
    )
    readout = readouts.zero_inflated_lognormal(
        max_sigma, number(params, "max_log_clip_value"), params.return_log_pred_value
    )
    site.context.remark_on_sample_weights(site.owner)
    return Choice(loss, readout=readout, width=3)


def _soft_cross_entropy(site: _Site) -> Choice:
    site.context.remark_on_sample_weights(site.owner)
    return Choice(pointwise.sigmoid_cross_entropy)


# Each loss type's field of parameters, and its builder.
_KINDS: dict[str, tuple[str | None, Callable[[_Site], Choice]]] = {
    "CLASSIFICATION": (None, lambda site: Choice(pointwise.sigmoid_cross_entropy, 2)),
    "BINARY_CROSS_ENTROPY_LOSS": (None, _soft_cross_entropy),
    "L2_LOSS": (None, lambda site: Choice(pointwise.squared_error, readout=readouts.REGRESSION)),
    "SIGMOID_L2_LOSS": (
        None,
        lambda site: Choice(pointwise.sigmoid_squared_error, readout=readouts.SIGMOID_REGRESSION),
    ),
    "F1_REWEIGHTED_LOSS": ("f1_reweighted_loss", _f1_reweighted),
    "BINARY_FOCAL_LOSS": ("binary_focal_loss", _focal),
    "PAIR_WISE_LOSS": ("pairwise_loss", _pairwise),
    "PAIRWISE_LOGISTIC_LOSS": ("pairwise_logistic_loss", _pairwise_logistic),
    "PAIRWISE_FOCAL_LOSS": ("pairwise_focal_loss", _pairwise_focal),
    "PAIRWISE_HINGE_LOSS": ("pairwise_hinge_loss", _pairwise_hinge),
    "LISTWISE_RANK_LOSS": ("listwise_rank_loss", _listwise),
    "LISTWISE_DISTILL_LOSS": ("listwise_distill_loss", _listwise),
    "JRC_LOSS": ("jrc_loss", _joint),
    "ZILN_LOSS": ("ziln_loss", _lognormal),
}


def rescaled(choice: Choice, mean: float, scale: float) -> Choice:
    """Squared error for a network that works in units of `scale` from `mean`, as the loss does."""
    if (mean, scale) == (0, 1):
        return choice

    def value(logits: torch.Tensor) -> torch.Tensor:
        return logits[:, 0] * scale + mean

    return Choice(
        lambda scores, labels, weights: choice.loss(scores, (labels - mean) / scale, weights),
        readout=readouts.Readout({"y{}": value}, {"value": value}),
    )


def choose_loss(context: HeadContext, owner: View, settings: View, name: str, width: int) -> Choice:
    """The loss that `owner.loss_type` names, with the parameters that `settings` holds for it."""
    kind = owner.loss_type
    if kind not in _KINDS:
        raise owner.error(
            f"{kind} is not a loss for a ranking task. Choose from: {', '.join(_KINDS)}.",
            "loss_type",
        )
    field, build = _KINDS[kind]
    given = settings.which("loss_param")
    if given and given != field:
        if field:
            raise settings.error(f"{kind} takes its parameters in {field}. Rename this.", given)
        dismiss(settings, f"{kind} has no parameters.", given)
    if kind == "CLASSIFICATION" and width > 1:
        readout = readouts.multi_class(width)
        return Choice(pointwise.softmax_cross_entropy, width, readout=readout, width=width)
    return build(_Site(context, owner, getattr(settings, field) if field else settings, name))
