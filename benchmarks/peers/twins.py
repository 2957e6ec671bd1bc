"""The five workloads' models, as one would write them in plain PyTorch.

Each starts from the first values that `prepare.py` saved, and so is shardrec's function to the last
weight. `Tables` is the peer's own way to look ids up. An *input* is a feature group, a key or a
history, numbered in the order that the model reads them. A model maps a packed batch to its logits
and to the embeddings that the config penalises.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def linear(start: dict, scope: str, bias: bool = True) -> nn.Linear:
    kernel = start["weights"][f"{scope}/kernel"]
    layer = nn.Linear(*kernel.shape, bias=bias)
    layer.weight.data.copy_(kernel.T)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def batch_norm(width: int) -> nn.BatchNorm1d:
    return nn.BatchNorm1d(width, eps=1e-3, momentum=0.01)


def mlp(start: dict, scope: str, bias: bool = False) -> nn.Sequential:
    """A batch's own mean cancels a bias, so by default a layer with batch norm has none."""
    layers, weights, depth = nn.Sequential(), start["weights"], 0
    while f"{(name := f'{scope}/dnn_{depth}')}/kernel" in weights:
        has_norm = f"{name}/bn/gamma" in weights
        layers.append(linear(start, name, bias or not has_norm))
        if has_norm:
            layers.extend([batch_norm(layers[-1].out_features), nn.ReLU(inplace=True)])
        depth += 1
    return layers


class Twin(nn.Module):
    tables: nn.ModuleList

    def pack(self, batch: dict) -> dict:
        """Put the ids in the form that the tables take. This is done before the clock starts."""
        ids = [own for own in batch["ids"] if own is not None]
        return batch | {"ids": [t.pack(own) for t, own in zip(self.tables, ids, strict=True)]}

    def look_up(self, batch: dict) -> list[Tensor]:
        return [tables(ids) for tables, ids in zip(self.tables, batch["ids"], strict=True)]

    def loss(self, logits: Tensor, batch: dict) -> Tensor:
        """Each task's mean, added up."""
        losses = functional.binary_cross_entropy_with_logits(logits, batch["labels"])
        return losses * logits.shape[1]

    def kernels(self) -> list[Tensor]:
        """The weights that `l2_regularization` applies to."""
        return [layer.weight for layer in self.modules() if isinstance(layer, nn.Linear)]


class DeepFM(Twin):
    def __init__(self, start: dict, tables: type) -> None:
        super().__init__()
        self.tables = nn.ModuleList(map(tables, start["tables"]))
        self.vectors = nn.ParameterList(own.clone() for own in start["vectors"])
        self.deep = mlp(start, "deep_feature")
        self.top = nn.Sequential(mlp(start, "final_dnn"), linear(start, "output"))

    def forward(self, batch: dict) -> tuple[Tensor, list[Tensor]]:
        numbers = batch["numbers"][0].unsqueeze(2)
        wide, fields = (
            torch.cat([numbers * vectors, embeddings], dim=1)
            for vectors, embeddings in zip(self.vectors, self.look_up(batch), strict=True)
        )
        pairs = 0.5 * (fields.sum(1).square() - fields.square().sum(1))
        terms = [wide.sum(1), pairs, self.deep(fields.flatten(1))]
        return self.top(torch.cat(terms, dim=1)), [wide, fields]


class DLRM(Twin):
    def __init__(self, start: dict, tables: type) -> None:
        super().__init__()
        self.tables = nn.ModuleList([tables(start["tables"][0])])
        self.bottom = mlp(start, "bot_dnn")
        self.top = nn.Sequential(mlp(start, "top_dnn"), linear(start, "output"))
        count = len(start["tables"][0]) + 1
        rows, columns = torch.triu_indices(count, count, 1)
        self.register_buffer("pairs", rows * count + columns)

    def forward(self, batch: dict) -> tuple[Tensor, list[Tensor]]:
        (embeddings,) = self.look_up(batch)
        fields = torch.cat([self.bottom(batch["numbers"][1]).unsqueeze(1), embeddings], dim=1)
        dots = (fields @ fields.mT).flatten(1).index_select(1, self.pairs)
        return self.top(torch.cat([dots, embeddings.flatten(1)], dim=1)), [embeddings]


