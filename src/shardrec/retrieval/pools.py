"""The items that negatives are drawn from: out of EasyRec's graph files, or the training rows."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError
from shardrec.features import Batch, cells
from shardrec.kernels.sampling import find_among
from shardrec.models.matching.sampling import Sampling
from shardrec.retrieval.graph_files import read_edges, read_items
from shardrec.retrieval.ids import UNKNOWN, Lists
from shardrec.sources import Layout, Location, open_source, windows

logger = logging.getLogger("shardrec")


def _keys_of(ids: pa.Array) -> np.ndarray:
    """As in `Batch.keys`."""
    return cells.fingerprints(cells.to_text(ids)).view(np.int64)


def numbers_of(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each key's place among the ascending `known` ones, or UNKNOWN."""
    find_among(known, keys, places := np.zeros(len(keys), np.int64))
    return places


@dataclass(frozen=True)
class Edges:
    users: np.ndarray
    """Ascending keys."""
    items: Lists

    @classmethod
    def of(cls, user_keys: np.ndarray, items: np.ndarray) -> "Edges":
        """Each pair once, and none whose item is UNKNOWN."""
        known = items != UNKNOWN
        users, owners = np.unique(user_keys[known], return_inverse=True)
        pairs = np.unique(owners << 32 | items[known])
        return cls(users, Lists.grouped(pairs >> 32, pairs & 0xFFFFFFFF, len(users)))


@dataclass(frozen=True)
class Pool:
    """Items in the order of their ascending `keys`."""

    name: str
    keys: np.ndarray
    features: Batch
    weights: np.ndarray
    """From the item file, or the numbers of training rows."""
    positive: Edges | None = None
    hard: Edges | None = None


def open_pool(sampling: Sampling, layout: Layout, train_path: Location, threads: int = 1) -> Pool:
    if sampling.files:
        return _from_files(sampling, layout)
    source = open_source(layout, train_path, sampling.columns)
    rows = windows(source, batch_size=1, threads=threads)
    return pool_of_rows(sampling, source.name, ((window.table, window.locate) for window in rows))


def _from_files(sampling: Sampling, layout: Layout) -> Pool:
    files = sampling.files
    assert files is not None
    ids, weights, table, locate = read_items(files, layout, sampling.item, sampling.is_uniform)
    keys, order, counts = np.unique(_keys_of(ids), return_index=True, return_counts=True)
    if counts.max() > 1:
        again = np.flatnonzero(_keys_of(ids) == keys[counts.argmax()])
        raise DataError(
            f"{locate(again[1])}: the item {ids[again[0]]} is at {locate(again[0])} too. "
            "Keep one row for each item."
        )
    table = layout.joins.filled(table, sampling.columns)
    features = sampling.plan.transform(table, labelled=False, order=order, locate=locate)

    def edges(path: Location, warn: bool) -> Edges:
        users, items = read_edges(path, layout, sampling.user, sampling.item)
        numbers = numbers_of(_keys_of(items), keys)
        if (strays := np.flatnonzero(numbers == UNKNOWN)).size and warn:
            text = "%s: %d of %d edges are unused, since %s lacks their items, such as %s."
            logger.warning(text, path, len(strays), len(numbers), files.items, items[strays[0]])
        return Edges.of(_keys_of(users), numbers)

    positive = edges(files.positive_edges, warn=False) if files.positive_edges else None
    hard = edges(files.hard_edges, warn=True) if files.hard_edges else None
    return Pool(str(files.items), keys, features, weights[order], positive, hard)


def pool_of_rows(
    sampling: Sampling, name: str, tables: Iterable[tuple[pa.RecordBatch, Callable[[int], str]]]
) -> Pool:
    """Each item has the features of its first row. Each table comes with what locates its rows."""
    keys, pairs = np.empty(0, np.int64), []
    counts: np.ndarray = np.empty(0)
    parts: list[pa.RecordBatch] = []
    for table, locate in tables:
        items = _keys_of(table[sampling.item])
        own, firsts, own_counts = np.unique(items, return_index=True, return_counts=True)
        new = np.sort(firsts[numbers_of(own, keys) == UNKNOWN])
        parts.append(table.select(sampling.columns).take(new))
        # Only to blame a faulty cell on its line, which is not known later.
        sampling.plan.transform(parts[-1], labelled=False, locate=_among(locate, new))
        keys, places = np.unique(np.concatenate([keys, own]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, own_counts]))
        if sampling.user:
            pairs.append((_keys_of(table[sampling.user]), items))
    if not parts:
        raise DataError(f"{name}: there are no rows. Check the path.")
    table = pa.concat_batches(parts)
    table = table.take(np.argsort(_keys_of(table[sampling.item])))
    positive = None
    if pairs:
        users, items = map(np.concatenate, zip(*pairs, strict=True))
        positive = Edges.of(users, numbers_of(items, keys))
    return Pool(name, keys, sampling.plan.transform(table, labelled=False), counts, positive)


def _among(locate: Callable[[int], str], rows: np.ndarray) -> Callable[[int], str]:
    return lambda row: locate(int(rows[row]))
