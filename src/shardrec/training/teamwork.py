"""What a step of training needs from the other ranks, so that it equals one process's step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from shardrec.embedding.shared_stores import ShardedStore
from shardrec.embedding.tables import Lookup, RowGradients
from shardrec.features import Batch
from shardrec.heads import Targets
from shardrec.layers.extras import DROPOUT_PENALTY, REGULARIZATION
from shardrec.models.model import Model


class Attempt(NamedTuple):
    """A batch's way to its loss."""

    lookup: Lookup
    raw: Any
    targets: Targets
    losses: dict[str, Tensor]
    total: Tensor


class Solo:
    """For one process."""

    samples = 0
    """In the last step, over all the ranks."""

    def backward(self, batch: Batch, forward: Callable[[Batch], Attempt]) -> Attempt:
        self.samples, attempt = batch.size, forward(batch)
        attempt.total.backward()
        return attempt

    def measure(
        self, loss: Tensor, rows: Sequence[RowGradients], dense: Sequence[Tensor]
    ) -> list[float]:
        """The step's loss, and parts of the square of its gradient's norm."""
        flat = [*(own.values.view(-1) for own in rows), *dense]
        return torch.stack([loss.detach(), *(own @ own for own in flat)]).tolist()

    def terms(self, losses: dict[str, Tensor]) -> dict[str, float]:
        return {name: value.item() for name, value in losses.items()}


class _Tied(torch.autograd.Function):
    """Gives every parameter a gradient, if only an empty one, since DDP waits for them all."""

    @staticmethod
    def forward(context: Any, loss: Tensor, *parameters: Tensor) -> Tensor:
        context.count = len(parameters)
        return loss.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return gradient, *[None] * context.count


class _Objective(nn.Module):
    """Shows DDP the trained parameters, and the forward pass and the loss as one call."""

    def __init__(self, trained: Sequence[Tensor]) -> None:
        super().__init__()
        self.trained = nn.ParameterList(trained)

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return _Tied.apply(loss(), *self.trained)


class Team(Solo):
    """Each rank's loss counts by its share of the rows, and the gradients are added up."""

    def __init__(self, model: Model) -> None:
        self._model, self._ranks, variables = model, model.ranks, model.variables.values()
        self._trained = [value for value in variables if value.requires_grad]
        self._statistics = [value for value in variables if not isinstance(value, nn.Parameter)]
        self._through: Callable[[Callable[[], Tensor]], Tensor] = lambda loss: loss()
        if self._trained:
            self._through = DistributedDataParallel(_Objective(self._trained))

    def backward(self, batch: Batch, forward: Callable[[Batch], Attempt]) -> Attempt:
        # A mean is over the rows whose weight is not zero.
        counted = batch.size if batch.weights is None else int(np.count_nonzero(batch.weights))
        self.samples, all_counted = self._ranks.sum([batch.size, counted]).tolist()
        self._share = batch.size / self.samples
        self._loss_share = counted / all_counted if all_counted else self._share
        self._before, attempts = [value.clone() for value in self._statistics], []

        def loss() -> Tensor:
            attempts.append(self._weighted(forward(batch)) if batch.size else self._idle(batch))
            return attempts[0].total

        self._through(loss).backward()
        if gradients := [value.grad for value in self._trained if value.grad is not None]:
            torch._foreach_mul_(gradients, self._ranks.size)  # DDP gives the mean.
        return attempts[0]

    def _weighted(self, attempt: Attempt) -> Attempt:
        """With terms whose sums over the ranks are those of one process with all the rows."""
        factors = dict.fromkeys([REGULARIZATION, *self._model.network.head.summed], 1.0)
        factors[DROPOUT_PENALTY] = self._share**2
        losses = {
            name: value * factors.get(name, self._loss_share)
            for name, value in attempt.losses.items()
        }
        first, *others = losses.values()
        return attempt._replace(losses=losses, total=sum(others, first))

    def _idle(self, batch: Batch) -> Attempt:
        """With no rows of its own, a rank still answers the others' lookups."""
        nothing = torch.zeros((), device=self._model.device, requires_grad=True)
        return Attempt(self._model.tables.lookup(batch), None, Targets({}), {}, nothing)

    def measure(
        self, loss: Tensor, rows: Sequence[RowGradients], dense: Sequence[Tensor]
    ) -> list[float]:
        """The same message averages how the ranks moved the statistics of batch norm."""
        if not self._ranks.leads:  # What all the ranks hold is counted once.
            rows, dense = [own for own in rows if isinstance(own.rows.store, ShardedStore)], []
        loss_here, *squares = super().measure(loss, rows, dense)
        pairs = list(zip(self._statistics, self._before, strict=True))
        parts = [(now - before).view(-1) * self._share for now, before in pairs]
        parts.append(torch.tensor([loss_here, sum(squares)], device=loss.device))
        *moves, totals = self._ranks.add_up(torch.cat(parts)).split(list(map(len, parts)))
        for (now, before), move in zip(pairs, moves, strict=True):
            torch.add(before, move.view_as(now), out=now)
        return totals.tolist()

    def terms(self, losses: dict[str, Tensor]) -> dict[str, float]:
        return self._ranks.sum_by_name(super().terms(losses))
