"""TFRecord files of tf.train.Example, or of batches as SequenceExample, without TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError
from shardrec.kernels import tfrecord as kernels
from shardrec.kernels.named_values import FLOAT32, KINDS, TEXT, TWICE, VARINT, VOID
from shardrec.sources.cells import Faults
from shardrec.sources.files import File
from shardrec.sources.formats.named_rows import NamedRows, Part, open_named, refuse, scans
from shardrec.sources.formats.named_values import Cells, Scan, blame, list_items
from shardrec.sources.reader import PIECE_BYTES, Request, batch_of

RECORD_BYTES = 256 << 20
SPLIT_BYTES = 2 * PIECE_BYTES  # Names take most of a record, so a megabyte holds few rows.
_KIND_NAMES = {TEXT: "bytes_list", FLOAT32: "float_list", VARINT: "int64_list"}
_CAUSES = {
    kernels.DAMAGED: "the checksum does not match. Copy the file again.",
    kernels.OTHER_MESSAGE: "this is not the kind of message that is expected. For "
    "tf.train.Example, set data_config.input_type: TFRecordInput, and for batches as "
    "SequenceExample, BatchTFRecordInput.",
    kernels.UNEVEN: "its feature lists differ in length. Give each one a feature for every row.",
}


def open_tfrecord(files: Sequence[File], request: Request) -> list[NamedRows]:
    batched = request.layout.input_type == "BatchTFRecordInput"
    return open_named([_TfRecords(file, batched) for file in files], request)


def _array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)


def _bounds(data: bytes) -> np.ndarray:
    """Where each of the whole records at the start begins, and where the last one ends."""
    bounds = np.empty(len(data) // kernels.FRAME_BYTES + 1, np.int64)
    return bounds[: kernels.find_records(_array(data), bounds) + 1]


def _starts_with_head(data: bytes) -> bool:
    return kernels.find_head(_array(data[: kernels.HEAD_BYTES])) == 0


class _TfRecords:
    """A plain file is cut anywhere, by finding a length that its checksum follows.

    The records of each split have to end exactly at the next cut, which proves that cut right.
    """

    def __init__(self, file: File, batched: bool) -> None:
        self.file, self._batched = file, batched
        start = file.read(0, kernels.HEAD_BYTES)
        # Arrow's gzip reads zlib too, whose streams start with an x.
        self._compressed = start.startswith((b"\x1f\x8b", b"x")) and not _starts_with_head(start)
        self._cut = cache(self._find_cut)
        self.size, self.split_count = file.size, -(-file.size // SPLIT_BYTES)
        if self._compressed:
            sample = next(self._unpacked(), b"")[: 64 << 10]
            self.size = file.size * len(sample) // len(pa.compress(sample, "gzip"))
            self.split_count = 1

    def parts(self, split: int) -> Iterator[Part]:
        if not self._compressed:
            size = min(SPLIT_BYTES, self.size - split * SPLIT_BYTES)
            yield Part(size, partial(self._scan, split, partial(self._read, split)))
            return
        for number, data in enumerate(self._streamed()):
            yield Part(len(data), partial(self._scan, number, partial(bytes, data)))

    def _find_cut(self, split: int) -> int:
        start, size = split * SPLIT_BYTES, 4096
        while split and size <= 4 * RECORD_BYTES:
            data = self.file.read(start, start + size)
            if (found := kernels.find_head(_array(data))) >= 0:
                return start + found
            if len(data) < size:
                return self.file.size
            size *= 4
        return start  # Which the split before this one will report.

    def _read(self, split: int) -> bytes:
        if not split and not _starts_with_head(self.file.read(0, kernels.HEAD_BYTES)):
            raise self._unframed(1, b"")
        return self.file.read(self._cut(split), self._cut(split + 1))

    def _unpacked(self) -> Iterator[bytes]:
        with self.file.reading(), self.file.open() as raw:
            yield from iter(partial(pa.CompressedInputStream(raw, "gzip").read, SPLIT_BYTES), b"")

    def _streamed(self) -> Iterator[bytes]:
        """Whole records, and at last whatever is left that is none."""
        rest = b""
        for data in self._unpacked():
            rest += data
            if end := _bounds(rest)[-1]:
                yield rest[:end]
                rest = rest[end:]
            elif len(rest) >= kernels.HEAD_BYTES and not _may_be_whole(rest):
                break
        if rest:
            yield rest

    def _pieces(self) -> Iterator[bytes]:
        return self._streamed() if self._compressed else map(self._read, range(self.split_count))

    def _records_before(self, piece: int) -> int:
        return sum(len(_bounds(data)) - 1 for data in islice(self._pieces(), piece))

    def _scan(self, piece: int, read: Callable[[], bytes]) -> Scan:
        raw = read()
        data, bounds = _array(raw), _bounds(raw)
        if bounds[-1] < len(raw):
            raise self._unframed(self._records_before(piece) + len(bounds), raw[bounds[-1] :])
        outcomes = np.empty(len(bounds) - 1, np.int64)
        items = list_items(
            len(raw), lambda out: kernels.scan_examples(data, bounds, self._batched, out, outcomes)
        )
        ends = np.cumsum(outcomes.clip(min=1))
        faults = {int(ends[at]) - 1: _CAUSES[-outcomes[at]] for at in np.flatnonzero(outcomes < 0)}
        rows = int(ends[-1]) if len(ends) else 0
        return Scan(data, items, rows, faults, partial(self._locate, piece, ends))

    def _locate(self, piece: int, ends: np.ndarray, row: int) -> str:
        record = int(np.searchsorted(ends, row, side="right"))
        where = f"{self.file.path}, record {self._records_before(piece) + record + 1}"
        first_row = ends[record - 1] if record else 0
        return f"{where}, row {row - first_row + 1}" if self._batched else where

    def _unframed(self, record: int, rest: bytes) -> DataError:
        cause = (
            "the checksum of its length does not match. "
            "The file is damaged or cut short, or is not a TFRecord file."
        )
        if _may_be_whole(rest):
            cause = "the file is cut short. Copy it again."
        elif _starts_with_head(rest):
            cause = f"it is longer than the limit of {RECORD_BYTES >> 20} MB."
        return DataError(f"{self.file.path}, record {record}: {cause}")

    def decode(self, cells: Cells, name: str, faults: Faults) -> tuple[Cells, pa.Array]:
        kind = cells.mark & KINDS
        if kind & (kind - 1):
            # A batch that gives a feature twice has its values out of the rows' order.
            once = (cells.counts > 0) & (cells.marks & TWICE == 0)
            kinds = np.where(once, cells.marks & KINDS, 0)
            kind = int(np.bincount(kinds, minlength=2)[1:].argmax()) + 1
            kind = kind if kind in _KIND_NAMES else TEXT
            cause = f"feature {name} is no {_KIND_NAMES[kind]} here, as it is in other records."
            blame((kinds != kind) & (kinds > 0), f"{cause} Write it as one kind.", faults)
            alike = cells.values.filter(np.repeat(kinds == kind, cells.counts))
            cells = Cells(alike, np.where(kinds == kind, cells.counts, 0), cells.marks)
        return cells, _values(cells.values, kind)


def _may_be_whole(data: bytes) -> bool:
    """Whether more bytes could make a record of these."""
    return _starts_with_head(data) and int.from_bytes(data[:8], "little") <= RECORD_BYTES


def _values(wire: pa.Array, kind: int) -> pa.Array:
    if kind not in (FLOAT32, VARINT):
        return wire
    _, offsets_buffer, data_buffer = wire.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int32, len(wire) + 1, 4 * wire.offset)
    data = np.frombuffer(data_buffer, np.uint8)
    if kind == FLOAT32:
        return pa.array(data[offsets[0] : offsets[-1]].copy().view("<f4"))
    integers = np.empty(len(wire), np.int64)
    data.flags.writeable = offsets.flags.writeable = False
    kernels.decode_varints(data, offsets, integers)
    return pa.array(integers)


def read_tfrecord(file: File) -> Iterator[pa.RecordBatch]:
    """Every feature as a column of lists, which are empty where a record lacks it."""
    records, kinds = _TfRecords(file, batched=False), dict[str, int]()
    for scan in scans(records):
        faults: Faults = {}
        columns = {}
        for name, found in zip(scan.names, scan.cells(scan.names), strict=True):
            cells, values = records.decode(found, name, faults)
            blame(cells.marks & TWICE, f"feature {name} is given twice. Remove one.", faults)
            if len(values) and kinds.setdefault(name, values.type.id) != values.type.id:
                cause = f"feature {name} is of another kind in earlier records. Write it as one."
                blame((cells.marks > 0) & (cells.marks & VOID == 0), cause, faults)
            if len(values) or name not in kinds:
                columns[name] = cells.as_lists(values if len(values) else pa.nulls(0))
        refuse(scan, faults)
        yield batch_of(list(columns.values()), list(columns), scan.rows)
