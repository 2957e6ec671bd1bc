"""Embeddings of plain numbers. Each maps [batch, features] to [batch, features, width]."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.layers.initializers import parameter


class PeriodicEmbedding(nn.Module):
    """Sines and cosines at learned frequencies (Gorishniy et al., 2022)."""

    def __init__(self, features: int, width: int, sigma: float) -> None:
        super().__init__()
        self.coefficients = nn.Parameter(torch.randn(1, features, width // 2) * sigma)

    def forward(self, x: Tensor) -> Tensor:
        angles = 2 * math.pi * self.coefficients * x.unsqueeze(-1)
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


class AutoDisEmbedding(nn.Module):
    """A soft choice among each feature's learned bins (Guo et al., 2021)."""

    def __init__(
        self, features: int, bins: int, width: int, skip: float, temperature: float
    ) -> None:
        super().__init__()
        self.meta_embedding = parameter(features, bins, width)
        self.project_w = parameter(1, features, bins)
        self.project_mat = parameter(features, bins, bins)
        self.skip, self.temperature = skip, temperature

    def forward(self, x: Tensor) -> Tensor:
        hidden = functional.leaky_relu(x.T.unsqueeze(-1) * self.project_w.transpose(0, 1), 0.2)
        scale = 1 / self.temperature
        scores = torch.baddbmm(
            hidden, hidden, self.project_mat.mT, beta=self.skip * scale, alpha=scale
        )
        return (scores.softmax(-1) @ self.meta_embedding).transpose(0, 1)


def digit_rows(base: int) -> int:
    """As many as the digits in all places of 32 bits, which leaves room for 31 and a sign."""
    return base * next(places for places in range(1, 33) if base**places >= 2**32)


class DigitEmbedding(nn.Module):
    """A whole number's sign and digits, pooled for each base: [batch, features, bases, width].

    A base has two rows for the signs, and then one for each digit in each place, lowest first.
    As in EasyRec, the table has rows for every feature, yet all features read those of the first.
    """

    def __init__(
        self, features: int, bases: Sequence[int], width: int, multiplier: float, pooling: str
    ) -> None:
        super().__init__()
        self.bases, self.multiplier, self.pooling = bases, multiplier, pooling
        *self.offsets, self.rows = accumulate(map(digit_rows, bases), initial=0)
        self.embed_table = parameter(features * self.rows, width)

    def forward(self, x: Tensor) -> Tensor:
        numbers = (x * self.multiplier).double().clamp(1 - 2**31, 2**31 - 1).long().unsqueeze(-1)
        pooled = []
        for base, offset in zip(self.bases, self.offsets, strict=True):
            places = torch.arange((rows := digit_rows(base)) // base, device=x.device)
            leading = numbers.abs() // base**places
            present = (leading > 0) | (places == 0)
            picked = torch.zeros(*x.shape, rows, device=x.device)
            picked.scatter_(-1, (2 + places * base + leading % base) * present, 1.0)
            picked[..., :2] = torch.cat([numbers >= 0, numbers < 0], dim=-1)
            if self.pooling == "mean":
                picked /= picked.sum(-1, keepdim=True)
            pooled.append(picked @ self.embed_table[offset : offset + rows])
        return torch.stack(pooled, dim=2)
