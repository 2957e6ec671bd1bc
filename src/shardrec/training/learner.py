"""A model with its optimizers: one step of training."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shardrec.cluster.ranks import RANKS
from shardrec.config.ledger import View
from shardrec.embedding.hardware import HOST, Hardware
from shardrec.errors import ConfigError
from shardrec.features import Batch
from shardrec.heads import Targets
from shardrec.layers.extras import REGULARIZATION
from shardrec.models.model import Model, Origin, targets_of
from shardrec.training.averages import Averages
from shardrec.training.dense import DenseUpdater
from shardrec.training.optimizers import Assignment
from shardrec.training.precision import Precision
from shardrec.training.teamwork import Attempt, Solo, Team


class DivergedError(ConfigError):
    """The loss or its gradient is no longer a number."""

    def __init__(self, step: int, cause: str) -> None:
        super().__init__(
            f"train_config.optimizer_config\n  The loss diverged at step {step}: {cause}.\n"
            "  Lower the learning_rate, set gradient_clipping_by_norm, or scale large numbers with "
            "min_val and max_val.\n  Nothing from this step was saved."
        )


class Learner:
    def __init__(
        self, root: View, origin: Origin | None = None, adam_age: int = 0, hardware: Hardware = HOST
    ) -> None:
        """`adam_age` is the steps that Adam's moments had seen before this run's first."""
        train = root.require("train_config")
        self.adam_age = adam_age
        self._seed: int = train.seed
        self.assignment = assignment = Assignment(root, adam_age)
        self.model = Model(
            root, origin, lambda table: assignment.optimizer_of(table.name), hardware, RANKS.get()
        )
        by_optimizer = defaultdict[object, dict[str, Tensor]](dict)
        for name, value in self.model.variables.items():
            if value.requires_grad:
                optimizer = assignment.optimizer_of(name)
                by_optimizer[optimizer][name] = value.requires_grad_(optimizer is not None)
        self._updaters = [
            DenseUpdater(by_optimizer[optimizer], optimizer)
            for optimizer in assignment.optimizers
            if optimizer in by_optimizer
        ]
        assignment.check_patterns()
        self.averages = Averages(self.model.variables, assignment.decays(self.model.variables))
        self._max_norm: float = train.gradient_clipping_by_norm
        self.precision = Precision(train, self.model)
        self._generators = [torch.default_generator]
        if hardware.device.type == "cuda":
            self._generators.append(torch.cuda.default_generators[hardware.device.index])
        self.team = Team(self.model) if self.model.ranks.size > 1 else Solo()

    @property
    def steps(self) -> int:
        return self.model.tables.step

    def step(
        self,
        batch: Batch,
        *,
        report: bool = False,
        watch: Callable[[Any, Targets], None] | None = None,
    ) -> dict[str, float]:
        """Train on one batch. With `report`, return each loss term and the gradient's norm.

        `watch` is given the network's result and the targets.
        """
        model, tables = self.model, self.model.tables
        if not model.network.training:
            model.network.train()
        # Keyed by seed and step, so that a resumed run draws what an unbroken one would.
        for generator in self._generators:
            generator.manual_seed((hash((self._seed, self.steps)) + model.ranks.rank) % 2**32)
        lookup, raw, targets, losses, total = self.team.backward(batch, self._forward)

        row_gradients = tables.gradients(lookup)
        if (scale := self.assignment.table_gradient_scale) != 1:
            for rows in row_gradients:
                rows.values.mul_(scale)
        for updater in self._updaters:
            updater.collect()
        dense = [updater.gradient for updater in self._updaters]
        # The one place where a step waits for a GPU.
        loss, *squares = self.team.measure(total, row_gradients, dense)
        if not math.isfinite(loss + (norm := math.sqrt(sum(squares)))):
            faulty = [f"{name} is {v.item()}" for name, v in losses.items() if not v.isfinite()]
            cause = faulty[0] if faulty else "its gradient is NaN or infinite"
            raise DivergedError(self.steps + 1, cause)
        if watch and batch.size:
            watch(raw, targets)
        if 0 < self._max_norm < norm:
            gradients = [*(rows.values for rows in row_gradients), *dense]
            torch._foreach_mul_(gradients, self._max_norm / norm)

        terms = {}
        if report:
            terms = self.team.terms(losses)
            penalties = float(model.ranks.sum(tables.penalty(lookup)))
            penalties += sum(updater.penalty() for updater in self._updaters)
            terms[REGULARIZATION] = terms.get(REGULARIZATION, 0.0) + penalties
            terms |= {"total_loss": sum(terms.values()), "gradient_norm": norm}
        for updater in self._updaters:
            updater.apply(self.steps)
        tables.apply(row_gradients)
        self.averages.update(self.steps)
        return terms

    def rehearse(self, batch: Batch) -> None:
        """A step's passes, with no trace left on weights, statistics or random state."""
        network = self.model.network.train()
        statistics = [(buffer, buffer.clone()) for buffer in network.buffers()]
        with torch.random.fork_rng(devices=[]):
            self.model.tables.gradients(self.team.backward(batch, self._forward).lookup)
        network.zero_grad()
        for buffer, before in statistics:
            buffer.copy_(before)

    def _forward(self, batch: Batch) -> Attempt:
        model = self.model
        with self.precision.autocast():
            result = model.forward(batch)
        losses = model.losses(result, targets := targets_of(batch, model.device))
        first, *others = losses.values()
        if not (total := sum(others, first)).requires_grad:
            raise model.root.train_config.error("It leaves nothing to train.", "freeze_gradient")
        return Attempt(result.lookup, result.raw, targets, losses, total)

    def optimizer_state(self) -> dict[str, np.ndarray]:
        """The dense optimizers' state, valid until the next step. The tables hold their own."""
        return {name: view.numpy(force=True) for name, view in self._state_views().items()}

    def _state_views(self) -> dict[str, Tensor]:
        return {name: view for updater in self._updaters for name, view in updater.state().items()}

    def load_optimizer_state(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take what belongs to the same variable and kind of optimizer; the rest starts afresh."""
        for name, view in self._state_views().items():
            if name in arrays:
                view.copy_(torch.tensor(arrays[name]))
        self.averages.load(arrays)
