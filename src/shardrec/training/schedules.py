"""Learning-rate schedules, as functions of an array of global steps."""

from collections.abc import Callable

import numpy as np

from shardrec.config.checked import number
from shardrec.config.ledger import View

Schedule = Callable[[np.ndarray], np.ndarray]
"""Maps int64 global steps, counted from 0, to float64 rates."""


def build_schedule(learning_rate: View) -> Schedule:
    kind = learning_rate.which("learning_rate")
    if kind is None:
        raise learning_rate.error(
            "No schedule is set. Add one, such as constant_learning_rate { learning_rate: 0.001 }."
        )
    return _BUILDERS[kind](getattr(learning_rate, kind))


def _ramp(steps: np.ndarray, length: float, start: float, end: float) -> np.ndarray:
    return start + (end - start) * steps / max(length, 1)


def _constant(config: View) -> Schedule:
    rate = number(config, "learning_rate", least=0)
    return lambda steps: np.full(np.shape(steps), rate)


def _exponential(config: View) -> Schedule:
    initial = number(config, "initial_learning_rate", least=0)
    floor = number(config, "min_learning_rate", least=0)
    period, factor = number(config, "decay_steps", above=0), number(config, "decay_factor", least=0)
    staircase, burnin = config.staircase, config.burnin_steps
    if burnin:
        start = number(config, "burnin_learning_rate", least=0) or initial
    else:
        start = initial
        config.dismiss("There is no burn-in without burnin_steps.", "burnin_learning_rate")

    def rates(steps: np.ndarray) -> np.ndarray:
        periods = np.maximum(steps - burnin, 0) / period
        decayed = initial * factor ** (np.floor(periods) if staircase else periods)
        rate = np.where(steps < burnin, _ramp(steps, burnin, start, initial), decayed)
        return np.maximum(rate, floor)

    return rates


def _manual(config: View) -> Schedule:
    boundaries, levels = [0], [number(config, "initial_learning_rate", least=0)]
    for entry in config.schedule:
        if entry.step <= boundaries[-1]:
            raise entry.error(
                f"Must be above {boundaries[-1]}, not {entry.step}: the steps rise, from 1 on.",
                "step",
            )
        boundaries.append(entry.step)
        levels.append(number(entry, "learning_rate", least=0))
    if len(levels) == 1:
        raise config.error(
            "The schedule is empty. Add schedule { step: N learning_rate: R }, or use"
            " constant_learning_rate."
        )
    warmup = boundaries[1] if config.warmup else 0

    def rates(steps: np.ndarray) -> np.ndarray:
        level = np.take(levels, np.searchsorted(boundaries, steps, side="right") - 1)
        return np.where(steps < warmup, _ramp(steps, warmup, levels[0], levels[1]), level)

    return rates


def _cosine(config: View) -> Schedule:
    base = number(config, "learning_rate_base", least=0)
    total = number(config, "total_steps", above=0)
    start = number(config, "warmup_learning_rate", least=0)
    warmup, hold = config.warmup_steps, config.hold_base_rate_steps
    if total < warmup:
        raise config.error(
            f"warmup_steps is {warmup}, more than total_steps ({total}). Set it lower, or to 0."
        )
    if warmup and start > base:
        raise config.error(
            f"warmup_learning_rate is {start:g}, more than learning_rate_base ({base:g})."
            " Set it lower."
        )

    def rates(steps: np.ndarray) -> np.ndarray:
        progress = np.maximum(steps - warmup - hold, 0) / max(total - warmup - hold, 1)
        decayed = 0.5 * base * (1 + np.cos(np.pi * progress))
        rate = np.where(steps < warmup, _ramp(steps, warmup, start, base), decayed)
        return np.where(steps > total, 0.0, rate)

    return rates


def _polynomial(config: View) -> Schedule:
    base = number(config, "learning_rate_base", above=0)
    end = number(config, "end_learning_rate", least=0)
    total, power = number(config, "total_steps", above=0), number(config, "power", least=0)
    return lambda steps: (base - end) * (1 - np.minimum(steps / total, 1)) ** power + end


def _transformer(config: View) -> Schedule:
    base = number(config, "learning_rate_base", above=0)
    peak = base * number(config, "hidden_size", above=0) ** -0.5
    scale = number(config, "step_scaling_rate", above=0)
    warmup = number(config, "warmup_steps", least=0) * scale

    def rates(steps: np.ndarray) -> np.ndarray:
        time = steps * scale + 1
        return peak * time * np.maximum(time, warmup) ** -1.5

    return rates


_BUILDERS: dict[str, Callable[[View], Schedule]] = {
    "constant_learning_rate": _constant,
    "exponential_decay_learning_rate": _exponential,
    "manual_step_learning_rate": _manual,
    "cosine_decay_learning_rate": _cosine,
    "poly_decay_learning_rate": _polynomial,
    "transformer_learning_rate": _transformer,
}
