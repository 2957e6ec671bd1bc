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


class _Objective(nn.Module):
    """Shows DDP the trained parameters, and the forward pass and the loss as one call."""

    def __init__(self, trained: Sequence[Tensor]) -> None:
        super().__init__()
        self.trained = nn.ParameterList(trained)
        self._least = min(range(len(trained)), key=lambda index: trained[index].numel())

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        # DDP joins in only once some parameter has a gradient, and a rank may have no rows.
        return loss() + 0 * self.trained[self._least].sum()


class Team(Solo):
    """Each rank's loss counts by its share of the rows, and the gradients are added up."""

    def __init__(self, model: Model) -> None:
        self._model, self._ranks, variables = model, model.ranks, model.variables.values()
        self._trained = [value for value in variables if value.requires_grad]
        self._statistics = [value for value in variables if not isinstance(value, nn.Parameter)]
        self._through: Callable[[Callable[[], Tensor]], Tensor] = lambda loss: loss()
        if self._trained:
            objective = _Objective(self._trained)
            self._through = DistributedDataParallel(objective, find_unused_parameters=True)

    def backward(self, batch: Batch, forward: Callable[[Batch], Attempt]) -> Attempt:
        # A loss is a mean over the rows whose weight is not zero.
        counted = batch.size if batch.weights is None else int(np.count_nonzero(batch.weights))
        self.samples, all_counted = self._ranks.sum([batch.size, counted]).tolist()
        self._share = counted / all_counted if all_counted else batch.size / self.samples
        self._before, attempts = [value.clone() for value in self._statistics], []

        def loss() -> Tensor:
            attempts.append(forward(batch) if batch.size else self._idle(batch))
            return attempts[0].total * self._share

        self._through(loss).backward()
        if found := [value.grad for value in self._trained if value.grad is not None]:
            torch._foreach_mul_(found, self._ranks.size)  # DDP gives the mean.
        return attempts[0]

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
        loss_here, *squares = super().measure(loss * self._share, rows, dense)
        pairs = list(zip(self._statistics, self._before, strict=True))
        parts = [(now - before).view(-1) * self._share for now, before in pairs]
        parts.append(torch.tensor([loss_here, sum(squares)], device=loss.device))
        *moves, totals = self._ranks.add_up(torch.cat(parts)).split(list(map(len, parts)))
        for (now, before), move in zip(pairs, moves, strict=True):
            torch.add(before, move.view_as(now), out=now)
        return totals.tolist()

    def terms(self, losses: dict[str, Tensor]) -> dict[str, float]:
        own = {name: value * self._share for name, value in super().terms(losses).items()}
        return self._ranks.sum_by_name(own)
