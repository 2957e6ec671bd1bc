"""WALS as a `Model`, so that it is stored, exported and loaded as any other.

It has no network and no tables: all that it learns is in its catalogue.
"""

from typing import Any

from torch import Tensor, nn

from shardrec.heads import Head, Metrics, Needs, Targets
from shardrec.heads.metrics.scoreboard import Scoreboards
from shardrec.models.context import Context, Network


class _PairHead(Head):
    """Asks for the two columns that name a pair."""

    def __init__(self, user: str, item: str) -> None:
        super().__init__()
        self.needs, self.echoes = Needs(), {user: user, item: item}

    def outputs(self, raw: Any) -> dict[str, Tensor]:
        return {}

    def losses(self, raw: Any, targets: Targets) -> dict[str, Tensor]:
        return {}

    def metrics(self) -> Metrics:
        return Scoreboards([])


class _Nothing(nn.Module):
    def forward(self) -> None:
        return None


def build(context: Context) -> Network:
    retrieval = context.root.retrieval
    if context.root.data_config.has("sample_weight"):
        cause = "WALS takes its weights from retrieval.weight_field. Set that instead."
        raise context.root.data_config.error(cause, "sample_weight")
    return Network([], _Nothing(), _PairHead(retrieval.user_field, retrieval.item_field))
