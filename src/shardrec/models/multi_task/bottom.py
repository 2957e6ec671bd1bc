"""The shared first part of a multi-task model, and the network that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from shardrec.heads import Head
from shardrec.models.context import Context, Network


@dataclass(frozen=True)
class Bottom:
    """`module` takes what the readers give, and returns [batch, width] or a whole group."""

    readers: Sequence[nn.Module]
    module: nn.Module
    width: int

    def network(self, stages: Sequence[nn.Module], head: Head) -> Network:
        return Network(self.readers, _Staged(self.module, nn.Sequential(*stages)), head)


class _Staged(nn.Module):
    def __init__(self, bottom: nn.Module, rest: nn.Module) -> None:
        super().__init__()
        self.bottom, self.rest = bottom, rest

    def forward(self, *inputs: Any) -> dict[str, Tensor]:
        return self.rest(self.bottom(*inputs))


def build_bottom(context: Context) -> Bottom:
    """The backbone if there is one, and otherwise the group "all"."""
    if context.model.has("backbone"):
        # Most configs have none, and need not wait for these imports.
        from shardrec.models.backbone.graph import build_backbone
        from shardrec.models.backbone.models import width_of

        backbone = build_backbone(context)
        return Bottom(backbone.readers, backbone.module, width_of(backbone.example, context.model))
    features = context.groups.read("all")
    return Bottom([features], nn.Identity(), features.width)
