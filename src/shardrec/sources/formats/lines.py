"""Text files in which each line is a row, and quotes mean nothing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shardrec.sources.files import File
from shardrec.sources.formats.csv_text import CsvText, Span, count_lines
from shardrec.sources.formats.named_rows import Part
from shardrec.sources.formats.named_values import Scan, list_items
from shardrec.sources.layout import Layout


def plain_text(file: File, layout: Layout) -> CsvText:
    return CsvText(file, replace(layout, input_type="CSVInputEx"))


class NamedLines(ABC):
    """Lines that name their values."""

    unreadable: str
    """What to say of a line that the scanner refuses."""

    def __init__(self, file: File, layout: Layout) -> None:
        self.file, self._text = file, plain_text(file, layout)
        self.split_count, self.size = self._text.begin_at(self._text.head(layout.skip_lines)[1])

    @abstractmethod
    def run_scanner(
        self, data: np.ndarray, out: np.ndarray, *results: np.ndarray
    ) -> tuple[int, int]: ...

    def parts(self, split: int) -> Iterator[Part]:
        return (Part(span.size, partial(self._scan, span)) for span in self._text.spans(split))

    def _scan(self, span: Span) -> Scan:
        data, items, starts, broken = self._scanned(span.read())
        faults = dict.fromkeys(np.flatnonzero(broken).tolist(), self.unreadable)
        return Scan(data, items, len(starts), faults, partial(self._locate, span.find))

    def _scanned(self, text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        data, most, rows = np.frombuffer(text, np.uint8), len(text) // 2 + 1, 0
        out, starts, broken = data.copy(), np.empty(most, np.int32), np.empty(most, bool)

        def scan(items: np.ndarray) -> int:
            nonlocal rows
            rows, count = self.run_scanner(data, out, items, starts, broken)
            return count

        items = list_items(len(text), scan)
        out.flags.writeable = False  # As TFRecord's bytes are, so that kernels compile once.
        return out, items, starts[:rows], broken[:rows]

    def _locate(self, find: Callable[[], tuple[int, bytes]], row: int) -> str:
        line, text = find()
        return f"{self.file.path}, line {line + count_lines(text[: self._scanned(text)[2][row]])}"
