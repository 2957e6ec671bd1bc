"""Dropout whose rates are learned, which ranks features by importance (Chang et al., 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shardrec.layers.extras import DROPOUT_PENALTY, add_loss
from shardrec.layers.initializers import parameter

_TEMPERATURE = 0.1


class VariationalDropout(nn.Module):
    """One rate per entry of `widths`, for that many neighbouring columns."""

    rate_of: Tensor

    def __init__(self, widths: Sequence[int], strength: float) -> None:
        super().__init__()
        self.logit_p = parameter(len(widths))
        self.strength = strength
        rate_of = torch.repeat_interleave(torch.tensor(widths))
        self.register_buffer("rate_of", rate_of, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        keep = (-self.logit_p).sigmoid()
        if self.training:
            add_loss(DROPOUT_PENALTY, self.strength / len(x) * keep.sum())
            noise = torch.rand(len(x), len(keep), device=x.device).logit(eps=1e-7)
            keep = (-(self.logit_p + noise) / _TEMPERATURE).sigmoid()
        return x * keep.index_select(-1, self.rate_of)
