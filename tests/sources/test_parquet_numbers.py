import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrec.errors import DataError
from shardrec.sources import Field, Layout, open_source, windows
from shardrec.sources.formats import parquet_numbers
from shardrec.sources.formats.parquet_numbers import NumberReader, parse_footer
from shardrec.sources.vector_files import read_vectors


def drawn(random, columns=5):
    rows, fields, arrays = int(random.choice([1, 7, 64, 300])), [], []
    for index in range(columns):
        kind = random.choice(["int32", "int64", "float32", "float64"])
        values = random.integers(-1, random.choice([1, 3, 200, 2**31]), rows).astype(kind)
        share = random.choice([0, 0, 0.3])
        mask = (random.random(rows) < share) & (np.arange(rows) % 100 > 0)
        arrays.append(pa.array(np.sort(values) if index % 2 else values, mask=mask))
        fields.append(pa.field(f"c{index}", arrays[-1].type, bool(share or index % 2)))
    return pa.table(arrays, pa.schema(fields))


def written(table, random):
    pq.write_table(
        table,
        sink := io.BytesIO(),
        compression=str(random.choice(["snappy", "none"])),
        use_dictionary=bool(random.random() < 0.7),
        version=str(random.choice(["1.0", "2.6"])),
        data_page_version=str(random.choice(["1.0", "2.0"])),
        write_batch_size=100,
        data_page_size=int(random.choice([1, 1 << 20])),
        dictionary_pagesize_limit=int(random.choice([64, 1 << 20])),
    )
    return sink.getvalue()


def contents(table):
    return [(own.type, repr(own.to_pylist())) for own in table.columns]


@pytest.mark.parametrize("page", [0, 1])
def test_a_page_that_arrow_would_pass_over_is_an_error(tmp_path, page):
    path, table = tmp_path / "a.parquet", pa.table({"n": range(20)})
    pq.write_table(table, path, row_group_size=10, use_dictionary=False)
    data = bytearray(path.read_bytes())
    data[pq.read_metadata(path).row_group(page).column(0).data_page_offset + 1] = 0x20  # Its type.
    path.write_bytes(data)
    source = open_source(Layout({"n": Field("n", pa.int64(), 0)}), str(path), ["n"])
    with pytest.raises(DataError, match=r"a\.parquet: the file is damaged"):
        list(windows(source, batch_size=5))


def test_a_name_that_is_not_utf8_is_damage(tmp_path):
    pq.write_table(pa.table({"zzzz": [1]}), sink := io.BytesIO(), store_schema=False)
    (path := tmp_path / "a.parquet").write_bytes(sink.getvalue().replace(b"zzzz", b"\xffzzz"))
    with pytest.raises(DataError, match=r"a\.parquet: the file is damaged .*not UTF-8"):
        open_source(Layout({"n": Field("n", pa.int64(), 0)}), str(path), ["n"])
    with pytest.raises(DataError, match=r"a\.parquet: the file is damaged .*not UTF-8"):
        list(read_vectors(str(path), 1))


READ_UNDER_A_CAP = """
import resource, sys
import pyarrow as pa
from shardrec.errors import DataError
from shardrec.sources import Field, Layout, open_source, windows

resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
source = open_source(Layout({"n": Field("n", pa.int64(), 0)}), sys.argv[1], ["n"])
try:
    list(windows(source, batch_size=5))
except DataError as error:
    print(error, pa.default_memory_pool().max_memory())
"""


# The dictionary page's header begins with these fields: 1 type, 2 and 3 sizes, and 7.1 values.
@pytest.mark.parametrize(
    ("offset", "message"), [(5, "the file is damaged"), (8, "a page needs more memory")]
)
def test_a_small_file_that_claims_a_huge_page_takes_no_memory(tmp_path, offset, message):
    pq.write_table(pa.table({"n": [1, 2]}), sink := io.BytesIO(), compression="none")
    data, at = bytearray(sink.getvalue()), len("PAR1") + offset
    data[at : at + 1] = b"\xfe\xff\xff\xff\x0b"  # 1.6 billion.
    (path := tmp_path / "a.parquet").write_bytes(data)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, path]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"a.parquet: {message}" in said
    assert int(said.split()[-1]) < 1 << 20


def test_sound_files_are_read_and_damaged_ones_are_declined_or_read_as_arrow_does():
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(100):
        table = drawn(random)
        data, reader = written(table, random), NumberReader(table.schema, [0, 1, 2, 4])
        batch, nulls = reader.read(data)
        assert contents(batch) == contents(table.select([0, 1, 2, 4]))
        assert nulls == sum(own.null_count for own in batch.columns)
        for _ in range(30):
            damaged = bytearray(data)
            damaged[random.integers(4, len(data))] = random.integers(256)
            found = reader.read(bytes(damaged))
            outcomes.add(found is None)
            if not found or parse_footer(damaged, 5).form != parse_footer(data, 5).form:
                continue
            try:
                file = pq.ParquetFile(pa.BufferReader(damaged))
                expected = file.read(batch.schema.names, use_threads=False)
            except (OSError, pa.ArrowException):
                # Arrow also checks statistics and the like, on which no value depends.
                assert contents(found[0]) == contents(batch)
            else:
                assert contents(found[0]) == contents(expected)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "zstd"},
        {"write_page_checksum": True},
        {"row_group_size": 2},
        {"use_dictionary": False, "use_byte_stream_split": True},
    ],
)
def test_other_forms_are_declined(options):
    pq.write_table(table := pa.table({"a": [1.0, 2.0, 3.0]}), sink := io.BytesIO(), **options)
    assert NumberReader(table.schema, [0]).read(sink.getvalue()) is None


def test_a_source_gives_the_same_rows_and_errors_as_through_arrow(tmp_path, monkeypatch):
    random = np.random.default_rng(1)
    table = pa.table({f"c{i}": random.integers(9, size=60) for i in range(40)})
    table = table.set_column(3, "c3", pa.array([1] * 59 + [None]))
    for part in range(4):
        own = table.slice(15 * part, 15)
        own = own.select(own.column_names[::-1]) if part == 2 else own
        pq.write_table(own, tmp_path / f"{part}.parquet")
    fields = {name: Field(name, pa.int64(), 7) for name in table.column_names}

    def read():
        source = open_source(Layout(fields, "ParquetInputV3"), str(tmp_path), list(fields))
        found = windows(source, batch_size=8, shuffle=True)
        return [(w.table.take(w.order).to_pydict(), w.position(3), w.locate(20)) for w in found]

    fast = read()
    with monkeypatch.context() as patch:
        patch.setattr(parquet_numbers, "MIN_COLUMNS", 1000)
        assert read() == fast
    data = (tmp_path / "1.parquet").read_bytes()
    (tmp_path / "1.parquet").write_bytes(data[:4] + b"\xff" * 50 + data[54:])
    with pytest.raises(DataError, match=r"1\.parquet: the file is damaged"):
        read()
