"""What happens to a bad row: an error, or with ignore_error a count and a report."""

import logging

import numpy as np

from shardrec.errors import DataError
from shardrec.sources.reader import Rows, take
from shardrec.sources.source import Source, no_rows

_log = logging.getLogger("shardrec")
_EXAMPLES = 5
HOW_TO_SKIP = " To skip bad rows, set data_config.ignore_error."


class Tally:
    """The rows seen and skipped in one epoch. Only a `loud` tally logs, as epochs repeat."""

    def __init__(self, source: Source, seen: int, skipped: int, loud: bool) -> None:
        self.seen = seen
        self.skipped = skipped
        self._source = source
        self._loud = loud
        self._blank = 0
        self._places: list[str] = []
        self._first = ""

    def sift(self, rows: Rows) -> Rows:
        """The rows that have no fault."""
        self.seen += len(rows.table)
        self._blank += rows.blank
        if not rows.faults:
            return rows
        bad, locate = sorted(rows.faults), rows.locate
        if not self._first:
            self._first = f"{locate(bad[0])}: {rows.faults[bad[0]]}"
            if not self._source.layout.ignore_error:
                raise DataError(self._first + HOW_TO_SKIP)
            if self._loud:
                _log.warning("Skipping bad rows, as ignore_error is set. %s", self._first)
        self._places += map(locate, bad[: _EXAMPLES - len(self._places)])
        self.skipped += len(bad)
        good = np.delete(np.arange(len(rows.table)), bad)
        table, kept = take(rows.table, good), take(rows.kept, good)
        return Rows(table, kept, {}, lambda row: locate(int(good[row])))

    def check(self, at_end: bool) -> None:
        """Refuse too many skipped rows. Before the end, allow for the total being an estimate."""
        total = self.seen if at_end else max(self.seen, 2 * (self._source.estimated_rows() or 0))
        share = self._source.layout.max_skipped_share
        if self.skipped > share * total + 1e-9:
            first = f" The first is {self._first}" if self._first else ""
            raise DataError(
                f"{self._source.name}: {self.skipped:,} of {self.seen:,} rows read are bad, more "
                f"than the {share:g} that data_config.max_skipped_share allows.{first}"
            )
        if at_end and self.seen == self.skipped:
            raise no_rows(self._source.name)

    def report(self) -> None:
        if self._loud and self._places:
            places = "; ".join(self._places) + ("; ..." if self.skipped > len(self._places) else "")
            _log.warning("Skipped %d of %d rows: %s", self.skipped, self.seen, places)
        if self._loud and self._blank:
            _log.warning("%s: left out %d rows of empty cells.", self._source.name, self._blank)
        self._loud = False
