"""The Criteo-shaped DeepFM served as one would with FastAPI and eager PyTorch.

It is the peer of `serve_speed.py`. It copies a shardrec model's weights at its start, and so gives
the same scores. It has what is fastest in that style: uvloop, httptools, a C hash, a response
model, and an `async` route, which spares it FastAPI's thread pool.
"""

import argparse
import re

import farmhash
import numpy as np
import torch
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel, create_model
from torch import Tensor, nn

from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import open_stored

NUMBERS, CATEGORIES, BUCKETS, WIDTH = 13, 26, 1_000_000, 16
MAXIMA = (600, 130000, 3000, 500, 340000000, 120000, 7000, 1400, 48000, 20, 200, 110, 800)
NUMBER_NAMES = [f"I{n + 1}" for n in range(NUMBERS)]
CATEGORY_NAMES = [f"C{n + 1}" for n in range(CATEGORIES)]

Row = create_model(
    "Row",
    **dict.fromkeys(NUMBER_NAMES, (float | None, ...)),
    **dict.fromkeys(CATEGORY_NAMES, (str | None, ...)),
)


class Request(BaseModel):
    rows: list[Row]


class Reply(BaseModel):
    outputs: dict[str, list[float]]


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
            nn.ModuleList(nn.Embedding(BUCKETS, width) for _ in range(CATEGORIES))
            for width in (WIDTH, 1)
        )
        self.number_vectors = nn.Parameter(torch.empty(NUMBERS, WIDTH))
        self.number_weights = nn.Parameter(torch.empty(NUMBERS, 1))
        self.deep = mlp((NUMBERS + CATEGORIES) * WIDTH)
        self.final = nn.Sequential(mlp(1 + WIDTH + 64), nn.Linear(64, 1))

    def forward(self, numbers: Tensor, ids: Tensor) -> Tensor:
        looked_up = [table(own)[:, None] for table, own in zip(self.deep_tables, ids, strict=True)]
        fields = torch.cat([numbers[:, :, None] * self.number_vectors, *looked_up], dim=1)
        wide = torch.cat([table(own) for table, own in zip(self.wide_tables, ids, strict=True)], 1)
        wide = wide.sum(1, keepdim=True) + numbers @ self.number_weights
        pairs = 0.5 * (fields.sum(1).square() - fields.square().sum(1))
        return self.final(torch.cat([wide, pairs, self.deep(fields.flatten(1))], 1)).squeeze(1)


@torch.no_grad()
def copy_of(path: str) -> DeepFM:
    ours = load_model(open_stored(path))
    with torch.device("meta"):
        model = DeepFM()
    model.to_empty(device="cpu").eval()
    outputs = {output.width: output for output in ours.tables.select(range(2)).outputs}
    wide, deep = (
        {re.search(r"/([IC]\d+)_", c.table.name)[1]: c for c in outputs[width].columns}
        for width in sorted(outputs)
    )

    def rows(column, count: int) -> torch.Tensor:
        return torch.from_numpy(ours.tables.rows(column.table.name, np.arange(count)))

    for tables, columns in (model.wide_tables, wide), (model.deep_tables, deep):
        for index, name in enumerate(CATEGORY_NAMES):  # The last row, of zeros, is for no value.
            weights = nn.functional.pad(rows(columns[name], BUCKETS), (0, 0, 0, 1))
            tables[index] = nn.Embedding.from_pretrained(weights)
    model.number_weights[:] = torch.cat([rows(wide[name], 1) for name in NUMBER_NAMES])
    model.number_vectors[:] = torch.cat([rows(deep[name], 1) for name in NUMBER_NAMES])

    weights = ours.variables
    for layers, scope in (model.deep, "deep_feature"), (model.final[0], "final_dnn"):
        for index in range(3):
            linear, norm, name = layers[3 * index], layers[3 * index + 1], f"{scope}/dnn_{index}"
            linear.weight[:], linear.bias[:] = weights[f"{name}/kernel"].T, weights[f"{name}/bias"]
            norm.weight[:], norm.bias[:], norm.running_mean[:], norm.running_var[:] = (
                weights[f"{name}/bn/{part}"]
                for part in ("gamma", "beta", "moving_mean", "moving_variance")
            )
    order = [deep[name].place + at for name in NUMBER_NAMES + CATEGORY_NAMES for at in range(WIDTH)]
    model.deep[0].weight[:] = model.deep[0].weight[:, order]
    last = model.final[1]
    last.weight[:], last.bias[:] = weights["output/kernel"].T, weights["output/bias"]
    return model


def build_app(model: DeepFM) -> FastAPI:
    app, maxima = FastAPI(), np.array(MAXIMA, np.float32)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/predict")
    async def predict(request: Request) -> Reply:
        rows = [vars(row) for row in request.rows]
        numbers = [[row[name] or 0 for name in NUMBER_NAMES] for row in rows]
        ids = [
            [farmhash.fingerprint64(row[name]) % BUCKETS if row[name] else BUCKETS for row in rows]
            for name in CATEGORY_NAMES
        ]
        scaled = np.array(numbers, np.float32) / maxima
        with torch.inference_mode():
            logits = model(torch.from_numpy(scaled), torch.from_numpy(np.array(ids)))
        return Reply(outputs={"logits": logits.tolist(), "probs": logits.sigmoid().tolist()})

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--port", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    app = build_app(copy_of(arguments.model))
    uvicorn.run(app, host="127.0.0.1", port=arguments.port, log_level="warning")


if __name__ == "__main__":
    main()
