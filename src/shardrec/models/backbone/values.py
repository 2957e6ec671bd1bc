"""What flows between blocks: a tensor, or a list or tuple of such values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from shardrec.features import Batch, Feature

Value = Any

# The example batch has a number of rows that no width is likely to share.
EXAMPLE_ROWS = 7
EXAMPLE_STEPS = 11


class Fields(list[Tensor]):
    """Features that remember the tensor they were cut from, so that joining them costs nothing."""

    def __init__(self, whole: Tensor, widths: Sequence[int]) -> None:
        super().__init__(whole.split(list(widths), dim=-1))
        self.whole, self.is_even = whole, len(set(widths)) == 1


@dataclass(frozen=True)
class Cells:
    """What `raw_input` gives for a feature that is not a number. The example has no batch."""

    feature: Feature
    batch: Batch | None


def joined(parts: Value) -> Tensor:
    """A list's tensors side by side."""
    if isinstance(parts, Tensor):
        return parts
    if isinstance(parts, Fields):
        return parts.whole
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)


def stacked(fields: Value) -> Tensor:
    """[batch, fields, width], from that or from a list of [batch, width]."""
    if isinstance(fields, Fields) and fields.is_even:
        return fields.whole.unflatten(1, (len(fields), -1))
    return fields if isinstance(fields, Tensor) else torch.stack(fields, dim=1)


def merged(axis: int, *values: Value) -> Value:
    """Tensors are concatenated. If any value is a list, all become one list."""
    if len(values) == 1:
        return values[0]
    if any(isinstance(value, list) for value in values):
        return [x for value in values for x in (value if isinstance(value, list) else [value])]
    if not all(isinstance(value, Tensor) for value in values):
        raise TypeError("Only tensors and lists can be joined. Pick a part with input_slice")
    return torch.cat(values, dim=axis)


def describe(value: Value, depth: int = 3) -> str:
    """The value's shapes, for a message."""
    if isinstance(value, Tensor):
        sizes = [str(size) for size in value.shape]
        return (
            f"[{', '.join(['batch', *sizes[1:]] if sizes[:1] == [str(EXAMPLE_ROWS)] else sizes)}]"
        )
    if isinstance(value, Cells):
        return f'the text of "{value.feature.name}"'
    if not isinstance(value, list | tuple):
        return repr(value)
    kind = f"a {'list' if isinstance(value, list) else 'tuple'} of {len(value)}"
    if not depth or not value:
        return kind
    parts = [describe(part, depth - 1) for part in value[:8]]
    return f"{kind} ({', '.join(parts)}{', ...' if len(value) > 8 else ''})"


class Apply(nn.Module):
    """A function with no weights, as a module."""

    def __init__(self, function: Callable[[Value], Value]) -> None:
        super().__init__()
        self.function = function

    def forward(self, value: Value) -> Value:
        return self.function(value)


class Spread(nn.Module):
    """Calls a module with the entries of a list as its arguments."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, value: Value) -> Value:
        return self.module(value) if isinstance(value, Tensor) else self.module(*value)
