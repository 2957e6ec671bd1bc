"""ExprFeature: one number computed from several columns."""

import numpy as np

from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Inputs, NumberFeature
from shardrec.features.formula import parse_formula


class ExprFeature(NumberFeature):
    is_embedded = False

    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs, most=None)
        self._formula = parse_formula(
            config, "expression", config.require("expression"), self.input_names
        )
        self.project(1)

    def values(self, columns: Columns) -> np.ndarray:
        operands = {name: cells.to_floats(columns[name], np.float64) for name in self.input_names}
        rows = len(columns[self.input_names[0]])
        return np.broadcast_to(self._formula(operands), rows).astype(np.float32)[:, None]
