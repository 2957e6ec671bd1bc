import numpy as np
import pyarrow as pa
import pytest

from shardrec import records
from shardrec.errors import DataError
from shardrec.sources import blocks, open_source, windows

TYPE = "input_type: MindRecordInput"
COUNT = 40_000


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    path = tmp_path_factory.mktemp("set") / "n.mindrecord"
    with records.Writer(path, shards=3) as writer:
        writer.write(pa.table({"n": range(COUNT)}))
    return path


@pytest.mark.parametrize("ending", ["", "*", "1"])
def test_a_set_is_read_whole_and_once_by_any_of_its_names(numbers, layout, read, ending):
    rows = read(layout("n:INT32", TYPE), f"{numbers}{ending}")
    assert rows == [(n,) for n in range(COUNT)]


def test_the_shuffle_is_global_and_resumes_exactly(numbers, layout, monkeypatch):
    monkeypatch.setattr(blocks, "SHUFFLED_ROWS", 8000)
    source = open_source(layout("n:INT64", TYPE), str(numbers), ["n"])
    options = {"batch_size": 100, "epochs": 2, "shuffle": True}

    def used(stream):
        return np.concatenate([window.table["n"].to_numpy()[window.order] for window in stream])

    first, second, *_ = stream = list(windows(source, **options))
    assert np.histogram(used([first]), 10, (0, COUNT))[0].min() > len(first.order) / 12
    assert (np.sort(used(stream).reshape(2, COUNT)) == np.arange(COUNT)).all()
    resumed = windows(source, start=second.position(300), threads=2, **options)
    assert (used(resumed) == used(stream)[len(first.order) + 300 :]).all()
    assert second.locate(500) == f"{numbers}0, row {second.table['n'][500]}"


def test_shaped_arrays_are_flat_lists(tmp_path, layout, read):
    with records.Writer(tmp_path / "a", {"x": {"type": "int32", "shape": [-1, 2]}}) as writer:
        writer.write([{"x": np.arange(4).reshape(2, 2)}, {"x": np.array([[7, 8]])}])
    assert read(layout("x:FLOAT", TYPE), tmp_path / "a") == [([0, 1, 2, 3],), ([7, 8],)]


@pytest.mark.parametrize("ending", ["", "*"])
def test_the_ending_of_a_sharded_sets_name_overrules_the_input_type(numbers, layout, read, ending):
    assert len(read(layout("n:INT32"), f"{numbers}{ending}")) == COUNT


def test_a_shard_under_a_csv_input_type_names_the_setting(numbers, layout, read):
    with pytest.raises(DataError, match="input_type: MindRecordInput"):
        read(layout("n"), f"{numbers}0")
