"""Counts of positives and negatives by (key, probability), sorted in bounded memory."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np

from shardrec.cluster.ranks import Ranks
from shardrec.errors import RetryableError

ROWS_IN_MEMORY = 2_000_000

# A probability is kept as its float32 bits, which sort as it does since it is not negative.
ENTRY = np.dtype([("key", "i8"), ("score", "u4"), ("negatives", "i8"), ("positives", "i8")])


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins, in an array that is not empty."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))


def _merged(
    keys: np.ndarray, scores: np.ndarray, negatives: np.ndarray, positives: np.ndarray
) -> np.ndarray:
    """One entry for each distinct (key, score), in order."""
    # Two sorts of plain integers are several times quicker than one lexsort.
    packed = scores.astype(np.int64)
    if (keys != keys[0]).any():
        packed |= np.unique(keys, return_inverse=True)[1] << 32
    order = packed.argsort()
    starts = run_starts(packed[order])
    entries = np.empty(len(starts), ENTRY)
    entries["key"], entries["score"] = keys[order[starts]], scores[order[starts]]
    entries["negatives"] = np.add.reduceat(negatives[order], starts, dtype=np.int64)
    entries["positives"] = np.add.reduceat(positives[order], starts, dtype=np.int64)
    return entries


class _Run:
    """Reads one sorted stretch of the spill file, a window at a time."""

    def __init__(self, file: IO[bytes], start: int, stop: int, window: int) -> None:
        self._file, self._next, self._stop, self._window = file, start, stop, window
        self.entries = np.empty(0, ENTRY)

    def refill(self) -> bool:
        """Top the window up, and say whether the file holds more of this run beyond it."""
        if self._next < self._stop and len(self.entries) <= self._window // 2:
            self._file.seek(self._next)
            data = self._file.read(min(self._window * ENTRY.itemsize, self._stop - self._next))
            self._next += len(data)
            self.entries = np.concatenate([self.entries, np.frombuffer(data, ENTRY)])
        return self._next < self._stop

    def take_through(self, key: int, score: int) -> np.ndarray:
        keys = self.entries["key"]
        count = np.count_nonzero((keys < key) | (keys == key) & (self.entries["score"] <= score))
        taken, self.entries = self.entries[:count], self.entries[count:]
        return taken


class Tally:
    """Past `ROWS_IN_MEMORY` rows, sorted runs go to a temporary file, to be merged on reading."""

    def __init__(self) -> None:
        self.negatives = self.positives = 0
        self._held: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._held_rows = 0
        self._file: IO[bytes] | None = None
        self._runs: list[tuple[int, int]] = []

    def add(self, probabilities: np.ndarray, positive: np.ndarray, keys: np.ndarray | None) -> None:
        rows, positives = len(positive), int(np.count_nonzero(positive))
        self.positives += positives
        self.negatives += rows - positives
        # Copies, since the caller may reuse its buffers.
        keys = np.zeros(rows, np.int64) if keys is None else keys.copy()
        self._held.append((keys, probabilities.astype(np.float32).view(np.uint32), positive.copy()))
        self._held_rows += rows
        if self._held_rows >= ROWS_IN_MEMORY:
            self._spill()

    def gather(self, ranks: Ranks) -> None:
        """The leader takes in the other ranks' entries, a block at a time."""
        self.negatives, self.positives = ranks.sum([self.negatives, self.positives]).tolist()
        for parcel in ranks.collect(self.blocks()):
            self._add_run(parcel.view(ENTRY))

    def blocks(self) -> Iterator[np.ndarray]:
        """All entries in order. A key may go on in the next block; a (key, score) never does."""
        if self._file is None:
            if self._held_rows:
                yield self._held_entries()
            return
        if self._held_rows:
            self._spill()
        window = max(1, ROWS_IN_MEMORY // (2 * len(self._runs)))
        runs = [_Run(self._file, start, stop, window) for start, stop in self._runs]
        while True:
            # Nothing unread can come before the earliest end of an unfinished run's window.
            ends = [run.entries[-1].item()[:2] for run in runs if run.refill()]
            parts = [run.take_through(*min(ends)) if ends else run.entries for run in runs]
            yield _merged(*(np.concatenate([p[name] for p in parts]) for name in ENTRY.names or ()))
            if not ends:
                return

    def _held_entries(self) -> np.ndarray:
        keys, scores, positive = map(np.concatenate, zip(*self._held, strict=True))
        return _merged(keys, scores, ~positive, positive)

    def _spill(self) -> None:
        self._add_run(self._held_entries())
        self._held, self._held_rows = [], 0

    def _add_run(self, entries: np.ndarray) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="shardrec-metric-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(entries.data)
            self._file.flush()
        except OSError as error:
            raise RetryableError(
                f"{tempfile.gettempdir()}: cannot keep an exact metric's rows here:"
                f" {error.strerror}. Free some space, or set TMPDIR to another folder."
            ) from error
        self._runs.append((start, start + entries.nbytes))
