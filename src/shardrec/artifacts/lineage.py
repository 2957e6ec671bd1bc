"""Which weights a checkpoint or a bundle holds, and where the updates to them are."""

from typing import NamedTuple


class Lineage(NamedTuple):
    attempt: str
    """The random name of the `train` command that took the last step."""
    address: str = ""
    """A folder or a topic, if the run publishes updates."""
    position: int = -1
    """That of the last update that was published there."""
