"""The shared first part of a multi-task model."""

from torch import nn

from shardrec.models.context import Bottom, Context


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
