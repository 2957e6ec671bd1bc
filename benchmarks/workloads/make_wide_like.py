"""Write a synthetic log of 500 features and two labels, as many small Parquet files.

    python make_wide_like.py OUT_DIR [--files N] [--seed S]

A row has `click`, `buy`, the numbers N1 to N100 and the ids C1 to C400. The ids follow power laws,
over 2 to 100,000 values. One feature in five bears on the labels, partly on both alike. The folders
train/ and test/ get the Parquet files, and train.csv and test.csv the same rows for EasyRec.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from make_criteo_like import auc, sigmoid, weight, zipf_ranks

NUMBERS, CATEGORIES, FILE_ROWS, FILES_AT_ONCE = 100, 400, 256, 100
BIASES = {"click": -1.0, "buy": -2.5}
SCALE = 0.13


def draw(random: np.random.Generator, rows: int, seed: int) -> tuple[pa.Table, list[float | None]]:
    """Some rows, and the planted model's AUC on them for each label."""
    columns, terms = {}, np.zeros((1 + len(BIASES), rows))  # What is shared, then each task's own.
    for index in range(NUMBERS):
        values = columns[f"N{index + 1}"] = (random.random(rows) ** 3).round(2).astype(np.float32)
        if index % 5 == 0:
            slopes = weight(np.arange(len(terms)), seed, 10_000 + index)
            terms += slopes[:, None] * (values - 0.25) / values.std()
    sizes = np.random.default_rng(seed).permutation(
        np.geomspace(2, 100_000, CATEGORIES).astype(int)
    )
    for index, size in enumerate(sizes):
        ranks = columns[f"C{index + 1}"] = zipf_ranks(random, rows, size)
        if index % 5 == 0:
            own = np.array([weight(ranks, seed, 10 * index + term) for term in range(len(terms))])
            terms += own - own.mean(1, keepdims=True)
    logits = {n: SCALE * (terms[0] + terms[1 + i]) + b for i, (n, b) in enumerate(BIASES.items())}
    labels = {name: random.random(rows) < sigmoid(own) for name, own in logits.items()}
    table = pa.table({name: own.astype(np.int32) for name, own in labels.items()} | columns)
    return table, [auc(labels[name], logits[name]) for name in BIASES]


def make(folder: Path, files: int, seed: int) -> None:
    random = np.random.default_rng([seed, 1])
    no_header = pyarrow.csv.WriteOptions(include_header=False)
    for part, count in ("train", files), ("test", max(files // 10, 1)):
        (folder / part).mkdir(parents=True, exist_ok=True)
        with (folder / f"{part}.csv").open("wb") as text:
            for first in range(0, count, FILES_AT_ONCE):
                table, aucs = draw(random, min(FILES_AT_ONCE, count - first) * FILE_ROWS, seed)
                pyarrow.csv.write_csv(table, text, no_header)
                for number, start in enumerate(range(0, len(table), FILE_ROWS), first):
                    path = folder / part / f"part-{number:05}.parquet"
                    pyarrow.parquet.write_table(table.slice(start, FILE_ROWS), path)
    meta = {"seed": seed, "train_rows": files * FILE_ROWS, "test_planted_aucs": aucs}
    (folder / "meta.json").write_text(json.dumps(meta) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--files", type=int, default=1000, help="to train on")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    make(arguments.out_dir, arguments.files, arguments.seed)
