"""An interpreter for the `lambda` strings and slices of a config. Nothing here reaches `eval`."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.models.backbone.tf_functions import (
    CONSTANTS,
    FUNCTIONS,
    MAX_ITEMS,
    bounded,
    broadcasting,
    check_items,
    listable,
)
from shardrec.models.backbone.values import Value

MAX_LENGTH = 4000
MAX_DEPTH = 50


@dataclass
class _Scope:
    names: dict[str, Value]
    work: list[int]

    def spend(self, amount: int) -> None:
        self.work[0] += amount
        if self.work[0] > MAX_ITEMS:
            raise ValueError(f"The expression goes through more than {MAX_ITEMS:,} items")

    def spend_on(self, items: list | tuple | str) -> None:
        """At every depth, since a list that holds one list many times is cheap only to make."""
        self.spend(len(items))
        for item in () if isinstance(items, str) else items:
            if isinstance(item, list | tuple | str):
                self.spend_on(item)


_Code = Callable[[_Scope], Value]


def _multiply(left: Value, right: Value) -> Value:
    for items, count in ((left, right), (right, left)):
        if isinstance(items, list | tuple | str):
            check_items(len(items) * count)
    return left * right


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1 and exponent > 63:
        raise ValueError("The number is too large")
    return base**exponent


def _remainder(left: Value, right: Value) -> Value:
    if isinstance(left, str):
        raise TypeError("Text cannot be formatted here")
    return left % right


_OPERATORS: dict[type, Callable[..., Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _power,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}


def _range(*limits: int) -> list[int]:
    check_items(len(numbers := range(*limits)))
    return list(numbers)


def _going_through(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *given, **options: function(*map(listable, given), **options)


_BUILTINS: dict[str, Callable[..., Value]] = {
    **{function.__name__: function for function in (abs, float, int, len)},
    **{function.__name__: _going_through(function) for function in (list, max, min, tuple)},
    "sum": lambda items: sum(listable(items)),
    "range": _range,
    "enumerate": lambda items: list(enumerate(listable(items))),
    "reversed": lambda items: list(reversed(listable(items))),
    "zip": lambda *lists: list(zip(*map(listable, lists), strict=False)),
}


def function_of(config: View, field: str, index: int | None = None) -> Callable[[Value], Value]:
    """The field's `lambda x: ...`, or with the index of a repeat, its `lambda x, i: ...`."""
    return _compiled(config, field, config.require(field).strip(), index)


def slice_of(config: View, field: str, index: int | None = None) -> Callable[[Value], Value]:
    """The field's `[...]`, in which `i` is the index of a repeat."""
    head = "lambda x: x" if index is None else "lambda x, i: x"
    return _compiled(config, field, head + getattr(config, field).strip(), index)


class _RefusedError(Exception):
    pass


def _compiled(config: View, field: str, text: str, index: int | None) -> Callable[[Value], Value]:
    if len(text) > MAX_LENGTH:
        raise config.error(f"An expression may have {MAX_LENGTH:,} characters at most.", field)
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = (
            f"`{text[:200]}` is not an expression: {getattr(error, 'msg', 'it nests too deep')}."
        )
        raise config.error(cause, field) from None
    form = "x" if index is None else "x, i"
    names = [argument.arg for argument in tree.args.args] if isinstance(tree, ast.Lambda) else []
    if not isinstance(tree, ast.Lambda):
        if index is None and _dotted(tree):  # A bare function, such as tf.nn.relu.
            return _compiled(config, field, f"lambda x: {text}(x)", index)
        raise config.error(f"Write it as `lambda {form}: ...`.", field)
    if len(names) != len(form.split()) or ast.unparse(tree.args) != ", ".join(names):
        raise config.error(f"Write it as `lambda {form}: ...`.", field)
    try:
        code = _compile(tree.body, frozenset(names), 0)
    except _RefusedError as error:
        raise config.error(str(error), field) from None
    return lambda x: code(_Scope(dict(zip(names, (x, index), strict=False)), [0]))


def _dotted(node: ast.expr) -> str | None:
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    return ".".join([node.id, *parts]) if isinstance(node, ast.Name) else None


def _find(name: str, known: Mapping[str, Any], what: str) -> Any:
    """TensorFlow has most functions under several of its modules, so any of those will do."""
    *modules, bare = name.split(".")
    if not modules and name in _BUILTINS and known is FUNCTIONS:
        return _BUILTINS[name]
    if modules[:1] == ["tf"]:
        inner = [m for m in modules[1:] if m not in ("compat", "v1", "v2", "math", "nn", "linalg")]
        if (key := ".".join([*inner, bare])) in known:
            return known[key]
    offer = suggest(f"tf.{bare}", [f"tf.{key}" for key in known])
    raise _RefusedError(f"`{name}` is not {what} that an expression may use. {offer}")


