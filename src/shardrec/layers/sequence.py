"""Layers that pool a sequence into one vector."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from shardrec.layers.dense import MLP, Dense
from shardrec.layers.group import History, Steps
from shardrec.layers.initializers import parameter
from shardrec.layers.target_attention import attend

# TensorFlow's filler. Unlike -inf, it gives an empty sequence even weights and no NaN.
MASKED_SCORE = -(2.0**32)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, MASKED_SCORE).softmax(-1)


def weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    """Map weights [..., steps] and values [..., steps, width] to [..., width]."""
    return (weights.unsqueeze(-1) * values).sum(-2)


class AttentionPooling(nn.Module):
    """A softmax over the real steps, of a linear score."""

    def __init__(self, score: Dense, width: int) -> None:
        super().__init__()
        self.score, self.width = score, width

    def forward(self, steps: Steps) -> Tensor:
        weights = masked_softmax(self.score(steps.values).squeeze(-1), steps.mask())
        return weighted_sum(weights, steps.values)


class Convolution(nn.Module):
    """The weights of a 1-d convolution with no padding."""

    def __init__(self, size: int, in_width: int, filters: int) -> None:
        super().__init__()
        self.size, self.filters = size, filters
        self.kernel = parameter(size, in_width, filters)
        self.bias = nn.Parameter(torch.zeros(filters))

    def forward(self, size: int) -> Tensor:
        """The kernel, padded with zeros to that size."""
        return pad(self.kernel, (0, 0, 0, 0, 0, size - self.size))


class TextCNN(nn.Module):
    """Each filter's maximum over all positions, padded ones included (Kim, 2014)."""

    def __init__(
        self, convolutions: Sequence[Convolution], activation: nn.Module, steps: int, mlp: MLP
    ) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(convolutions)
        self._sizes = [convolution.size for convolution in convolutions]
        self._filters = [convolution.filters for convolution in convolutions]
        self.activation, self.steps, self.mlp, self.width = activation, steps, mlp, mlp.width

    def forward(self, steps: Steps) -> Tensor:
        longest = max(self._sizes)
        length = max(self.steps or steps.values.shape[1], longest)
        # All filters run as one convolution, the shorter ones padded with zeros.
        x = steps.resized(length).resized(length + longest - min(self._sizes)).values
        kernel = torch.cat([own(longest) for own in self.convolutions], dim=-1)
        bias = torch.cat([own.get_parameter("bias") for own in self.convolutions])
        maps = conv2d(x.mT.unsqueeze(2), kernel.permute(2, 1, 0).unsqueeze(2), bias).squeeze(2).mT
        pooled = [
            self.activation(own[:, : length - size + 1]).max(1).values
            for own, size in zip(maps.split(self._filters, dim=-1), self._sizes, strict=True)
        ]
        return self.mlp(torch.cat(pooled, dim=-1))


class TargetAttention(nn.Module):
    """Pools a history by each step's relevance to a key, as in DIN (Zhou et al., 2018).

    The result is the pooled history, the pooled auxiliary sequences and, if asked, the key.
    """

    def __init__(
        self,
        score: MLP,
        with_key: bool = True,
        key_transform: nn.Module | None = None,
        step_transform: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.score, self.with_key = score, with_key
        self.key_transform = key_transform or nn.Identity()
        self.step_transform = step_transform

    def forward(self, history: History) -> Tensor:
        key = self.key_transform(history.key)
        weights, steps = attend(self.score, masked_softmax, key, history.steps, self.step_transform)
        pooled = [steps, *(weighted_sum(weights, values) for values in history.auxiliary)]
        return torch.cat([*pooled, key] if self.with_key else pooled, dim=-1)
