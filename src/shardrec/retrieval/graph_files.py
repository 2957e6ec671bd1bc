"""EasyRec's item and edge files: tab-separated, under a header of `name:type` cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError
from shardrec.features import cells
from shardrec.models.matching.sampling import GraphFiles
from shardrec.retrieval.events import read_filled
from shardrec.sources import Field, Layout, Location, Window
from shardrec.sources.cells import Faults, coerce, show
from shardrec.sources.files import find_files
from shardrec.sources.formats.csv_file import Head
from shardrec.sources.formats.csv_text import CsvText
from shardrec.sources.hive.table import HiveTable
from shardrec.sources.reader import batch_of

_ITEM_HEADER = ("id:int64", "weight:float", "feature:string")
_EDGE_HEADER = ("userid:int64", "itemid:int64", "weight:float")


class Items(NamedTuple):
    ids: pa.Array
    weights: np.ndarray
    attributes: pa.RecordBatch
    locate: Callable[[int], str]


def _read(
    paths: Location,
    encoding: str,
    usual: Sequence[str],
    wanted: Sequence[Field],
    filled: Sequence[str],
) -> Iterator[Window]:
    """A column is found by the start of its name, as in EasyRec, or else by its `usual` place."""
    if isinstance(paths, HiveTable):
        yield from _read_table(paths, usual, wanted, filled)
        return
    assert isinstance(paths, str)
    form, found = Layout({}, separator="\t", with_header=True, encoding=encoding), False
    for file in (file for file in find_files(paths) if file.size):
        if not (head := Head(CsvText(file, form), form)):
            continue
        header = [cell.strip().lower() for cell in head.cells(0)]
        fields = {place: Field(f"{place + 1}", pa.string(), "") for place in range(len(header))}
        fields |= _places(header, usual, wanted)
        is_header = all(":" in cell or cell.replace("_", "").isalpha() for cell in header if cell)
        if not is_header or len(fields) > len(header) or not set(wanted) <= set(fields.values()):
            raise DataError(
                f"{file.path}, line {head.line(0)}: {show(head.row(0).decode(errors='replace'))} is"
                f" not the header of a sampler's file.\n  Start it with {', '.join(usual)}, and"
                " put tabs between the columns."
            )
        by_name = {field.name: field for field in fields.values()}
        layout = replace(form, fields=by_name, with_header=False, skip_lines=head.line(0))
        layout = replace(layout, labels=tuple(filled))  # So that rows of tabs alone are no rows.
        if len(head) > 1:
            found = True
            yield from read_filled(layout, file.path, filled, [field.name for field in wanted])
    if not found:
        raise DataError(f"{paths}: there are no rows. Check the path.")


def _places(
    header: Sequence[str], usual: Sequence[str], wanted: Sequence[Field]
) -> dict[int, Field]:
    places = {}
    for field in wanted:
        default = [cell.startswith(field.name) for cell in usual].index(True)
        named = (place for place, cell in enumerate(header) if cell.startswith(field.name))
        places[next(named, default)] = field
    return places


def _read_table(
    table: HiveTable, usual: Sequence[str], wanted: Sequence[Field], filled: Sequence[str]
) -> Iterator[Window]:
    places = _places(header := table.columns(), usual, wanted)
    if len(places) < len(wanted) or max(places) >= len(header):
        raise DataError(f"{table}: a sampler's table has the columns {', '.join(usual)}.")
    names = {header[place]: field.name for place, field in places.items()}
    fields = {header[place]: replace(field, name=header[place]) for place, field in places.items()}
    needed = [name for name in names if names[name] in filled]
    for window in read_filled(Layout(fields), table, needed, list(fields)):
        yield replace(window, table=window.table.rename_columns(names))


def read_items(files: GraphFiles, layout: Layout, item: str, unweighted: bool) -> Items:
    """The ids have the type of the input field `item`, so that they compare with its cells."""
    wanted = [replace(layout.fields[item], name="id"), Field("feature", pa.string(), "")]
    wanted += [] if unweighted else [Field("weight", pa.string(), "")]
    filled = [field.name for field in wanted if field.name != "feature"]
    parts = list(_read(files.items, layout.encoding, _ITEM_HEADER, wanted, filled))
    starts = np.cumsum([0, *(len(part.table) for part in parts)])

    def locate(row: int) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return parts[part].locate(row - int(starts[part]))

    table = pa.concat_batches([part.table for part in parts])
    weights = np.ones(len(table)) if unweighted else _weights(table["weight"], locate)
    if not weights.any():
        raise DataError(f"{files.items}: every weight is 0, so no item can be drawn. Raise some.")
    fields = [layout.fields[name] for name in files.attributes]
    attributes = _attributes(table["feature"], fields, files.delimiter, locate)
    return Items(table["id"], weights / weights.max(), attributes, locate)


def _weights(text: pa.Array, locate: Callable[[int], str]) -> np.ndarray:
    weights = coerce(text, Field("weight", pa.float64(), np.nan), {}).to_numpy()
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        row = int(sound.argmin())
        cause = f"the weight is {cells.shown(text, row)}. Give a number from 0 up, such as 1.5."
        raise DataError(f"{locate(row)}: {cause}")
    return weights


def _attributes(
    joined: pa.Array, fields: Sequence[Field], delimiter: str, locate: Callable[[int], str]
) -> pa.RecordBatch:
    values, names = cells.split_steps(joined, delimiter), [field.name for field in fields]
    if len(odd := np.flatnonzero(values.counts.clip(min=1) != len(fields))):
        raise DataError(
            f"{locate(odd[0])}: {cells.shown(joined, odd[0])} has {values.counts[odd[0]]} "
            f"values between {delimiter!r}, and attr_fields names {len(fields)}: "
            f"{', '.join(names)}.\n  Correct the row, attr_fields or attr_delimiter."
        )
    faults: Faults = {}
    columns = []
    for place, field in enumerate(fields):
        text = joined if len(fields) == 1 else values.values.take(values.offsets[:-1] + place)
        columns.append(coerce(text, field, faults))
    if faults:
        raise DataError(f"{locate(min(faults))}: {faults[min(faults)]}")
    return batch_of(columns, names, len(joined))


def read_edges(path: Location, layout: Layout, user: str, item: str) -> tuple[pa.Array, pa.Array]:
    """The users and the items, in the types of these input fields."""
    wanted = [replace(layout.fields[user], name="user"), replace(layout.fields[item], name="item")]
    parts = _read(path, layout.encoding, _EDGE_HEADER, wanted, ["user", "item"])
    table = pa.concat_batches([part.table for part in parts])
    return table["user"], table["item"]
