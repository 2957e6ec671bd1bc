"""Dense weights in one flat buffer, so that an update is a few calls however many there are."""

from collections.abc import Mapping
from itertools import accumulate

import torch
from torch import Tensor

from shardrec.embedding.optimizers import Adagrad, Adam, Ftrl, Momentum, Optimizer, RmsProp
from shardrec.kernels.rows import ADAM_EPSILON
from shardrec.layers.extras import penalty_of

_ALIGNMENT = 16
# Penalties and decay drive unused weights towards the subnormal range, where arithmetic is slow.
_FLUSH_BELOW, _FLUSH_EVERY = 1e-25, 16


class DenseUpdater:
    """Trains some parameters with one optimizer. It moves them into its buffer."""

    def __init__(self, parameters: Mapping[str, Tensor], optimizer: Optimizer) -> None:
        self._parameters, self._optimizer = dict(parameters), optimizer
        sizes = [-(-value.numel() // _ALIGNMENT) * _ALIGNMENT for value in parameters.values()]
        self._starts = list(accumulate(sizes, initial=0))
        device = next(iter(parameters.values())).device
        self._weights, self._penalties, self.gradient = torch.zeros(3, sum(sizes), device=device)
        self._late_step = torch.tensor(1e18, device=device)
        self._state = {
            name: torch.full_like(self._weights, first) for name, first in optimizer.state.items()
        }
        self._gradients = self._views(self.gradient)
        homes = zip(self._views(self._weights), self._views(self._penalties), strict=True)
        for parameter, (weights, penalties) in zip(parameters.values(), homes, strict=True):
            parameter.data = weights.copy_(parameter.detach())
            penalties.fill_(penalty_of(parameter))

    def _views(self, flat: Tensor) -> list[Tensor]:
        places = zip(self._starts, self._parameters.values(), strict=False)
        return [flat[start : start + value.numel()].view(value.shape) for start, value in places]

    def penalty(self) -> float:
        """The loss term whose gradient `collect` adds."""
        return float(self._weights.square() @ self._penalties) / 2

    def collect(self) -> None:
        """After the backward pass: move the parameters' gradients into `gradient`."""
        torch.mul(self._weights, self._penalties, out=self.gradient)
        into, found = [], []
        for parameter, view in zip(self._parameters.values(), self._gradients, strict=True):
            if parameter.grad is not None:
                into.append(view)
                found.append(parameter.grad)
                parameter.grad = None
        if into:
            torch._foreach_add_(into, found)

    def apply(self, step: int) -> None:
        """Make the update that follows `step` others."""
        w, g, rate = self._weights, self.gradient, self._optimizer.rate(step)
        state = list(self._state.values())
        match self._optimizer:
            case Adam() as adam:
                if adam.weight_decay:
                    w.mul_(1 - adam.weight_decay)
                # The rate has TensorFlow's bias correction in it, and so late a step adds none.
                tensors: tuple = [w], [g], state[:1], state[1:], [], [self._late_step]
                torch._fused_adam_(
                    *tensors,
                    lr=rate,
                    beta1=adam.beta1,
                    beta2=adam.beta2,
                    weight_decay=0.0,
                    eps=ADAM_EPSILON,
                    amsgrad=False,
                    maximize=False,
                )
            case Momentum() as momentum:
                (speed,) = state
                speed.mul_(momentum.inertia).add_(g)
                w.mul_(1 - momentum.weight_decay).sub_(speed, alpha=rate)
            case Adagrad():
                (squares,) = state
                w.addcdiv_(g, squares.addcmul_(g, g).sqrt(), value=-rate)
            case RmsProp() as rms:
                squares, speed = state
                squares.lerp_(g * g, 1 - rms.decay)
                w.sub_(
                    speed.mul_(rms.inertia).addcdiv_(g, (squares + rms.epsilon).sqrt(), value=rate)
                )
            case Ftrl() as ftrl:
                squares, linear = state
                before = squares**-ftrl.power
                after = squares.addcmul_(g, g) ** -ftrl.power
                linear.add_(g + 2 * ftrl.shrinkage * w - (after - before) / rate * w)
                w.copy_((linear.clamp(-ftrl.l1, ftrl.l1) - linear) / (after / rate + 2 * ftrl.l2))
        if step % _FLUSH_EVERY == _FLUSH_EVERY - 1:
            for values in (w, *state):
                values.copy_(values.hardshrink(_FLUSH_BELOW))

    def state(self) -> dict[str, Tensor]:
        """Views of the optimizer's state, as `<variable>/<optimizer>/<part>`."""
        return {
            f"{name}/{self._optimizer.name}/{part}": view
            for part, flat in self._state.items()
            for name, view in zip(self._parameters, self._views(flat), strict=True)
        }
