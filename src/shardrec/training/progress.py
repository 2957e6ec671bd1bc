"""How a run is going: its clock, and what it shows."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from shardrec.models.model import Model

logger = logging.getLogger("shardrec")


def describe(metrics: Mapping[str, float]) -> str:
    """The main ones, for a line of the log."""
    return "  ".join(f"{name} {value:.4f}" for name, value in metrics.items() if "/" not in name)


def describe_device(model: Model, threads: int) -> str:
    each = f"{model.device} ({threads} thread{'s' * (threads > 1)})"
    return f"{each} x {model.ranks.size}" if model.ranks.size > 1 else each


class Clock:
    """Time on input and on steps, less that of compiling and loading kernels."""

    def __init__(self, warms_up: bool = False) -> None:
        """A GPU compiles and loads its kernels in its first step, so that step can be left out."""
        self.seconds = {"input": 0.0, "steps": 0.0}
        self.samples = 0
        self._warms_up, self._warm_up = warms_up, (0, 0.0)

    def count(self, samples: int) -> None:
        """After each step."""
        if self._warms_up and not self.samples:
            self._warm_up = samples, self.seconds["steps"]
        self.samples += samples

    @contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        compiling = event.TimingListener()
        start = time.perf_counter()
        with event.install_listener("numba:compiler_lock", compiling):
            yield
        elapsed = time.perf_counter() - start
        self.seconds[activity] += elapsed - (compiling.duration if compiling.done else 0.0)

    @property
    def rate(self) -> float:
        samples, seconds = self._warm_up if self.samples > self._warm_up[0] else (0, 0.0)
        seconds = sum(self.seconds.values()) - seconds
        return (self.samples - samples) / seconds if self.samples else 0.0

    @property
    def input_share(self) -> float:
        return self.seconds["input"] / sum(self.seconds.values())


class Display(ExitStack):
    """A bar on a terminal, and otherwise a log line for each report."""

    def __init__(self, device: str, clock: Clock, step: int, total: int | None, bar: bool) -> None:
        super().__init__()
        self._device, self._clock, self._total = device, clock, total
        console = Console(stderr=True)
        self._bar = Progress(
            TextColumn(device),
            BarColumn(bar_width=None),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.description}"),
            console=console,
            refresh_per_second=4,
            disable=not (bar and console.is_terminal),
        )
        self._task = self._bar.add_task("starting", total=total, completed=step)
        if not self._bar.disable:
            self.enter_context(self._bar)

    def advance(self, step: int) -> None:
        self._bar.update(self._task, completed=step)

    def report(self, step: int, terms: Mapping[str, float]) -> None:
        clock = self._clock
        status = f"loss {terms['total_loss']:.4f}  {clock.rate:,.0f} samples/s"
        status += f"  input {clock.input_share:.0%}"
        self._bar.update(self._task, description=status)
        if self._bar.disable:
            total = f"/{self._total}" if self._total else ""
            logger.info("%s  step %d%s  %s", self._device, step, total, status)

    def finish(self, step: int) -> None:
        """The total was an estimate; now it is known."""
        self._bar.update(self._task, total=step, completed=step)
