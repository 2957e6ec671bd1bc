"""Random access to the records of a list of shards. Safe to share between threads."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from shardrec.errors import InputError
from shardrec.kernels import record_locate as kernel
from shardrec.records.codec import BlobCodec, Encoded, Fault, ScalarCodec, check, copy_records
from shardrec.records.columns import Column
from shardrec.records.header import ENTRY_SIZE
from shardrec.records.shard import Shard

RAW, BLOB = 0, 1

# For a shard with no row table, we keep the offsets of one row in 2**shift, and walk from there.
_SHIFTS = {"fast": 0, "lazy": 2, "slow": 6}
_CAUSES = {
    kernel.BAD_LENGTH: "a length does not fit the bytes around it",
    kernel.BAD_CHECKSUM: "the checksum does not match",
    kernel.BAD_VALUE: "the stored bytes do not match the schema",
    kernel.OUT_OF_RANGE: "the stored integer does not fit the type",
    kernel.BAD_SHAPE: "the stored elements do not fit the shape",
}


class Store:
    def __init__(self, shards: list[Shard], mode: str = "slow") -> None:
        self.shards = shards
        self.schema = shards[0].header.schema
        self._owners = [(shard, group) for shard in shards for group in shard.header.groups]
        self._starts = np.cumsum([0, *(group.rows for _, group in self._owners)], dtype=np.int64)
        self._checked = all(shard.header.checksums for shard in shards)
        self._codecs: dict[tuple[str, ...], tuple[ScalarCodec, BlobCodec]] = {}
        self._next_size_check = 0.0

        shift = _SHIFTS[mode]
        self._unscanned = np.array([[s.table is None for s, _ in self._owners]] * 2, bool)
        entries = [(g.rows >> shift) + 1 if s.table is None else 0 for s, g in self._owners]
        self._offsets = np.empty((2, sum(entries)), np.uint32)  # Takes memory as it is filled.
        self._groups = np.empty((2, len(self._owners), 7), np.int64)
        for side in (RAW, BLOB):
            unused = self._offsets[side].ctypes.data
            for line, (shard, group), count in zip(
                self._groups[side], self._owners, entries, strict=True
            ):
                page, begin, end = (group.raw, group.blob)[side]
                if shard.table is None:
                    table = unused, shift, False
                else:
                    table = shard.table.address + ENTRY_SIZE * group.first_row + 8 * side, 0, True
                address = shard.data.address + shard.header.page_offset(page)
                line[:] = address, begin, end, *table, group.first_row
                unused += 4 * count

    def read(self, positions: np.ndarray, names: tuple[str, ...]) -> dict[str, Column]:
        """Decode the named fields. Positions are contiguous int64, and trusted to be in range."""
        if names not in self._codecs:
            wanted, version = set(names), self.shards[0].header.version
            codecs = ScalarCodec(self.schema, wanted), BlobCodec(self.schema, wanted, version)
            self._codecs[names] = codecs
        scalars, blobs = self._codecs[names]
        columns: dict[str, Column] = {}
        if scalars.wanted:
            with self._naming_faults(RAW, positions):
                columns |= scalars.decode(self._locate(RAW, positions))
        if blobs.wanted:
            with self._naming_faults(BLOB, positions):
                columns |= blobs.decode(self._locate(BLOB, positions))
        return columns

    def records(self, side: int, positions: np.ndarray) -> Encoded:
        """Records as they are stored, once checked."""
        with self._naming_faults(side, positions):
            return copy_records(self._locate(side, positions))

    def places(self, positions: np.ndarray) -> list[np.ndarray]:
        """Each row's group, and the page, offset and end of its raw record and of its blob."""
        numbers = self._group_numbers(positions)
        touched, inverse = np.unique(numbers, return_inverse=True)
        groups = [self._owners[number][1] for number in touched]
        places = [numbers]
        for side in (RAW, BLOB):
            with self._naming_faults(side, positions):
                spans = self._locate(side, positions)
            pages = np.array([(group.raw, group.blob)[side].page for group in groups])
            offsets = spans[kernel.ADDRESS] - self._groups[side, numbers, kernel.PAGE]
            places += [pages[inverse], offsets, offsets + spans[kernel.SIZE]]
        return places

    def runs(self, start: int, stop: int, most_rows: int = 1 << 16) -> Iterator[np.ndarray]:
        """The positions start:stop in runs of a few megabytes, each within one row group."""
        while start < stop:
            number = int(self._starts.searchsorted(start, "right")) - 1
            raw, blob, _, rows = self._owners[number][1]
            fitting = 1 + (rows << 22) // (raw.end - raw.begin + blob.end)
            end = min(stop, start + min(fitting, most_rows), int(self._starts[number + 1]))
            yield np.arange(start, end)
            start = end

    def _group_numbers(self, positions: np.ndarray) -> np.ndarray:
        return self._starts.searchsorted(positions, "right") - 1

    def _locate(self, side: int, positions: np.ndarray) -> np.ndarray:
        if (now := time.monotonic()) >= self._next_size_check:
            self._next_size_check = now + 1e-4 * (len(self.shards) - 1)  # A few percent at most.
            for shard in self.shards:
                shard.check_not_cut()
        if not self._checked and self._unscanned[side].any():
            self._scan(side, positions)
        spans = np.empty((3, len(positions)), np.int64)
        check(kernel.locate(self._groups[side], self._starts, positions, spans), [])
        return spans

    def _scan(self, side: int, positions: np.ndarray) -> None:
        """Two threads may scan one group at once, since they write the same offsets."""
        numbers = self._group_numbers(positions)
        for number in np.unique(numbers[self._unscanned[side, numbers]]):
            bad_row = kernel.scan_group(self._groups[side, number], self._owners[number][1].rows)
            if bad_row >= 0:
                position = self._starts[number] + bad_row
                raise self._damage(side, position, Fault(kernel.BAD_LENGTH, 0))
            self._unscanned[side, number] = False

    @contextmanager
    def _naming_faults(self, side: int, positions: np.ndarray) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            if fault.code == kernel.TOO_LARGE:
                raise InputError(
                    f"{self.shards[0].path}: {len(positions):,} rows hold more than the 2 GiB "
                    "that fit in one batch. Read fewer rows at a time."
                ) from None
            raise self._damage(side, positions[fault.index], fault) from None

    def _damage(self, side: int, position: int, fault: Fault) -> Exception:
        number = int(self._starts.searchsorted(position, "right")) - 1
        shard, group = self._owners[number]
        page = (group.raw, group.blob)[side].page
        where = f"page {page}, row {group.first_row + position - self._starts[number]}"
        if fault.field:
            where += f", field {fault.field.name} ({fault.field})"
        return shard.damaged(where, _CAUSES[fault.code])
