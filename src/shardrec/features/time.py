"""TimeFeature: one part of a date, such as its weekday, as a table row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Feature, Inputs
from shardrec.features.batch import Bags
from shardrec.sources.cells import Faults
from shardrec.sources.times import to_seconds

# Arrow's function, its least value, and the number of rows. Years beyond these share the ends.
_PARTS = {
    "HOUR": ("hour", 0, 24),
    "WEEKDAY": ("day_of_week", 0, 7),
    "DAY": ("day", 1, 31),
    "MONTH": ("month", 1, 12),
    "YEAR": ("year", 1900, 200),
}
_YEAR_10000 = 253_402_300_800


class TimeFeature(Feature):
    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self._format = inputs.fields[self.input_names[0]].time_format
        self._function, self._least, self.buckets = _PARTS[config.require("time_part")]

    def ids(self, columns: Columns) -> Bags:
        faults: Faults = {}
        text = cells.to_text(columns[self.input_names[0]])
        seconds = to_seconds(text, self._format, faults)
        if faults:
            raise cells.CellError(min(faults), faults[min(faults)])
        cells.refuse_any(
            np.abs(seconds) >= _YEAR_10000,
            lambda row: (
                f"{cells.shown(text, row)} is past the year 9999. Correct the cell, or set the "
                "field's time_format to its unit: ms, us or ns."
            ),
        )
        stamps = pa.array(np.nan_to_num(seconds).astype(np.int64), pa.timestamp("s"))
        parts = pc.call_function(self._function, [stamps]).to_numpy() - self._least
        return Bags(np.where(np.isnan(seconds), -1, parts.clip(0, self.buckets - 1)))
