"""Every row that a transform would refuse, so that `ignore_error` can skip them."""

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa

from shardrec.features.base import Columns
from shardrec.features.cells import CellError
from shardrec.features.jobs import Job
from shardrec.sources.cells import Faults


class _Slices(Mapping[str, pa.Array]):
    """Some rows of the columns, of which only those that a job reads are cut."""

    def __init__(self, columns: Columns, start: int, stop: int) -> None:
        self._columns, self._rows = columns, slice(start, stop)

    def __getitem__(self, name: str) -> pa.Array:
        return self._columns[name][self._rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def faulty_rows(jobs: Iterable[Job], columns: Columns, rows: int) -> Faults:
    """A job names one fault at a time. The rows on each side of it are then tried in halves."""
    faults: Faults = {}
    for job in jobs:
        waiting = [(0, rows)]
        while waiting:
            start, stop = waiting.pop()
            try:
                if start < stop:
                    job.compute(_Slices(columns, start, stop))
            except CellError as error:
                row = start + error.row
                faults.setdefault(row, f"{job.subject}: {error}")
                middle = (row + 1 + stop) // 2
                waiting += [(start, row), (row + 1, middle), (middle, stop)]
    return faults
