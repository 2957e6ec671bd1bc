"""Moving averages of the dense variables, which evaluation and checkpoints use in their place."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

_UNAVERAGED = "{}/unaveraged"


class Averages:
    """`decays` names the variables to average."""

    def __init__(self, variables: Mapping[str, Tensor], decays: Mapping[str, float]) -> None:
        self._live = {name: variables[name].detach() for name in decays}
        self._shadows = {name: value.clone() for name, value in self._live.items()}
        self._by_decay = defaultdict[float, tuple[list[Tensor], list[Tensor]]](lambda: ([], []))
        for name, decay in decays.items():
            self._by_decay[decay][0].append(self._shadows[name])
            self._by_decay[decay][1].append(self._live[name])

    def update(self, steps: int) -> None:
        """After that many steps. The decay ramps up, or first weights would outlast a short run."""
        for decay, (shadows, live) in self._by_decay.items():
            torch._foreach_lerp_(shadows, live, 1 - min(decay, (1 + steps) / (10 + steps)))

    @contextmanager
    def in_use(self) -> Iterator[dict[str, np.ndarray]]:
        """Put the averages into the model. Gives the values set aside, for a checkpoint."""
        self._swap()
        try:
            shadows = self._shadows.items()
            yield {_UNAVERAGED.format(name): value.numpy(force=True) for name, value in shadows}
        finally:
            self._swap()

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take the model's present values as the averages, and give it back those set aside."""
        for name, live in self._live.items():
            self._shadows[name].copy_(live)
            if (key := _UNAVERAGED.format(name)) in arrays:
                live.copy_(torch.tensor(arrays[key]))

    def _swap(self) -> None:
        for name, live in self._live.items():
            held = live.clone()
            live.copy_(self._shadows[name])
            self._shadows[name].copy_(held)
