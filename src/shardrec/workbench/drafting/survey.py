"""All the columns of a file, with what the user says of them."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shardrec.errors import DataError, InputError, suggest
from shardrec.sources import Layout
from shardrec.sources.cells import Faults
from shardrec.sources.names import match_names
from shardrec.sources.times import format_fault, to_seconds
from shardrec.workbench.drafting.columns import Column, describe
from shardrec.workbench.drafting.labels import Label
from shardrec.workbench.drafting.sample import Sample
from shardrec.workbench.drafting.spelling import words_of
from shardrec.workbench.drafting.text import Settings, quoted

logger = logging.getLogger("shardrec")

_EVENT_WORDS = {"time", "timestamp", "ts", "event", "created", "dt", "ds", "datetime", "date"}
_NO_EVENT = re.compile(
    r"(?i)birth|dob|born|sign.?up|regist|join|expir|release|publish|launch|since|last"
)


@dataclass(frozen=True)
class Options:
    """What the user says of the file, beyond its labels."""

    time: str | None = None
    time_format: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    columns: Sequence[str] = ()
    separator: str | None = None
    encoding: str = "utf-8"


def describe_all(sample: Sample, names: Sequence[str], options: Options) -> list[Column]:
    """`time_format` is for the `time` column, and for dates that could be read in two ways."""
    if fault := format_fault(options.time_format or ""):
        raise InputError(f"--time_format: {fault}")
    time, columns = options.time and sample.name_of(options.time), []
    for name in names:
        column, faults = describe(sample, name), Faults()
        is_ambiguous = column.kind == "date" and column.values is None
        if options.time_format and (is_ambiguous or name == time):
            to_seconds(sample.columns[name], options.time_format, faults)
            if faults:
                raise DataError(f"{sample.path}, column {quoted(name)}: {faults[min(faults)]}")
            column = describe(sample, name, options.time_format)
        elif name == time and column.kind != "date":  # Days or steps will do to put rows in order.
            column.values = to_seconds(sample.columns[name], "", faults)
        if name == time and (faults or column.values is None):
            cause = column.left_out if is_ambiguous else "it is not all times. Give --time_format"
            raise DataError(f"{sample.path}: --time cannot be {quoted(name)}: {cause}.")
        columns.append(column)
    return columns + [Column(name, "other", left_out=why) for name, why in sample.unread.items()]


def settle(columns: Sequence[Column], options: Options) -> list[Column]:
    """The columns to learn from, after the user's say. Warns of the others."""
    names = [column.name for column in columns]
    ignored, kept = _named("ignore", options.ignore, names), _named("keep", options.keep, names)
    for column in columns:
        if column.name in ignored:
            column.left_out = "--ignore names it"
        elif column.name in kept and column.features:
            column.left_out = ""
        elif column.left_out:
            logger.warning("Left out %s: %s.", quoted(column.name), column.left_out)
        if column.doubt and not column.left_out:
            logger.warning("Check %s: %s.", quoted(column.name), column.doubt)
    return [column for column in columns if not column.left_out]


def _named(flag: str, given: Sequence[str], names: list[str]) -> set[str]:
    """Each may be a list with commas, unless a column has that name."""
    wanted = [part for one in given for part in ([one] if one in names else one.split(","))]
    found = match_names(wanted, names)
    for name in (name for name in wanted if name not in found):
        raise InputError(f"--{flag}: there is no feature {quoted(name)}. {suggest(name, names)}")
    return {names[place] for place in found.values()}


def event_time(sample: Sample, columns: list[Column], options: Options) -> Column | None:
    """A birthday is a date too, but says nothing of when a row happened."""
    if options.time:
        return next((c for c in columns if c.name == sample.name_of(options.time)), None)
    dates = [
        column
        for column in columns
        if column.kind == "date" and column.values is not None and not _NO_EVENT.search(column.name)
        if np.isnan(column.values).mean() < 0.01
    ]
    return max(dates, key=lambda c: len(_EVENT_WORDS & {*words_of(c.name)}), default=None)


def input_fields(layout: Layout, read: Sequence[Column | Label]) -> list[Settings]:
    """With no header, all of the file's columns come first, in order."""
    declared = {column.name: column.declared for column in read}
    names = dict.fromkeys([*layout.fields, *declared])
    return [{"input_name": name, **declared.get(name, {})} for name in names]
