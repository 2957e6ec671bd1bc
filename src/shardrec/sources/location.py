"""From a config to the place where its training or evaluation rows are."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from shardrec.sources.source import Location

if TYPE_CHECKING:
    from shardrec.config.inputs import Role
    from shardrec.config.ledger import View

# For each member such as `binary_train_input`, by its first word: from its settings to a location.
KINDS: dict[str, Callable[[View], Location]] = {}


def input_location(root: View, role: Role) -> Location:
    """Where the role's rows are, or "" if the config does not say. Nothing is opened yet."""
    if (member := root.which(f"{role}_path")) is None:
        return ""
    kind = member.partition("_")[0]
    if kind in (role, "parquet"):
        return getattr(root, member)
    return KINDS[kind](getattr(root, member)) if kind in KINDS else ""
