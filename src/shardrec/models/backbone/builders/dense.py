"""Builders of the layers that are stacks of dense ones."""

from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.layers.dense import MLP
from shardrec.layers.extras import add_output
from shardrec.layers.naming import named
from shardrec.models.backbone.site import Builder, Site
from shardrec.models.dense import build_mlp


class _Reported(nn.Module):
    """An MLP whose result is also among the model's outputs."""

    def __init__(self, mlp: nn.Module, name: str) -> None:
        super().__init__()
        self.mlp, self.name = named(mlp, ""), name

    def forward(self, x: Tensor) -> Tensor:
        x = self.mlp(x)
        add_output(self.name, x.squeeze(1))
        return x


def backbone_mlp(config: View, in_width: int, name: str) -> nn.Module:
    mlp = build_mlp(config, in_width, name)
    return named(_Reported(mlp, name), name) if config.add_to_outputs else mlp


def optional_mlp(settings: View, field: str, in_width: int, name: str) -> MLP:
    """The MLP inside another layer, or the identity if the field is not set."""
    if (config := settings.get(field)) is None:
        return MLP(in_width, [])
    config.dismiss("only a block's own MLP, or top_mlp, gives an output", "add_to_outputs")
    return build_mlp(config, in_width, name)


def _mlp(site: Site) -> nn.Module:
    settings = site.settings("mlp", final_activation="linear")
    return backbone_mlp(settings, site.tensor().shape[-1], site.name)


LAYERS: dict[str, Builder] = {"MLP": _mlp}
