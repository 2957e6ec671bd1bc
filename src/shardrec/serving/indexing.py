"""`shardrec.index`: new items, attributes and availability for a model that is not retrained."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardrec.artifacts.catalogue_file import write_catalogue
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.revising import revise
from shardrec.artifacts.side_table_files import side_file, write_side_table
from shardrec.artifacts.stored import Stored, open_stored
from shardrec.config.text_file import StrPath
from shardrec.errors import DataError, InputError
from shardrec.models.model import Model
from shardrec.retrieval.ids import UNKNOWN
from shardrec.retrieval.index import with_index
from shardrec.runtime import use_threads
from shardrec.serving.recommender import Recommender
from shardrec.serving.retrieving import open_recommender
from shardrec.sources import Field
from shardrec.sources.cells import coerce, typed_as
from shardrec.sources.names import match_names
from shardrec.sources.side_tables.joins import Joins, SideTable, shown_keys
from shardrec.sources.side_tables.keyed_rows import last_rows
from shardrec.sources.side_tables.side_files import SideFile, read_side_file

logger = logging.getLogger("shardrec")

_AVAILABLE = Field("available", pa.bool_(), True)


@dataclass(frozen=True)
class IndexResult:
    items: int
    """Those that may be recommended now; for a ranking model, the rows of its table."""
    added: int
    withdrawn: int = 0
    without_vector: int = 0
    """New items that were left out, since the model knows items by their ids alone."""


def index(
    model: StrPath, items: StrPath, *, add: bool = False, threads: int | None = None
) -> IndexResult:
    """Refresh a model's items from a file, in place. A server that is running swaps them in.

    Items that the file lacks are no longer recommended, unless `add` leaves them as they are.
    """
    use_threads(threads)
    results = []

    def change(stored: Stored, folder: Path) -> None:
        loaded = load_model(stored)
        if found := open_recommender(stored, loaded):
            results.append(_refresh_catalogue(loaded, found, os.fspath(items), add, folder))
        elif loaded.layout.joins.tables:
            results.append(_refresh_table(loaded, os.fspath(items), folder))
        else:
            raise InputError(
                f"{model}: has no catalogue and no side table to refresh. Train a model with a"
                " retrieval { } block or data_config.side_tables."
            )

    revise(open_stored(model), change)
    return results[0]


def check_attributes(model: Model, joins: Joins, key: str, ids: pa.Array) -> None:
    """Refuse now what the features of these keys' attributes would refuse in a request."""
    rows = joins.filled(pa.record_batch({key: ids}), joins.defaults(key))
    plan = model.plan.restricted((), (), rows.schema.names)
    plan.transform(rows, labelled=False, locate=lambda row: f"{key} {ids[row]}")


def _refresh_table(model: Model, path: str, folder: Path) -> IndexResult:
    """The first side table that the file fits."""
    joins, faults = model.layout.joins, []
    for number, table in enumerate(joins.tables):
        try:
            rows = read_side_file(table, path).table
        except DataError as error:
            faults.append(f"{error}\n  It was read as a new {table.path}.")
            continue
        before, table.keyed = len(table.keyed), table.under(rows).keyed
        check_attributes(model, joins, table.key, rows[0])
        write_side_table(folder / side_file(number), table.keyed)
        return IndexResult(len(table.keyed), len(table.keyed) - before)
    raise DataError("\n".join(faults))


def _refresh_catalogue(
    model: Model, recommender: Recommender, path: str, add: bool, folder: Path
) -> IndexResult:
    """All that changes is in the catalogue, so that one rename puts it in place."""
    before, task, encoder = recommender.catalogue, recommender.task, recommender.encoder
    layout, key = model.layout, task.item
    form = task.item_table or SideTable(path, key, (layout.fields[key],), layout.listing.in_files)
    unjoined = [layout.fields[n] for n in layout.joins.sources(encoder.item_columns) if n != key]
    file = read_side_file(replace(form, fields=(*form.fields, *unjoined)), path, keep_all=True)
    ids, told, offered = file.table[0], _as_text(file, form), _offered(file, path)
    is_new = before.items.numbers(ids) == UNKNOWN
    if has_attributes := bool(set(encoder.item_columns) - {key}):
        joins = layout.joins.under(key, told)
        check_attributes(model, joins, key, ids)
        catalogue = before.with_items(ids)
        vectors = encoder.items(joins.filled(file.table, encoder.item_columns))
        if not (is_sound := np.isfinite(vectors).all(1)).all():
            cause = "have attributes so large that their vectors are not finite. Correct them."
            raise DataError(f"{path}: items such as {shown_keys(ids.filter(~is_sound))} {cause}")
        catalogue.item_vectors[catalogue.items.numbers(ids)] = vectors
    else:
        catalogue = before.with_items(ids[:0])
        if is_new.any():
            logger.warning(
                "%s: %s new items, such as %s, are not recommended until the model is trained"
                " again, since it knows items by their ids alone.",
                *(path, f"{is_new.sum():,}", shown_keys(ids.filter(is_new))),
            )
    numbers, were = catalogue.items.numbers(ids), catalogue.available
    available = were & add
    available[numbers[numbers != UNKNOWN]] = offered[numbers != UNKNOWN]
    if not available.any():
        raise DataError(f"{path}: leaves no item to recommend. Check its column {form.key_column}.")
    if withdrawn := int(np.count_nonzero(were & ~available)):
        examples = shown_keys(catalogue.items.ids.filter(were & ~available))
        logger.info("Withdrawn: %s items, such as %s.", f"{withdrawn:,}", examples)
    indexed = _after(before.indexed, told, path)
    write_catalogue(folder, with_index(replace(catalogue, available=available, indexed=indexed)))
    added = len(catalogue.items) - len(before.items)
    left_out = 0 if has_attributes else int(is_new.sum())
    return IndexResult(int(available.sum()), added, withdrawn, left_out)


def _offered(file: SideFile, path: str) -> np.ndarray:
    if not (found := match_names([_AVAILABLE.name], file.kept.schema.names)):
        return np.ones(len(file.table), bool)
    faults = dict[int, str]()
    flags = coerce(file.kept[found[_AVAILABLE.name]], _AVAILABLE, faults)
    if faults or flags.type != pa.bool_():
        item = file.table[0][min(faults, default=0)]
        raise DataError(f"{path}, item {item}: available is true, false, 1, 0 or empty. Mend it.")
    return flags.to_numpy(False)


def _as_text(file: SideFile, form: SideTable) -> pa.RecordBatch:
    """The ids and every plain column, since a ranker may read some that this model does not."""
    columns = {form.key: file.table[0]}
    for name, column in zip(file.kept.schema.names, file.kept.columns, strict=True):
        if name not in (form.key, form.key_column):
            with suppress(ValueError):
                typed_as(column.type, text := Field(name, pa.string(), ""))
                columns[name] = coerce(column, text, {})
    return pa.record_batch(columns)


def _after(earlier: pa.RecordBatch | None, told: pa.RecordBatch, path: str) -> pa.RecordBatch:
    """An item that is withdrawn keeps its attributes, since histories may still hold it."""
    if earlier is not None:
        try:
            both = pa.concat_tables(map(pa.table, (earlier, told)), promote_options="default")
        except pa.ArrowException as error:
            cause = "Give each column as lists or as single values, as it was last time."
            raise DataError(f"{path}: {error}. {cause}") from None
        [told] = both.combine_chunks().to_batches()
        told = told.take(last_rows(told[0]))
    return told.replace_schema_metadata({"at": datetime.now(UTC).isoformat("T", "milliseconds")})
