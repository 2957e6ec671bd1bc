"""`shardrec check --against`: today's training data beside the data that a model saw."""

import math
from dataclasses import dataclass, field, fields

from shardrec.artifacts.stored import Stored
from shardrec.errors import InputError
from shardrec.features.statistics import LabelStatistics, Statistics
from shardrec.features.survey import Survey
from shardrec.models.model import Model
from shardrec.sources import input_location
from shardrec.training.statistics import survey_of

STANDARD_ERRORS = 4
"""A smaller change is put down to chance, whatever the limit."""


@dataclass(frozen=True)
class DataLimits:
    max_row_factor: float = 2.0
    max_label_change: float = 0.3
    max_empty_change: float = 0.2
    max_unseen_rise: float = 0.3

    def __post_init__(self) -> None:
        for limit in fields(self):
            least = int(limit.name == "max_row_factor")
            if not (value := getattr(self, limit.name)) >= least:
                raise InputError(f"--{limit.name} is {value}. Give {least} or more, or inf.")


@dataclass(frozen=True)
class Change:
    """One figure of the data, before and now."""

    measure: str
    """"rows", "label", "empty" or "unseen"."""
    name: str
    before: float
    """For unseen ids, the share that more data of the same kind would have."""
    now: float
    limit: str = ""
    """The limit that it is past, if any."""

    def __str__(self) -> str:
        name, before, now = self.name, self.before, self.now
        if self.measure == "rows":
            return f"There are {now:,.0f} rows, against {before:,.0f}."
        if self.measure == "label":
            return f'The label "{name}" has a mean of {now:.4g}, against {before:.4g}.'
        if self.measure == "empty":
            return f'The column "{name}" is empty in {now:.1%} of rows, against {before:.1%}.'
        return f'The feature "{name}" has {now:.1%} unseen ids, where {before:.1%} is usual.'


@dataclass
class Against:
    changes: list[Change] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def statistics_of(stored: Stored) -> Statistics | None:
    noted = stored.statistics()
    return Statistics.from_json(noted, stored.path) if noted else None


def check_against(
    model: Model, before: Statistics | None, limits: DataLimits, other: str
) -> Against:
    """Read all of a new model's training data. `before` is from the model at the path `other`."""
    result = Against()
    if not (today := survey_of(model, input_location(model.root, "train"), whole=True)):
        raise InputError("--against needs training data that ends, and a topic does not.")
    labels = today.statistics.labels
    constant = {name: label.least for name, label in labels.items() if label.is_constant}
    for name, value in constant.items():
        earlier = before.labels.get(name) if before else None
        # Where every event is a positive one, the label is rightly 1 throughout.
        if value == 0 or (earlier and not earlier.least == earlier.most == value):
            result.faults.append(
                f'The label "{name}" is {value:g} in every row, so there is nothing to learn.'
                " Check the job that wrote it."
            )
    if before is None:
        result.warnings.append(
            f"{other}: holds no statistics of its data, as it was imported or trained on a topic."
            " Nothing was compared with it. A model that is trained from it on files has them."
        )
        return result
    result.changes = changes(before, today, limits)
    result.faults += [
        f"{change} That is past --{change.limit} {getattr(limits, change.limit):g}."
        for change in result.changes
        if change.limit and not (change.measure == "label" and change.name in constant)
    ]
    if new := [*labels.keys() - before.labels, *today.statistics.empty.keys() - before.empty]:
        result.warnings.append(f"{other}: did not read {', '.join(sorted(new))}.")
    return result


def changes(before: Statistics, today: Survey, limits: DataLimits) -> list[Change]:
    """Of every figure that both have."""
    now, found = today.statistics, list[Change]()

    def note(figures: tuple[str, str, float, float], limit: str, size: float, real: bool) -> None:
        found.append(Change(*figures, limit if real and size > getattr(limits, limit) else ""))

    factor = max(before.rows, now.rows) / max(min(before.rows, now.rows), 1)
    note(("rows", "", before.rows, now.rows), "max_row_factor", factor, True)
    for name, new in now.labels.items():
        if old := before.labels.get(name):
            gap = abs(new.mean - old.mean)
            real = gap > STANDARD_ERRORS * math.hypot(old.error, new.error)
            note(("label", name, old.mean, new.mean), "max_label_change", gap / _scale(old), real)
    for name, share in now.empty.items():
        if (usual := before.empty.get(name)) is not None:
            real = beyond_chance(usual, before.sampled, share, now.sampled)
            note(("empty", name, usual, share), "max_empty_change", abs(share - usual), real)
    for name, ids in now.ids.items():
        if known := before.ids.get(name):
            usual, share = known.novelty, float(today.unseen(name, known).mean())
            real = beyond_chance(usual, known.rows, share, ids.rows)
            note(("unseen", name, usual, share), "max_unseen_rise", share - usual, real)
    return found


def beyond_chance(one: float, rows: int, other: float, other_rows: int) -> bool:
    """Whether two shares differ by more than samples of those sizes would."""
    joint = (one * rows + other * other_rows) / (rows + other_rows)
    variance = joint * (1 - joint) * (1 / rows + 1 / other_rows)
    return (one - other) ** 2 > STANDARD_ERRORS**2 * variance


def _scale(label: LabelStatistics) -> float:
    """The rarer class's share, or for an amount its standard deviation."""
    is_rate = 0 <= label.least <= label.most <= 1
    return (min(label.mean, 1 - label.mean) if is_rate else label.deviation) or 1e-12
