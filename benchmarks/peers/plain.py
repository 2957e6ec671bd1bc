"""Train a twin in plain PyTorch, on batches of ids that are parsed and hashed already.

Only the steps are timed, less the first few. It prints one JSON object.
"""

import argparse
import json
import sys
import time
from itertools import accumulate

import torch
from quality import quality
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from twins import TWINS, Twin

RATE, PENALTY = 1e-3, 1e-5  # As in all five configs, whose rate stands for the first 1,000 steps.
WARM_UP_STEPS = 3


class Tables(nn.Module):
    """A group's tables end to end in one sparse embedding. Its row 0 stands for no id."""

    def __init__(self, tables: list[dict]) -> None:
        super().__init__()
        *starts, rows = accumulate((table["buckets"] for table in tables), initial=1)
        width = tables[0]["rows"].shape[1]
        self.starts = torch.tensor(starts)
        weights = torch.zeros(rows, width)
        for start, table in zip(starts, tables, strict=True):
            weights[start + table["ids"]] = table["rows"]
        self.rows = nn.Embedding.from_pretrained(weights, False, padding_idx=0, sparse=True)

    def pack(self, ids: Tensor) -> Tensor:
        return torch.where(ids < 0, 0, ids + self.starts).int()

    def forward(self, ids: Tensor) -> Tensor:
        """Map [..., features] to [..., features, width]."""
        return self.rows(ids)

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.SparseAdam(list(self.parameters()), RATE)


class Trainer:
    def __init__(self, model: Twin) -> None:
        self.model, self.steps, kernels = model.train(), 0, model.kernels()
        apart = {*kernels, *model.tables.parameters()}
        others = [weight for weight in model.parameters() if weight not in apart]
        groups = [{"params": kernels, "weight_decay": PENALTY}, {"params": others}]
        self.optimizers = [torch.optim.Adam(groups, RATE, fused=True)]
        self.optimizers += [tables.optimizer() for tables in model.tables]

    def step(self, batch: dict) -> Tensor:
        logits, embeddings = self.model(batch)
        penalty = sum(own.square().sum() for own in embeddings)
        loss = self.model.loss(logits, batch)
        (loss + PENALTY / 2 * penalty).backward()
        self.steps += 1
        for group in self.optimizers[0].param_groups:  # Where TensorFlow and SparseAdam have it.
            group["eps"] = 1e-8 / (1 - 0.999**self.steps) ** 0.5
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss


def read_arguments() -> tuple[argparse.Namespace, dict]:
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=TWINS)
    parser.add_argument("prepared", help="the file that prepare.py wrote")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--device", type=torch.device, default="cpu")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    return arguments, torch.load(arguments.prepared)


def main(tables: type) -> None:
    arguments, start = read_arguments()
    device = arguments.device
    model = TWINS[arguments.workload](start, tables).to(device)
    trainer = Trainer(model)
    train, test = ([model.pack(batch) for batch in start.pop(part)] for part in ("train", "test"))

    def moved(batch: dict) -> dict:
        if device.type == "cpu":
            return batch
        return tree_map_only(Tensor, lambda own: own.to(device, non_blocking=True), batch)

    if device.type != "cpu":
        train = tree_map_only(Tensor, Tensor.pin_memory, train)
    warm_up, samples = min(WARM_UP_STEPS, len(train) - 1), 0
    for step, batch in enumerate(train):
        if step == warm_up:
            torch.get_device_module(device).synchronize()
            began, samples = time.perf_counter(), 0
        trainer.step(moved(batch))
        samples += batch["size"]
        if not step:
            print("first step", file=sys.stderr, flush=True)
    torch.get_device_module(device).synchronize()
    rate = samples / (time.perf_counter() - began)
    aucs = quality(model, lambda: ((model(moved(b))[0].cpu(), b["labels"]) for b in test))
    print(json.dumps({"samples_per_second": rate, **aucs}))


if __name__ == "__main__":
    main(Tables)
