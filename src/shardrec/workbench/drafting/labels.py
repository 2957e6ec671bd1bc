"""What a label asks for: a yes or no, one of several classes, or an amount."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError, suggest
from shardrec.workbench.drafting.sample import Sample
from shardrec.workbench.drafting.spelling import (
    Numbers,
    is_missing,
    odd_negatives,
    read_numbers,
    words_of,
)
from shardrec.workbench.drafting.text import Settings, Word, quoted

MAX_CLASSES = 1000
_RULE = re.compile(r"(.+?)(?:(>=|<=|>|<)\s*(-?\d+\.?\d*)|(=)(.+)|(:)(classes|amount))", re.DOTALL)
_COMPARISONS = {">=": np.greater_equal, "<=": np.less_equal, ">": np.greater, "<": np.less}
_YES = re.compile(r"(y|yes|t|true|1|on|good|pos|positive|success|ja|oui|s[ií]|>.*)")
_NO = re.compile(r"(n|no|f|false|0|off|bad|neg|negative|failure|nein|non|<.*|(no|not|non)[ _-].*)")
_CLASS_WORDS = {"class", "label", "category", "type", "segment", "cluster"}


@dataclass(frozen=True)
class Label:
    name: str
    classes: int
    """0 for an amount."""
    declared: Settings
    values: np.ndarray
    """For each row, its class or amount, and NaN if it has none."""
    meaning: str


def column_names(given: str) -> list[str]:
    """The columns that a `--label` may be about."""
    parts = [given, *given.split(",")]
    return parts + [rule[1] for part in parts if (rule := _RULE.fullmatch(part))]


def read_labels(sample: Sample, given: str) -> list[Label]:
    """`given` is NAME, NAME=A|B, NAME>=4, NAME:classes or NAME:amount; or several, with commas."""
    known = {name.casefold() for name in [*sample.columns, *sample.unread]}
    parts = [given]
    if given.casefold() not in known and all(
        known & {name.strip().casefold() for name in column_names(p)} for p in given.split(",")
    ):
        parts = given.split(",")
    labels = []
    for part in parts:
        rule = None if part.strip().casefold() in known else _RULE.fullmatch(part)
        name, sign, value = filter(None, rule.groups()) if rule else (part, "", "")
        labels.append(_checked(sample, _label(sample, sample.name_of(name), sign, value)))
    return labels


def _checked(sample: Sample, label: Label) -> Label:
    if len(found := np.unique(label.values[~np.isnan(label.values)])) < 2:
        state = "the same in every row that was read" if len(found) else "empty"
        raise DataError(
            f"{sample.path}: the label {quoted(label.name)} is {state}, so there is nothing to "
            "learn.\n  If each row is an item that a user chose, give --user and --item instead."
        )
    return label


def _label(sample: Sample, name: str, sign: str, value: str) -> Label:
    text, where = sample.columns[name], f"{sample.path}: the label {quoted(name)}"
    if pa.types.is_list(text.type):
        raise DataError(f"{where} holds lists. Name a column of single values.")
    numbers = read_numbers(text, sample.layout.separator)
    if numbers and _ends_with_total(numbers.values):
        cause = "is in its last row the sum of the rows above. Delete that row of totals."
        raise DataError(f"{where} {cause}")
    if sign == "=":
        return _one_against_the_rest(name, text, value, where)
    if not numbers and (cause := odd_negatives(text)):
        raise DataError(f"{where} cannot be read: {cause}.")
    if not numbers and (sign in _COMPARISONS or value == "amount"):
        raise DataError(f"{where} does not hold numbers. Name its positive values: NAME=A|B.")
    if numbers and sign in _COMPARISONS:
        values = numbers.values
        values = np.where(np.isnan(values), values, _COMPARISONS[sign](values, float(value)))
        declared = _as_float(numbers) | {"user_define_fn": f"lambda x: x {sign} {value}"}
        return Label(name, 2, declared, values, f"1 where it is {sign} {value}")
    if numbers and (label := _of_numbers(name, numbers, value)):
        return label
    return _of_words(name, text, where)


def _ends_with_total(values: np.ndarray) -> bool:
    """A spreadsheet's last row, which would turn a label of 0 or 1 into an amount."""
    known = values[np.isfinite(values)]
    above = known[:-1]
    if np.count_nonzero(above) < 3 or above.min() < 0:  # Its sum could be met by chance.
        return False
    return math.isclose(known[-1], above.sum())


