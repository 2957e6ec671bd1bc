"""Rows by number, by value and in batches, from threads and from worker processes."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from records.reference import FIXTURES, edit_header, ids, make_rows, plain, write

from shardrec import records
from shardrec.errors import DataError, InputError

ROWS = make_rows(1000)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return records.open(write(tmp_path_factory.mktemp("reading") / "x", ROWS, shards=3))


def test_rows_are_found_by_number_as_in_a_list(data):
    assert plain([data[0], data[np.int32(500)], data[-1]]) == plain([ROWS[0], ROWS[500], ROWS[-1]])
    assert data[7]["vector"].dtype == np.float32
    for position in (1000, -1001):
        with pytest.raises(IndexError, match=f"no row {position}"):
            data[position]


@pytest.mark.parametrize(
    "positions", [[], [999, 0, 0, 334, 333], np.arange(9, dtype=np.uint8)[::2]]
)
def test_take_gives_the_rows_asked_for(data, positions):
    batch = data.take(positions)
    assert batch.schema == data.arrow_schema
    assert plain(batch.to_pylist()) == plain(ROWS[i] for i in positions)


@pytest.mark.parametrize("positions", [[1000], [-1], [1.0], [[1]], [True]], ids=str)
def test_take_refuses_what_is_not_a_row_number(data, positions):
    with pytest.raises(InputError, match=r"[Rr]ow"):
        data.take(positions)


def test_columns_come_in_the_order_asked_for(data):
    chosen = records.open(data.paths[1], ["vector", "id"])
    assert chosen.arrow_schema == pa.schema({"vector": pa.list_(pa.float32(), 2), "id": pa.int64()})
    assert list(chosen[3]) == ["vector", "id"]
    with pytest.raises(InputError, match=r"x0: There is no field 'Label'\. Did you mean label"):
        data.select(["Label"])


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_cover_the_rows_from_any_start(data, threads, monkeypatch):
    monkeypatch.setattr("shardrec.records.dataset._BATCH_ROWS", 150)
    batches = list(data.batches(64, start=10, threads=threads))
    assert [len(batch) for batch in batches] == [64] * 15 + [30]
    assert plain(pa.Table.from_batches(batches).to_pylist()) == plain(ROWS[10:])


def test_threads_share_a_set_whose_offsets_are_still_unknown(tmp_path):
    path = write(tmp_path / "x", ROWS)
    edit_header(path)
    data, draws = records.open(path), np.random.default_rng(0).integers(0, 1000, (32, 200))
    with ThreadPoolExecutor(8) as pool:
        for positions, batch in zip(draws, pool.map(data.take, draws), strict=True):
            assert plain(batch.to_pylist()) == plain(ROWS[i] for i in positions)


def test_where_and_counts_compose(data):
    assert ids(data.where("label", "2")) == ids(data.where("label", 2)) == list(range(2, 1000, 3))
    assert ids(data.select(["id"]).where("name", "").where("label", 1)) == list(range(4, 1000, 12))
    assert ids(data.where("score", "2.25")) == [9]
    assert data.counts("label") == {0: 334, 1: 333, 2: 333}
    assert data.where("name", "").counts("label") == {0: 84, 1: 83, 2: 83}


def test_a_query_is_only_ever_a_value(tmp_path):
    texts = ["' OR '1'='1", "x'; DROP TABLE INDEXES; --", "%", "a\0b", "a"]
    path = write(tmp_path / "x", [{"s": text} for text in texts], None, index=["s"])
    for number, text in enumerate(texts):
        assert records.open(path).where("s", text).positions().tolist() == [number]
    assert records.verify(path)["ok"]


def test_a_float32_is_found_by_the_number_that_was_written():
    data = records.open(FIXTURES / "all_types" / "data.mindrecord")
    assert ids(data.where("single", "0.1")) == [2, 12]


@pytest.mark.parametrize(
    ("field", "value"), [("id", "seven"), ("id", 1.5), ("id", None), ("name", 3), ("picture", "x")]
)
def test_where_refuses_a_value_of_another_type(data, field, value):
    with pytest.raises(InputError, match=f"Field {field} is"):
        data.where(field, value)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_data_loader_reads_with_worker_processes(data, start_method):
    from torch.utils.data import DataLoader

    rows = data.select(["id", "vector"]).sample(records.Shuffle(3), records.TopN(200))
    workers = 2 if start_method == "fork" else 1
    batches = list(DataLoader(rows, 50, num_workers=workers, multiprocessing_context=start_method))
    assert [id_ for batch in batches for id_ in batch["id"].tolist()] == ids(rows)
    assert batches[0]["vector"][:, 0].tolist() == ids(rows)[:50]


def test_a_worker_refuses_a_set_that_was_replaced(tmp_path):
    sent = pickle.dumps(records.open(write(tmp_path / "x", [{"a": 1}], None)))
    write(tmp_path / "x", [{"a": 2}], None, overwrite=True)
    with pytest.raises(DataError, match="has changed since it was opened"):
        pickle.loads(sent)


def test_opening_loads_no_compiler_and_reading_no_torch(data):
    script = (
        "import sys; from shardrec import records; data = records.open(sys.argv[1]);"
        "print('numba' in sys.modules, data[5]['id'], 'torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, data.paths[0]]) == b"False 5 False\n"
    )


def test_many_shards_need_few_descriptors(tmp_path):
    script = (
        "import resource, sys; from shardrec import records;"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32));"
        "writer = records.Writer(sys.argv[1], shards=50);"
        "writer.write([{'a': a} for a in range(150)]); writer.commit();"
        "print(sum(row['a'] for row in records.open(sys.argv[1] + '49')))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "x"])) == 11_175