def _compile(node: ast.expr | None, names: frozenset[str], depth: int) -> _Code:
    if depth > MAX_DEPTH:
        raise _RefusedError(f"An expression may nest {MAX_DEPTH} deep at most.")

    def inner(child: ast.expr | None, more: frozenset[str] = frozenset()) -> _Code:
        return _compile(child, names | more, depth + 1)

    def applied(function: Callable[..., Value], *children: ast.expr | None) -> _Code:
        codes = [inner(child) for child in children]
        return lambda scope: _counted(scope, function(*(code(scope) for code in codes)))

    match node:
        case None:
            return lambda _: None
        case ast.Constant(value) if not isinstance(value, bytes | complex):
            return lambda _: value
        case ast.Name(name) if name in names:
            return lambda scope: scope.names[name]
        case ast.Attribute(owner, "shape" | "dtype" as attribute) if _dotted(owner) != "tf":
            return applied(operator.attrgetter(attribute), owner)
        case ast.Name() | ast.Attribute() if name := _dotted(node) or "":
            constant = _find(name, CONSTANTS, "a name")
            return lambda _: constant
        case ast.List(items) | ast.Tuple(items):
            kind = list if isinstance(node, ast.List) else tuple
            starred = [isinstance(item, ast.Starred) for item in items]
            parts = [item.value if isinstance(item, ast.Starred) else item for item in items]
            return applied(lambda *values: kind(_spread(values, starred)), *parts)
        case ast.Subscript(owner, index):
            return applied(_item, owner, index)
        case ast.Slice(lower, upper, step):
            return applied(slice, lower, upper, step)
        case ast.UnaryOp(op, operand):
            return applied(_OPERATORS[type(op)], operand)
        case ast.BinOp(left, ast.MatMult(), right):
            return applied(FUNCTIONS["matmul"], left, right)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            return applied(broadcasting(_OPERATORS[type(op)]), left, right)
        case ast.IfExp(test, body, otherwise):
            holds, then, other = inner(test), inner(body), inner(otherwise)
            return lambda scope: then(scope) if holds(scope) else other(scope)
        case ast.Call(ast.Attribute(owner, "as_list"), [], []):
            return applied(_BUILTINS["list"], owner)
        case ast.Call(ast.Attribute(owner, "get_shape"), [], []):
            return applied(operator.attrgetter("shape"), owner)
        case ast.Call(callee, given, keywords) if name := _dotted(callee) or "":
            if not all(keyword.arg for keyword in keywords):
                raise _RefusedError("`**` is not allowed in a call. Name each argument.")
            function, keys = _find(name, FUNCTIONS, "a function"), [k.arg for k in keywords]

            def call(*values: Value) -> Value:
                options = dict(zip(map(str, keys), values[len(given) :], strict=True))
                options.pop("name", None)  # It only labels TensorFlow's graph.
                try:
                    return function(*values[: len(given)], **options)
                except TypeError as error:
                    raise TypeError(f"{name}: {str(error).split('() ', 1)[-1]}") from None

            return applied(call, *given, *(keyword.value for keyword in keywords))
        case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]) if own := _targets(loop):
            bound = frozenset(own)
            tests = [inner(test, bound) for test in loop.ifs]
            unpack = not isinstance(loop.target, ast.Name)
            return _comprehension(inner(item, bound), own, unpack, inner(loop.iter), tests)
    raise _RefusedError(
        f"`{ast.unparse(node)[:80]}` is not allowed in an expression.\n"
        "It may use numbers, lists, slices, arithmetic, comprehensions and tf functions."
    )


def _counted(scope: _Scope, value: Value) -> Value:
    scope.spend(1)
    if isinstance(value, list | tuple | str):
        scope.spend_on(value)
    elif isinstance(value, Tensor):
        bounded(value.shape)
    elif isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("The number is too large")
    return value


def _spread(values: tuple[Value, ...], starred: list[bool]) -> Iterator[Value]:
    for value, is_starred in zip(values, starred, strict=True):
        yield from listable(value) if is_starred else [value]


def _item(owner: Value, index: Value) -> Value:
    """Torch has no slices that run backwards, so those are taken one axis at a time."""
    parts = list(index) if isinstance(index, tuple) else [index]
    backwards = [i for i, p in enumerate(parts) if isinstance(p, slice) and (p.step or 1) < 0]
    if not isinstance(owner, Tensor) or not backwards:
        return owner[index]
    for place in backwards:
        if ... in parts[:place]:
            axis = -sum(part is not None for part in parts[place:])
        else:
            axis = sum(part is not None for part in parts[:place])
        check_items(len(rows := range(owner.shape[axis])[parts[place]]))
        owner, parts[place] = owner.movedim(axis, 0)[list(rows)].movedim(0, axis), slice(None)
    return owner[tuple(parts)]


def _targets(loop: ast.comprehension) -> list[str]:
    targets = loop.target.elts if isinstance(loop.target, ast.Tuple) else [loop.target]
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    return names if len(names) == len(targets) else []


def _comprehension(
    item: _Code, names: list[str], unpack: bool, source: _Code, tests: list[_Code]
) -> _Code:
    def run(scope: _Scope) -> list[Value]:
        results = []
        scope.spend(len(entries := source(scope)))
        for entry in entries:
            own = dict(zip(names, listable(entry) if unpack else [entry], strict=True))
            local = _Scope(scope.names | own, scope.work)
            if all(test(local) for test in tests):
                results.append(item(local))
        return results

    return run
