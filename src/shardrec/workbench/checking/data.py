"""One pass over the data through a model's feature transform, with no training."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.config.schema import FeatureConfig
from shardrec.errors import DataError, InputError
from shardrec.features import Batch, cells
from shardrec.models.model import Model
from shardrec.sources import Location, Window, open_source, windows

MAX_FAULTS = 10
_BATCH_SIZE = 4096


@dataclass
class DataCheck:
    rows: int = 0
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What a run accepts, though it is seldom meant."""


def check_data(model: Model, location: Location, threads: int) -> DataCheck:
    result, oddities = DataCheck(), _Oddities(model)
    try:
        source = open_source(model.layout, location, model.plan.columns(labelled=True))
        path = source.name
        screen = model.plan.faults
        for window in windows(source, batch_size=_BATCH_SIZE, threads=threads, screen=screen):
            batch = _transformed(model, window, result.faults)
            if batch is None:
                result.warnings.append(f"{path}: the check stopped after {MAX_FAULTS} faults.")
                break
            result.rows += batch.size
            if not result.faults:
                oddities.note(window)
    except InputError as error:
        result.faults.append(str(error))
    if not result.faults:
        result.warnings += oddities.warnings(path, result.rows)
    return result


def _transformed(model: Model, window: Window, faults: list[str]) -> Batch | None:
    """The window's sound rows. Each faulty one is reported and taken out, up to the limit."""
    table, rows, blamed = window.table, np.arange(len(window.table)), list[int]()

    def locate(row: int) -> str:
        blamed.append(row)
        return window.locate(int(rows[row]))

    while len(faults) < MAX_FAULTS:
        try:
            return model.plan.transform(table, labelled=True, locate=locate)
        except DataError as error:
            faults.append(str(error))
        rows = np.delete(rows, blamed.pop())
        table = window.table.take(rows)
    return None


class _Oddities:
    """Labels and columns that never vary, and ids that have no row of their own."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._constant: dict[str, pa.Scalar | None] = {}
        self._strays = Counter[str]()
        self._first_stray: dict[str, str] = {}

    def note(self, window: Window) -> None:
        for name, column in zip(window.table.schema.names, window.table.columns, strict=True):
            if not pa.types.is_list(column.type):
                value = self._constant.setdefault(name, column[0])
                if value is not None and pc.not_equal(column, value).true_count:
                    self._constant[name] = None
        for name, config in self._model.plan.configs.items():
            if len(rows := np.flatnonzero(self._strays_in(config.raw, window.table))):
                self._strays[name] += len(rows)
                self._first_stray.setdefault(name, window.locate(int(rows[0])))

    def _strays_in(self, feature: FeatureConfig, table: pa.RecordBatch) -> np.ndarray:
        is_id = feature.feature_type == feature.IdFeature and not feature.hash_bucket_size
        if not is_id or (name := "".join(feature.input_names[:1])) not in table.schema.names:
            return np.empty(0)
        words = feature.vocab_list or self._model.plan.vocabularies.get(feature.vocab_file)
        try:
            if words:
                text = cells.to_text(table[name], feature.precision)
                known = pc.is_in(text, pa.array([*words, ""]))
                return ~known.to_numpy(zero_copy_only=False)
            values = cells.to_integers(table[name])
        except cells.CellError:  # The model does not use this feature, or that would be a fault.
            return np.empty(0)
        grows = any(it.HasField("ev_params") for it in (feature, self._model.root.raw.model_config))
        return (values < -1) | ((values >= feature.num_buckets) & (not grows))

    def warnings(self, path: str, rows: int) -> list[str]:
        constant = [
            f'{path}: "{name}" is {value.as_py()!r:.60} in every row.'
            for name, value in self._constant.items()
            if value is not None and rows > 1
        ]
        return constant + [
            f'{self._first_stray[name]}: feature "{name}" is outside its vocabulary or num_buckets '
            f"in {count:,} of {rows:,} rows, from here on. Those share row 0 of its table."
            for name, count in self._strays.items()
        ]
