"""A recommender over files: lists for many users, and the vectors of users or items."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardrec.config.text_file import StrPath
from shardrec.errors import DataError, InputError
from shardrec.retrieval.events import read_filled
from shardrec.retrieval.ids import UNKNOWN, Lists, as_ids
from shardrec.retrieval.task import Task
from shardrec.retrieval.vectors import UserVectors
from shardrec.serving.columns import number_column
from shardrec.serving.recommender import BASES, Recommender, Wishes
from shardrec.sources import Field, Window, open_source, open_writer
from shardrec.sources.names import match_names
from shardrec.sources.source import overridden

_ROWS_AT_ONCE = 1 << 16
_ITEMS_AT_ONCE = 1 << 18
_USERS_AT_ONCE = 1 << 10


def read_item_ids(task: Task, path: StrPath) -> list[object]:
    """The item column of a file with a header."""
    return [raw for table in _tables(task, path, task.item) for raw in table[task.item].to_pylist()]


def read_users(
    recommender: Recommender, path: StrPath | None, names: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    """A few at a time: their ids, and as written, any of these columns. None is all known users."""
    task = recommender.task
    parts = iter([pa.record_batch({task.user: _plain(recommender.catalogue.users.ids)})])
    if path is not None:
        found = match_names(list(dict.fromkeys(names)), _header(task, path, task.user))
        fields = {name: Field(name, pa.string(), "") for name in found}
        layout = task.layout.listing.in_files
        layout = replace(layout, fields=layout.fields | fields)
        parts = (it.table for it in read_filled(layout, os.fspath(path), [task.user], list(found)))
    for part in parts:
        yield from (part.slice(at, _USERS_AT_ONCE) for at in range(0, len(part), _USERS_AT_ONCE))


def write_recommendations(
    recommender: Recommender, input_path: StrPath | None, output_path: StrPath, wishes: Wishes
) -> dict[str, int]:
    task, catalogue = recommender.task, recommender.catalogue
    names = [] if input_path is None else _header(task, input_path, task.user)
    featured = bool(match_names(recommender.given_columns, names))
    is_looked_up = input_path is not None and recommender.user_table is not None
    columns = recommender.encoder.user_columns if featured or is_looked_up else []
    size, counts = max(_ITEMS_AT_ONCE // wishes.k, 1), np.zeros(len(BASES), np.int64)
    tables = iter([pa.record_batch({task.user: catalogue.users.ids})])
    if input_path is not None:
        tables = _tables(task, input_path, task.user, columns)
    with open_writer(output_path) as writer:
        for table in tables:
            numbers = catalogue.users.numbers(table[task.user])
            for first in range(0, len(table), size):
                part, users = table.slice(first, size), numbers[first : first + size]
                features = part.select(columns) if columns else None
                described = featured | recommender.are_only_listed(part[task.user], users)
                best, bases = recommender.rank(
                    users, features, described, Lists.empty(len(users)), wishes
                )
                rows, ranks = np.nonzero(best.items != UNKNOWN)
                values = [
                    _plain(part[task.user].take(rows)),
                    pa.array(ranks + 1),
                    _plain(catalogue.items.ids.take(best.items[rows, ranks])),
                    pa.array(best.scores[rows, ranks]),
                    pa.array(BASES).take(bases[rows]),
                ]
                writer.write(
                    pa.record_batch(values, [task.user, "rank", task.item, "score", "basis"])
                )
                counts += np.bincount(bases, minlength=len(BASES))
    return {basis: int(count) for basis, count in zip(BASES, counts, strict=True) if count}


def write_vectors(
    recommender: Recommender, side: str, input_path: StrPath | None, output_path: StrPath
) -> int:
    """A user with several interests gets a row for each."""
    if side not in ("user", "item"):
        raise InputError(f'The side is "{side}". Give "user" or "item".')
    key, count = getattr(recommender.task, side), 0
    with open_writer(output_path) as writer:
        for ids, found in _vectors(recommender, side, input_path):
            columns = {key: _plain(ids), "vector": found.vectors}
            if found.vectors.ndim == 3:
                slots = found.vectors.shape[1]
                counts = np.full(len(ids), slots) if found.counts is None else found.counts
                rows, interests = np.nonzero(np.arange(slots) < counts[:, None])
                columns = {key: columns[key].take(rows), "interest": pa.array(interests)}
                columns["vector"] = found.vectors[rows, interests]
            writer.write(pa.record_batch(columns | {"vector": number_column(columns["vector"])}))
            count += len(columns["vector"])
    return count


def _vectors(
    recommender: Recommender, side: str, path: StrPath | None
) -> Iterator[tuple[pa.Array, UserVectors]]:
    catalogue, encoder, task = recommender.catalogue, recommender.encoder, recommender.task
    known, stored, columns = catalogue.users, catalogue.user_vectors, encoder.user_columns
    if side == "item":
        known, columns = catalogue.items, encoder.item_columns
        stored = UserVectors(catalogue.item_vectors)
    if path is None:
        numbers = np.flatnonzero(catalogue.available) if side == "item" else np.arange(len(known))
        for some in np.array_split(numbers, len(numbers) // _ROWS_AT_ONCE + 1):
            yield known.ids.take(some), stored.take(some)
        return
    key = getattr(task, side)
    for window in _windows(task, path, key, columns):
        ids, features = window.table[key], window.table.select(columns)
        numbers = known.numbers(ids)
        if not columns and UNKNOWN in numbers:
            row = int(numbers.argmin())
            raise InputError(
                f"{window.locate(row)}: the {side} {ids[row].as_py()!r:.60} was not in training,"
                " and this model knows nothing but ids. Delete the row, or train again."
            )
        if not columns:
            yield ids, stored.take(numbers)
        elif side == "item":
            yield ids, UserVectors(encoder.items(features))
        else:
            yield ids, encoder.users(features, catalogue.history.take(numbers))


def _tables(
    task: Task, path: StrPath, key: str, others: Sequence[str] = ()
) -> Iterator[pa.RecordBatch]:
    return (window.table for window in _windows(task, path, key, others))


def _windows(task: Task, path: StrPath, key: str, others: Sequence[str]) -> Iterator[Window]:
    _header(task, path, key)
    return read_filled(
        overridden(task.layout.listing, os.fspath(path)), os.fspath(path), [key], others
    )


def _header(task: Task, path: StrPath, key: str) -> list[str]:
    try:
        return open_source(task.layout.listing, os.fspath(path), [key], keep=None).kept_schema.names
    except DataError as error:
        if not Path(path).is_file():
            raise
        raise DataError(
            f"{error}\n  Whatever the config says, this file's first line must name its columns,"
            f" with {key} among them."
        ) from None


def _plain(ids: pa.Array) -> pa.Array:
    return as_ids(ids) if pa.types.is_integer(ids.type) else ids.cast(pa.string())
