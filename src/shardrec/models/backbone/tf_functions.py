"""The `tf.*` functions of expressions, with TensorFlow's argument names and meaning."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shardrec.models.backbone.values import Value, joined, stacked

MAX_VALUES = 2**29
MAX_ITEMS = 100_000
"""Bounds a list's length, and the work of one evaluation."""
Function = Callable[..., Value]

CONSTANTS = {
    "newaxis": None,
    **{name: getattr(torch, name) for name in ("bool", "float32", "float64", "int32", "int64")},
}


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise ValueError(f"A list may have {MAX_ITEMS:,} items at most")


def listable(items: Value) -> Value:
    """What is about to be gone through. For a tensor, that makes an object of each row at once."""
    if isinstance(items, Tensor) and items.ndim:
        check_items(items.shape[0])
    return items


def bounded(shape: Iterable[Any]) -> list[int]:
    """A shape as ints, unless a tensor of that shape would be beyond reason."""
    if torch.compiler.is_exporting():  # A trace keeps its sizes free only if none is looked at.
        return list(shape)
    sizes = [int(size) for size in listable(shape)]
    if math.prod(max(size, 1) for size in sizes) > MAX_VALUES:  # A sum can undo an empty axis.
        raise ValueError(f"A tensor of shape {sizes} has more than {MAX_VALUES:,} values")
    return sizes


def _broadcast(*shapes: Sequence[int]) -> Sequence[int]:
    return () if torch.compiler.is_exporting() else np.broadcast_shapes(*shapes)


def broadcasting(function: Function) -> Function:
    """A function of two values that checks the size of its result first."""

    def checked(x: Value, y: Value) -> Value:
        if isinstance(x, Tensor) != isinstance(y, Tensor):
            x, y = (_tensor(v) if isinstance(v, list | tuple) else v for v in (x, y))
        if isinstance(x, Tensor) and isinstance(y, Tensor) and x.shape != y.shape:
            bounded(_broadcast(x.shape, y.shape))
        return function(x, y)

    return checked


def _tensor(value: Value) -> Tensor:
    """As TensorFlow converts an argument: a list is stacked along a new first axis."""
    if isinstance(value, list | tuple) and value:
        bounded([len(value), *(first := _tensor(value[0])).shape])
        return torch.stack([first, *map(_tensor, value[1:])])
    return torch.as_tensor(value)


def _unary(function: Function) -> Function:
    return lambda x: function(_tensor(x))


def _activation(function: Function) -> Function:
    return lambda features: function(_tensor(features))


def _binary(function: Function) -> Function:
    checked = broadcasting(function)
    return lambda x, y: checked(_tensor(x), _tensor(y))


def _axes(x: Tensor, axis: Value) -> list[int]:
    if axis is None:
        return list(range(x.ndim))
    return [axis] if isinstance(axis, int) else list(listable(axis))


def _reduction(function: Function) -> Function:
    def reduced(
        input_tensor: Value, axis: Value = None, keepdims: bool = False, keep_dims: bool = False
    ) -> Tensor:
        x = _tensor(input_tensor)
        axes = _axes(x, axis)
        return function(x, axes, keepdim=keepdims or keep_dims) if axes else x

    return reduced


