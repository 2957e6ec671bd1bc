"""A file of events, read whole: who chose what, when, and with what outcome."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError, InputError
from shardrec.retrieval.events import read_filled
from shardrec.retrieval.ids import as_ids
from shardrec.sources import Field
from shardrec.sources.cells import TYPES, Faults
from shardrec.sources.times import to_seconds
from shardrec.workbench.drafting.labels import Label, read_labels
from shardrec.workbench.drafting.ranker_rows import Events, Names
from shardrec.workbench.drafting.sample import Sample
from shardrec.workbench.drafting.text import quoted


def read_events(
    sample: Sample, names: Names, time_format: str, given_labels: Sequence[str]
) -> tuple[Events, list[Label]]:
    """Ids become integers if all of a column's are."""
    needed = [names.user, names.item, names.time]
    others = [label.name for given in given_labels for label in read_labels(sample, given)]
    if len({*needed, *others}) < len(needed) + len(others):
        raise InputError("--user, --item, --time and --label must name different columns.")
    fields = {name: Field(name, TYPES["STRING"], "") for name in [*needed, *others]}
    layout = replace(sample.layout, fields=sample.layout.fields or fields, labels=(names.user,))
    tables, times = [], []
    for window in read_filled(layout, sample.path, needed, others):
        faults: Faults = {}
        times.append(to_seconds(window.table[names.time], time_format, faults))
        if len(gaps := np.flatnonzero(~np.isfinite(times[-1]))):
            cause = faults.get(gaps[0], "there is no time. Fill it in, or delete the row.")
            raise DataError(f"{window.locate(gaps[0])}: field {names.time}: {cause}")
        tables.append(window.table)
    table = pa.concat_batches(tables)
    whole = replace(sample, columns={name: table[name] for name in others})
    labels = [label for given in given_labels for label in read_labels(whole, given)]
    if labels and labels[0].classes != 2:
        raise InputError(
            f"The first --label says which events are positive, and {quoted(labels[0].name)} is no"
            " yes or no. Write it as NAME>=4 or NAME=A|B, or leave it out if all are positive."
        )
    users, items = (_typed(table[name]) for name in (names.user, names.item))
    values = {label.name: label.values for label in labels}
    return Events(names, users, items, np.concatenate(times), values), labels


def _typed(text: pa.Array) -> pa.Array:
    """Only if the numbers spell the text again: 007 stays text."""
    try:
        numbers = text.cast(pa.int64())
    except pa.ArrowInvalid:
        return as_ids(text)
    return as_ids(numbers if numbers.cast(pa.string()).equals(text) else text)
