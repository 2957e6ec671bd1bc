"""A network for scoring alone, in which batch norm is part of the linear layer before it."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn

from shardrec.layers.dense import DenseBlock
from shardrec.layers.group import Group

Module = TypeVar("Module", bound=nn.Module)


class _FoldedBlock(nn.Module):
    def __init__(self, block: DenseBlock) -> None:
        super().__init__()
        dense, norm = block.dense, block.norm
        assert norm is not None
        scale = (norm.moving_variance.double() + norm.epsilon).rsqrt()
        scale = scale if norm.gamma is None else scale * norm.gamma
        self.weight = (dense.kernel * scale).float().T
        self.bias = norm(torch.zeros_like(norm.moving_mean), dense.bias)
        is_relu = isinstance(block.activation, nn.ReLU)
        self.activation = torch.relu_ if is_relu else block.activation

    def forward(self, x: Tensor | Group) -> Tensor:
        x = x.joined if isinstance(x, Group) else x
        return self.activation(nn.functional.linear(x, self.weight, self.bias))


@torch.no_grad()
def folded(module: Module) -> Module:
    """A twin of a module in eval mode. It shares all the weights but those that it folds."""

    def twin_of(child: nn.Module | None) -> nn.Module | None:
        if type(child) is DenseBlock and child.norm is not None and not child.norm_last:
            return _FoldedBlock(child)
        return None if child is None else folded(child)

    twin = copy.copy(module)
    twin._modules = {name: twin_of(child) for name, child in module._modules.items()}
    return twin
