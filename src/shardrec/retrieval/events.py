"""The user, item, time and weight columns of a source, checked and in file order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.errors import DataError
from shardrec.retrieval.ids import as_ids
from shardrec.retrieval.task import Task
from shardrec.sources import Field, Layout, Location, Window, open_source, windows
from shardrec.sources.times import to_seconds

Locate = Callable[[int], str]
_BLANKS = {
    pa.string(): "",
    pa.int32(): -(2**31),
    pa.int64(): -(2**63),
    pa.float64(): -np.inf,
}


class Events(NamedTuple):
    users: pa.Array
    items: pa.Array
    times: np.ndarray
    """All 0 without a time_field."""
    weights: np.ndarray


def read_filled(
    layout: Layout,
    path: Location,
    needed: Sequence[str],
    others: Sequence[str] = (),
    threads: int = 1,
) -> Iterator[Window]:
    """Windows in file order. A blank cell in a `needed` column is refused, and not read as 0."""
    kinds = {name: layout.fields[name].type for name in needed}
    marked = {name: replace(layout.fields[name], default=_BLANKS[kinds[name]]) for name in needed}
    source = open_source(replace(layout, fields=layout.fields | marked), path, [*needed, *others])
    for window in windows(source, batch_size=1, threads=threads):
        for name, field in marked.items():
            if (row := pc.index(window.table[name], field.default).as_py()) >= 0:
                cause = f"field {name} is empty. Fill it in, or delete the row."
                raise DataError(f"{window.locate(row)}: {cause}")
        yield window


def read_events(
    task: Task, path: Location, threads: int = 1, *, pairs_only: bool = False
) -> Events:
    time, weight = ("", "") if pairs_only else (task.time, task.weight)
    needed = [name for name in (task.user, task.item, time) if name]
    users, items, times, weights = [], [], [], []
    for window in read_filled(task.layout, path, needed, [weight] if weight else [], threads):
        table = window.table
        users.append(as_ids(table[task.user]))
        items.append(as_ids(table[task.item]))
        count = len(table)
        if time:
            times.append(as_times(table[time], task.layout.fields[time], window.locate))
        else:
            times.append(np.zeros(count, np.int8))
        weights.append(_weights(window, weight) if weight else np.ones(count, np.float32))
    if not users:
        raise DataError(f"{path}: there are no rows. Check the path.")
    return Events(
        pa.concat_arrays(users),
        pa.concat_arrays(items),
        np.concatenate(times),
        np.concatenate(weights),
    )


def as_times(column: pa.Array, field: Field, locate: Locate) -> np.ndarray:
    """Numbers that sort as the field's times do. Dates become seconds since 1970."""
    if field.time_format:
        column = pa.array(to_seconds(column, field.time_format, faults := dict[int, str]()))
        if faults:
            raise DataError(f"{locate(min(faults))}: {faults[min(faults)]}")
    if not pa.types.is_string(column.type):
        times = column.to_numpy()
    elif (parsed := _parsed(column)) is not None:
        times = parsed
    else:
        good, bad = 0, len(column)  # The longest prefix that parses ends at the faulty row.
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if _parsed(column[:middle]) is None else (middle, bad)
        raise DataError(
            f"{locate(good)}: {column[good].as_py()!r:.60} is not a time. Write all times"
            " alike: as numbers, or as in 2024-05-31 or 2024-05-31 14:30:00."
        )
    if not (finite := np.isfinite(times)).all():
        raise DataError(f"{locate(int(finite.argmin()))}: the time is not a finite number.")
    return times


def _parsed(text: pa.Array) -> np.ndarray | None:
    for kind in (pa.int64(), pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        try:
            values = text.cast(kind)
        except pa.ArrowInvalid:
            continue
        is_date = pa.types.is_timestamp(kind)
        return values.cast(pa.int64()).to_numpy() / 1e9 if is_date else values.to_numpy()
    return None


def _weights(window: Window, name: str) -> np.ndarray:
    weights = window.table[name].to_numpy()
    if not (sound := (weights >= 0) & (weights < 1e30)).all():
        row = int(sound.argmin())
        raise DataError(
            f"{window.locate(row)}: field {name} is {weights[row]}, but a weight is a finite"
            " number from 0 up. Mend it, or remove retrieval.weight_field."
        )
    return weights.astype(np.float32)
