"""Builds heads from the config's losses, loss weights, labels and metrics."""

from shardrec.models.objectives.distillation import distillation
from shardrec.models.objectives.tasks import esmm_head, multi_task_head, ranking_head

__all__ = ["distillation", "esmm_head", "multi_task_head", "ranking_head"]
