"""Builders for the layers that pool a sequence inside a feature group."""

from torch import nn

from shardrec.config.checked import whole_number
from shardrec.config.ledger import Ledger, View
from shardrec.config.schema import DNN
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.extras import penalised
from shardrec.layers.naming import named, numbered
from shardrec.layers.sequence import AttentionPooling, Convolution, TargetAttention, TextCNN
from shardrec.models.dense import MAX_LAYER_WEIGHTS, build_activation, build_dnn, build_mlp
from shardrec.models.readers import HistoryReader, Pooled

MAX_PADDED_STEPS = 100_000
_DEFAULT_SCORER = DNN(hidden_units=[128, 64, 32, 1])


def build_text_cnn(config: View, in_width: int, name: str) -> TextCNN:
    sizes, filters = config.require("filter_sizes"), config.require("num_filters")
    if len(sizes) != len(filters) or 0 in sizes + filters:
        raise config.error("Give one positive count for each positive filter size.", "num_filters")
    if max(sizes) * in_width * sum(filters) > MAX_LAYER_WEIGHTS:
        cause = f"The filters would have over {MAX_LAYER_WEIGHTS:,} weights."
        raise config.error(f"{cause} Lower this, or filter_sizes.", "num_filters")
    steps = whole_number(config, "pad_sequence_length", least=0, most=MAX_PADDED_STEPS)
    if 0 < steps < max(sizes):
        cause = f"It is shorter than the longest filter. Set {max(sizes)} or more."
        raise config.error(cause, "pad_sequence_length")
    convolutions = [
        numbered(Convolution(size, in_width, count), "conv1d")
        for size, count in zip(sizes, filters, strict=True)
    ]
    width = sum(filters)
    mlp = build_mlp(config.mlp, width, "mlp") if config.has("mlp") else MLP(width, [])
    if config.activation.lower() == "dice":
        raise config.error("A convolution takes an activation with no weights.", "activation")
    nonlinear = build_activation(config, "activation", width, by_keras=True)
    return named(TextCNN(convolutions, nonlinear, steps, mlp), name)


def build_combiner(feature: View, width: int, column: str, l2: float) -> AttentionPooling | TextCNN:
    kind = feature.sequence_combiner.which("combiner")
    if kind == "attention":
        score = named(Dense(width, 1, bias=False), "attention")
        return AttentionPooling(penalised(score, l2), width)
    if kind == "text_cnn":
        return build_text_cnn(feature.sequence_combiner.text_cnn, width, f"{column}_text_cnn")
    raise feature.error(
        "A sequence in a plain feature group has to be pooled.\n"
        "Set sequence_combiner { attention {} } or text_cnn, or make it a TagFeature.",
        "sequence_combiner",
    )


def build_scorer(config: View, width: int, name: str, l2: float) -> MLP:
    """The network that scores a step of that width against a key."""
    scorer = build_dnn(config, 4 * width, name, l2, bare_last=True)
    if scorer.width != 1:
        raise config.error("It gives each step one score, so end it with 1.", "hidden_units")
    return scorer


def require_equal_widths(config: View, history: HistoryReader, way_out: str = "") -> None:
    if history.key_width != history.steps.width:
        raise config.error(
            f"The keys are {history.key_width} wide together, and the histories "
            f"{history.steps.width}.\nGive them equal embedding_dim{way_out}."
        )


def build_attended(config: View, history: HistoryReader, l2: float) -> Pooled:
    """One entry of a group's `sequence_features`."""
    name, width = f"seq_dnn{config.group_name}", history.steps.width
    key_transform: nn.Module | None = None
    step_transform = None
    allowed, by_dense = config.allow_key_transform, config.transform_dnn
    if not allowed:
        require_equal_widths(config, history, ", or set allow_key_transform")
    elif history.key_width < width and not by_dense:
        key_transform = nn.ZeroPad1d((0, width - history.key_width))
    elif history.key_width != width:
        key_transform = named(
            Dense(history.key_width, width), f"sequence_key_transform_layer_{name}"
        )
        step_transform = named(Dense(width, width), f"sequence_fea_transform_layer_{name}")
    scorer = build_scorer(config.get("seq_dnn") or Ledger(_DEFAULT_SCORER).root, width, name, l2)
    attention = TargetAttention(scorer, config.need_key_feature, key_transform, step_transform)
    return Pooled(
        history, attention, width * (1 + config.need_key_feature) + history.auxiliary_width
    )
