"""A CSV file as UTF-8 text, cut into pieces at the ends of rows."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa

from shardrec.errors import DataError
from shardrec.sources.files import File
from shardrec.sources.formats.csv_quotes import Quotes
from shardrec.sources.layout import Layout
from shardrec.sources.reader import PIECE_BYTES

QUOTED_BYTES = 256 << 10  # The longest quoted cell with line breaks that is sure to be read.
ROW_BYTES = 64 << 20
_HEAD_BYTES = 16 << 10
_LINE_BREAK = re.compile(rb"\r\n|\r|\n")
# Arrow's gzip reads zlib too, which is what Hadoop compresses with by default.
_CODECS = {b"\x1f\x8b": "gzip", b"x\x9c": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_NOT_TEXT = {
    rb"PAR1\x15": "a Parquet file. Set data_config.input_type: ParquetInput.",
    rb"(?s)...\0{5}\{\"": "MindRecord. Set data_config.input_type: MindRecordInput.",
    rb"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or save it as CSV.",
    rb"BZh[1-9]1AY&SY|\xfd7zXZ\0": "bzip2 or xz. Unpack it, or compress it with gzip or zstd.",
}


class Span(NamedTuple):
    """Whole rows of text. `read` is quick but may hold the text; `find` holds nothing."""

    size: int
    read: Callable[[], bytes]
    find: Callable[[], tuple[int, bytes]]  # The number of the first line, and the text.


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


class CsvText:
    """Plain UTF-8 is cut anywhere on demand. Other files are decoded from start to end."""

    def __init__(self, file: File, layout: Layout) -> None:
        self.file = file
        self.separator = layout.separator.encode()
        self.quoting = layout.input_type not in ("CSVInputEx", "KafkaInput")
        self._encoding = codecs.lookup(layout.encoding).name.removesuffix("-sig")
        magic = file.read(0, 10)
        for start, kind in _NOT_TEXT.items():
            if re.match(start, magic):
                raise DataError(f"{file.path}: this is not text but {kind}")
        self._codec = next((c for start, c in _CODECS.items() if magic.startswith(start)), None)
        self._seekable = self._codec is None and self._encoding == "utf-8"
        self._start = 0
        self._inside = {0: False}
        self._cuts: dict[int, int] = {}
        self._edge = cache(self._find_edge)

    def quotes(self, text: bytes, inside: bool = False) -> Quotes:
        return Quotes(text, self.separator, self.quoting, inside)

    def head(self, skip_lines: int) -> tuple[bytes, int, int]:
        """The first whole rows below the skipped lines, with their offset and line number."""
        size = _HEAD_BYTES
        while True:
            text = next(self._decoded(size), b"")
            if b"\0" in text[:4] or text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise self._misencoded(1, "it looks like utf-16")
            if text[257:262] == b"ustar" and b"\0" in text[:100]:
                raise DataError(f"{self.file.path}: this is a tar archive. Unpack it.")
            start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
            for _ in range(skip_lines):
                found = _LINE_BREAK.search(text, start)
                start = found.end() if found else len(text)
                if not found:
                    break
            rest = text[start:]
            if len(text) < size:
                return rest, start, skip_lines + 1
            rest = rest[: self._last_row_end(rest)]
            if count_lines(rest.strip()) >= 1 or (size > ROW_BYTES and rest.strip()):
                return rest, start, skip_lines + 1
            if size > ROW_BYTES:
                raise self._endless(skip_lines + 1)
            size *= 8

    def begin_at(self, offset: int) -> tuple[int, int]:
        """Say where the rows start. Gives the number of splits, and about how much text follows."""
        self._start = offset
        if self._seekable:
            return -(-(self.file.size - offset) // PIECE_BYTES), self.file.size - offset
        if self._codec is None:
            return 1, self.file.size
        sample = next(self._decoded(4 * _HEAD_BYTES), b"")
        if len(sample) < 4 * _HEAD_BYTES:
            return 1, len(sample) - offset
        return 1, self.file.size * len(sample) // len(pa.compress(sample, self._codec))

    def spans(self, split: int) -> Iterator[Span]:
        if self._seekable:
            size = min(PIECE_BYTES, self.file.size - self._start - split * PIECE_BYTES)
            yield Span(size, partial(self._read, split), partial(self._find, split))
            return
        for number, (_, text) in enumerate(self._streamed()):
            yield Span(len(text), partial(bytes, text), partial(self._find_streamed, number))

    def _read(self, split: int) -> bytes:
        return self.file.read(self._cut(split), self._cut(split + 1))

    def _find(self, split: int) -> tuple[int, bytes]:
        return self._line_at(self._cut(split)), self._read(split)

    def _line_at(self, offset: int) -> int:
        line = 1
        for start in range(0, offset, PIECE_BYTES):
            # One byte of overlap, so that a CRLF across the edge counts once.
            text = self.file.read(max(start - 1, 0), min(start + PIECE_BYTES, offset))
            line += count_lines(text) - (count_lines(text[:1]) if start else 0)
        return line

    def _cut(self, split: int) -> int:
        """The offset of a split's first row. Parsing the split before it proves the cut right."""
        if split not in self._cuts:
            cut = self._edge(split)
            if self.quoting and cut < self.file.size and self._is_inside(split):
                end, later = self._row_end(cut), split + 1
                while self._edge(later) < end and self._is_inside(later):
                    later += 1
                # If a later split takes itself to be outside this cell, the cell is over the
                # limit. Leaving the cut inside it makes the split before this one fail.
                cut = end if self._edge(later) >= end else cut
            self._cuts[split] = cut
        return self._cuts[split]

    def _find_edge(self, split: int) -> int:
        """The first start of a line in a split, which may be inside quotes."""
        start = self._start + split * PIECE_BYTES
        if split == 0:
            return start
        size = 4096
        while size <= ROW_BYTES:
            text = self.file.read(start, start + size)
            found = _LINE_BREAK.search(text)
            if found and found.end() < len(text):
                return start + found.end()
            if len(text) < size:
                return self.file.size
            size *= 4
        raise self._endless(self._line_at(start))

    def _is_inside(self, split: int) -> bool:
        """Look back from a split's edge to a quote that settles the matter, or a long gap."""
        flipped: list[tuple[int, bool]] = []
        while split not in self._inside:
            edge = self._edge(split)
            if b'"' not in self.file.read(max(edge - QUOTED_BYTES, self._start), edge):
                self._inside[split] = False
                break
            text = self.file.read(self._edge(split - 1), edge)
            quotes = self.quotes(text[text.rfind(b"\n", 0, -4096) + 1 :])
            quotes = quotes if quotes.settled else self.quotes(text)
            if quotes.settled:
                self._inside[split] = quotes.ends_inside
            else:
                flipped.append((split, quotes.ends_inside))
                split -= 1
        inside = self._inside[split]
        for later, flips in reversed(flipped):
            inside = self._inside[later] = inside != flips
        return inside

    def _row_end(self, start: int) -> int:
        """The end of the row whose quoted cell is open at `start`."""
        size = 4096
        while size <= ROW_BYTES:
            text = self.file.read(start, start + size + 1)
            breaks = self.quotes(text[:size], inside=True).line_breaks()
            if len(breaks):
                end = int(breaks[0])
                return start + end + (2 if text[end : end + 2] == b"\r\n" else 1)
            if len(text) <= size:
                break
            size *= 4
        return start  # The quote is never closed, as parsing the split before this will report.

    def _streamed(self) -> Iterator[tuple[int, bytes]]:
        """Pieces of whole rows, each with the offset of its text."""
        offset, skip, rest = self._start, self._start, b""
        for text in self._decoded(PIECE_BYTES):
            rest += text[skip:]
            skip = max(skip - len(text), 0)
            if len(text) < PIECE_BYTES:
                break
            if end := self._last_row_end(rest):
                yield offset, rest[:end]
                offset, rest = offset + end, rest[end:]
            elif len(rest) > ROW_BYTES:
                raise self._endless(self._streamed_line(offset))
        if rest:
            yield offset, rest

    def _find_streamed(self, number: int) -> tuple[int, bytes]:
        offset, text = next(span for at, span in enumerate(self._streamed()) if at == number)
        return self._streamed_line(offset), text

    def _streamed_line(self, offset: int) -> int:
        line, last = 1, b""
        for text in self._decoded(PIECE_BYTES):
            line += count_lines(last + text[:offset]) - count_lines(last)
            offset, last = offset - len(text), text[-1:]
            if offset <= 0:
                break
        return line

    def _last_row_end(self, text: bytes) -> int:
        text = text.removesuffix(b"\r")  # Its LF may be yet to come.
        if not self.quoting or b'"' not in text:
            return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        breaks = self.quotes(text).line_breaks()
        return int(breaks[-1]) + 1 if len(breaks) else 0

    def _decoded(self, size: int) -> Iterator[bytes]:
        """The file as UTF-8, `size` bytes at a time."""
        with self.file.reading(), self.file.open() as raw:
            stream = pa.CompressedInputStream(raw, self._codec) if self._codec else raw
            stream = pa.transcoding_input_stream(stream, self._encoding, "utf-8")
            line = 1
            try:
                while text := stream.read(size):
                    yield text
                    line += 0 if self._encoding == "utf-8" else count_lines(text)
            except UnicodeError as error:
                raise self._misencoded(line, str(error)) from None

    def _misencoded(self, line: int, cause: str) -> DataError:
        return DataError(
            f"{self.file.path}, line {line} or after: the text is not {self._encoding} ({cause}). "
            "Set data_config.encoding to the file's encoding."
        )

    def _endless(self, line: int) -> DataError:
        return DataError(
            f"{self.file.path}, line {line}: the row is longer than {ROW_BYTES >> 20} MB. "
            "Check that the file is CSV, and that each quote is closed."
        )
