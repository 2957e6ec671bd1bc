"""PassThroughFeature: a column that reaches the model as it is."""

import numpy as np

from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Inputs, NumberFeature


class PassThroughFeature(NumberFeature):
    is_embedded = False

    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self.project(1)

    def values(self, columns: Columns) -> np.ndarray:
        return cells.to_floats(columns[self.input_names[0]])[:, None]
