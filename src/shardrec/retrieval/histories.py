"""Users' items in order: cut into stretches, packed into rows, or given as a column."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardrec.features.cells import offsets_of, places_within
from shardrec.kernels.sampling import pack_runs
from shardrec.retrieval.ids import Lists, Vocabulary


class Spans(NamedTuple):
    """Runs of consecutive entries in the values of some `Lists`."""

    starts: np.ndarray
    lengths: np.ndarray

    def take(self, some: np.ndarray | slice) -> "Spans":
        return Spans(self.starts[some], self.lengths[some])

    def places(self) -> np.ndarray:
        """Of all their entries, one run after another."""
        return np.repeat(self.starts, self.lengths) + places_within(offsets_of(self.lengths))


def latest(lists: Lists, most: int) -> Spans:
    """The end of each list."""
    lengths = np.minimum(lists.lengths, most)
    return Spans(lists.offsets[1:] - lengths, lengths)


def earlier(lists: Lists, most: int) -> Spans:
    """For each value, those just before it in its list."""
    lengths = np.minimum(places_within(lists.offsets), most)
    return Spans(np.arange(len(lengths)) - lengths, lengths)


def stretches(lists: Lists, most: int) -> tuple[np.ndarray, Spans]:
    """Runs that cover, once, each value that has a next one; and the list that each is in.

    They are cut from the end, so that the latest values have the longest past.
    """
    counts = -(-(lists.lengths - 1).clip(0) // most)
    owners = np.repeat(np.arange(lists.size), counts)
    stops = lists.offsets[owners + 1] - 1 - most * places_within(offsets_of(counts))
    starts = np.maximum(stops - most, lists.offsets[owners])
    return owners, Spans(starts, stops - starts)


def packed(sources: np.ndarray, lengths: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of `layers.causal.Packed`, for sequences whose steps `sources` lists in turn.

    All the steps are wanted, in the same order. No sequence may be empty.
    """
    width, starts = int(lengths.max()), np.empty(len(lengths), np.int64)
    rows = pack_runs(lengths, np.argsort(-lengths, kind="stable"), width, starts)
    wanted, grids = Spans(starts, lengths).places(), np.zeros((2, rows * width), np.int64)
    grids[:, wanted] = sources, places_within(offsets_of(lengths))
    grids = grids.reshape(2, rows, width)
    return {"sources": grids[0], "places": grids[1], "wanted": wanted}


def id_lists(items: Vocabulary, lists: Lists, spans: Spans) -> pa.Array:
    """A list of raw ids for each span, as a STRING field holds them."""
    ids = items.ids.take(lists.values[spans.places()]).cast(pa.string())
    return pa.ListArray.from_arrays(offsets_of(spans.lengths).astype(np.int32), ids)
