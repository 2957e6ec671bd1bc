"""One tower that places items of a class close together, for item-to-item retrieval."""

from torch import nn

from shardrec.config.checked import dismiss, whole_number
from shardrec.config.ledger import View
from shardrec.layers.activations import activation
from shardrec.layers.dense import Dense, DenseBlock
from shardrec.layers.gating import Highway
from shardrec.layers.naming import named
from shardrec.layers.normalization import BatchNorm
from shardrec.layers.towers import Branch, Encoder, Vectors
from shardrec.models.backbone.graph import build_backbone
from shardrec.models.backbone.models import width_of
from shardrec.models.context import Context, Network, Topped
from shardrec.models.matching.towers import vector_dnn
from shardrec.models.objectives.matching import metric_learning_head

_WIDEST_HIGHWAY = 16_384


def _highway(config: View, in_width: int, name: str) -> tuple[Branch, int]:
    fields = ("activation", "dropout_rate", "init_gate_bias", "num_layers")
    dismiss(config, "As in EasyRec, this model's highways have a fixed form.", *fields)
    width = whole_number(config, "emb_size", most=_WIDEST_HIGHWAY)
    gate = named(Dense(width, width), "gate_0")
    assert gate.bias is not None
    nn.init.constant_(gate.bias, -1.0)
    transform = DenseBlock(
        named(Dense(width, width), "activation_0"), None, activation("gelu", width)
    )
    branch = Branch(
        named(BatchNorm(in_width), f"/highway_{config.input}_bn"),
        named(Dense(in_width, width), "input_projection"),
        Highway(gate, transform),
    )
    return named(branch, name), width


def _tower(context: Context) -> tuple[list[nn.Module], nn.Module]:
    settings, groups = context.settings, context.groups
    readers, branches, width = [], [], 0
    for index, config in enumerate(settings.highway):
        readers.append(reader := groups.read(config.require("input")))
        branch, own_width = _highway(config, reader.width, f"highway_{index}")
        branches.append(branch)
        width += own_width
    if settings.has("input"):  # EasyRec reads this group last, and joins it first.
        readers.insert(0, groups.read(settings.input))
        branches.insert(0, Branch())
        width += readers[0].width
    if not readers:
        raise settings.error("Name the feature group that describes an item.", "input")
    dnn = vector_dnn(context, settings.dnn, width, "dnn")
    return list(readers), Encoder(branches, dnn, unit=False)


def build(context: Context) -> Network:
    head = metric_learning_head(context.root, context.settings)
    if not context.model.has("backbone"):
        return Network(*_tower(context), head)
    dismiss(context.settings, "The backbone takes its place.", "highway", "input", "dnn")
    backbone = build_backbone(context)
    width_of(backbone.example, context.model)
    return Network(backbone.readers, Topped(backbone.module, Vectors(unit=False)), head)
