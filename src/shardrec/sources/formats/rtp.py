"""RTP's packed column, in which one text holds all the features of a row."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.sources.cells import Faults, Field, coerce


def cut(
    text: pa.Array, separator: str, width: int, places: Sequence[int]
) -> tuple[list[pa.Array], np.ndarray]:
    """The pieces at these places, as bytes, and how many pieces each cell has.

    A cell that has not `width` of them gives nulls.
    """
    pieces = pc.split_pattern(text.cast(pa.binary()).fill_null(b""), separator)
    offsets = pieces.offsets.to_numpy()
    counts, rows = np.diff(offsets), len(text)
    chosen = (np.array(places, np.int32)[:, None] + offsets[:-1]).ravel()
    unfit = np.tile(counts != width, len(places)) if (counts != width).any() else None
    columns = pieces.values.take(pa.array(chosen, mask=unfit))
    return [columns.slice(at * rows, rows) for at in range(len(places))], counts


def unpack(
    packed: pa.Array,
    fields: Sequence[Field],
    separator: str,
    wanted: Collection[str],
    faults: Faults,
) -> dict[str, pa.Array]:
    """The wanted ones of the `fields` that `packed` holds, in their declared types.

    A row that does not fit gets defaults and an entry in `faults`.
    """
    places = [place for place, field in enumerate(fields) if field.name in wanted]
    columns, counts = cut(packed, separator, len(fields), places)
    for row in np.flatnonzero(counts != len(fields)).tolist():
        faults.setdefault(
            row,
            f"found {counts[row]} packed features, but input_fields declares {len(fields)}. Check "
            f"data_config.separator, which is {separator!r}, and the last of selected_cols.",
        )
    return {
        fields[place].name: _typed(column, fields[place], faults)
        for place, column in zip(places, columns, strict=True)
    }


def _typed(text: pa.Array, field: Field, faults: Faults) -> pa.Array:
    own: Faults = {}
    column = coerce(text, field, own)
    if own and pa.types.is_integer(field.type):  # RTP has only floats, which EasyRec truncates.
        return coerce(pc.replace_substring_regex(text, r"^(-?\d+)\.\d+$", r"\1"), field, faults)
    for row, cause in own.items():
        faults.setdefault(row, cause)
    return column
