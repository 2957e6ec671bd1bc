"""What one column is, and the field and the features that read it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.sources.times import EXCEL, to_seconds
from shardrec.workbench.drafting import lists
from shardrec.workbench.drafting.sample import Sample
from shardrec.workbench.drafting.spelling import (
    Numbers,
    all_match,
    is_missing,
    odd_negatives,
    read_numbers,
    time_formats,
    words_of,
)
from shardrec.workbench.drafting.text import Settings, Word

_ID_WORDS = {"id", "uid", "iid", "pid", "uuid", "sku", "code", "zip", "zipcode", "postcode", "key"}
_THINGS = {"user", "item", "movie", "product", "customer", "shop", "store", "userid", "itemid"}
_AMOUNT_WORDS = {"count", "cnt", "num", "n", "total", "amount", "price", "age", "year", "days"}
_FEW = 50  # Rows too few to tell a column that is unique from one that happens not to repeat.
_DAY = 86_400


@dataclass
class Column:
    name: str
    kind: str
    declared: Settings = field(default_factory=dict)
    """Its entry in `input_fields`, but for the name."""
    features: list[Settings] = field(default_factory=list)
    """Without their names and widths. With several, each has a "suffix" for its name."""
    values: np.ndarray | None = None
    """For each row, its number or its seconds."""
    words: pa.Array | None = None
    """The distinct ids, or tokens."""
    left_out: str = ""
    """Why the model should not read it."""
    doubt: str = ""


def table_size(distinct: int) -> int:
    """Fewer than one value in 50 shares its row. Only rows in use take memory."""
    return max(10_000, 10 ** math.ceil(math.log10(50 * max(distinct, 1))))


def describe(sample: Sample, name: str, time_format: str | None = None) -> Column:
    """With a `time_format`, the column is known to be a time."""
    text = sample.columns[name]
    if pa.types.is_list(text.type):
        return _several(sample, name, lists.of_lists(name, text))
    numbers = read_numbers(text, sample.layout.separator)
    formats = [time_format] if time_format is not None else time_formats(name, text, numbers)
    if len(formats) > 1:
        options = " or ".join(f"--time_format '{one}'" for one in formats)
        return Column(name, "date", left_out=f"its day and month could be swapped. Give {options}")
    if formats:
        column = _time(name, text, formats[0])
        if formats == [EXCEL] and time_format is None:
            column.doubt = "its numbers are read as Excel's dates. If they are not, rename it"
    elif numbers and not _is_id(name, text, numbers):
        column = _number(sample, name, numbers)
    elif not numbers and (cause := odd_negatives(text)):
        column = replace(category(sample, name), left_out=cause)
    elif not numbers and (several := lists.of_text(name, text)):
        column = _several(sample, name, several)
    else:
        column = category(sample, name)
    if is_missing(text).all():
        column.left_out = "it is empty"
    elif len(pc.unique(text)) == 1:
        column.left_out = "it is the same in every row"
    return column


def category(sample: Sample, name: str) -> Column:
    text = sample.columns[name]
    rows = np.flatnonzero(~is_missing(text))
    cells = text.take(rows)
    distinct, words = sample.distinct(cells, rows), pc.unique(cells)
    feature = {"feature_type": Word("IdFeature"), "hash_bucket_size": table_size(distinct)}
    column = Column(name, "id" if distinct > 100 else "category", {}, [feature], words=words)
    if len(rows) and all_match(words, r"^\d{1,15}\.0+$"):  # As pandas saves ids that have gaps.
        numbers = read_numbers(text, "")
        column.declared = {"input_type": Word("INT64"), **(numbers.spelling if numbers else {})}
    elif len(rows) and all_match(words, "(?i)^(true|false)$"):  # So that JSON's true is "True" too.
        if len(rows) == len(text):
            column.declared = {"input_type": Word("BOOL")}
        else:
            gaps = sorted({*pc.unique(text.filter(is_missing(text))).to_pylist()} - {""})
            column.declared = {
                "input_type": Word("INT32"),
                "default_val": "-1",
                "empty_values": gaps,
            }
    if len(rows) >= _FEW and distinct > 0.98 * len(rows) * sample.total / len(sample):
        column.left_out = "it is unique per row, so a model could only memorise it"
    return column


def _is_id(name: str, text: pa.Array, numbers: Numbers) -> bool:
    values, words = numbers.values[~np.isnan(numbers.values)], words_of(name)
    if (values != np.floor(values)).any() or _AMOUNT_WORDS & {*words}:
        return False
    if _ID_WORDS & {*words[:1], *words[-1:]} or "".join(words) in _THINGS:
        return True
    is_row_number = len(values) >= _FEW and len(np.unique(values)) == len(values)
    if is_row_number and (np.ptp(values) < 1.1 * len(values) or (np.diff(values) > 0).all()):
        return True
    return bool(pc.match_substring_regex(text, r"^0\d").true_count or values.max() > 2**53)


def _number(sample: Sample, name: str, numbers: Numbers) -> Column:
    """Buckets of equal shares, to which a long tail and a stray value do no harm."""
    values = numbers.values
    rows = np.flatnonzero(np.isfinite(values))
    distinct, counts = np.unique(values[rows], return_counts=True)
    edges = _boundaries(distinct, counts, int(np.clip(sample.total ** (1 / 3), 4, 32)))
    declared = {"input_type": Word("FLOAT"), **numbers.spelling}
    if np.isnan(values).any():  # An empty cell gets a bucket of its own, below all the others.
        is_signed = not len(rows) or distinct[0] < 0
        declared["default_val"] = "-1e30" if is_signed else "-1"
        if sample.layout.input_type != "CSVInput":  # Where it is how pandas marks a gap.
            declared["empty_values"] = sorted({"NaN", *declared.get("empty_values", ())})
        edges.insert(0, -1e29 if is_signed else 0.0)
    features = [{"feature_type": Word("RawFeature"), "boundaries": edges or [0.0]}]
    column = Column(name, "number", declared, features, values, doubt=numbers.doubt)
    if not _AMOUNT_WORDS & {*words_of(name)} and _may_be_ids(distinct, counts):
        words = pa.array(values[rows].astype(np.int64))
        size, column.words = table_size(sample.distinct(words, rows)), pc.unique(words)
        # Decimal places of a float, so that a fraction in a later row is no error.
        declared["input_type"], column.kind = Word("DOUBLE"), "number or id"
        as_id: Settings = {
            "feature_type": Word("IdFeature"),
            "hash_bucket_size": size,
            "precision": 0,
        }
        features.append({"suffix": "id", **as_id})
    return column


def _may_be_ids(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Neighbouring counts are about equally common, and grow rare. Neighbouring ids need not."""
    if len(distinct) <= 100 or np.median(counts) < 2 or (distinct != np.floor(distinct)).any():
        return False
    roughness = np.median(np.diff(counts) ** 2 / (counts[1:] + counts[:-1]))  # By chance, 0.45.
    quarters = [part.sum() for part in np.array_split(counts, 4)]
    is_level = max(quarters) < 2 * min(quarters) and np.ptp(distinct) < 2 * len(distinct)
    return bool(roughness > 1.5 or is_level)


