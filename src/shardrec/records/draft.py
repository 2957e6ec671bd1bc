"""A shard that is being written: lays records out in pages, and keeps the row table."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from shardrec.records.appender import Appender
from shardrec.records.codec import Encoded
from shardrec.records.header import ENTRY_SIZE, Extent, Group, Header
from shardrec.records.journal import Staging
from shardrec.records.shard import Shard, map_file
from shardrec.records.store import BLOB, RAW, Store


class Draft:
    """Pages depend only on the records, not on how they were cut into calls.

    A group ends when either of its pages is full, so no record is ever moved. `lasting` says
    that the file will be committed, so that the disk may as well start on it at once.
    """

    def __init__(self, staging: Staging, header: Header, lasting: bool = True) -> None:
        self._folder = Path(mkdtemp(dir=staging.scratch))
        self._data, self.table = self._folder / "data", self._folder / "table"
        self._data.touch()
        self.table.touch()
        self._template = header
        self._appenders = [Appender(self._data, staging.disk, lasting) for _ in (RAW, BLOB)]
        self.groups: list[Group] = []
        self.rows = self._pages = 0

    @property
    def header(self) -> Header:
        return replace(self._template, groups=tuple(self.groups), checksums=True)

    def add(self, raw: Encoded, blob: Encoded) -> None:
        """Add rows whose records are each known to fit a page."""
        count, done = len(raw.checksums), 0
        entries = np.empty((count, 2, 2), np.uint32)
        while done < count:
            stop = self._make_room(raw, blob, done)
            group, extents = self.groups[-1], []
            for side, records, extent in ((RAW, raw, group.raw), (BLOB, blob, group.blob)):
                data = records.data[records.ends[done] : records.ends[stop]]
                offset = self._template.page_offset(extent.page) + extent.end
                self._appenders[side].write(offset, data.data)
                starts = records.ends[done:stop]
                entries[done:stop, side, 0] = starts - starts[0] + extent.end
                extents.append(extent._replace(end=extent.end + len(data)))
            rows = group.rows + stop - done
            self.groups[-1] = Group(extents[RAW], extents[BLOB], group.first_row, rows)
            done = stop
        numbers = np.arange(self.rows, self.rows + count)
        entries[:, RAW, 1], entries[:, BLOB, 1] = raw.checksums ^ numbers, blob.checksums ^ numbers
        with self.table.open("ab") as file:
            file.write(entries.data)
        self.rows += count

    def _make_room(self, raw: Encoded, blob: Encoded, row: int) -> int:
        """Start a group unless `row` fits the last. Returns the first row that will not fit."""

        def stop(records: Encoded, extent: Extent) -> int:
            limit = records.ends[row] + self._template.page_size - extent.end
            return int(records.ends.searchsorted(limit, "right")) - 1

        last = self.groups[-1] if self.groups else None
        if not last or row in (stop(raw, last.raw), stop(blob, last.blob)):
            blob_extent = self._new_page()
            if last and stop(raw, last.raw) > row:
                raw_extent = last.raw._replace(begin=last.raw.end)
            else:
                raw_extent = self._new_page()
            last = Group(raw_extent, blob_extent, last.first_row + last.rows if last else 0, 0)
            self.groups.append(last)
        assert min(stop(raw, last.raw), stop(blob, last.blob)) > row
        return min(stop(raw, last.raw), stop(blob, last.blob))

    def _new_page(self) -> Extent:
        self._pages += 1
        return Extent(self._pages - 1, 0, 0)

    def go_back(self, group_count: int, last: Group | None) -> None:
        """Forget the rows added since there were so many groups, and this was the last."""
        self._flush()
        self.groups[max(group_count - 1, 0) :] = [last] if last else []
        self.rows = last.first_row + last.rows if last else 0
        self._pages = max(last.raw.page, last.blob.page) + 1 if last else 0
        os.truncate(self.table, ENTRY_SIZE * self.rows)
        os.truncate(self._data, self.header.table_offset() if last else 0)

    def copy(self, source: Store, start: int, stop: int) -> "Draft":
        for positions in source.runs(start, stop):
            self.add(source.records(RAW, positions), source.records(BLOB, positions))
        self._flush()
        return self

    def _flush(self) -> None:
        for appender in self._appenders:
            appender.flush()

    def read_back(self) -> Shard:
        self._flush()
        return Shard(self._data, self.header, map_file(self._data), map_file(self.table))

    def free_from(self, row: int) -> None:
        """Give back the disk that only rows from `row` on take. They must not be read again."""
        kept = (max(g.raw.page, g.blob.page) for g in self.groups if g.first_row < row)
        end = self._template.page_offset(max(kept, default=-1) + 1)
        os.truncate(self._data, min(end, self._data.stat().st_size))

    def finish(self, header: Header, target: Path) -> None:
        self._close()
        with self._data.open("r+b") as file, self.table.open("rb") as table:
            file.write(header.encode())
            if header.groups:
                file.seek(header.table_offset())
                shutil.copyfileobj(table, file)
        self._data.rename(target)
        self.discard()

    def _close(self) -> None:
        for appender in self._appenders:
            appender.close()

    def discard(self) -> None:
        self._close()
        shutil.rmtree(self._folder)