def _folded(text: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(text))


def _one_against_the_rest(name: str, text: pa.Array, given: str, where: str) -> Label:
    cells, positives = _folded(text), given.split("|")
    for word in (folded := _folded(pa.array(positives))):
        if pc.index(cells, word).as_py() < 0:
            known = suggest(word.as_py(), pc.unique(text)[:MAX_CLASSES].to_pylist())
            raise DataError(f"{where} is never {quoted(word.as_py())}. {known}")
    values = pc.if_else(pc.equal(cells, ""), np.nan, pc.is_in(cells, folded).cast(pa.float64()))
    meaning = f"1 for {' or '.join(map(quoted, positives))}"
    return Label(name, 2, {"positive_values": positives}, values.to_numpy(), meaning)


def _as_float(numbers: Numbers) -> Settings:
    """An empty label is then refused, and not taken for 0."""
    return {"input_type": Word("FLOAT"), "default_val": "nan", **numbers.spelling}


def _of_numbers(name: str, numbers: Numbers, asked: str) -> Label | None:
    values = np.where(np.isfinite(numbers.values), numbers.values, np.nan)
    found = np.unique(values[~np.isnan(values)])
    is_whole = (found == np.floor(found)).all()
    seems_classes = len(found) <= 2 or (len(found) <= 100 and _CLASS_WORDS & {*words_of(name)})
    if asked == "amount" or not (asked or (is_whole and seems_classes)):
        mean, scale = (float(f"{x:.4g}") for x in (np.nanmean(values), np.nanstd(values)))
        declared = _as_float(numbers) | {"label_mean": mean, "label_scale": scale}
        meaning = f"an amount from {found[0]:g} to {found[-1]:g}"
        if len(found) <= 20:
            meaning += f" (for a yes or no, give --label as in NAME>={found[-2]:g})"
        return Label(name, 0, declared, values, meaning)
    if not is_whole or not 0 < len(found) <= MAX_CLASSES:
        return None
    if np.array_equal(found, range(len(found))):
        meaning = "0 or 1" if len(found) == 2 else f"one of {len(found)} classes"
        return Label(name, len(found), _as_float(numbers), values, meaning)
    words = [str(int(value)) for value in found]
    declared = {"input_type": Word("INT64"), "default_val": str(int(found[0]) - 1)}
    places = np.where(np.isnan(values), values, found.searchsorted(values))
    return _of_classes(name, words, places, declared | numbers.spelling)


def _of_words(name: str, text: pa.Array, where: str) -> Label:
    cells, missing = _folded(text), is_missing(text)
    counts = {c["values"]: c["counts"] for c in pc.value_counts(cells.filter(~missing)).to_pylist()}
    for word in {"none", "unknown"} & {*pc.unique(cells).to_pylist()} if len(counts) != 2 else ():
        counts[word] = pc.equal(cells, word).true_count  # Beside yes and no, they are gaps.
    if len(counts) > MAX_CLASSES or len(counts) > max(len(text) / 2, 2):
        raise DataError(
            f"{where} has {len(counts):,} values, too many for classes. Name the positive ones, as"
            " in NAME=A|B. To recommend items, give --user and --item."
        )
    words = sorted(counts)
    if len(words) == 2:  # Failing a telling word, the rarer one is the event.
        words.sort(key=lambda w: (bool(_YES.fullmatch(w)) - bool(_NO.fullmatch(w)), -counts[w]))
    places = pc.index_in(cells, pa.array(words, pa.string())).cast(pa.float64())
    spelled = [text[pc.index(cells, word).as_py()].as_py().strip() for word in words]
    return _of_classes(name, spelled, places.to_numpy(zero_copy_only=False), {})


def _of_classes(name: str, words: list[str], values: np.ndarray, declared: Settings) -> Label:
    meaning = f"one of {len(words)} classes, and y is its place in class_values, from 0"
    if len(words) == 2:
        meaning = f"1 for {quoted(words[1])} and 0 for {quoted(words[0])}"
    return Label(name, len(words), declared | {"class_values": words}, values, meaning)