def _boundaries(distinct: np.ndarray, counts: np.ndarray, buckets: int) -> list[float]:
    """A very common value, such as 0, counts for one bucket, and leaves the others their share."""
    if len(distinct) <= buckets:
        places = np.arange(1, len(distinct))
    else:
        shares = counts.astype(float)
        for _ in range(10):
            shares = np.minimum(counts, shares.sum() / buckets)
        middles = np.cumsum(shares) - shares / 2
        places = np.flatnonzero(np.diff(middles // (shares.sum() / buckets))) + 1
    return sorted({_shortest(distinct[at - 1], distinct[at]) for at in places})


def _shortest(below: float, edge: float) -> float:
    """A number of few digits that is above the value before the edge, and not above the edge."""
    near = (edge, (below + edge) / 2)
    spellings = (float(f"{value:.{digits}g}") for digits in range(3, 10) for value in near)
    return next((short for short in spellings if below < short <= edge), float(edge))


def _time(name: str, text: pa.Array, time_format: str) -> Column:
    """A cycle is a feature if the rows cover it twice. Later rows then meet no new value."""
    seconds = to_seconds(text, time_format, {})
    known = seconds[np.isfinite(seconds)]
    days = np.ptp(known) / _DAY if len(known) else 0
    useful = {
        "HOUR": days >= 2 and len(np.unique(known % _DAY // 3600)) > 1,
        "WEEKDAY": days >= 14,
        "MONTH": days >= 2 * 365,
        "YEAR": days >= 2 * 365,
    }
    features = [
        {"suffix": part.lower(), "feature_type": Word("TimeFeature"), "time_part": Word(part)}
        for part in useful
        if useful[part]
    ]
    declared: Settings = {"time_format": None if time_format in ("", "s") else time_format}
    column = Column(name, "date", declared, features, seconds)
    if not features:
        column.left_out = "its times span too short a period to learn from"
    return column


def _several(sample: Sample, name: str, found: lists.Several) -> Column:
    feature, words = dict(found.feature), pc.unique(found.tokens)
    if found.kind == "vector":
        return Column(name, found.kind, {}, [feature])
    feature["hash_bucket_size"] = table_size(sample.distinct(found.tokens, found.rows))
    column = Column(name, found.kind, {}, [feature], words=words)
    if not len(words):
        column.left_out = "it is empty"
    return column
