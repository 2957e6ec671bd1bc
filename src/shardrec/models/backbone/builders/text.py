"""Builders of the text layers."""

from shardrec.models.backbone.site import Builder

LAYERS: dict[str, Builder] = {}