def _product(x: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    x = reduce(lambda x, axis: x.prod(axis, keepdim=True), axes, x)
    return x if keepdim else x.squeeze(axes)


def _concat(values: Value, axis: int) -> Tensor:
    if isinstance(values, Tensor):
        return values
    parts = [_tensor(value) for value in values]
    bounded([sum(part.numel() for part in parts)])
    return (
        joined(values)
        if axis in (-1, values[0].ndim - 1) and hasattr(values, "whole")
        else torch.cat(parts, axis)
    )


def _stack(values: Value, axis: int = 0) -> Tensor:
    parts = [_tensor(value) for value in listable(values)]
    bounded([sum(part.numel() for part in parts)])
    return stacked(values) if axis == 1 and hasattr(values, "whole") else torch.stack(parts, axis)


def _unstack(value: Tensor, num: int | None = None, axis: int = 0) -> list[Tensor]:
    if num not in (None, value.shape[axis]):
        raise ValueError(f"tf.unstack finds {value.shape[axis]} parts, not {num}")
    check_items(value.shape[axis])
    return list(value.unbind(axis))


def _split(value: Tensor, num_or_size_splits: Value, axis: int = 0) -> list[Tensor]:
    size, splits = value.shape[axis], listable(num_or_size_splits)
    if not isinstance(splits, int):
        rest = size - sum(splits) - 1
        return list(value.split([n if n >= 0 else rest for n in splits], axis))
    if splits < 1 or size % splits:
        raise ValueError(f"tf.split cannot cut {size} into {splits} equal parts")
    check_items(splits)
    return list(value.split(size // splits, axis))


def _squeeze(input: Tensor, axis: Value = None) -> Tensor:
    if axis is None:  # The rows stay, even in a batch of one.
        return input.squeeze(list(range(1, input.ndim)))
    if any(input.shape[one] != 1 for one in _axes(input, axis)):
        raise ValueError(f"tf.squeeze needs a size of 1 at axis {axis}")
    return input.squeeze(axis)


def _tile(input: Tensor, multiples: Value) -> Tensor:
    bounded(size * times for size, times in zip(input.shape, bounded(multiples), strict=True))
    return input.repeat(bounded(multiples))


def _repeat(input: Value, repeats: Value, axis: int | None = None) -> Tensor:
    x, counts = _tensor(input), _tensor(repeats)
    bounded([x.numel(), counts.max()])
    return x.repeat_interleave(counts, axis)


def _slice(input_: Tensor, begin: Value, size: Value) -> Tensor:
    for axis, (start, count) in enumerate(zip(listable(begin), listable(size), strict=True)):
        input_ = input_.narrow(axis, start, input_.shape[axis] - start if count < 0 else count)
    return input_


def _gather(params: Value, indices: Value, *, axis: int = 0) -> Tensor:
    x, rows = _tensor(params), _tensor(indices).long()
    axis %= x.ndim
    shape = bounded([*x.shape[:axis], *rows.shape, *x.shape[axis + 1 :]])
    return x.index_select(axis, rows.flatten().to(x.device)).reshape(shape)


def _pad(tensor: Tensor, paddings: Value, *, constant_values: float = 0) -> Tensor:
    pairs = [listable(pair) for pair in listable(paddings)]
    bounded(size + sum(pair) for size, pair in zip(tensor.shape, pairs, strict=True))
    amounts = [int(amount) for pair in reversed(pairs) for amount in pair]
    return functional.pad(tensor, amounts, value=constant_values)


def _matmul(a: Value, b: Value, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    a, b = _tensor(a), _tensor(b)
    a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
    bounded([*_broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]])
    return a @ b


def _einsum(equation: str, *inputs: Tensor) -> Tensor:
    sizes: dict[str, int] = {}
    for letters, x in zip(equation.replace(" ", "").split("->")[0].split(","), inputs, strict=True):
        before, _, after = letters.partition("...")
        sizes |= zip(before, x.shape, strict=False)
        sizes |= zip(after[::-1], x.shape[::-1], strict=False)
    bounded(sizes.get(letter, 1) for letter in equation.partition("->")[2] or sizes)
    return torch.einsum(equation, *inputs)


def _l2_normalize(
    x: Tensor, axis: Value = None, epsilon: float = 1e-12, dim: Value = None
) -> Tensor:
    squares = x.square().sum(_axes(x, dim if axis is None else axis), keepdim=True)
    return x * squares.clamp(min=epsilon).rsqrt()


def _norm(
    tensor: Tensor, ord: Value = "euclidean", axis: Value = None, keepdims: bool = False
) -> Tensor:
    return torch.linalg.vector_norm(tensor, 2 if ord == "euclidean" else ord, axis, bool(keepdims))


def _sequence_mask(lengths: Tensor, maxlen: Value = None, dtype: Value = torch.bool) -> Tensor:
    *_, steps = bounded([*lengths.shape, lengths.max() if maxlen is None else maxlen])
    return (torch.arange(steps, device=lengths.device) < lengths[..., None]).to(dtype)


def _one_hot(indices: Value, depth: int, *, dtype: Value = torch.float32) -> Tensor:
    bounded([*(ids := _tensor(indices)).shape, depth])
    return (torch.arange(depth, device=ids.device) == ids[..., None]).to(dtype)


def _where(condition: Tensor, x: Value, y: Value) -> Tensor:
    x, y = _tensor(x), _tensor(y)
    if condition.ndim == 1:  # As in TensorFlow 1, it picks whole rows.
        condition = condition.reshape(-1, *[1] * (x.ndim - 1))
    bounded(_broadcast(condition.shape, x.shape, y.shape))
    return torch.where(condition, x, y)


def _div(x: Tensor, y: Tensor) -> Tensor:
    """Python 2's division, which floors whole numbers."""
    return x / y if x.is_floating_point() or y.is_floating_point() else x // y


def _divide_no_nan(x: Tensor, y: Tensor) -> Tensor:
    return x / y.where(y != 0, 1) * (y != 0)


def _constant(value: Value, dtype: Value = None, shape: Value = None) -> Tensor:
    x = _tensor(value).to(dtype)
    if shape is None:
        return x
    return x.reshape(bounded(shape)) if x.ndim else x.expand(bounded(shape))


def _top_k(input: Tensor, k: int = 1) -> Value:
    return tuple(input.topk(k))


_SAME_UNARY = "abs ceil cos erf exp expm1 floor log log1p logical_not negative reciprocal round "
_SAME_UNARY += "rsqrt sigmoid sign sin sqrt square tan tanh"
_SAME_BINARY = "add logical_and logical_or maximum minimum pow"
# PyTorch has TensorFlow's names too, but its ONNX exporter mixes types rightly only under these.
_RENAMED_BINARY = {
    **{"greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le", "not_equal": "ne"},
    **{"divide": "div", "truediv": "div", "multiply": "mul", "subtract": "sub"},
}

FUNCTIONS: dict[str, Function] = {
    **{name: _unary(getattr(torch, name)) for name in _SAME_UNARY.split()},
    **{name: _binary(getattr(torch, name)) for name in _SAME_BINARY.split()},
    **{name: _binary(getattr(torch, own)) for name, own in _RENAMED_BINARY.items()},
    **{
        name: _activation(getattr(functional, name))
        for name in ("elu", "relu", "relu6", "selu", "silu", "softplus", "softsign")
    },
    "swish": _activation(functional.silu),
    "log_sigmoid": _unary(functional.logsigmoid),
    "leaky_relu": lambda features, alpha=0.2: functional.leaky_relu(features, alpha),
    "gelu": lambda features, approximate=False: functional.gelu(
        features, approximate="tanh" if approximate else "none"
    ),
    "softmax": lambda logits, axis=-1: _tensor(logits).softmax(axis),
    "log_softmax": lambda logits, axis=-1: _tensor(logits).log_softmax(axis),
    "equal": _binary(torch.eq),
    "div": _binary(_div),
    "floordiv": _binary(torch.floor_divide),
    "mod": _binary(torch.remainder),
    "divide_no_nan": _binary(_divide_no_nan),
    "div_no_nan": _binary(_divide_no_nan),
    "squared_difference": _binary(lambda x, y: (x - y).square()),
    "add_n": lambda inputs: (
        _stack(inputs, 1).sum(1) if inputs[0].ndim else reduce(operator.add, listable(inputs))
    ),
    "reduce_sum": _reduction(torch.sum),
    "reduce_mean": _reduction(torch.mean),
    "reduce_max": _reduction(torch.amax),
    "reduce_min": _reduction(torch.amin),
    "reduce_prod": _reduction(_product),
    "reduce_any": _reduction(torch.any),
    "reduce_all": _reduction(torch.all),
    "reduce_logsumexp": _reduction(torch.logsumexp),
    "reduce_std": _reduction(lambda x, axes, keepdim: x.std(axes, correction=0, keepdim=keepdim)),
    "reduce_variance": _reduction(
        lambda x, axes, keepdim: x.var(axes, correction=0, keepdim=keepdim)
    ),
    "argmax": lambda input, axis=0: input.argmax(axis),
    "argmin": lambda input, axis=0: input.argmin(axis),
    "cumsum": lambda x, axis=0: x.cumsum(axis),
    "top_k": _top_k,
    "l2_normalize": _l2_normalize,
    "norm": _norm,
    "matmul": _matmul,
    "einsum": _einsum,
    "clip_by_value": lambda t, clip_value_min, clip_value_max: t.clamp(
        clip_value_min, clip_value_max
    ),
    "where": _where,
    "concat": _concat,
    "stack": _stack,
    "unstack": _unstack,
    "split": _split,
    "reshape": lambda tensor, shape: _tensor(tensor).reshape([int(n) for n in listable(shape)]),
    "layers.flatten": lambda inputs: inputs.unsqueeze(1).flatten(1),
    "expand_dims": lambda input, axis: _tensor(input).unsqueeze(axis),
    "squeeze": _squeeze,
    "transpose": lambda a, perm=None: _tensor(a).permute(perm or _axes(_tensor(a), None)[::-1]),
    "reverse": lambda tensor, axis: tensor.flip(axis),
    "tile": _tile,
    "repeat": _repeat,
    "broadcast_to": lambda input, shape: _tensor(input).expand(bounded(shape)),
    "slice": _slice,
    "gather": _gather,
    "pad": _pad,
    "shape": lambda input: list(_tensor(input).shape),
    "size": lambda input: _tensor(input).numel(),
    "sequence_mask": _sequence_mask,
    "one_hot": _one_hot,
    "cast": lambda x, dtype: _tensor(x).to(dtype),
    "to_float": lambda x: _tensor(x).float(),
    "to_int32": lambda x: _tensor(x).int(),
    "to_int64": lambda x: _tensor(x).long(),
    "identity": lambda input: _tensor(input),
    "stop_gradient": lambda input: _tensor(input).detach(),
    "constant": _constant,
    "zeros": lambda shape, dtype=None: torch.zeros(bounded(shape), dtype=dtype),
    "ones": lambda shape, dtype=None: torch.ones(bounded(shape), dtype=dtype),
    "fill": lambda dims, value: torch.full(bounded(dims), value),
    "zeros_like": lambda input, dtype=None: torch.zeros_like(input, dtype=dtype),
    "ones_like": lambda input, dtype=None: torch.ones_like(input, dtype=dtype),
}
