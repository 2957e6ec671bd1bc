"""RTP's packed column, in which one text holds all the features of a row."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.sources.cells import Faults, Field, coerce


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
    pieces = pc.split_pattern(packed.cast(pa.string()).fill_null(""), separator)
    offsets = pieces.offsets.to_numpy()
    unfit = np.diff(offsets) != len(fields)
    for row in np.flatnonzero(unfit).tolist():
        faults.setdefault(row, f"the features are not {len(fields)} pieces. Check the separator.")
    return {
        field.name: coerce(
            pieces.values.take(pa.array(offsets[:-1] + at, mask=unfit)), field, faults
        )
        for at, field in enumerate(fields)
        if field.name in wanted
    }
