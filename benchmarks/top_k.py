"""`model.recommend` for one user at a time from a large catalogue: the index beside exact search.

The vectors are those that WALS learns from made-up interactions. Items lie in topics, and topics
in themes; both follow power laws, as do items within a topic. Each user draws from three topics,
of which two share a theme, and now and then from anywhere. `--blur X` makes the search harder:
it scales every vector to length 1, as a cosine model's are, and adds noise of length X.
"""

import argparse
import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import shardrec
from shardrec.artifacts.catalogue_file import read_catalogue, write_catalogue
from shardrec.artifacts.model_dir import find_checkpoint
from shardrec.retrieval.index import with_index
from shardrec.retrieval.vectors import UserVectors

EXAMPLE = Path(__file__).parent.parent / "examples/retrieval/wals.config"
ITEMS_PER_TOPIC, TOPICS_PER_THEME, ROWS_PER_USER = 500, 20, 40


def interactions(items: int) -> pa.Table:
    random, users, topics = np.random.default_rng(0), items // 5, items // ITEMS_PER_TOPIC

    def power_law(count: int, size: int, exponent: float) -> np.ndarray:
        odds = (np.arange(count) + 3.0) ** -exponent
        return random.choice(count, size, p=odds / odds.sum())

    themes = power_law(topics // TOPICS_PER_THEME, 2 * users, 0.5).reshape(users, 2)[:, [0, 0, 1]]
    tastes = themes * TOPICS_PER_THEME + power_law(TOPICS_PER_THEME, 3 * users, 0.5).reshape(-1, 3)
    owners = np.repeat(np.arange(users), ROWS_PER_USER)
    topic = tastes[owners, random.integers(3, size=len(owners))]
    topic = np.where(random.random(len(topic)) < 0.1, random.permutation(topic), topic)
    chosen = topic * ITEMS_PER_TOPIC + power_law(ITEMS_PER_TOPIC, len(topic), 0.8)
    # One more row for each item, by one of those who drew from its topic, so that none is missing.
    order, everything = np.argsort(topic), np.arange(items)
    starts = np.searchsorted(topic[order], np.arange(topics + 1))
    own = everything // ITEMS_PER_TOPIC
    fans = owners[order[starts[own] + (random.random(items) * np.diff(starts)[own]).astype(int)]]
    ids = random.permutation(items)[np.append(chosen, everything)]
    return pa.table({"userId": np.append(owners, fans), "movieId": ids})


def train(folder: Path, items: int, scratch: str) -> None:
    pq.write_table(interactions(items), f"{scratch}/rows.parquet")
    config = shardrec.load_config(EXAMPLE)
    config.model_dir, config.train_input_path = str(folder), f"{scratch}/rows.parquet"
    config.retrieval.ClearField("time_field")
    config.retrieval.ClearField("holdout")
    config.data_config.num_epochs, wals = 5, config.model_config.wals
    wals.embedding_dim, wals.unobserved_weight, wals.regularization = 64, 0.003, 0.001
    wals.ClearField("recency_boost")
    wals.ClearField("recency_half_life")
    shardrec.train(config, progress=False)


def blur(folder: Path, noise: float) -> None:
    random = np.random.default_rng(2)

    def unit(vectors: np.ndarray) -> np.ndarray:
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def blurred(vectors: np.ndarray) -> np.ndarray:
        return unit(unit(vectors) + noise * unit(random.standard_normal(vectors.shape, np.float32)))

    old, began = read_catalogue(path := find_checkpoint(folder).path), time.perf_counter()
    users, items = UserVectors(blurred(old.user_vectors.vectors)), blurred(old.item_vectors)
    new = with_index(replace(old, user_vectors=users, item_vectors=items, index=None))
    print(f"Indexing took {time.perf_counter() - began:.0f} s")
    write_catalogue(path, new)


def measure(folder: Path, count: int) -> None:
    model = shardrec.load(folder)
    catalogue = model._recommender.catalogue
    users = np.random.default_rng(1).choice(catalogue.users.ids.to_numpy(), count).tolist()
    lists = {}
    for exact in (True, False):
        model.recommend(users[0], exact=exact)
        lists[exact], times = [], []
        for user in users:
            began = time.perf_counter()
            lists[exact].append(model.recommend(user, exact=exact).items)
            times.append(1e3 * (time.perf_counter() - began))
        middle, tail = np.percentile(times, [50, 99])
        name = "exact" if exact else "index"
        print(f"{name}: mean {np.mean(times):.2f} ms, median {middle:.2f}, 99th {tail:.2f}")
    shared = [len(set(a) & set(b)) / 10 for a, b in zip(*lists.values(), strict=True)]
    print(f"{len(catalogue.items):,} items; the index finds {np.mean(shared):.1%} of the top 10")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000, help="a multiple of 10,000")
    parser.add_argument("--users", type=int, default=500, help="to ask for; 0 only prepares")
    parser.add_argument("--blur", type=float, help="it rewrites --model_dir")
    parser.add_argument("--model_dir", type=Path, help="to keep the model in, or to take it from")
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("shardrec").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.model_dir or Path(scratch, "model")
        if not folder.exists():
            train(folder, args.items, scratch)
        if args.blur is not None:
            blur(folder, args.blur)
        if args.users:
            measure(folder, args.users)


if __name__ == "__main__":
    main()
