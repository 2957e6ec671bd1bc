import csv
import json
import resource

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrec.errors import InputError, RetryableError
from shardrec.sources import open_writer

BATCH = pa.record_batch(
    {
        "id": ["007", 'a,"b"\n\té', None],
        "p": pa.array([0.1, 1.0, None], pa.float32()),
        "v": [[1, 2], [], [3]],
        "b": [b"\x00\xff", b"", None],
    }
)


def write(path, *batches, **options):
    with open_writer(path, **options) as writer:
        for batch in batches:
            writer.write(batch)
    return path


@pytest.mark.parametrize(("name", "given", "used"), [("a.csv", ";", ";"), ("a.tsv", ",", "\t")])
def test_csv_has_one_header_and_quotes_where_needed(tmp_path, name, given, used):
    path = write(tmp_path / "new" / name, BATCH[:1], BATCH[:0], BATCH[1:], separator=given)
    with path.open(newline="", encoding="utf-8") as text:
        assert list(csv.reader(text, delimiter=used)) == [
            ["id", "p", "v", "b"],
            ["007", "0.1", "1,2", "AP8="],
            ['a,"b"\n\té', "1", "", ""],
            ["", "", "3", ""],
        ]


def test_a_lone_empty_cell_is_still_a_row(tmp_path):
    assert write(tmp_path / "a.csv", pa.record_batch({"x": [""]})).read_text() == 'x\n""\n'


def test_json_lines_hold_the_values(tmp_path):
    lines = write(tmp_path / "a.jsonl", BATCH[:1], BATCH[1:]).read_bytes().splitlines()
    assert [json.loads(line) for line in lines] == [
        {"id": "007", "p": 0.1, "v": [1, 2], "b": "AP8="},
        {"id": 'a,"b"\n\té', "p": 1.0, "v": [], "b": ""},
        {"id": None, "p": None, "v": [3], "b": None},
    ]


def test_parquet_gathers_batches_into_a_row_group(tmp_path):
    file = pq.ParquetFile(write(tmp_path / "a.parquet", BATCH[:1], BATCH[1:]))
    assert (file.read().to_pydict(), file.num_row_groups) == (BATCH.to_pydict(), 1)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(RetryableError, match="cannot be written"):
            write(tmp_path / name, pa.record_batch({"n": range(100_000)}))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.tsv, \.parquet, \.jsonl"):
        write(tmp_path / "a.xlsx", BATCH)
