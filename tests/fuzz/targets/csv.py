"""CSV text: the plain kernels against Arrow's parser, and whole files against Python's."""

import csv
import gzip
import io

import pyarrow as pa
import pyarrow.csv
from fuzz.fences import fence_arguments
from fuzz.mutations import ODD_NUMBERS, mutated_bytes, mutated_text
from fuzz.rows import layout_of, read_rows

from shardrec.kernels import plain_csv as kernels
from shardrec.sources.cells import TYPES
from shardrec.sources.formats import csv_text, plain_csv

WORDS = ["\r\n", '""', '"\n"', "\n\n", ",,", "\\N", "NA"]


class Target:
    def __init__(self, folder, patch):
        self.patch = patch
        self.path = folder / "rows.csv"
        patch.setattr(plain_csv, "MIN_COLUMN_BYTES", 0)
        fence_arguments(patch, kernels, "find_ends", "read_columns")

    def draw(self, rng):
        kinds = rng.choices(
            ["STRING", "STRING", "INT32", "INT64", "FLOAT", "DOUBLE"], k=rng.randint(1, 5)
        )
        separator, odd = rng.choice(",,\t;\1"), rng.choice([0, 0, 0.05])

        def cell(kind):
            if kind == "STRING":
                return rng.choice(
                    ['a"b', "a,b", "a\nb", "é"]
                    if rng.random() < odd * 4
                    else ["x", "word" * 4, "y" * 70]
                )
            if rng.random() < odd:
                return rng.choice(["", *ODD_NUMBERS[:-1]])
            digits = str(rng.randrange(10 ** rng.randint(1, 9 if kind == "INT32" else 18)))
            point = rng.randint(0, len(digits))
            return rng.choice(["", "-"]) + (
                digits if "INT" in kind else f"{digits[:point]}.{digits[point:]}"
            )

        rows = [[cell(kind) for kind in kinds] for _ in range(rng.choice([1, 3, 20]))]
        csv.writer(
            out := io.StringIO(), delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"])
        ).writerows(rows)
        text = out.getvalue()[: rng.choice([None, -1])]
        data = rng.choice(
            [text, mutated_text(rng, text, WORDS), mutated_text(rng, text, WORDS)]
        ).encode()
        if rng.random() < 0.1:
            data = mutated_bytes(rng, data)
        return (
            kinds,
            separator,
            data,
            rng.random() < 0.5,
            rng.choice([32, 1 << 20]),
            rng.random() < 0.1,
        )

    def check(self, case):
        kinds, separator, data, is_lenient, piece_bytes, is_packed = case
        self.patch.setattr(csv_text, "PIECE_BYTES", piece_bytes)
        _compare_with_arrow(data, separator, {at: TYPES[kind] for at, kind in enumerate(kinds)})
        self.path.write_bytes(gzip.compress(data) if is_packed else data)
        fields = " ".join(f"c{at}:{kind}" for at, kind in enumerate(kinds))
        rows = read_rows(layout_of(fields, separator=separator, ignore_error=is_lenient), self.path)
        if not is_lenient and len(kinds) > 1 and "\ufeff".encode() not in data:
            lines = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=separator)
            expected = [line for line in lines if len(line) == len(kinds)]
            for at in (at for at, kind in enumerate(kinds) if kind == "STRING"):
                assert [row[f"c{at}"] for row in rows] == [line[at] for line in expected]


def _compare_with_arrow(data, separator, types):
    if b'"' in data or not (
        columns := plain_csv.read_plain(data, ord(separator), len(types), types)
    ):
        return
    names = list(map(str, types))
    table = pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(column_names=names, use_threads=False),
        pa.csv.ParseOptions(delimiter=separator),
        pa.csv.ConvertOptions(column_types=dict(zip(names, types.values(), strict=True))),
    )
    assert repr([it.to_pylist() for it in columns]) == repr(
        [it.to_pylist() for it in table.columns]
    )
