"""Write a synthetic shop's log, for DIN and for the two-tower model.

    python make_shop_like.py OUT_DIR [--rows N] [--seed S]

Items, categories and users are skewed as power laws. Each user leans to three categories, two of
which go with the user's age and city. A history is drawn from those, and is 1 to 50 items long.

- shown_train.tsv, shown_test.tsv: items that were shown. A click is likelier the more of the
  history is of the item's category, which is what attention can find.
- bought_train.tsv, bought_test.tsv: items that users chose.
- items.tsv: the catalogue, for the negative sampler.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from make_criteo_like import auc, scramble, sigmoid, weight, zipf_ranks

USERS, CATEGORIES, ITEMS_PER_CATEGORY, BRANDS, CITIES = 500_000, 400, 500, 5_000, 300
LONGEST_HISTORY, ON_TASTE = 50, 0.8


class Shop:
    def __init__(self, seed: int) -> None:
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.brands = zipf_ranks(self.random, CATEGORIES * ITEMS_PER_CATEGORY, BRANDS)
        self.cities = zipf_ranks(self.random, USERS + 1, CITIES)

    def pick(self, values: np.ndarray, stream: int, choices: int) -> np.ndarray:
        """A fixed choice for each value."""
        return (scramble(values, self.seed, stream) % np.uint64(choices)).astype(np.int64)

    def users(self, rows: int) -> dict[str, np.ndarray]:
        users = 1 + (USERS * self.random.random(rows) ** 4).astype(np.int64)
        age, gender = self.pick(users, 1, 8), self.pick(users, 2, 2)
        return {"user_id": users, "age": age, "gender": gender, "city": self.cities[users]}

    def items_for(self, users: dict[str, np.ndarray], on_taste: float) -> np.ndarray:
        rows, sources = len(users["age"]), [users[name] for name in ("user_id", "age", "city")]
        tastes = [self.pick(own, 10 + index, CATEGORIES) for index, own in enumerate(sources)]
        liked = np.choose(self.random.choice(3, rows, p=[0.6, 0.2, 0.2]), tastes)
        popular = zipf_ranks(self.random, rows, CATEGORIES) - 1
        categories = np.where(self.random.random(rows) < on_taste, liked, popular)
        return categories + CATEGORIES * (zipf_ranks(self.random, rows, ITEMS_PER_CATEGORY) - 1)

    def described(self, items: np.ndarray) -> dict[str, np.ndarray]:
        brand, price = self.brands[items], self.pick(items, 3, 20)
        return {"item_id": items, "category": items % CATEGORIES, "brand": brand, "price": price}

    def bought(self, rows: int) -> dict:
        users = self.users(rows)
        return (
            {"label": np.ones(rows, int)} | users | self.described(self.items_for(users, ON_TASTE))
        )

    def shown(self, rows: int) -> tuple[dict, float | None]:
        """Also gives the planted model's AUC."""
        users = self.users(rows)
        columns = users | self.described(self.items_for(users, 0.5))
        lengths = self.random.lognormal(2.7, 1, rows).astype(int).clip(1, LONGEST_HISTORY)
        owners = np.repeat(np.arange(rows), lengths)
        past = self.items_for({name: own[owners] for name, own in users.items()}, ON_TASTE)
        alike = np.bincount(owners, past % CATEGORIES == columns["category"][owners]) / lengths
        logits = 3 * np.sqrt(alike) - 2.2
        for stream, name in enumerate(["age", "city", "item_id", "category", "brand", "price"], 20):
            logits += 0.3 * weight(columns[name], self.seed, stream)
        labels = self.random.random(rows) < sigmoid(logits)
        offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        for name, steps in ("past_items", past), ("past_categories", past % CATEGORIES):
            lists = pa.ListArray.from_arrays(offsets, pa.array(steps).cast(pa.string()))
            columns[name] = pc.binary_join(lists, "|")
        return {"label": labels.astype(int)} | columns, auc(labels, logits)


def write(columns: dict, path: Path, header: str = "") -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as sink:
        sink.write(header.encode())
        pyarrow.csv.write_csv(pa.table(columns), sink, options)


def make(folder: Path, rows: int, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shop = Shop(seed)
    for part, count in ("train", rows), ("test", rows // 8):
        shown, planted_auc = shop.shown(count)
        write(shown, folder / f"shown_{part}.tsv")
        write(shop.bought(count), folder / f"bought_{part}.tsv")
    items = np.arange(CATEGORIES * ITEMS_PER_CATEGORY)
    texts = [pa.array(own).cast(pa.string()) for own in shop.described(items).values()]
    joined = pc.binary_join_element_wise(*texts, ":")
    catalogue = {"id": items, "weight": np.ones_like(items), "feature": joined}
    write(catalogue, folder / "items.tsv", "id:int64\tweight:float\tfeature:string\n")
    meta = {"seed": seed, "train_rows": rows, "test_planted_auc": planted_auc}
    (folder / "meta.json").write_text(json.dumps(meta) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--rows", type=int, default=262_144, help="in each training file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    make(arguments.out_dir, arguments.rows, arguments.seed)
