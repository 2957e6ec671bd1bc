"""shardrec's side of a comparison: what the twins start from, and the quality of its own model.

python prepare.py batches CONFIG FILE   save its first weights, and its batches as tensors
python prepare.py quality MODEL_DIR     print the AUCs of a trained model
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from quality import quality
from torch import Tensor

from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import open_stored
from shardrec.config import expand, load_config
from shardrec.config.ledger import Ledger
from shardrec.embedding.spec import Column, Output
from shardrec.features import Batch
from shardrec.heads.matching import Match
from shardrec.kernels.pooling import IDS, OFFSETS, ROWS, WEIGHTS
from shardrec.models.model import Model
from shardrec.training.feed import Feed, Order


def _categories(output: Output) -> list[Column]:
    return [column for column in output.columns if column.table.buckets > 1]


def _projected(output: Output) -> list[Column]:
    return [column for column in output.columns if column.table.buckets == 1]


def _ids(batch: Batch, column: Column) -> np.ndarray:
    """[rows], or [rows, steps] for a history, with -1 for no id."""
    entries = batch.entries
    start, at, rows = entries.layout[column.entries, [IDS, OFFSETS, ROWS]]
    if at < 0:
        return entries.ids[start : start + rows]
    offsets = start + entries.offsets[at : at + rows + 1]
    lengths = np.diff(offsets)
    padded = np.full((rows, lengths.max()), -1)
    padded[np.arange(lengths.max()) < lengths[:, None]] = entries.ids[offsets[0] : offsets[-1]]
    return padded


def _labels(batch: Batch) -> Tensor | None:
    labels = [torch.tensor(own, dtype=torch.float32).view(-1) for own in batch.labels.values()]
    return torch.stack(labels, dim=1) if labels else None


def _as_tensors(batch: Batch, outputs: list[Output]) -> dict:
    ids, numbers = [], []
    for output in outputs:
        own = [_ids(batch, column) for column in _categories(output)]
        ids.append(torch.from_numpy(np.stack(own, -1, dtype=np.int32)) if own else None)
        starts = [batch.entries.layout[column.entries, WEIGHTS] for column in _projected(output)]
        own = [batch.entries.weights[start : start + batch.size] for start in starts]
        own += [batch.numbers[key] for key, *_ in output.numbers]
        numbers.append(torch.from_numpy(np.column_stack(own)) if own else None)
    keys = {name: torch.tensor(own) for name, own in batch.keys.items()}
    labels = _labels(batch)
    return {"size": batch.size, "ids": ids, "numbers": numbers, "keys": keys, "labels": labels}


def prepared(config_path: str) -> dict:
    """Only the rows that the batches use are saved. The others' values change nothing."""
    config = expand(load_config(config_path))
    model = Model(Ledger(config).root)
    outputs, threads = model.tables.outputs, torch.get_num_threads()
    feed = Feed(model, config.train_input_path, threads, Order(model.root))
    train = [_as_tensors(b, outputs) for b in islice(feed, config.train_config.num_steps or None)]
    test = [_as_tensors(batch, outputs) for batch in Feed(model, config.eval_input_path, threads)]
    used = defaultdict(list)
    for batch in train + test:
        for output, ids in zip(outputs, batch["ids"], strict=True):
            for place, column in enumerate(_categories(output)):
                used[column.table].append(ids[..., place].numpy().ravel())
    tables = {}
    for table, parts in used.items():
        ids = np.flatnonzero(np.bincount(np.concatenate(parts) + 1)[1:])
        rows = torch.from_numpy(model.tables.rows(table.name, ids))
        tables[table] = {"buckets": table.buckets, "ids": torch.from_numpy(ids), "rows": rows}
    vectors = [
        torch.from_numpy(
            np.concatenate([model.tables.rows(c.table.name, np.zeros(1)) for c in own])
        )
        for own in filter(None, map(_projected, outputs))
    ]
    return {
        "weights": {name: value.detach() for name, value in model.variables.items()},
        "tables": [[tables[column.table] for column in _categories(own)] for own in outputs],
        "vectors": vectors,
        "train": train,
        "test": test,
    }


def quality_of(model_dir: str) -> dict[str, float]:
    model = load_model(open_stored(model_dir))
    feed = Feed(model, model.root.raw.eval_input_path, torch.get_num_threads())

    def score() -> Iterator[tuple[Tensor, Tensor | None]]:
        for batch in feed:
            raw = model.forward(batch).raw
            if isinstance(raw, Match):
                yield raw.users @ raw.item.vectors.T, None
            else:
                logits = torch.cat(list(raw.values()), dim=1) if isinstance(raw, dict) else raw
                yield logits, _labels(batch)

    return quality(model.network, score)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["batches", config, file]:
            torch.save(prepared(config), file)
            print("{}")
        case ["quality", model_dir]:
            print(json.dumps(quality_of(model_dir)))
        case _:
            sys.exit(__doc__)
