"""PassThroughFeature: a column that reaches the model as it is."""

import numpy as np
import pyarrow as pa

from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Feature, Inputs, NumberFeature
from shardrec.features.text import TextFeature


class _Number(NumberFeature):
    is_embedded = False

    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self.project(1)

    def values(self, columns: Columns) -> np.ndarray:
        return cells.to_floats(columns[self.input_names[0]])[:, None]


class _Text(TextFeature):
    def text(self, columns: Columns) -> pa.Array:
        return cells.to_text(columns[self.input_names[0]])


def pass_through_feature(config: View, inputs: Inputs) -> Feature:
    text = _Text(config, inputs)
    is_text = pa.types.is_string(inputs.fields[text.input_names[0]].type)
    return text if is_text else _Number(config, inputs)
