"""A backbone's lambdas and slices, against Python, and a feature's formulas, against NumPy."""

import builtins

import numpy as np
import torch
from fuzz.mutations import mutated_text

from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.features.formula import function_of_one, parse_formula
from shardrec.models.backbone import tf_functions
from shardrec.models.backbone.expressions import function_of, slice_of
from shardrec.models.backbone.program import Call
from shardrec.models.backbone.values import Fields

WORDS = ["lambda ", " for a in x", " if ", " else ", "tf.", "__class__", ":=", "**", "...", "None"]
WORDS += ["f'{x}'", "not ", "yield", "await ", "async ", "1j", "b''", "x", "log(", "pow(", "<<"]
SIZES = [*[-1, 0, 1, 2, 3, 4] * 6, -2, 7, 63, 300, 999, 10**5, 10**6, 2**31, 2**62, -(2**63)]
OPERATORS = ["+", "-", "*", "*", "/", "//", "%", "**", "&", "|", "==", "!=", "<", ">="]
BUILTINS = ["abs", "float", "int", "len", "list", "max", "min", "tuple", "sum"]
LAZY_BUILTINS = ["range", "enumerate", "reversed", "zip"]
ATOMS = ["None", "True", "0.5", "1e308", "'ab'", "[]", "()", "..."]
TF_ATOMS = ["tf.float32", "tf.int32", "tf.bool", "tf.newaxis", "'bf,bf->b'", "'...i,...j->...ij'"]
# T is a tensor, N a number, S a list of numbers, and V anything.
ARGUMENTS = [
    "T",
    "T",
    "T",
    "TT",
    "TN",
    "TN",
    "TS",
    "S",
    "SN",
    "TSS",
    "TTT",
    "TNN",
    "VN",
    "VV",
    "VTT",
]
COLUMNS = {"a": np.array([0, -1.5, 3, 1e300, np.nan]), "b": np.array([2, 0, 3, -7, 1.0])}
LEVELS = [
    {"&": np.logical_and, "|": np.logical_or},
    {">=": np.greater_equal, "==": np.equal, "!=": np.not_equal, "<": np.less},
    {"+": np.add, "-": np.subtract},
    {"*": np.multiply, "/": np.divide},
]
CALLS = {"log1p": np.log1p, "tf.math.abs": np.abs, "np.maximum": np.maximum, "pow": np.power}


class Target:
    def __init__(self, folder, patch):
        # With so low a limit, a case that takes much memory or time has found a way around it.
        patch.setattr(tf_functions, "MAX_VALUES", 2**21)
        whole = torch.linspace(-2, 2, 7 * 12).reshape(7, 12)
        steps = [whole.reshape(7, 3, 4), torch.arange(7) % 4]
        self.inputs = [[3, 1, 2], whole, steps[0], Fields(whole, [4, 4, 4]), steps]
        self.names = {name: getattr(builtins, name) for name in BUILTINS}
        for name in LAZY_BUILTINS:
            self.names[name] = lambda *given, name=name: list(getattr(builtins, name)(*given))

    def draw(self, rng):
        which = rng.choice([0, 0, 1, 1, 2, 3, 4])
        grammar = _Grammar(rng, which)
        match rng.choice(["lambda"] * 6 + ["slice", "formula", "formula", "function"]):
            case "lambda":
                body = grammar.make("T" if which else "V", rng.randint(1, 4))
                case = "lambda", which, f"lambda x: {body}"
            case "slice":
                case = "slice", which, f"[{grammar.index(2)}]"
            case "formula":
                text, values = _formula(rng, 0, 3)
                case = "formula", np.broadcast_to(values, 5).tolist(), text
            case _:
                case = "function", None, rng.choice([*CALLS, f"lambda a: {_formula(rng, 0, 2)[0]}"])
        if rng.random() < 0.2:
            kind, which, text = case
            return kind, None if kind == "formula" else which, mutated_text(rng, text, WORDS)
        return case

    def check(self, case):
        kind, which, text = case
        config = EasyRecConfig().model_config.backbone.blocks.add().inputs.add(input_fn=text)
        view = Ledger(config).root
        if kind == "function":
            if function := function_of_one(view, "input_fn"):
                assert function(COLUMNS["a"]).shape == (5,)
        elif kind == "formula":
            values = np.broadcast_to(parse_formula(view, "input_fn", text, COLUMNS)(COLUMNS), 5)
            if which is not None:
                np.testing.assert_array_equal(values, which)
        else:
            function = (function_of if kind == "lambda" else slice_of)(view, "input_fn")
            result = Call(function, [0], 1, view).run({0: self.inputs[which]})
            if which == 0 and kind == "lambda" and text.startswith("lambda") and "tf" not in text:
                self._compare_with_python(text, result)

    def _compare_with_python(self, text, result):
        """Only text that the interpreter has run gets here, so it calls nothing but `names`."""
        if "@" in text or "name" in text or text.count(" for ") != text.count("] for "):
            return  # These are not Python's own: tensors, ignored arguments, eager generators.
        expected = eval(text.strip(), {"__builtins__": self.names})(self.inputs[0])
        assert repr(result) == repr(expected) or "generator" in repr(expected)


