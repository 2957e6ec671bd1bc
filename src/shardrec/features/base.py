"""What all feature types share."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.features.batch import Bags
from shardrec.features.cells import refuse_any, to_integers
from shardrec.sources import Field

Columns = Mapping[str, pa.Array]


@dataclass(frozen=True)
class Inputs:
    """What features are built against."""

    fields: Mapping[str, Field]
    vocabularies: dict[str, list[str]]
    """Words by `vocab_file`. A trained model brings its own, and any other is added when read."""
    all_grow: bool = False
    """Whether the model has `ev_params`."""

    def grows(self, config: View) -> bool:
        """Whether a feature's table is keyed by the full id."""
        return self.all_grow or config.raw.HasField("ev_params")


def numbered(names: pa.Array, rows: int) -> np.ndarray:
    numbers = to_integers(names)
    return np.where((numbers < 0) | (numbers >= rows), -1, numbers)


def name_of(config: View) -> str:
    return config.feature_name or config.require("input_names")[0]


class Feature(ABC):
    """A `FeatureConfig`, ready to turn columns into ids."""

    buckets: int
    """The number of rows in its table."""
    column: str
    """EasyRec's name for its ids, from which its table's name is made."""
    is_sequence = False
    is_embedded = True
    """Whether a deep group looks it up in a table; otherwise its numbers pass through."""

    def __init__(self, config: View, inputs: Inputs, least: int = 1, most: int | None = 1) -> None:
        self.config = config
        self.name = self.column = name_of(config)
        self.input_names: list[str] = config.require("input_names")
        for name in self.input_names:
            if name not in inputs.fields:
                cause = f'"{name}" is not in data_config.input_fields. '
                raise config.error(cause + suggest(name, inputs.fields), "input_names")
        if len(self.input_names) < least:
            raise config.error(f"This type needs at least {least} input_names.", "input_names")
        if most is not None and len(self.input_names) > most:
            config.dismiss(f"this type reads only the first {most}", "input_names")
            self.input_names = self.input_names[:most]

    @abstractmethod
    def ids(self, columns: Columns) -> Bags: ...

    def rows_named(self, names: pa.Array) -> np.ndarray:
        """The row that each raw id stands for, or -1. Without ids, rows go by their numbers."""
        return numbered(names, self.buckets)

    def kind(self) -> Hashable:
        """Equal for features of a class that `stacked` can join. None for one that stays alone.

        Such a feature reads one column, and gives one id or one number for each row.
        """
        return None

    def stacked(self, features: Sequence[Any], rows: int) -> "Feature":
        """One feature for the columns of several of this kind, end to end, each of `rows` cells."""
        raise NotImplementedError

    def separator(self, field: str = "separator") -> str:
        """A separator setting that the feature cannot do without."""
        if not (separator := getattr(self.config, field)):
            raise self.config.error("Set the text at which this feature's cells are cut.", field)
        return separator


class NumberFeature(Feature):
    """A feature whose value is numbers. In a table, each number scales a row of its own."""

    width = 1

    @abstractmethod
    def values(self, columns: Columns) -> np.ndarray:
        """Float32 [rows, width]."""

    def numbers(self, columns: Columns) -> np.ndarray:
        """The values, checked to be fit for arithmetic."""
        with np.errstate(all="ignore"):
            values = self.values(columns)
        refuse_any(
            ~np.isfinite(values),
            lambda row: (
                f"The value comes out as {values[row][~np.isfinite(values[row])][0]}, and a model "
                "needs finite numbers. Correct the cell or leave it empty, or change the feature."
            ),
        )
        return values

    def ids(self, columns: Columns) -> Bags:
        values = self.numbers(columns)
        rows = len(values)
        offsets = None if self.width == 1 else np.arange(rows + 1) * self.width
        return Bags(np.tile(np.arange(self.width), rows), offsets, values.ravel())

    def project(self, rows: int) -> None:
        """Size and name the table whose rows the numbers scale."""
        self.buckets = rows
        self.column = f"{self.name}_weighted_by_{self.name}_raw_proj_val"
