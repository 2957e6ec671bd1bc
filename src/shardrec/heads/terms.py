"""The terms of a training loss, and how rows and terms are weighted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from shardrec.heads.base import Needs, Targets
from shardrec.heads.losses.reductions import times

Loss = Callable[..., Tensor]
"""(scores, labels, row weights or None) to a number. One that groups rows also takes their keys."""


@dataclass(frozen=True)
class TaskSpace:
    """Weighs rows by whether a label is above 0, or by whether (column, text) matches."""

    indicator: str | tuple[str, str]
    inside: float
    outside: float

    @property
    def needs(self) -> Needs:
        if isinstance(self.indicator, str):
            return Needs({self.indicator: None})
        return Needs(flags={self.indicator})

    def weights(self, targets: Targets) -> Tensor:
        if isinstance(self.indicator, str):
            return torch.where(targets.labels[self.indicator] > 0, self.inside, self.outside)
        return torch.where(targets.flags[self.indicator], self.inside, self.outside)


@dataclass(frozen=True)
class RowWeights:
    """The product of the sample weights and the task spaces' weights; None where all are 1."""

    use_sample_weights: bool = True
    spaces: Sequence[TaskSpace] = ()

    @property
    def needs(self) -> Needs:
        needs = Needs()
        for space in self.spaces:
            needs |= space.needs
        return needs

    def __call__(self, targets: Targets) -> Tensor | None:
        weights = targets.weights if self.use_sample_weights else None
        for space in self.spaces:
            weights = times(space.weights(targets), weights)
        return weights


class Term(nn.Module):
    """One named loss against one label, times its weight.

    A learned term is weight * exp(-u) * loss + u / 2, with u trained (Kendall et al., 2018).
    """

    def __init__(
        self,
        name: str,
        loss: Loss,
        label: str,
        *,
        classes: int | None = None,
        session: str | None = None,
        weight: float = 1.0,
        learned: bool = False,
    ) -> None:
        super().__init__()
        self.name = name
        self.loss = loss
        self.label = label
        self.session = session
        self.weight = weight
        self.uncertainty = nn.Parameter(torch.zeros(())) if learned else None
        self.needs = Needs({label: classes}, {session} if session else set())

    def forward(self, scores: Tensor, targets: Targets, weights: Tensor | None) -> Tensor:
        sessions = (targets.keys[self.session],) if self.session else ()
        value = self.loss(scores, targets.labels[self.label], weights, *sessions)
        if self.weight != 1:
            value = value * self.weight
        if self.uncertainty is None:
            return value
        return (-self.uncertainty).exp() * value + 0.5 * self.uncertainty


class Distillation(nn.Module):
    """Terms that pull some of a head's outputs towards a teacher's, which come as labels."""

    def __init__(self, lessons: Sequence[tuple[str, Term, RowWeights]] = ()) -> None:
        """Each lesson is the output's name, the term that judges it, and its rows' weights."""
        super().__init__()
        self.lessons = list(lessons)
        self.terms = nn.ModuleList(term for _, term, _ in lessons)
        self.needs = Needs()
        for _, term, row_weights in lessons:
            self.needs |= term.needs | row_weights.needs

    def losses(self, output: Callable[[str], Tensor], targets: Targets) -> dict[str, Tensor]:
        """`output` computes one output by name, so that no other is paid for."""
        losses = {}
        for name, term, row_weights in self.lessons:
            student = output(name).reshape_as(targets.labels[term.label])
            losses[term.name] = term(student, targets, row_weights(targets))
        return losses


def randomly_weighted(losses: Mapping[str, Tensor], training: bool) -> dict[str, Tensor]:
    """Weigh by a softmax of normal draws (Lin et al., 2021), and in evaluation by their mean."""
    draws = torch.randn(len(losses)) if training else torch.zeros(len(losses))
    shares = draws.softmax(0).tolist()
    return {name: loss * share for (name, loss), share in zip(losses.items(), shares, strict=True)}
