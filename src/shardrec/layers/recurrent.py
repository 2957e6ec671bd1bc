"""Keras's GRU and LSTM, with its layout of the weights."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from shardrec.layers.initializers import parameter


class GRU(nn.Module):
    """Maps [batch, steps, in_width] to the state after each step."""

    def __init__(self, in_width: int, units: int) -> None:
        super().__init__()
        self.kernel = parameter(in_width, 3 * units)
        self.recurrent_kernel = parameter(units, 3 * units, initializer="orthogonal")
        self.bias = nn.Parameter(torch.zeros(2, 3 * units))

    def forward(self, x: Tensor) -> Tensor:
        # Keras has the update gate first, and PyTorch the reset gate.
        kernel, recurrent, bias = (
            weight.unflatten(1, (3, -1))[:, [1, 0, 2]].flatten(1)
            for weight in (self.kernel, self.recurrent_kernel, self.bias)
        )
        weights = [kernel.T.contiguous(), recurrent.T.contiguous(), *bias]
        state = x.new_zeros(1, x.shape[0], len(recurrent))
        return torch.gru(x, state, weights, True, 1, 0.0, self.training, False, True)[0]


class LSTM(nn.Module):
    """Maps [batch, steps, in_width] to the output of each step."""

    def __init__(self, in_width: int, units: int) -> None:
        super().__init__()
        self.kernel = parameter(in_width, 4 * units)
        self.recurrent_kernel = parameter(units, 4 * units, initializer="orthogonal")
        self.bias = nn.Parameter(torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(units))

    def forward(self, x: Tensor) -> Tensor:
        kernels = [self.kernel.T.contiguous(), self.recurrent_kernel.T.contiguous()]
        weights = [*kernels, self.bias, torch.zeros_like(self.bias)]
        x, device = x.float(), x.device.type
        state = [x.new_zeros(1, x.shape[0], len(self.recurrent_kernel))] * 2
        # oneDNN's LSTM has no bf16 form on a processor that lacks the instructions.
        is_cast = torch.is_autocast_enabled(device)
        with torch.autocast(device, enabled=False) if is_cast else nullcontext():
            return torch.lstm(x, state, weights, True, 1, 0.0, self.training, False, True)[0]
