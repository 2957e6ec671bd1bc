"""Score a Spark DataFrame with a trained model, in the executors' Python workers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa

from shardrec.artifacts.mirror import local_folder
from shardrec.artifacts.stored import open_stored
from shardrec.config.text_file import StrPath
from shardrec.errors import DataError, InputError, suggest
from shardrec.extras import require_extra
from shardrec.serving.predictor import DEFAULT_BATCH_SIZE, Predictor, load
from shardrec.sources.names import match_names
from shardrec.stores import is_remote

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["score"]


def score(
    frame: "DataFrame",
    model: StrPath,
    *,
    reserved_cols: Sequence[str] | None = None,
    output_cols: Sequence[str] | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
) -> "DataFrame":
    """One row for each of the frame's: the model's outputs, and then the `reserved_cols`.

    None stands for all of either. Every executor must be able to read `model` under that name.
    A folder of versions stands for the one that is live now, however late the job runs.
    """
    require_extra("pandas", "spark")  # Spark's Arrow path imports it.
    types = require_extra("pyspark.sql.pandas.types", "spark")
    predictor = load(path := _pinned(os.fspath(model)))
    kept = list(dict.fromkeys(frame.columns if reserved_cols is None else reserved_cols))
    for name in kept:
        if name not in frame.columns:
            raise InputError(f'The frame has no column "{name}". {suggest(name, frame.columns)}')
    # On no rows, a missing column or a wrong output is refused here, and not in every task.
    empty = types.to_arrow_schema(frame.schema).empty_table()
    sample = predictor.predict(empty, batch_size, output_cols=output_cols)
    schema = types.from_arrow_schema(pa.schema([_for_spark(field) for field in sample.schema]))
    outputs = types.to_arrow_schema(schema)
    for name in kept:
        schema.add(f"input_{name}" if name in outputs.names else name, frame.schema[name].dataType)
    needed = list(dict.fromkeys([*_columns_read(predictor, frame.columns), *kept]))
    job = _Job(path, predictor.version, needed, outputs, kept, schema.names, batch_size)
    # mapInArrow takes a dot in a name for a struct's, so the columns travel under numbers.
    chosen = frame.select(*(f"`{name.replace('`', '``')}`" for name in needed))
    return chosen.toDF(*(f"c{n}" for n in range(len(needed)))).mapInArrow(job.run, schema)


def _columns_read(predictor: Predictor, columns: Sequence[str]) -> list[str]:
    """As `predict` finds them: in any case, and with those that override a side table's."""
    names = [field["name"] for field in predictor.input_schema]
    return [columns[place] for place in match_names(names, columns).values()]


def _pinned(path: str) -> str:
    """The one bundle or checkpoint that the path stands for now."""
    found = open_stored(path).path
    if not is_remote(path):
        return str(found.absolute())
    return "/".join([path.rstrip("/"), *found.relative_to(local_folder(path)).parts])


def _for_spark(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_for_spark(kind.value_field))
    return pa.field(field.name, kind)


@lru_cache(maxsize=4)
def _loaded(path: str, version: str) -> Predictor:
    """Spark keeps a Python worker from task to task, and runs one for each core."""
    pa.set_cpu_count(1)
    if (predictor := load(path, threads=1)).version != version:
        raise DataError(f"{path}: was replaced while the job ran. Export with --versioned.")
    return predictor


@dataclass(frozen=True)
class _Job:
    path: str
    version: str
    inputs: list[str]
    outputs: pa.Schema
    kept: list[str]
    names: list[str]
    batch_size: int

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for numbered in batches:
            rows, predictor = numbered.rename_columns(self.inputs), _loaded(self.path, self.version)
            scores = predictor.predict(rows, self.batch_size, output_cols=self.outputs.names)
            columns = [column.combine_chunks() for column in scores.cast(self.outputs).columns]
            yield pa.record_batch([*columns, *(rows[name] for name in self.kept)], self.names)
