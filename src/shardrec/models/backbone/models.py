"""The model classes that are a backbone and a head."""

from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.layers.dense import Dense
from shardrec.layers.naming import named
from shardrec.models.backbone.graph import build_backbone
from shardrec.models.backbone.values import EXAMPLE_ROWS, Value, describe
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head


class Topped(nn.Module):
    """A backbone, and then a module that takes its result."""

    def __init__(self, backbone: nn.Module, top: nn.Module) -> None:
        super().__init__()
        self.backbone, self.top = backbone, top

    def forward(self, *inputs: Value) -> Value:
        return self.top(self.backbone(*inputs))


def width_of(output: Value, model: View) -> int:
    """The width of one of a backbone's outputs, which must be [batch, width]."""
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != EXAMPLE_ROWS:
        raise model.error(
            f"{model.model_class} needs [batch, width] here, but gets {describe(output)}.\n"
            "Name the right blocks in concat_blocks, or add one that gives this shape.",
            "backbone",
        )
    return output.shape[1]


def build_ranking(context: Context) -> Network:
    head, backbone = ranking_head(context.root), build_backbone(context)
    width = width_of(backbone.example, context.model)
    top = nn.Identity() if width == head.width else named(Dense(width, head.width), "output")
    return Network(backbone.readers, Topped(backbone.module, top), head)
