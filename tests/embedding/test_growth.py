"""A growing table, against a reference made of dicts."""

import numpy as np
import pytest
import torch

from shardrec.artifacts.table_files import read_tables, write_tables
from shardrec.embedding import growth, state
from shardrec.embedding.optimizers import Momentum
from shardrec.embedding.row_map import RowMap
from shardrec.embedding.spec import Growth, Initializer, Table
from shardrec.embedding.store import Store
from shardrec.kernels.threads import Sharding

PLAIN_DESCENT = Momentum(lambda steps: np.ones(len(steps)), inertia=0.0)
ALL_IDS = np.arange(6000) * 2**50


def new_store(settings, folder=""):
    first = Initializer("constant", constants=(0.5,))
    table = Table("t", 2**63 - 1, 2, first, settings, folder)
    return Store([table], PLAIN_DESCENT, 0, Sharding())


def batch(step):
    """The ids in use drift, so that old ones fall idle."""
    drawn = np.random.default_rng(step).integers(3000, size=1500) + 40 * step
    return np.unique(ALL_IDS[drawn], return_counts=True)


def train(store, steps, owns=lambda ids: ids >= 0):
    for step in steps:
        ids, counts = batch(step)
        ids, counts = ids[owns(ids)], counts[owns(ids)]
        tables = np.zeros(len(ids), np.int32)
        slots, rows = store.read(tables, ids, step)
        store.update(tables, ids, slots, rows, torch.ones_like(rows), step, counts)


def values(store, step):
    with torch.no_grad():
        return store.read(np.zeros(len(ALL_IDS), np.int32), ALL_IDS, step)[1].numpy()[:, 0]


def reference(settings, steps):
    rows, counted, used = {}, {}, {}
    for step in range(1, steps + 1):
        for key, count in zip(*(array.tolist() for array in batch(step - 1)), strict=True):
            used[key], counted[key] = step, counted.get(key, 0) + count
            if counted[key] >= settings.filter_freq:
                rows[key] = rows.get(key, 0.5) - 1
        if (life := settings.steps_to_live) and step % max(life // 8, 1) == 0:
            for key in [key for key in used if step - used[key] >= life]:
                rows.pop(key, None)
                del used[key], counted[key]
    return np.array([rows.get(key, 0) for key in ALL_IDS.tolist()])


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(state, "_CHUNK_ROWS", 700)


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize("settings", [Growth(), Growth(3), Growth(0, 2), Growth(4, 16)], ids=str)
def test_ids_are_admitted_and_evicted_as_in_the_reference(settings, in_file, tmp_path):
    train(store := new_store(settings, str(tmp_path) * in_file), range(41))
    expected = reference(settings, 41)
    np.testing.assert_array_equal(values(store, 41), expected)
    assert store.size == np.count_nonzero(expected) > 1000  # So no slot is left idle.


def test_a_training_step_alone_sees_the_first_value_of_an_unknown_id():
    store, row = new_store(Growth()), (np.zeros(1, np.int32), np.array([7]), 0)
    assert store.read(*row)[1].tolist() == [[0.5, 0.5]]
    with torch.no_grad():
        assert store.read(*row)[1].tolist() == [[0, 0]]


def test_two_writers_load_into_three_readers_with_ages_and_counts(tmp_path):
    def owner(rank, ranks):
        return lambda ids: (ids >> 50) % ranks == rank

    settings, files, total = Growth(4, 16), [], 0
    for rank in range(2):
        train(store := new_store(settings), range(21), owner(rank, 2))
        files += write_tables(tmp_path, store.chunks(21), rank)
    assert len(files) > 4
    for rank in range(3):
        store, owns = new_store(settings), owner(rank, 3)
        shapes = {table.name: (table.buckets, table.width) for table in store.tables}
        for _, part in (it for name in files for it in read_tables(tmp_path / name, shapes)):
            store.load(0, part.only(owns), 21)
        train(store, range(21, 41), owns)
        total += values(store, 41)
    np.testing.assert_array_equal(total, reference(settings, 41))


def test_the_counters_are_bounded_and_keep_the_ids_seen_last(monkeypatch):
    monkeypatch.setattr(growth, "MAX_WAITING", 100)
    admission, tables, admitted = growth.Admission(30, ""), np.zeros(11, np.int32), []
    for step in range(1, 41):
        ids = np.append(0, 10 * step + np.arange(10))
        admitted += [step] * admission.admit(tables, ids, np.ones(11), step).sum()
        assert admission.waiting.size <= 100
    assert admitted == [30]


def test_a_map_finds_every_row_after_any_removals():
    rows, random, held = RowMap(), np.random.default_rng(0), set()
    keys, tables = np.arange(3000), np.arange(3000, dtype=np.int32) % 3
    for _ in range(30):
        new = np.array(sorted(set(random.choice(keys, 900).tolist()) - held))
        rows.add(tables[new], new)
        gone = random.permutation(rows.size)[: random.integers(rows.size)]
        held = (held | set(new.tolist())) - set(rows["id"][gone].tolist())
        rows.remove(gone)
        slots = rows.find(tables, keys)
        assert set(keys[slots >= 0].tolist()) == held and rows.size == len(held)
        np.testing.assert_array_equal(rows["id"][slots[slots >= 0]], keys[slots >= 0])
