"""Heads turn a network's raw result into named outputs, losses and metrics."""

from shardrec.heads.base import Head, Metrics, Needs, Targets
from shardrec.heads.esmm import EsmmHead
from shardrec.heads.multi_task import MultiTaskHead
from shardrec.heads.ranking import RankingHead

__all__ = ["EsmmHead", "Head", "Metrics", "MultiTaskHead", "Needs", "RankingHead", "Targets"]
