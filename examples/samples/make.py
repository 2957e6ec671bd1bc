"""Fill a folder with the small made-up files that the manual's examples use."""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

HERE = Path(__file__).parent
CITIES = np.array(["Leeds", "Lyon", "Oslo", "Porto"])
GENRES = np.array(["Action", "Comedy", "Drama", "Horror", "Romance"])
START = 1_767_225_600  # The first second of 2026.

random = np.random.default_rng(0)


def shop() -> dict[str, pa.Table]:
    """A click depends on the item's appeal, its price and the user's age."""
    users, items, rows = 100, 50, 6000
    ages, appeal = random.integers(18, 70, users), random.normal(size=items)
    user, item = random.integers(users, size=rows), random.integers(items, size=rows)
    price = random.uniform(1, 100, rows).round(2)
    click = random.logistic(size=rows) < 1.5 * appeal[item] - price / 40 + ages[user] / 50
    events = pa.table(
        {
            "click": click.astype(int),
            "buy": (click & (random.logistic(size=rows) < 1 - price / 30)).astype(int),
            "user": [f"u{number}" for number in user],
            "item": item,
            "price": price,
            "city": random.choice(CITIES, rows),
            "seen": ["|".join(map(str, row)) for row in random.integers(items, size=(rows, 3))],
        }
    )
    kinds = ["|".join(random.choice(["book", "game", "gift"], 2, False)) for _ in range(items)]
    return {
        "clicks": events[:5000],
        "test": events[5000:],
        "new": events[-20:].drop_columns(["click", "buy"]),
        "users": pa.table({"id": [f"u{number}" for number in range(users)], "age": ages}),
        "items": pa.table({"item": range(items), "kinds": kinds}),
    }


def cinema() -> dict[str, pa.Table]:
    """In the layout of MovieLens. Each user has a favourite genre."""
    users, movies, each = 150, 300, 20
    ids, genre = np.arange(1, movies + 1), np.arange(movies) % len(GENRES)
    chosen = []
    for user in range(users):
        taste = np.where(genre == user % len(GENRES), 30, 1)
        chosen += random.choice(ids, each, replace=False, p=taste / taste.sum()).tolist()
    ratings = {
        "userId": np.repeat(np.arange(1, users + 1), each),
        "movieId": chosen,
        "rating": random.integers(1, 6, len(chosen)),
        "timestamp": START + random.integers(90 * 86400, size=len(chosen)),
    }
    return {
        "ratings": pa.table(ratings),
        "movies": pa.table({"movieId": ids, "genres": GENRES[genre]}),
        "viewers": pa.table({"userId": [1, 2, 3]}),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    folder = parser.parse_args().folder
    if folder.exists() or folder.resolve().is_relative_to(HERE.parent.resolve()):
        parser.error(f"Name a new folder outside examples/, not {folder}.")
    shutil.copytree(HERE.parent, folder / "examples")
    shutil.copy(HERE / "model.config", folder)
    plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
    for name, table in (shop() | cinema()).items():
        csv.write_csv(table, folder / f"{name}.csv", plain)
