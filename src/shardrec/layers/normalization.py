"""Batch and layer normalisation over the last axis, with TensorFlow's constants."""

import torch
from torch import Tensor, nn
from torch.nn import functional

MOMENTUM = 0.99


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

    def forward(self, x: Tensor, shift: Tensor | None = None) -> Tensor:
        """Normalise x + shift. A batch's own mean cancels the shift, so it is never added."""
        rows = x.reshape(-1, x.shape[-1])
        if not self.uses_batch:
            mean = self.moving_mean if shift is None else self.moving_mean - shift
            scale = (self.moving_variance + self.epsilon).rsqrt()
            scale = scale if self.gamma is None else scale * self.gamma
            offset = -mean * scale if self.beta is None else self.beta - mean * scale
            return torch.addcmul(offset, x, scale)
        out, mean, inverse_deviation = torch.native_batch_norm(
            rows, self.gamma, self.beta, None, None, True, 0.0, self.epsilon
        )
        with torch.no_grad():
            # TensorFlow averages the biased variance, where PyTorch takes the unbiased one.
            variance = (inverse_deviation.float() ** -2 - self.epsilon).clamp_(min=0)
            self.moving_mean.lerp_(mean.float() if shift is None else mean + shift, 1 - MOMENTUM)
            self.moving_variance.lerp_(variance, 1 - MOMENTUM)
        return out.view(x.shape)


class LayerNorm(nn.Module):
    def __init__(self, width: int, epsilon: float = 1e-3) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.gamma = nn.Parameter(torch.ones(width))
        self.beta = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.gamma.shape, self.gamma, self.beta, self.epsilon)
