"""Dynamic routing from the steps of a history to a few interests (Li et al., 2019)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from shardrec.layers.group import Steps
from shardrec.layers.initializers import parameter
from shardrec.layers.sequence import MASKED_SCORE
from shardrec.layers.towers import unit_length

_EASYREC_SEED = 28


def live_mask(counts: Tensor, most: int) -> Tensor:
    """bool [batch, most]: true at each row's first `counts` places."""
    return torch.arange(most, device=counts.device) < counts.unsqueeze(1)


@dataclass(frozen=True)
class Routing:
    most: int
    """Interests a row. Unless `constant`, a row has ln(its steps) of them, and at least one."""
    constant: bool
    steps: int
    rounds: int
    sharpness: float
    """Scales the cosines between steps and capsules. With 0, the steps keep their lengths."""
    spread: float
    """Of the first logits, which are drawn anew in training and fixed otherwise."""
    squash_power: float
    squash_scale: float


class Capsules(nn.Module):
    fixed_logits: Tensor

    def __init__(self, in_width: int, width: int, routing: Routing) -> None:
        super().__init__()
        self.S, self.width, self.routing = parameter(in_width, width), width, routing
        draws = np.random.RandomState(_EASYREC_SEED).uniform(size=(routing.steps, routing.most))
        logits = torch.from_numpy(draws.T * routing.spread).float().contiguous()
        self.register_buffer("fixed_logits", logits, persistent=False)

    def forward(self, history: Steps) -> tuple[Tensor, Tensor]:
        """The capsules [batch, most, width], and how many of each row's are live."""
        routing = self.routing
        history = history.resized(min(history.values.shape[1], routing.steps))
        counts = history.lengths.clamp(min=1).log().long().clamp(1, routing.most)
        if routing.constant:
            counts = torch.full_like(counts, routing.most)
        steps = history.values @ self.S
        capsules = (self._route(steps, history.mask(), counts) @ steps).float()
        squares = capsules.square().sum(-1, keepdim=True).clamp(min=1e-8)
        length = (squares / (1 + squares)) ** routing.squash_power * routing.squash_scale
        return capsules * (length * squares.rsqrt()), counts

    @torch.no_grad()
    def _route(self, steps: Tensor, real: Tensor, counts: Tensor) -> Tensor:
        """Each step's share in each capsule, [batch, most, steps]; 0 if padded or not live."""
        routing, (rows, length) = self.routing, real.shape
        logits = self.fixed_logits[:, :length]
        if self.training:
            noise = logits.new_empty(rows, routing.most, length)
            logits = nn.init.trunc_normal_(noise) * routing.spread
        dead = torch.where(live_mask(counts, routing.most), 0, MASKED_SCORE).unsqueeze(2)
        probes = unit_length(steps) * routing.sharpness if routing.sharpness > 0 else steps
        shares = (logits + dead).softmax(1) * real.unsqueeze(1)
        for _ in range(routing.rounds - 1):
            logits = unit_length(shares @ steps) @ probes.mT
            shares = (logits + dead).softmax(1) * real.unsqueeze(1)
        return shares
