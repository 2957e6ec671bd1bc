"""Dropout whose rates are learned, which ranks features by importance (Chang et al., 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shardrec.layers.extras import add_loss
from shardrec.layers.initializers import parameter

_TEMPERATURE = 0.1


class VariationalDropout(nn.Module):
    """One rate per entry of `widths`, for that many neighbouring columns."""

    widths: Tensor

    def __init__(self, widths: Sequence[int], strength: float) -> None:
        super().__init__()
        self.logit_p = parameter(len(widths))
        self.strength = strength
        self.register_buffer("widths", torch.tensor(widths), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        keep = (-self.logit_p).sigmoid()
        if self.training:
            add_loss("variational_dropout_loss", self.strength / len(x) * keep.sum())
            noise = torch.rand(len(x), len(keep), device=x.device).logit(eps=1e-7)
            keep = (-(self.logit_p + noise) / _TEMPERATURE).sigmoid()
        return x * keep.repeat_interleave(self.widths, dim=-1, output_size=x.shape[-1])
