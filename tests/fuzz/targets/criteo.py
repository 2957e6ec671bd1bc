"""Criteo's three binary files, against NumPy."""

import numpy as np
from fuzz.mutations import mutated_bytes
from fuzz.rows import layout_of, read_rows

from shardrec.sources.formats import criteo_binary

WIDTHS = {"label": 1, "dense": 13, "category": 26}


class Target:
    def __init__(self, folder, patch):
        self.folder = folder
        patch.setattr(criteo_binary, "SPLIT_ROWS", 3)

    def draw(self, rng):
        rows = rng.choice([0, 1, 3, 10])
        files = {kind: rng.randbytes(4 * width * rows) for kind, width in WIDTHS.items()}
        kind = rng.choice(list(files))
        files[kind] = mutated_bytes(rng, files[kind])
        return files, rng.choice(["FLOAT", "FLOAT", "INT32", "STRING", "BOOL"]), rng.random() < 0.3

    def check(self, case):
        files, declared, is_lenient = case
        for kind, data in files.items():
            (self.folder / f"{kind}.bin").write_bytes(data)
        fields = f"label:INT32 f13:{declared} c26:INT64"
        rows = read_rows(
            layout_of(fields, input_type="CriteoInput", ignore_error=is_lenient), self.folder
        )
        if not is_lenient:
            assert [row["label"] for row in rows] == np.frombuffer(files["label"], "<i4").tolist()
            assert [row["c26"] for row in rows] == np.frombuffer(files["category"], "<i4")[
                25::26
            ].tolist()
            if declared == "FLOAT":
                np.testing.assert_array_equal(
                    [row["f13"] for row in rows], np.frombuffer(files["dense"], "<f4")[12::13]
                )
