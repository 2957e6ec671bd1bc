import gzip
import json
import weakref
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrec.errors import DataError, InputError
from shardrec.sources import open_source, windows

COUNT = 701
ORDERS = [{}, {"shuffle": True, "seed": 3}, {"shuffle": True, "shuffle_rows": 10}]


def write(folder, kind):
    for part, numbers in enumerate([range(400), range(400, COUNT)]):
        path, text = folder / f"{part}.{kind}", "".join(f"{n},r{n}\n" for n in numbers).encode()
        if kind == "parquet":
            table = pa.table({"n": numbers, "name": [f"r{n}" for n in numbers]})
            pq.write_table(table, path, row_group_size=[150, 5][part])
        else:
            path.write_bytes(gzip.compress(text) if kind == "gz" else text)
    return f"{folder}/*.{kind}"


@pytest.fixture(params=["csv", "gz", "parquet"])
def source(request, tmp_path, layout, small_pieces):
    return open_source(layout("n:INT64 name"), write(tmp_path, request.param), ["n"], ["name"])


def steps(source, batch_size, **options):
    """Each batch, with the position after it."""
    for window in windows(source, batch_size=batch_size, **options):
        numbers = window.table["n"].to_numpy()
        assert window.kept["name"].to_pylist() == [f"r{n}" for n in numbers]
        for start in range(0, len(window.order), batch_size):
            rows = window.order[start : start + batch_size]
            yield numbers[rows].tolist(), window.position(start + len(rows))


def flat(source, batch_size=16, **options):
    return [n for batch, _ in steps(source, batch_size, **options) for n in batch]


@pytest.mark.parametrize("order", ORDERS, ids=str)
@pytest.mark.parametrize("batch_size", [16, 1000])
def test_batches_span_epochs_and_each_epoch_has_every_row(source, order, batch_size):
    batches = [batch for batch, _ in steps(source, batch_size, epochs=3, **order)]
    assert {len(batch) for batch in batches[:-1]} == {batch_size}
    epochs = np.concatenate(batches).reshape(3, COUNT)
    assert (np.sort(epochs) == np.arange(COUNT)).all()
    assert (epochs[0] == epochs[1]).all() == (not order)


@pytest.mark.parametrize("order", ORDERS, ids=str)
@pytest.mark.parametrize("batch_size", [37, 300])
def test_resuming_gives_the_batches_of_an_unbroken_run(source, order, batch_size):
    whole = list(steps(source, batch_size, epochs=2, **order))
    for done in {*range(0, len(whole), 1 + len(whole) // 8), len(whole) - 1}:
        start = json.loads(json.dumps(whole[done][1]))
        resumed = steps(source, batch_size, epochs=2, start=start, threads=3, **order)
        assert list(resumed) == whole[done + 1 :]


@pytest.mark.parametrize("order", ORDERS, ids=str)
def test_raising_epochs_carries_on(source, order):
    *_, (_, end) = steps(source, 16, **order)
    assert flat(source, epochs=2, start=end, **order) == flat(source, epochs=2, **order)[COUNT:]


def test_zero_epochs_go_on_without_end(source):
    batches = [batch for batch, _ in islice(steps(source, COUNT, epochs=0), 4)]
    assert batches == [list(range(COUNT))] * 4


def test_an_unshuffled_table_is_exactly_the_rows_to_use(source):
    [(_, start)] = islice(steps(source, 5), 1)
    seen = []
    for window in windows(source, batch_size=5, start=start):
        assert window.order.tolist() == list(range(len(window.table)))
        for row, n in list(enumerate(window.table["n"].to_pylist()))[::9]:
            assert window.locate(row).endswith(f" {n % 400 + 1}")
        seen += window.table["n"].to_pylist()
    assert seen == list(range(5, COUNT))


def test_shuffle_rows_keeps_rows_near_their_place(source):
    moves = np.abs(np.array(flat(source, shuffle=True, shuffle_rows=10)) - np.arange(COUNT))
    assert 5 < moves.max() < 10


def test_a_sorted_file_is_mixed_and_the_seed_decides_how(tmp_path, layout, small_pieces):
    source = open_source(layout("n:INT64 name"), write(tmp_path, "csv"), ["n"], ["name"])
    batches = [np.array(batch) for batch, _ in steps(source, 32, shuffle=True)]
    assert np.mean([batch.min() < COUNT / 2 < batch.max() for batch in batches]) > 0.9
    assert flat(source, shuffle=True, seed=1) != flat(source, shuffle=True, seed=2)


def test_small_data_is_shuffled_alike_in_every_format(tmp_path, layout, read):
    first, *others = (
        read(layout("n:INT64 name"), write(tmp_path, kind), shuffle=True, epochs=2)
        for kind in ("csv", "gz", "parquet")
    )
    assert others == [first, first]


def test_the_stream_does_not_hold_a_window(source):
    stream = windows(source, batch_size=16, shuffle=True)
    table = weakref.ref(next(stream).table)
    assert table() is None


def test_a_position_applies_to_the_same_files_and_order_only(tmp_path, layout):
    def opened(name, text):
        (tmp_path / name).write_text(text)
        return open_source(layout("n:INT64"), str(tmp_path / name), ["n"])

    source = opened("a.csv", "1\n2\n")
    start = next(windows(source, batch_size=1)).position(1)
    assert opened("moved.csv", "1\n2\n").can_resume(start)
    with pytest.raises(DataError, match="other files"):
        next(windows(opened("b.csv", "1\n3\n"), batch_size=1, start=start))
    with pytest.raises(InputError, match="another order"):
        next(windows(source, batch_size=1, start=start, shuffle=True))
