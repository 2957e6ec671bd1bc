"""Batch and layer normalisation over the last axis, with TensorFlow's constants."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.kernels.batch_norm import MOMENTUM
from shardrec.layers.stack import Layer, can_stack, through_stack

_counts: ContextVar[Tensor | None] = ContextVar("counts", default=None)
row_counts = _counts.get


@contextmanager
def counting_rows(counts: Tensor) -> Iterator[None]:
    """Within it, batch norm takes each row to stand for that many like rows."""
    token = _counts.set(counts)
    try:
        yield
    finally:
        _counts.reset(token)


class BatchNorm(nn.Module):
    """Statistics run over every axis but the last. While `frozen`, the moving ones are used."""

    moving_mean: Tensor
    moving_variance: Tensor

    def __init__(self, width: int, epsilon: float = 1e-3, affine: bool = True) -> None:
        super().__init__()
        self.epsilon, self.frozen = epsilon, False
        self.gamma = nn.Parameter(torch.ones(width)) if affine else None
        self.beta = nn.Parameter(torch.zeros(width)) if affine else None
        self.register_buffer("moving_mean", torch.zeros(width))
        self.register_buffer("moving_variance", torch.ones(width))

    @property
    def uses_batch(self) -> bool:
        return self.training and not self.frozen

    def forward(self, x: Tensor, shift: Tensor | None = None, relu: bool = False) -> Tensor:
        """Normalise x + shift. A batch's own mean cancels the shift, so it is never added."""
        if not self.uses_batch:
            mean = self.moving_mean if shift is None else self.moving_mean - shift
            return self._plain(x, mean, self.moving_variance, relu)
        rows, counts = x.reshape(-1, x.shape[-1]), row_counts()
        if can_stack(rows):
            return through_stack(rows, [self.as_layer(None, shift, relu)], counts).view(x.shape)
        if counts is not None:
            shares = (counts / counts.sum()).unsqueeze(1)
            mean = (shares * rows).sum(0)
            variance = (shares * (rows - mean).square()).sum(0)
            out = self._plain(rows, mean, variance, relu)
        elif rows.is_cuda and len(rows) > 1:  # One kernel each way, where the formula takes twenty.
            out, mean, scale = torch.native_batch_norm(
                rows, self.gamma, self.beta, None, None, True, 0.0, self.epsilon
            )
            out, variance = out.relu() if relu else out, scale.pow(-2).sub_(self.epsilon)
        else:
            # TensorFlow averages the biased variance, where PyTorch takes the unbiased one.
            variance, mean = torch.var_mean(rows.to(self.moving_mean.dtype), dim=0, correction=0)
            out = self._plain(rows, mean, variance, relu)
        with torch.no_grad():
            self.moving_mean.lerp_(mean if shift is None else mean + shift, 1 - MOMENTUM)
            self.moving_variance.lerp_(variance, 1 - MOMENTUM)
        return out.view(x.shape)

    def as_layer(self, kernel: Tensor | None, shift: Tensor | None, relu: bool) -> Layer:
        """The same after a product, for a stack."""
        if self.uses_batch:
            moving = self.moving_mean, self.moving_variance, shift
            return Layer(kernel, self.gamma, self.beta, None, self.epsilon, relu, moving)
        mean = self.moving_mean if shift is None else self.moving_mean - shift
        return Layer(kernel, *self._scale_and_offset(mean, self.moving_variance), relu=relu)

    def _scale_and_offset(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        scale = (variance + self.epsilon).rsqrt()
        scale = scale if self.gamma is None else scale * self.gamma
        return scale, -mean * scale if self.beta is None else self.beta - mean * scale

    def _plain(self, x: Tensor, mean: Tensor, variance: Tensor, relu: bool) -> Tensor:
        scale, offset = self._scale_and_offset(mean, variance)
        out = torch.addcmul(offset, x, scale)
        return out.relu_() if relu else out


class LayerNorm(nn.Module):
    def __init__(self, width: int, epsilon: float = 1e-3) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.gamma = nn.Parameter(torch.ones(width))
        self.beta = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.gamma.shape, self.gamma, self.beta, self.epsilon)
