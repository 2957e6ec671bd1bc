"""`initial_vectors_path`: tables that start from vectors made elsewhere."""

import logging
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from shardrec.embedding.row_map import RowMap
from shardrec.embedding.spec import Table
from shardrec.embedding.state import TableState
from shardrec.errors import DataError
from shardrec.features import Feature
from shardrec.features.cells import CellError, shown
from shardrec.models.model import Model
from shardrec.sources.vector_files import estimated_vectors, read_vectors

logger = logging.getLogger("shardrec")

_UNMATCHED = "are empty, or outside the feature's vocabulary or number of rows"
_COLLIDING = (
    "fall on the row of an earlier id. If they are not repeats, raise hash_bucket_size or set"
    " ev_params"
)


def _starts(model: Model) -> dict[Table, dict[str, Feature]]:
    """Each table's files, with the feature whose ids they hold."""
    starts: dict[Table, dict[str, Feature]] = {}
    for column in (column for output in model.tables.outputs for column in output.columns):
        if column.starts_from:
            feature = model.plan.feature(column.starts_from)
            by_path = starts.setdefault(column.table, {})
            by_path.setdefault(feature.config.initial_vectors_path, feature)
    return starts


def vector_counts(model: Model) -> Counter[Table]:
    """About how many there are. A resumed run needs no files, so a missing one has none."""
    counts = Counter[Table]()
    for table, by_path in _starts(model).items():
        with suppress(DataError):
            counts[table] = sum(map(estimated_vectors, by_path))
    return counts


def load_initial_vectors(model: Model, restored: Collection[str] = ()) -> None:
    """Fill the tables of a new model, but for those `restored` from a checkpoint."""
    for table, by_path in _starts(model).items():
        if table.name not in restored:
            filled = RowMap(table.folder)
            for path, feature in by_path.items():
                _load(model, table, feature, path, filled)


def _load(model: Model, table: Table, feature: Feature, path: str, filled: RowMap) -> None:
    total, left_out, examples = 0, Counter[str](), dict[str, str]()
    for names, values, locate in read_vectors(path, table.width):
        try:
            ids = np.array(feature.rows_named(names))
        except CellError as error:
            raise DataError(f'{locate(error.row)}: an id of "{feature.name}": {error}') from None
        zeros, is_new = np.zeros(len(ids), np.int32), np.zeros(len(ids), bool)
        is_new[np.unique(ids, return_index=True)[1]] = True
        is_new &= (ids >= 0) & (filled.find(zeros, ids) < 0)
        filled.add(zeros[is_new], ids[is_new])
        model.tables.load(table.name, TableState(ids[is_new], values[is_new]))
        for cause, marks in (_UNMATCHED, ids < 0), (_COLLIDING, ~is_new & (ids >= 0)):
            if len(rows := np.flatnonzero(marks)):
                left_out[cause] += len(rows)
                examples.setdefault(cause, f"{locate(rows[0])}: {shown(names, rows[0])}")
        total += len(ids)
    if left_out[_UNMATCHED] == total:
        cause = f"all its ids {_UNMATCHED}" if total else "it holds no vector"
        raise feature.config.error(f"{path}: {cause}. Give another file.", "initial_vectors_path")
    for cause, count in left_out.items():
        share = f"{count:,} of {total:,} vectors"
        logger.warning(
            '%s: from here on, %s for "%s" are left out, since their ids %s.',
            *(examples[cause], share, feature.name, cause),
        )
    logger.info(
        "%s starts from %s vectors in %s", table.name, f"{total - left_out.total():,}", path
    )
