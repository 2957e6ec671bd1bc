"""A search space: for each edit path, the values to try."""

import copy
import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shardrec.config import edit
from shardrec.config.schema import EasyRecConfig
from shardrec.config.selection import select, split_outside_brackets
from shardrec.config.syntax import parse_json
from shardrec.config.text_file import read_text
from shardrec.errors import ConfigError, in_config_file, suggest

if TYPE_CHECKING:
    from optuna import Trial

_FORMS = 'Give a list of values, or a range such as {"low": 0.0001, "high": 0.01, "log": true}.'
_NNI_TYPES = ("choice", "randint", "uniform", "quniform", "loguniform", "qloguniform")
_PAI_TYPES = ("categorical", "integer", "real")


@dataclass(frozen=True)
class Choice:
    key: str
    values: list[Any]

    def extremes(self) -> list[Any]:
        return self.values

    def draw(self, trial: "Trial") -> Any:
        texts = dict.fromkeys(map(json.dumps, self.values))  # Optuna stores no lists.
        return json.loads(trial.suggest_categorical(self.key, list(texts)))

    def middle(self) -> str:
        return json.dumps(self.values[len(self.values) // 2])


@dataclass(frozen=True)
class Range:
    """Both ends belong to it. Each path of a key `a;b` gets the same number."""

    key: str
    low: float
    high: float
    log: bool = False
    step: float = 0
    """Numbers are rounded to its multiples."""
    whole: bool = False

    def extremes(self) -> list[Any]:
        return [self._edit(self.low), self._edit(self.high)]

    def draw(self, trial: "Trial") -> Any:
        number: float
        if self.whole:
            number = trial.suggest_int(self.key, int(self.low), int(self.high), log=self.log)
        else:
            number = trial.suggest_float(self.key, self.low, self.high, log=self.log)
        return self._edit(round(number / self.step) * self.step if self.step else number)

    def middle(self) -> float:
        return math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2

    def _edit(self, number: float) -> Any:
        number = min(max(number if self.whole else float(f"{number:.6g}"), self.low), self.high)
        number = round(number) if self.whole else number
        count = len(split_outside_brackets(self.key, ";"))
        return ";".join([str(number)] * count) if count > 1 else number


Space = list[Choice | Range]


def read_space(source: str, config: EasyRecConfig) -> Space:
    """From a JSON file or inline JSON. Each path and value is tried on a copy of the config."""
    inline = source.lstrip().startswith(("{", "["))
    with in_config_file("--space" if inline else source):
        given = parse_json(source if inline else read_text(source))
        if isinstance(given, list):
            given = _from_pai(given)
        if not (isinstance(given, dict) and given):
            example = '{"data_config.batch_size": [256, 1024]}'
            raise ConfigError(f"A space is a JSON object of paths and values, such as {example}.")
        space, edited = Space(), copy.deepcopy(config)
        for key, values in given.items():
            if "model_dir" in split_outside_brackets(key, ";"):
                raise ConfigError("model_dir\n  It holds the search, so it cannot be searched.")
            space.append(_dimension(key, _from_nni(key, values), edited))
            for value in space[-1].extremes():
                edit(copy.deepcopy(edited), {key: value})
            edit(edited, {key: value})  # A later path may select by this one's result.
        return space


def _dimension(key: str, values: Any, config: EasyRecConfig) -> Choice | Range:
    if isinstance(values, list) and values:
        return Choice(key, values)
    if not (isinstance(values, dict) and {"low", "high"} <= values.keys()):
        raise _fault(key, _FORMS)
    if unknown := values.keys() - {"low", "high", "log", "step"}:
        raise _fault(key, f'A range has low, high, log and step, but no "{min(unknown)}".')
    low, high, step = (_number(key, values.get(name, 0)) for name in ("low", "high", "step"))
    if not isinstance(log := values.get("log", False), bool):
        raise _fault(key, "log is true or false.")
    if whole := _takes_integers(key, config):
        low, high = math.ceil(low), math.floor(high)
    if low > high or step < 0:
        raise _fault(key, f"No value lies from {low:g} to {high:g}, or the step is below 0.")
    if log and low <= 0:
        raise _fault(key, f"A log scale cannot start at {low:g}. Raise the low end above 0.")
    return Range(key, low, high, log, step, whole)


def _takes_integers(key: str, config: EasyRecConfig) -> bool:
    try:
        fields = [select(config, path)[0].field for path in split_outside_brackets(key, ";")]
    except ConfigError as error:
        raise _fault(key, str(error)) from None
    if any(f.cpp_type in (f.CPPTYPE_STRING, f.CPPTYPE_BOOL, f.CPPTYPE_ENUM) for f in fields):
        raise _fault(key, "This field takes no number, so no range. Give a list of values.")
    return any(f.cpp_type not in (f.CPPTYPE_FLOAT, f.CPPTYPE_DOUBLE) for f in fields)


def _from_pai(entries: list[Any]) -> dict[str, Any]:
    """EasyRec's hyperparams.json, in the short form."""
    short: dict[str, Any] = {}
    for number, entry in enumerate(entries, 1):
        if not (isinstance(entry, dict) and isinstance(key := entry.get("name"), str)):
            raise _fault(f"entry {number}", 'Give an object with a "name" and a "type".')
        if key in short:
            raise _fault(key, "It stands twice. Keep one.")
        if (kind := str(entry.get("type")).lower()) not in _PAI_TYPES:
            raise _fault(key, f'"{entry.get("type")}" is not a type. {suggest(kind, _PAI_TYPES)}')
        wanted = ["candidates"] if kind == "categorical" else ["min_value", "max_value"]
        if entry.keys() != {"name", "type", *wanted}:
            raise _fault(key, f"This type takes {' and '.join(wanted)}, and nothing else.")
        if kind == "categorical":
            short[key] = entry["candidates"]
        else:
            step = int(kind == "integer")
            short[key] = {"low": entry["min_value"], "high": entry["max_value"], "step": step}
    return short


def _from_nni(key: str, values: Any) -> Any:
    if not (isinstance(values, dict) and "_type" in values):
        return values
    if (kind := str(values["_type"])) not in _NNI_TYPES:
        raise _fault(key, f'"{kind}" is not a supported _type. {suggest(kind, _NNI_TYPES)}')
    if unknown := values.keys() - {"_type", "_value"}:
        raise _fault(key, f'This form has _type and _value, but no "{min(unknown)}".')
    if not isinstance(given := values.get("_value"), list):
        raise _fault(key, "_value takes a list.")
    if kind == "choice":
        return given
    names = ["low", "high", "step"] if kind.startswith("q") else ["low", "high"]
    if len(given) != len(names):
        raise _fault(key, f"For {kind}, _value is [{', '.join(names)}].")
    short = {name: _number(key, value) for name, value in zip(names, given, strict=True)}
    if kind == "randint":  # NNI leaves the upper end out.
        return short | {"high": short["high"] - 1, "step": 1}
    return short | {"log": "log" in kind}


def _number(key: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise _fault(key, f"{value!r:.80} is not a number.")


def _fault(key: str, cause: str) -> ConfigError:
    return ConfigError(f"{key:.200}\n  {cause}")
