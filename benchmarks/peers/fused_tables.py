"""Train a twin whose tables are TorchRec's, with FBGEMM's fused lookup and update.

On a CPU, FBGEMM has no Adam, so the tables take row-wise Adagrad, which is less work. It also wants
widths in fours and has only pooled lookups: a wide weight is the first of four, and each step of a
history is a bag. All else is as in `plain.py`.
"""

import math

import torch
from plain import main
from torch import Tensor, nn
from torchrec import EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection
from torchrec.optim import RowWiseAdagrad

RATE = 0.01  # Adagrad's steps shrink, so it starts higher than Adam.


class FusedTables(nn.Module):
    def __init__(self, tables: list[dict]) -> None:
        super().__init__()
        self.names = [f"f{index}" for index in range(len(tables))]
        self.width = tables[0]["rows"].shape[1]
        configs = [
            EmbeddingBagConfig(t["buckets"], 4 * math.ceil(self.width / 4), n, feature_names=[n])
            for n, t in zip(self.names, tables, strict=True)
        ]
        self.bags = FusedEmbeddingBagCollection(configs, RowWiseAdagrad, {"lr": RATE})
        for name, table in zip(self.names, tables, strict=True):
            self.bags.embedding_bags[name].weight.data[table["ids"], : self.width] = table["rows"]

    def pack(self, ids: Tensor) -> tuple[KeyedJaggedTensor, torch.Size]:
        by_feature = ids.flatten(0, -2).T.flatten()
        present = by_feature >= 0
        bags = KeyedJaggedTensor(self.names, by_feature[present], lengths=present.int())
        return bags.sync(), ids.shape

    def forward(self, packed: tuple[KeyedJaggedTensor, torch.Size]) -> Tensor:
        bags, shape = packed
        rows = self.bags(bags).values().view(*shape, -1)
        return rows if rows.shape[-1] == self.width else rows[..., : self.width]

    def optimizer(self) -> torch.optim.Optimizer:
        return self.bags.fused_optimizer()


if __name__ == "__main__":
    main(FusedTables)
