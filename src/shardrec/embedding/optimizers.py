"""TensorFlow's optimizers: their settings, and how each updates a table's rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from shardrec.kernels import updates

Schedule = Callable[[np.ndarray], np.ndarray]
"""Learning rates at an array of global steps, counted from 0."""

# Past this many steps of coasting, moving every row at every step is the better way.
_MAX_HORIZON = 50_000
_TABULATED_DECAYS = 8192


@dataclass(frozen=True, eq=False)
class Optimizer:
    name: ClassVar[str]
    schedule: Schedule

    @property
    def state(self) -> dict[str, float]:
        """The values kept beside each weight, and what they start at."""
        raise NotImplementedError

    def rate(self, step: int) -> float:
        """The size of the update that follows `step` others."""
        return float(self.schedule(np.array([step]))[0])

    def update_rows(self, tasks: int, records: np.ndarray, step: int, *batch: np.ndarray) -> None:
        """`batch` is the slots, their rows as read, and their gradients."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Momentum(Optimizer):
    name = "momentum"
    inertia: float
    weight_decay: float = 0.0

    @property
    def state(self) -> dict[str, float]:
        return {"speed": 0.0}

    def update_rows(self, tasks: int, records: np.ndarray, step: int, *batch: np.ndarray) -> None:
        keep = 1.0 - self.weight_decay
        updates.momentum(tasks, records, *batch, self.rate(step), keep, self.inertia)


@dataclass(frozen=True, eq=False)
class Adagrad(Optimizer):
    name = "adagrad"
    first_squares: float

    @property
    def state(self) -> dict[str, float]:
        return {"squares": self.first_squares}

    def update_rows(self, tasks: int, records: np.ndarray, step: int, *batch: np.ndarray) -> None:
        updates.adagrad(tasks, records, *batch, self.rate(step))


@dataclass(frozen=True, eq=False)
class RmsProp(Optimizer):
    name = "rms_prop"
    inertia: float
    decay: float
    epsilon: float

    @property
    def state(self) -> dict[str, float]:
        return {"squares": 1.0, "speed": 0.0}

    def update_rows(self, tasks: int, records: np.ndarray, step: int, *batch: np.ndarray) -> None:
        settings = self.inertia, self.decay, self.epsilon
        updates.rms_prop(tasks, records, *batch, self.rate(step), *settings)


@dataclass(frozen=True, eq=False)
class Ftrl(Optimizer):
    name = "ftrl"
    first_squares: float
    power: float
    l1: float
    l2: float
    shrinkage: float

    @property
    def state(self) -> dict[str, float]:
        return {"squares": self.first_squares, "linear": 0.0}

    def update_rows(self, tasks: int, records: np.ndarray, step: int, *batch: np.ndarray) -> None:
        settings = self.power, self.l1, self.l2, self.shrinkage
        updates.ftrl(tasks, records, *batch, self.rate(step), *settings)


@dataclass(frozen=True, eq=False)
class Adam(Optimizer):
    """Unless `lazy`, rows go on moving under their momentum while no batch touches them.

    That coasting is geometric, with the ratio r = beta1 / sqrt(beta2), so it is paid when a row
    is next read. With S[t] the sum over k >= 1 of the rate of update t + k times r**k, a row last
    updated at t0 has by t moved (S[t0] - r**(t - t0) * S[t]) * m / (sqrt(v) + epsilon).
    """

    name = "adam"
    beta1: float
    beta2: float
    lazy: bool = False
    weight_decay: float = 0.0

    @property
    def state(self) -> dict[str, float]:
        return {"m": 0.0, "v": 0.0}

    def correction(self, steps: np.ndarray) -> np.ndarray:
        """For the bias of the moments, as a factor of the rate at each of these steps."""
        return np.sqrt(1 - self.beta2 ** (steps + 1.0)) / (1 - self.beta1 ** (steps + 1.0))

    def _rates(self, steps: np.ndarray) -> np.ndarray:
        return self.schedule(steps) * self.correction(steps)

    @cached_property
    def _rates_from(self) -> Callable[[int], np.ndarray]:
        """From a step on, as far as coasting reaches. A step asks several times."""
        count = max(len(self._ratio_powers) - 1, 1)
        return lru_cache(2)(lambda step: self._rates(step + np.arange(count)))

    def rate(self, step: int) -> float:
        return float(self._rates_from(step)[0])

    @cached_property
    def _ratio_powers(self) -> np.ndarray:
        """r**n until coasting has ended; empty if it is not paid in that way."""
        if self.lazy or self.beta1**2 >= self.beta2:
            return np.empty(0)
        ratio = self.beta1 / math.sqrt(self.beta2)
        horizon = math.ceil(math.log(1e-7) / math.log(ratio)) if ratio else 1
        return ratio ** np.arange(horizon + 1.0) if horizon <= _MAX_HORIZON else np.empty(0)

    @cached_property
    def _decays(self) -> np.ndarray:
        idle = np.arange(0 if self.lazy else _TABULATED_DECAYS, dtype=np.float64)
        return np.array([self.beta1, self.beta2]) ** idle[:, None]

    @property
    def coasts(self) -> bool:
        return len(self._ratio_powers) > 0

    @property
    def moves_every_row(self) -> bool:
        """Whether coasting lasts too long to be paid late, so that each step updates all rows."""
        return not self.lazy and not self.coasts

    def coasting(self, step: int) -> float:
        """S[step]."""
        return float((self._rates_from(step) * self._ratio_powers[1:]).sum())

    def coasting_left(self, step: int) -> np.ndarray:
        """r**n * S[step] for each n, ending in 0."""
        left = (self._ratio_powers * self.coasting(step)).astype(np.float32)
        left[-1:] = 0
        return left

    def update_rows(self, tasks: int, records: np.ndarray, step: int, *batch: np.ndarray) -> None:
        settings = self.rate(step), 1.0 - self.weight_decay, self.beta1, self.beta2
        clock = records.view(np.uint32), step, self.coasting(step + 1), self._decays
        updates.adam(tasks, records, *batch, *settings, *clock)
