"""Arithmetic on whole columns, written as text in a config. Nothing is passed to `eval`."""

import re
from collections.abc import Callable, Collection, Mapping

import numpy as np

from shardrec.config.ledger import View
from shardrec.errors import suggest

Formula = Callable[[Mapping[str, np.ndarray]], np.ndarray]

MAX_TOKENS = 200
# From the loosest binding to the tightest. As in EasyRec, & and | are equals, taken left to right.
_LEVELS: list[dict[str, np.ufunc]] = [
    {"&": np.logical_and, "|": np.logical_or},
    {
        ">=": np.greater_equal,
        "<=": np.less_equal,
        "==": np.equal,
        "!=": np.not_equal,
        ">": np.greater,
        "<": np.less,
    },
    {"+": np.add, "-": np.subtract},
    {"*": np.multiply, "/": np.divide},
]
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "ceil": np.ceil,
    "exp": np.exp,
    "expm1": np.expm1,
    "floor": np.floor,
    "log": np.log,
    "log1p": np.log1p,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "pow": np.power,
    "round": np.rint,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "square": np.square,
    "tanh": np.tanh,
}
_NUMBER = r"(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_TOKEN = re.compile(rf"{_NUMBER}(?![\w.])|[\w.]+|[<>=!]=|\S")
_MODULE = re.compile(r"^(tf|tensorflow|np|numpy)\.(math\.)?")


def _applied(function: np.ufunc, operands: list[Formula]) -> Formula:
    def evaluate(columns: Mapping[str, np.ndarray]) -> np.ndarray:
        result = function(*(operand(columns) for operand in operands))
        return result.astype(np.float32) if result.dtype == bool else result

    return evaluate


class _Parser:
    def __init__(self, text: str, names: Collection[str]) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]
        self._names = names
        if len(self._tokens) > MAX_TOKENS:
            raise ValueError(f"It has more than {MAX_TOKENS} parts. Compute it in the data.")

    def _peek(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def expect(self, token: str) -> None:
        if self._peek() != token:
            raise ValueError(f"Expected {token or 'the end'}, found {self._peek() or 'the end'}.")
        del self._tokens[-1:]

    def formula(self, level: int = 0) -> Formula:
        if level == len(_LEVELS):
            return self._operand()
        left = self.formula(level + 1)
        while self._peek() in _LEVELS[level]:
            operator = _LEVELS[level][self._tokens.pop()]
            left = _applied(operator, [left, self.formula(level + 1)])
        return left

    def _operand(self) -> Formula:
        if not self._tokens:
            raise ValueError("It ends where a name or a number should follow.")
        token = self._tokens.pop()
        if token in self._names:
            return lambda columns: columns[token]
        if re.fullmatch(_NUMBER, token):
            value = float(token)
            return lambda columns: np.asarray(value, next(iter(columns.values())).dtype)
        if token == "-":
            return _applied(np.negative, [self._operand()])
        if token == "(":
            inner = self.formula()
            self.expect(")")
            return inner
        if self._peek() == "(":
            return self._call(_MODULE.sub("", token))
        raise ValueError(f'"{token}" is not an input. {suggest(token, self._names)}')

    def _call(self, name: str) -> Formula:
        if name not in _FUNCTIONS:
            raise ValueError(f'"{name}" is not an allowed function. {suggest(name, _FUNCTIONS)}')
        operands = []
        for opening in "(" + "," * (_FUNCTIONS[name].nin - 1):
            self.expect(opening)
            operands.append(self.formula())
        self.expect(")")
        return _applied(_FUNCTIONS[name], operands)


def compile_formula(text: str, names: Collection[str]) -> Formula:
    """`names` stand for columns. A fault is a ValueError."""
    try:
        parser = _Parser(text, names)
        formula = parser.formula()
        parser.expect("")
    except RecursionError:
        raise ValueError("Its brackets are nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {text[:200]!r}. {error}") from None
    return formula


def parse_formula(config: View, field: str, text: str, names: Collection[str]) -> Formula:
    """As `compile_formula`, with faults blamed on the field."""
    try:
        return compile_formula(text, names)
    except ValueError as error:
        raise config.error(str(error), field) from None


def function_of_one(config: View, field: str) -> Callable[[np.ndarray], np.ndarray] | None:
    """The function that a field names, as in `tf.math.log1p` or `lambda x: x / 2`, if it is set."""
    if not (text := getattr(config, field).strip()):
        return None
    written = re.fullmatch(r"lambda\s+(\w+)\s*:(.*)", text, re.DOTALL)
    name, body = written.groups() if written else ("x", f"{text}(x)")
    formula = parse_formula(config, field, body, [name])
    return lambda values: np.broadcast_to(formula({name: values}), values.shape)
