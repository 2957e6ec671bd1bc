"""Parquet files of numbers: our own decoder against Arrow's, and then the whole reader."""

import random
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
from fuzz.fences import fence_arguments
from fuzz.mutations import mutated_bytes
from fuzz.rows import layout_of, read_rows

from shardrec.kernels import parquet as kernels
from shardrec.sources.formats import parquet_numbers

LAYOUT = layout_of("a:INT32 b:INT64 c:FLOAT d:DOUBLE")


class Target:
    def __init__(self, folder, patch):
        self.folder, self.seeds, rng = folder, [], random.Random(0)
        patch.setattr(parquet_numbers, "MIN_COLUMNS", 1)
        # One kernel calls the other, and must still find it unwrapped.
        patch.setattr(parquet_numbers, "parquet", called := SimpleNamespace(**vars(kernels)))
        fence_arguments(patch, called, "walk", "decode")
        for _ in range(64):
            rows, spread = rng.choice([1, 8, 64, 100]), rng.choice([1, 5, 10**6])
            nulls = rng.choice([None, 0, 0.2, 1])
            schema = pa.schema(
                pa.field(n, f.type, nulls is not None) for n, f in LAYOUT.fields.items()
            )
            columns = [
                [
                    None if rng.random() < (nulls or 0) else rng.randrange(spread)
                    for _ in range(rows)
                ]
                for _ in schema
            ]
            pq.write_table(
                pa.table(columns, schema=schema),
                sink := pa.BufferOutputStream(),
                compression=rng.choice(["none", "snappy"]),
                use_dictionary=rng.random() < 0.6,
                data_page_version=rng.choice(["1.0", "2.0"]),
                max_rows_per_page=rng.choice([30, 1000]),
                write_statistics=rng.random() < 0.3,
                store_schema=False,
            )
            self.seeds.append(
                (sink.getvalue().to_pybytes(), parquet_numbers.NumberReader(schema, [0, 1, 2, 3]))
            )
        assert sum(reader.read(data) is not None for data, reader in self.seeds) > 48

    def draw(self, rng):
        data, _ = self.seeds[which := rng.randrange(len(self.seeds))]
        footer = len(data) - parquet_numbers.footer_size(data)
        pages, rest, roll = data[:footer], data[footer:-8], rng.random()
        if roll < 0.6:
            pages = mutated_bytes(rng, pages, resize=False)
        elif roll < 0.97:
            rest = mutated_bytes(rng, rest, resize=rng.random() < 0.3)
        return which, pages + rest + len(rest).to_bytes(4, "little") + b"PAR1"

    def check(self, case):
        (sound, reader), data = self.seeds[case[0]], case[1]
        if read := reader.read(data):
            read[0].validate(full=True)
            forms = (parquet_numbers.parse_footer(it, 4).form for it in (data, sound))
            if len(set(forms)) == 1 and (table := _by_arrow(data)):
                assert repr(read[0].to_pydict()) == repr(table.to_pydict())
        for name, content in (("a", sound), ("b", data)):  # Only a series takes the short way.
            (self.folder / f"{name}.parquet").write_bytes(content)
        read_rows(LAYOUT, self.folder)


def _by_arrow(data):
    """It also refuses damage to what our decoder has no use for, such as statistics."""
    try:
        return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    except (OSError, ValueError, pa.ArrowException):
        return None