class _Grammar:
    def __init__(self, rng, which):
        self.rng, self.has_tensors = rng, which > 0
        self.tensors = ["x[0]", "x[1]"] if which > 2 else ["x"]
        self.names = ["x"]

    def make(self, kind, depth):
        rng = self.rng

        def inner(kind="V"):
            return self.make(kind, depth - 1)

        if rng.random() < 0.03:
            kind = "V"
        if kind == "V" and rng.random() < 0.5:
            kind = rng.choice("TNS" if self.has_tensors else "NS")
        if kind == "N":
            return str(rng.choice(SIZES)) if depth < 1 or rng.random() < 0.9 else f"len({inner()})"
        if kind == "S":
            return f"[{', '.join(inner('N') for _ in range(rng.choice([0, 1, 2, 2, 2, 3])))}]"
        if depth < 1:
            atoms = self.names * 4 + ATOMS + TF_ATOMS * self.has_tensors
            return rng.choice(self.tensors if kind == "T" else atoms)
        if kind == "T" and rng.random() < 0.7:
            given = [inner(one) for one in rng.choice(ARGUMENTS)]
            if rng.random() < 0.1:
                given.append(f"{rng.choice(['axis', 'keepdims', 'dtype', 'name'])}={inner()}")
            return f"tf.{rng.choice(list(tf_functions.FUNCTIONS))}({', '.join(given)})"
        match rng.randrange(9):
            case 0 | 1:
                return f"({inner(kind)} {rng.choice(OPERATORS)} {inner(rng.choice([kind, 'N']))})"
            case 2:
                return f"{inner(kind)}[{self.index(depth - 1)}]"
            case 3:
                given = [inner() for _ in range(rng.choice([1, 1, 1, 2]))]
                return f"{rng.choice(BUILTINS + LAZY_BUILTINS)}({', '.join(given)})"
            case 4:
                return f"[{inner(kind)}, {rng.choice(['', '*'])}{inner(kind)}]"
            case 5:
                levels = rng.choice([1, 1, 1, 2, 5])
                nest = "[" * levels + inner(kind) + f"] * {inner('N')}" * levels
                return f"({nest} == {nest})" if rng.random() < 0.1 else f"({nest})"
            case 6:
                return f"({inner(kind)} if {inner()} else {inner(kind)})"
            case 7:
                return f"({rng.choice(['-', '~', 'not '])}{inner(kind)})"
        source, name = rng.choice(["x", f"range({inner('N')})", inner()]), f"v{depth}"
        self.names.append(name)
        text = f"[[{inner(kind)}] for {name} in {source}{rng.choice(['', f' if {inner()}'])}]"
        self.names.pop()
        return text

    def index(self, depth):
        def part():
            bounds = [self.rng.choice(["", self.make("N", 0)]) for _ in range(3)]
            return self.rng.choice(
                [":", ":".join(bounds), "...", "None", self.make("V", depth), "0"]
            )

        return ", ".join(part() for _ in range(self.rng.choice([1, 1, 2, 3])))


def _formula(rng, level, depth):
    """Text with only the brackets that it needs, and its value."""

    def applied(function, *operands):
        with np.errstate(all="ignore"):
            result = function(*operands)
        return result.astype(np.float32) if result.dtype == bool else result

    if level < len(LEVELS):
        text, value = _formula(rng, level + 1, depth)
        while depth and rng.random() < 0.2:
            sign = rng.choice(list(LEVELS[level]))
            more, other = _formula(rng, level + 1, depth - 1)
            text, value = f"{text} {sign} {more}", applied(LEVELS[level][sign], value, other)
        return text, value
    if not depth or rng.random() < 0.5:
        word = rng.choice(["a", "b", "a", "b", "0", "2", ".5", "3.", "1e-3", "1e999"])
        return word, COLUMNS[word] if word in COLUMNS else np.asarray(float(word))
    name, function = rng.choice([*CALLS.items(), ("", np.positive), ("-", np.negative)])
    texts, values = zip(*(_formula(rng, 0, depth - 1) for _ in range(function.nin)), strict=True)
    return f"{name}({','.join(texts)})", applied(function, *values)
