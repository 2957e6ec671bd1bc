"""Losses between a student's and a teacher's distributions, both softened by a temperature."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from shardrec.heads.losses.pointwise import EPSILON, row_cross_entropy
from shardrec.heads.losses.reductions import weighted_mean


def _distribution(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.dim() == 1 else logits.softmax(1)


def binary_cross_entropy(student: Tensor, teacher: Tensor) -> Tensor:
    return row_cross_entropy(student, teacher.sigmoid())


def log_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """EasyRec's CROSS_ENTROPY_LOSS: each class is scored as a yes or no, even after a softmax."""
    given, wanted = _distribution(student), _distribution(teacher)
    return -wanted * (given + EPSILON).log() - (1 - wanted) * (1 - given + EPSILON).log()


def kl_divergence(student: Tensor, teacher: Tensor) -> Tensor:
    given, wanted = _distribution(student), _distribution(teacher)
    if given.dim() == 1:
        given, wanted = torch.stack([1 - given, given], 1), torch.stack([1 - wanted, wanted], 1)
    given, wanted = given.clamp(min=EPSILON), wanted.clamp(min=EPSILON)
    return (wanted * (wanted / given).log()).sum(1)


@dataclass(frozen=True)
class Softened:
    """A loss that brings both sides to logits, divides them by the temperature and compares."""

    compare: Callable[[Tensor, Tensor], Tensor]
    temperature: float
    student_is_logits: bool
    teacher_is_logits: bool

    def __call__(self, student: Tensor, teacher: Tensor, weights: Tensor | None) -> Tensor:
        student = self._soften(student, self.student_is_logits)
        teacher = self._soften(teacher, self.teacher_is_logits)
        return weighted_mean(self.compare(student, teacher), weights)

    def _soften(self, values: Tensor, are_logits: bool) -> Tensor:
        if not are_logits:
            yes_or_no = values.dim() == 1 or self.compare is binary_cross_entropy
            values = values.logit(EPSILON) if yes_or_no else (values + EPSILON).log()
        return values / self.temperature
