"""From a config to the place where its training or evaluation rows are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shardrec.sources.dummy import Defaults
from shardrec.sources.formats.criteo_binary import PATH_FIELDS, open_criteo_paths
from shardrec.sources.hive.table import HiveTable
from shardrec.sources.holdout import Part
from shardrec.sources.kafka.topic import KafkaTopic
from shardrec.sources.reader import Request
from shardrec.sources.source import IN_MEMORY, Location, Source, refuse_vendor_path, source_of

if TYPE_CHECKING:
    from shardrec.config.inputs import Role
    from shardrec.config.ledger import View


@dataclass(frozen=True)
class _BinaryPaths:
    paths: tuple[str, ...]

    @classmethod
    def from_config(cls, settings: View) -> _BinaryPaths:
        return cls(tuple(",".join(settings.require(field)) for field in PATH_FIELDS))

    def open(self, request: Request) -> Source:
        return source_of(self.paths[0], request, open_criteo_paths(self.paths, request))


# For each member such as `binary_train_input`, by its first word: from its settings to a location.
KINDS: dict[str, Callable[[View], Location]] = {
    "binary": _BinaryPaths.from_config,
    "hive": HiveTable.from_config,
    "kafka": KafkaTopic.from_config,
}


def input_location(root: View, role: Role) -> Location:
    """Where the role's rows are, or "" if the config does not say. Nothing is opened yet."""
    if not root.raw.data_config.HasField("holdout"):
        return _named(root, role)
    data = root.data_config
    if _named(root, "eval"):
        data.dismiss("Evaluation has its own input, so all the training rows train.", "holdout")
        return _named(root, role)
    if root.has("retrieval") or root.which("train_path") == "kafka_train_input":
        cause = (
            "It is not for a topic or a retrieval block. Use retrieval.holdout or an eval input."
        )
        raise data.error(cause, "holdout")
    whole = _named(root, "train")
    part = Part.from_config(data, whole, role == "eval")
    return part if whole else ""


def _named(root: View, role: Role) -> Location:
    member = root.which(f"{role}_path")
    is_lent = getattr(root.raw, f"{role}_input_path").startswith(IN_MEMORY)
    if root.raw.data_config.input_type == root.raw.data_config.DummyInput and not is_lent:
        return _defaults(root, role, member)
    if member is None:
        return ""
    kind = member.partition("_")[0]
    if kind in (role, "parquet"):
        refuse_vendor_path(paths := getattr(root, member))
        return paths
    return KINDS[kind](getattr(root, member)) if kind in KINDS else ""


def _defaults(root: View, role: Role, member: str | None) -> Location:
    """As in EasyRec, training never runs out of them before `num_steps`."""
    if member:
        root.dismiss("DummyInput reads no files", member)
    if role == "eval" and not member:
        return ""
    steps = root.raw.train_config.num_steps if role == "train" else 1
    return Defaults(root.raw.data_config.batch_size, max(steps, 1))
