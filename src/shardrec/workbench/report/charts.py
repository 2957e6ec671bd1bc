"""Where a chart's lines and ticks go. The template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 58, 344, 10, 206


class Series(NamedTuple):
    name: str
    """For the legend, which leaves out an empty one."""
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    colour: str = "a"
    """"a", "b" or "guide"."""
    form: str = "line"
    """Any of "line", "dashed" and "dots"."""


class Axis:
    """From one round number to another, with ticks at round steps."""

    def __init__(self, title: str, values: np.ndarray, start: int, stop: int) -> None:
        self.title, self._pixels = title, (start, stop)
        low, high = float(values.min()), float(values.max())
        if high - low <= 1e-9 * abs(high):
            margin = abs(high) / 10 or 1
            low, high = low - margin, high + margin
        unit = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(it * unit for it in (1, 2, 5, 10) if it * unit * 5.001 >= high - low)
        step = max(step, 1) if values.dtype.kind == "i" else step
        ticks = np.arange(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1) * step
        self._ends = ticks[0], ticks[-1]
        self.ticks = [(self.place(tick), _label(tick, step)) for tick in ticks]

    def place(self, value: float) -> float:
        return round(float(np.interp(value, self._ends, self._pixels)), 1)


def _label(tick: float, step: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if tick and size / 2 <= step < 1000 * size:
            return f"{tick / size:g}{letter}"
    return (
        f"{tick:z.{max(-math.floor(math.log10(step)), 0)}f}" if 1e-5 < step < 1e3 else f"{tick:.3g}"
    )


@dataclass
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: list[tuple[Series, list[tuple[float, float]]]]


def chart(title: str, caption: str, x: str, y: str, series: Sequence[Series]) -> Chart:
    """At least one series has a finite point."""
    kept = [(it, np.isfinite(it.y)) for it in series if len(it.y)]
    points = [(it, np.asarray(it.x)[ok], np.asarray(it.y)[ok]) for it, ok in kept]
    across = Axis(x, np.concatenate([own[1] for own in points]), LEFT, RIGHT)
    up = Axis(y, np.concatenate([own[2] for own in points]), BOTTOM, TOP)
    lines = [
        (it, list(zip(map(across.place, xs), map(up.place, ys), strict=True)))
        for it, xs, ys in points
    ]
    return Chart(title, caption, across, up, lines)