class DIN(Twin):
    def __init__(self, start: dict, tables: type) -> None:
        super().__init__()
        user, item, *_, history = start["tables"]
        self.tables = nn.ModuleList(map(tables, [user, item, history]))
        towers = [mlp(start, "user_dnn"), mlp(start, "item_dnn")]
        self.towers = nn.ModuleList(nn.Sequential(batch_norm(t[0].in_features), t) for t in towers)
        self.score = mlp(start, "din_dnn")
        self.top = nn.Sequential(mlp(start, "final_dnn"), linear(start, "output"))

    def pack(self, batch: dict) -> dict:
        """The key shares the history's tables, and so is looked up as its step 0."""
        user, item, *keys, history = batch["ids"]
        steps = torch.cat([torch.cat(keys, dim=1).unsqueeze(1), history], dim=1)
        return super().pack(batch | {"ids": [user, item, steps], "padded": history[:, :, 0] < 0})

    def forward(self, batch: dict) -> tuple[Tensor, list[Tensor]]:
        embeddings = *groups, looked_up = self.look_up(batch)
        key, steps = looked_up.flatten(2).split([1, looked_up.shape[1] - 1], dim=1)
        keys = key.expand_as(steps)
        scores = self.score(torch.cat([keys, steps, keys - steps, keys * steps], 2).flatten(0, 1))
        weights = scores.view(len(key), -1).masked_fill(batch["padded"], -(2.0**32)).softmax(1)
        attended = (weights.unsqueeze(1) @ steps).squeeze(1)
        towers = [tower(own.flatten(1)) for tower, own in zip(self.towers, groups, strict=True)]
        return self.top(torch.cat([*towers, attended, key.squeeze(1)], dim=1)), embeddings

    def kernels(self) -> list[Tensor]:
        return [kernel for kernel in super().kernels() if kernel is not self.top[1].weight]


class MMoE(Twin):
    def __init__(self, start: dict, tables: type) -> None:
        super().__init__()
        self.tables = nn.ModuleList(map(tables, start["tables"]))
        tasks = list(enumerate(["click", "buy"]))
        self.gates = nn.ModuleList(linear(start, f"mmoe/gate_{i}/dnn") for i, _ in tasks)
        self.experts = nn.ModuleList(
            mlp(start, f"mmoe/expert_{i}", bias=True) for i in range(self.gates[0].out_features)
        )
        self.towers = nn.ModuleList(
            nn.Sequential(mlp(start, name), linear(start, f"dnn_output_{i}")) for i, name in tasks
        )

    def train(self, mode: bool = True) -> "MMoE":
        """EasyRec's experts use their moving statistics in training too."""
        super().train(mode).experts.eval()
        return self

    def forward(self, batch: dict) -> tuple[Tensor, list[Tensor]]:
        (embeddings,) = self.look_up(batch)
        x = torch.cat([batch["numbers"][0], embeddings.flatten(1)], dim=1)
        experts = torch.stack([expert(x) for expert in self.experts], dim=1)
        mixed = torch.stack([gate(x) for gate in self.gates], dim=1).softmax(2) @ experts
        logits = [tower(own) for tower, own in zip(self.towers, mixed.unbind(1), strict=True)]
        return torch.cat(logits, dim=1), [embeddings]


class TwoTower(Twin):
    """The items are the rows' own and then the sampled ones. Row i's is column i of the logits."""

    TEMPERATURE = 0.1

    def __init__(self, start: dict, tables: type) -> None:
        super().__init__()
        self.tables = nn.ModuleList(map(tables, start["tables"]))
        self.towers = nn.ModuleList(mlp(start, f"{side}_dnn") for side in ("user", "item"))

    def forward(self, batch: dict) -> tuple[Tensor, list[Tensor]]:
        embeddings = self.look_up(batch)
        users, items = (
            functional.normalize(tower(own.flatten(1)))
            for tower, own in zip(self.towers, embeddings, strict=True)
        )
        return users / self.TEMPERATURE @ items.T, embeddings

    def loss(self, logits: Tensor, batch: dict) -> Tensor:
        keys = batch["keys"]["item_id"]
        repeats = (keys.unsqueeze(1) == keys).fill_diagonal_(False)
        with torch.no_grad():  # Their share is then 0, and so is their gradient.
            logits[:, : len(keys)].masked_fill_(repeats, -torch.inf)
        own = torch.arange(len(keys), device=logits.device)
        negative_cosines = (-self.TEMPERATURE * logits.diagonal()).relu()
        return functional.cross_entropy(logits, own) + negative_cosines.mean()


TWINS = {"deepfm": DeepFM, "dlrm": DLRM, "din": DIN, "mmoe": MMoE, "two_tower": TwoTower}
