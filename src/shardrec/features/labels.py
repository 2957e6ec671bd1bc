"""Label and sample-weight columns, checked to be what the loss expects."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.features import cells
from shardrec.features.base import Columns, Inputs
from shardrec.features.formula import function_of_one
from shardrec.features.raw import MAX_WIDTH


class Label:
    """`classes` is n where each value must be a whole number in range(n), and None otherwise."""

    def __init__(self, data: View, inputs: Inputs, name: str, classes: int | None) -> None:
        if name not in inputs.fields:
            cause = f'The label "{name}" is not in input_fields. {suggest(name, inputs.fields)}'
            raise data.error(cause, "label_fields")
        self.name, self._classes = name, classes
        self._width = dict(zip(data.label_fields, data.label_dim, strict=False)).get(name, 1)
        if self._width > MAX_WIDTH:
            raise data.error(
                f"It is {self._width:,}. Set it to {MAX_WIDTH:,} or less.", "label_dim"
            )
        self._separators = dict(zip(data.label_fields, data.label_sep, strict=False)).get(name, "")
        declared = next(field for field in data.input_fields if field.raw.input_name == name)
        self._function = None
        if not declared.has("user_define_fn_path"):
            self._function = function_of_one(declared, "user_define_fn")
        self._class_values, self._positives = declared.class_values, declared.positive_values
        if self._class_values and self._positives:
            raise declared.error("Set either class_values or positive_values.")

    def _by_spelling(self, column: pa.Array) -> np.ndarray:
        """Letter case and surrounding spaces do not count."""
        text, listed = _folded(cells.to_text(column)), self._class_values or self._positives
        places = pc.index_in(text, _folded(pa.array(listed))).fill_null(-1).to_numpy()
        if self._positives:
            cells.refuse_any(cells.is_empty(text), lambda _: "It is empty. Correct the cell.")
            return (places >= 0).astype(np.float32)
        cells.refuse_any(
            places < 0,
            lambda row: (
                f"It is {cells.shown(column, row)}, which is not in the field's class_values. "
                "Correct the cell, or add the class."
            ),
        )
        return places.astype(np.float32)

    def values(self, columns: Columns) -> np.ndarray:
        column = columns[self.name]
        if self._class_values or self._positives:
            values = self._by_spelling(column)
        elif self._width > 1 or pa.types.is_list(column.type):
            values = cells.to_vectors(column, self._separators, self._width, "label_dim")
            values = values if self._width > 1 else values[:, 0]
        else:
            values = cells.to_floats(column)
        if self._function:
            with np.errstate(all="ignore"):
                values = np.where(np.isnan(values), values, self._function(values))
        if self._classes is None:
            faulty, rule = ~np.isfinite(values), "a finite number. Correct the cell."
        else:
            faulty = (values != np.floor(values)) | (values < 0) | (values >= self._classes)
            rule = "0 or 1" if self._classes == 2 else f"a whole number below {self._classes}"
            rule += ". Correct the cell, or set num_class, or loss_type: L2_LOSS for an amount."
        cells.refuse_any(faulty, lambda row: f"It is {cells.shown(column, row)}, not {rule}")
        return values


def _folded(text: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(text))


def sample_weights(column: pa.Array) -> np.ndarray:
    values = cells.to_floats(column)
    cells.refuse_any(
        ~np.isfinite(values), lambda row: f"It is {values[row]}. Give a finite number."
    )
    return values
