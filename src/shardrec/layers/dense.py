"""Linear layers, and stacks of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from shardrec.layers.group import Group, Operand, Unformed, formed
from shardrec.layers.initializers import parameter
from shardrec.layers.normalization import BatchNorm, row_counts
from shardrec.layers.stack import MAX_WEIGHTS, Layer, can_stack, through_stack


class Dense(nn.Module):
    """x @ kernel + bias, over the last axis."""

    def __init__(
        self, in_width: int, width: int, bias: bool = True, initializer: str = "glorot_uniform"
    ) -> None:
        super().__init__()
        self.width = width
        self.kernel = parameter(in_width, width, initializer=initializer)
        self.bias = nn.Parameter(torch.zeros(width)) if bias else None

    def forward(self, x: Operand) -> Tensor:
        if not isinstance(x, Tensor):
            return x @ self.kernel if self.bias is None else x @ self.kernel + self.bias
        return nn.functional.linear(x, self.kernel.T, self.bias)


class DenseBlock(nn.Module):
    """Linear, batch norm, activation, dropout; `norm_last` swaps the middle two."""

    def __init__(
        self,
        dense: Dense,
        norm: BatchNorm | None = None,
        activation: nn.Module | None = None,
        dropout: float = 0.0,
        norm_last: bool = False,
    ) -> None:
        super().__init__()
        self.dense, self.norm, self.activation = dense, norm, activation or nn.Identity()
        self.dropout, self.norm_last = dropout, norm_last

    def forward(self, x: Operand) -> Tensor:
        if self.norm is None:
            x = self.activation(self.dense(x))
        elif self.norm_last:
            x = self.norm(self.activation(self.dense(x)))
        elif isinstance(self.activation, nn.ReLU):
            x = self.norm(x @ self.dense.kernel, self.dense.bias, relu=True)
        else:
            x = self.activation(self.norm(x @ self.dense.kernel, self.dense.bias))
        return self._drop(x)

    def _drop(self, x: Tensor) -> Tensor:
        return nn.functional.dropout(x, self.dropout) if self.training and self.dropout else x

    def as_layer(self, kernel: Tensor | None) -> Layer:
        """All of it that a stack can do. `after_stack` is the rest."""
        relu = isinstance(self.activation, nn.ReLU)
        if self.norm is None or self.norm_last:
            return Layer(kernel, beta=self.dense.bias, relu=relu)
        return self.norm.as_layer(kernel, self.dense.bias, relu)

    @property
    def is_large(self) -> bool:
        return self.dense.kernel.numel() > MAX_WEIGHTS

    @property
    def ends_stack(self) -> bool:
        is_late = self.norm_last and self.norm is not None
        drops = self.training and self.dropout > 0
        return is_late or drops or not isinstance(self.activation, nn.ReLU | nn.Identity)

    def after_stack(self, x: Tensor) -> Tensor:
        x = x if isinstance(self.activation, nn.ReLU) else self.activation(x)
        return self._drop(self.norm(x) if self.norm_last and self.norm is not None else x)


def _through_stack(blocks: Sequence[DenseBlock], x: Operand) -> Tensor:
    x, kernel = x.joined if type(x) is Group else x, blocks[0].dense.kernel
    if isinstance(x, Tensor) and not blocks[0].is_large:
        first = blocks[0].as_layer(kernel)
    else:
        x, first = x @ kernel, blocks[0].as_layer(None)
    layers = [first, *(block.as_layer(block.dense.kernel) for block in blocks[1:])]
    if x.ndim == 2:
        return blocks[-1].after_stack(through_stack(x, layers, row_counts()))
    out = through_stack(x.flatten(0, -2), layers, row_counts())
    return blocks[-1].after_stack(out.unflatten(0, x.shape[:-1]))


class MLP(nn.Module):
    """Dense blocks in a row. With none it is the identity."""

    def __init__(self, in_width: int, blocks: Iterable[DenseBlock]) -> None:
        super().__init__()
        blocks = list(blocks)
        self.blocks = nn.ModuleList(blocks)
        self.width = blocks[-1].dense.width if blocks else in_width

    def hidden(self, x: Tensor) -> Iterator[Tensor]:
        """Each block's output in turn."""
        for block in self.blocks:
            x = block(x)
            yield x

    def forward(self, x: Operand) -> Tensor:
        """Given a whole group, the first layer can spare multiplications."""
        blocks: list[Any] = list(self.blocks)
        trains = blocks and torch.is_grad_enabled()
        if trains and can_stack(x if isinstance(x, Tensor) else blocks[0].dense.kernel):
            start = 0
            for end, block in enumerate(blocks, 1):
                if end == len(blocks) or block.ends_stack or blocks[end].is_large:
                    x, start = _through_stack(blocks[start:end], x), end
        else:
            for block in blocks:
                x = block(x)
        return x.joined if isinstance(x, Group) else x  # type: ignore[return-value]


def through_each(layers: Sequence[nn.Module], x: Tensor | Group, training: bool) -> list[Tensor]:
    """What each MLP or linear layer makes of one input. In training they share one product."""
    firsts = [next((m for m in layer.modules() if isinstance(m, Dense)), None) for layer in layers]
    kernels: list[Tensor] = [first.kernel for first in firsts if first is not None]
    if not training or len(kernels) < max(len(layers), 2):
        return [layer(formed(x)) for layer in layers]
    products = (x @ torch.cat(kernels, dim=1)).split([own.shape[1] for own in kernels], dim=-1)
    pairs = zip(layers, products, strict=True)
    return [layer(Unformed(lambda _, own=own: own)) for layer, own in pairs]  # type: ignore[misc]
