"""The Criteo-shaped DeepFM as one would write it in plain PyTorch, trained from ids in memory.

It is the peer of `train_speed.py`, and prints one JSON object. Only the steps are timed. It has
no penalties, and its tables use `SparseAdam`, both of which spare it work that shardrec does.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

NUMBERS, CATEGORIES, BUCKETS, WIDTH, BATCH = 13, 26, 1_000_000, 16, 4096
MAXIMA = (600, 130000, 3000, 500, 340000000, 120000, 7000, 1400, 48000, 20, 200, 110, 800)
WARM_UP_STEPS = 3


def mlp(width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for units in (256, 128, 64):
        layers += [nn.Linear(width, units), nn.BatchNorm1d(units, 1e-3, 0.01), nn.ReLU()]
        width = units
    return nn.Sequential(*layers)


class DeepFM(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.deep_tables, self.wide_tables = (
            nn.ModuleList(nn.Embedding(BUCKETS, width, sparse=True) for _ in range(CATEGORIES))
            for width in (WIDTH, 1)
        )
        for table in (*self.deep_tables, *self.wide_tables):
            nn.init.normal_(table.weight, std=0.01 / table.embedding_dim**0.5)
        self.number_vectors = nn.Parameter(torch.randn(NUMBERS, WIDTH) * 0.01 / WIDTH**0.5)
        self.number_weights = nn.Parameter(torch.randn(NUMBERS, 1) * 0.01)
        self.deep = mlp((NUMBERS + CATEGORIES) * WIDTH)
        self.final = nn.Sequential(mlp(1 + WIDTH + 64), nn.Linear(64, 1))

    def forward(self, numbers: Tensor, ids: Tensor) -> Tensor:
        looked_up = [table(own)[:, None] for table, own in zip(self.deep_tables, ids, strict=True)]
        fields = torch.cat([numbers[:, :, None] * self.number_vectors, *looked_up], dim=1)
        wide = torch.cat([table(own) for table, own in zip(self.wide_tables, ids, strict=True)], 1)
        wide = wide.sum(1, keepdim=True) + numbers @ self.number_weights
        pairs = 0.5 * (fields.sum(1).square() - fields.square().sum(1))
        return self.final(torch.cat([wide, pairs, self.deep(fields.flatten(1))], 1)).squeeze(1)


def read(*paths: Path) -> tuple[Tensor, Tensor, Tensor, int]:
    """The files' labels, numbers and ids, one after another, and the rows of the first."""
    types = [pa.float32()] * (1 + NUMBERS) + [pa.string()] * CATEGORIES
    schema = pa.schema((str(index), kind) for index, kind in enumerate(types))
    options = (
        pyarrow.csv.ReadOptions(column_names=schema.names),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(column_types=schema),
    )
    tables = [pyarrow.csv.read_csv(path, *options) for path in paths]
    columns = [column.combine_chunks() for column in pa.concat_tables(tables).columns]
    labels, *numbers = (column.fill_null(0).to_numpy() for column in columns[: 1 + NUMBERS])
    ranks = np.array([c.dictionary_encode().indices for c in columns[1 + NUMBERS :]], np.int64)
    scaled = np.stack(numbers, axis=1) / np.array(MAXIMA, np.float32)
    ids = ranks * 2654435761 % BUCKETS  # Spread over the table, as hashing would.
    return torch.tensor(labels), torch.from_numpy(scaled), torch.from_numpy(ids), len(tables[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    labels, numbers, ids, rows = read(arguments.data / "train.tsv", arguments.data / "test.tsv")
    model = DeepFM()
    sparse = [p for name, p in model.named_parameters() if "tables" in name]
    dense = [p for name, p in model.named_parameters() if "tables" not in name]
    optimizers = torch.optim.Adam(dense, 1e-3, fused=True), torch.optim.SparseAdam(sparse, 1e-3)

    for step, start in enumerate(range(0, rows, BATCH)):
        if step == WARM_UP_STEPS:  # The first step allocates the optimizer's state.
            began, timed_rows = time.perf_counter(), rows - start
        batch = slice(start, min(start + BATCH, rows))
        logits = model(numbers[batch], ids[:, batch])
        model.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, labels[batch]).backward()
        for optimizer in optimizers:
            optimizer.step()
    rate = timed_rows / (time.perf_counter() - began)

    with torch.no_grad():
        batches = zip(numbers[rows:].split(BATCH), ids[:, rows:].split(BATCH, dim=1), strict=True)
        scores = torch.cat([model.eval()(*batch) for batch in batches])
    auc = roc_auc_score(labels[rows:], scores)
    print(json.dumps({"samples_per_second": rate, "metrics": {"auc_exact": auc}}))


if __name__ == "__main__":
    main()
