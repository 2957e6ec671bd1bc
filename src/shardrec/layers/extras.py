"""What a layer adds to the loss or to the outputs, beside the tensor that it returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)

REGULARIZATION = "regularization_loss"
"""A sum over the batch's rows."""
DROPOUT_PENALTY = "variational_dropout_loss"
"""It is divided by the batch's size."""


def penalised(module: Module, strength: float) -> Module:
    """Add strength * sum(kernel**2) / 2 to the loss for each kernel in the module.

    The optimizer adds that gradient itself, which is cheaper than a pass through autograd.
    """
    for name, parameter in module.named_parameters():
        if name.rpartition(".")[2] == "kernel":
            vars(parameter)["_penalty"] = strength
    return module


def penalty_of(parameter: Tensor) -> float:
    return vars(parameter).get("_penalty", 0.0)


@dataclass
class Extras:
    losses: dict[str, Tensor] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(default_factory=dict)


_collector: ContextVar[Extras | None] = ContextVar("extras", default=None)


@contextmanager
def collecting_extras() -> Iterator[Extras]:
    """Gather what layers add during a forward pass."""
    token = _collector.set(extras := Extras())
    try:
        yield extras
    finally:
        _collector.reset(token)


def add_loss(name: str, value: Tensor) -> None:
    """Add a scalar to the loss term of that name."""
    if extras := _collector.get():
        extras.losses[name] = extras.losses[name] + value if name in extras.losses else value


def add_output(name: str, value: Tensor) -> None:
    if extras := _collector.get():
        extras.outputs[name] = value
