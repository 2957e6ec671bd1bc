"""Builders of the attention layers."""

from shardrec.models.backbone.site import Builder

LAYERS: dict[str, Builder] = {}
