"""Samplers, alone and composed, and the permutation under them."""

from collections import Counter

import numpy as np
import pytest
from records.reference import ids, make_rows, plain, write

from shardrec import records
from shardrec.errors import InputError
from shardrec.records import (
    PK,
    Pad,
    Permutation,
    ShardShuffle,
    Shuffle,
    Subset,
    SubsetRandom,
    TopN,
    TopPercent,
    WorkerShard,
)

PAD = make_rows(1, 5)[0] | {"id": -1}


@pytest.fixture(scope="module")
def ten(tmp_path_factory):
    return records.open(write(tmp_path_factory.mktemp("ten") / "x", make_rows(10)))


@pytest.fixture(scope="module")
def hundred(tmp_path_factory):
    return records.open(write(tmp_path_factory.mktemp("hundred") / "x", make_rows(100), shards=4))


@pytest.mark.parametrize(
    ("samplers", "expected"),
    [
        ([TopN(3)], [0, 1, 2]),
        ([TopN(4, start=3)], [3, 4, 5, 6]),
        ([TopN(5, start=8)], [8, 9]),
        ([TopPercent(39)], [0, 1, 2]),
        ([Subset([9, 2, 2])], [9, 2, 2]),
        ([Subset([])], []),
        ([Subset([9, 2, 5, 7]), TopPercent(75), WorkerShard(2, 1)], [2, 9]),
        ([TopN(0), Shuffle(), ShardShuffle(), PK("label", 2), WorkerShard(3, 1)], []),
    ],
    ids=str,
)
def test_samplers_choose_these_rows(ten, samplers, expected):
    assert ids(ten.sample(*samplers)) == expected


def test_a_percentage_is_not_rounded_by_floating_point(hundred):
    assert [len(hundred.sample(TopPercent(p))) for p in (29, 57.0, 100, 0.5)] == [29, 57, 100, 0]


@pytest.mark.parametrize(
    ("padding", "layout", "expected"),
    [
        ([], "strided", [[0, 4, 8], [1, 5, 9], [2, 6, 0], [3, 7, 1]]),
        ([Pad(PAD, 4)], "strided", [[0, 4, 8], [1, 5, 9], [2, 6, -1], [3, 7, -1]]),
        ([], "blocks", [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 0, 1]]),
        ([Pad(PAD, 4)], "blocks", [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, -1, -1]]),
    ],
)
def test_workers_get_mindspores_shares(ten, padding, layout, expected):
    assert [
        ids(ten.sample(*padding, WorkerShard(4, rank, layout))) for rank in range(4)
    ] == expected


def test_shuffled_padded_shares_hold_each_row_once_as_dicts_and_as_arrow(ten):
    found = []
    for rank in range(4):
        share = ten.sample(Shuffle(1), Pad(PAD, 8), Shuffle(2), WorkerShard(4, rank), epoch=3)
        found += plain(share)
        assert [row for b in share.batches(1) for row in plain(b.to_pylist())] == found[-4:]
    assert sorted(found, key=lambda row: row["id"]) == plain([PAD] * 6 + make_rows(10))


@pytest.mark.parametrize(
    "sampler",
    [Shuffle, ShardShuffle, lambda s: SubsetRandom(range(100), s), lambda s: PK("label", 9, s)],
)
def test_an_order_is_a_function_of_seed_and_epoch(hundred, sampler):
    keys = [(0, 0), (0, 1), (1, 0), (0, 0)]
    orders = [tuple(hundred.sample(sampler(s), epoch=epoch).positions()) for s, epoch in keys]
    assert (len(set(orders)), orders[0]) == (3, orders[3])
    assert all(len(set(order)) == len(order) for order in orders)


@pytest.mark.parametrize(("shards", "rows"), [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize("before", [[], [Subset(range(0, 100, 2))]], ids=["all", "subset"])
def test_a_shard_shuffle_keeps_each_shards_rows_together(hundred, shards, rows, before):
    order = hundred.sample(*before, ShardShuffle(5, shards, rows)).positions()
    assert sorted(order) == hundred.sample(*before).positions().tolist()
    runs = np.split(order, np.flatnonzero(np.diff(order // 25)) + 1)
    assert len(runs) == 4
    assert ([run[0] // 25 for run in runs] != [0, 1, 2, 3]) == shards
    assert all((sorted(run) != list(run)) == rows for run in runs)


def test_pk_repeats_rows_only_in_a_small_class_and_reaches_all_rows(ten, monkeypatch):
    monkeypatch.setattr("shardrec.records.dataset._BATCH_ROWS", 3)
    drawn = ids(ten.sample(PK("label", 4)))
    assert [set(drawn[at : at + 4]) for at in (0, 4, 8)] == [{0, 3, 6, 9}, {1, 4, 7}, {2, 5, 8}]
    assert len({id_ for e in range(30) for id_ in ids(ten.sample(PK("label", 1), epoch=e))}) == 10


@pytest.mark.parametrize(
    "sampler",
    [
        TopN(-1),
        TopN(1.5),
        TopPercent(0),
        TopPercent(101),
        PK("label", 0),
        PK("vector", 1),
        Pad({"id": 1}, 4),
        WorkerShard(2, 2),
        WorkerShard(2, 0, "rows"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(ten, sampler):
    with pytest.raises(InputError):
        ten.sample(sampler)


@pytest.mark.parametrize("size", [0, 1, 2, 3, 255, 256, 257, 1000, 65_537])
def test_a_permutation_has_each_number_once_and_its_slices_agree(size):
    order = Permutation(size, seed=size)
    whole = order[:]
    np.testing.assert_array_equal(np.sort(whole), np.arange(size))
    np.testing.assert_array_equal(order[size // 3 : size + 5], whole[size // 3 :])
    np.testing.assert_array_equal(order[whole], whole[whole])


def test_a_permutation_is_the_feistel_network_in_plain_integers():
    def reference(value, size, side, keys):
        left, right = divmod(value, side)
        for key in keys:
            mixed = (right ^ key) * 0x7FEB352D % 2**32
            mixed = (mixed ^ mixed >> 15) * 0x46CA68B5 % 2**32
            left, right = right, (left + (mixed * side >> 32)) % side
        value = left * side + right
        return value if value < size else reference(value, size, side, keys)

    for size in (50, 10**18):
        order = Permutation(size, 7, 2)
        expected = [
            reference(size - 1 - i, size, order._side, order._keys.tolist()) for i in range(9)
        ]
        assert order[:-10:-1].tolist() == expected
    assert Permutation(10, 7, 2)[:].tolist() == [
        3,
        6,
        8,
        1,
        4,
        2,
        7,
        5,
        9,
        0,
    ]  # Stored runs resume by this order.


def test_permutations_look_uniform():
    orders = Counter(tuple(Permutation(4, seed)[:]) for seed in range(4800))
    assert len(orders) == 24
    assert sum((count - 200) ** 2 / 200 for count in orders.values()) < 50  # Chi-squared, p=0.001.
    order = Permutation(10**6)[:]
    pairs = np.bincount(order[:-1] // 10**5 * 10 + order[1:] // 10**5)
    places = np.bincount(np.arange(10**6) // 10**5 * 10 + order // 10**5)
    assert all(((table - 10**4) ** 2 / 10**4).sum() < 127 for table in (pairs, places))
