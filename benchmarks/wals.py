"""WALS on MovieLens-1M with the split of He et al. (2017), and on a skewed made-up matrix.

quality   `shardrec.train`, judged against the split's fixed negatives as published figures are
tune      both libraries' settings, judged on one more row of each user, held out at random
peer      time and full-catalogue NDCG@10 beside `implicit`, on the same matrix
split     the rule table's tasks beside one equal block of rows for each thread
"""

import argparse
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from statistics import mean, median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import shardrec
from shardrec.kernels.als import Rows
from shardrec.kernels.threads import Sharding
from shardrec.retrieval.ids import Lists
from shardrec.retrieval.metrics import ListMetrics
from shardrec.retrieval.search import exact_top
from shardrec.retrieval.vectors import UserVectors
from shardrec.retrieval.wals import Factorization, Side, Wals
from shardrec.runtime import use_threads

HERE = Path(__file__).parent
WIDTH, SWEEPS = 64, 15
# The best of `tune`.
OURS = Wals(WIDTH, unobserved_weight=1.0, regularization=0.24, regularization_exponent=0.5)
THEIRS = {"alpha": 2.0, "regularization": 30.0}

Fit = tuple[np.ndarray, np.ndarray, float]


def movielens(ratings: Path, negatives: Path) -> tuple[Lists, np.ndarray]:
    """Each user's training items, and its candidates with the held-out item first."""
    table = pq.read_table(ratings)
    users = table["userID"].cast(pa.int64()).to_numpy() - 1
    # The split numbers the movies in the order in which they first appear.
    items = table["movieID"].combine_chunks().dictionary_encode().indices.to_numpy()
    lines = negatives.read_text().translate(str.maketrans("(,)", "   ")).splitlines()
    candidates = np.array([line.split() for line in lines], np.int32)[:, 1:]
    kept = np.flatnonzero(items != candidates[users, 0])
    kept = kept[np.lexsort((items[kept], users[kept]))]
    return Lists.grouped(users[kept], items[kept], len(candidates)), candidates


def skewed(shuffled: bool, users: int = 100_000, items: int = 30_000) -> Lists:
    """Power laws on both sides. Ids run from the most active down, unless `shuffled`."""
    random, sides = np.random.default_rng(0), []
    for count, exponent in ((users, 0.7), (items, 1.0)):
        odds = (np.arange(count) + 5.0) ** -exponent
        drawn = random.choice(count, 2_500_000, p=odds / odds.sum())
        sides.append(np.random.default_rng(1).permutation(count)[drawn] if shuffled else drawn)
    pairs = np.unique(sides[0] << 32 | sides[1])
    return Lists.grouped(pairs >> 32, pairs & 0xFFFFFFFF, users)


def start(matrix: Lists, wals: Wals, seed: int) -> Factorization:
    weights, items = np.ones(len(matrix.values), np.float32), int(matrix.values.max()) + 1
    return Factorization(matrix, weights, items, wals, seed, Sharding())


def fit_ours(matrix: Lists, wals: Wals, seed: int, threads: int, sweeps: int = SWEEPS) -> Fit:
    with ThreadPoolExecutor(threads) as pool:
        start(matrix.take(np.arange(100)), wals, seed).sweep(pool)  # Load the kernels.
        began = time.perf_counter()
        factors = start(matrix, wals, seed)
        for _ in range(sweeps):
            factors.sweep(pool)
        return factors.users, factors.items, time.perf_counter() - began


def fit_theirs(matrix: Lists, python: str, seed: int, threads: int, **settings: object) -> Fit:
    common = {"factors": WIDTH, "iterations": SWEEPS, "num_threads": threads, "random_state": seed}
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(path := f"{scratch}/matrix.npz", offsets=matrix.offsets, columns=matrix.values)
        command = [python, HERE / "wals_implicit.py", path, json.dumps(common | settings)]
        subprocess.run(command, check=True)
        with np.load(f"{path}.fitted.npz") as fitted:
            return fitted["users"], fitted["items"], float(fitted["seconds"])


def ndcg(fit: Fit, matrix: Lists, wanted: np.ndarray) -> float:
    users, items, _ = fit
    ranked = exact_top(items, UserVectors(users), 10, matrix, np.ones(len(items), bool)).items
    metrics = ListMetrics(np.ones(len(items), bool))
    metrics.add(ranked, Lists(np.arange(len(wanted) + 1), wanted))
    return metrics.result()["ndcg"]


def quality(args: argparse.Namespace) -> None:
    matrix, candidates = movielens(args.ratings, args.negatives)
    users = np.repeat(np.arange(len(candidates)), candidates.shape[1])
    pairs = pa.table({"userId": users, "movieId": candidates.ravel()})
    print(f"{len(matrix.values):,} rows; 12 sweeps, unobserved_weight 0.3, regularization 0.007")
    with tempfile.TemporaryDirectory() as scratch:
        rows = pa.table({"userId": matrix.owners(), "movieId": matrix.values})
        pq.write_table(rows, f"{scratch}/rows.parquet")
        config = shardrec.load_config(HERE.parent / "examples/retrieval/wals.config")
        config.model_dir, config.train_input_path = f"{scratch}/model", f"{scratch}/rows.parquet"
        config.data_config.num_epochs, wals = 12, config.model_config.wals
        config.retrieval.ClearField("time_field")
        config.retrieval.ClearField("holdout")
        wals.unobserved_weight, wals.regularization, wals.recency_boost = 0.3, 0.007, 0
        for wals.embedding_dim, seed in product((64, 192), range(args.rounds)):
            shardrec.train(config, seed=seed, overwrite=True, progress=False)
            scores = shardrec.load(config.model_dir).predict(pairs)["score"].to_numpy()
            scores = scores.reshape(candidates.shape)
            # A tie counts against us. A few "negatives" are the held-out item itself.
            ranks = ((scores >= scores[:, :1]) & (candidates != candidates[:, :1])).sum(1)
            gain = np.mean((ranks < 10) / np.log2(ranks + 2))
            hits = np.mean(ranks < 10)
            print(f"width {wals.embedding_dim:3} seed {seed}  HR@10 {hits:.4f}  NDCG@10 {gain:.4f}")


def tune(args: argparse.Namespace) -> None:
    full, _ = movielens(args.ratings, args.negatives)
    places = full.offsets[:-1] + np.random.default_rng(0).integers(full.lengths)
    matrix = Lists(full.offsets - np.arange(full.size + 1), np.delete(full.values, places))
    for weight, penalty in product((0.5, 1.0, 2.0), (0.17, 0.24, 0.35)):
        fit = fit_ours(
            matrix, Wals(WIDTH, weight, penalty, OURS.regularization_exponent), 0, args.threads
        )
        print(f"shardrec {weight=} {penalty=}: {ndcg(fit, matrix, full.values[places]):.4f}")
    for alpha, penalty in product((1.5, 2.0, 3.0), (20.0, 30.0, 45.0)):
        fit = fit_theirs(matrix, args.python, 0, args.threads, alpha=alpha, regularization=penalty)
        print(f"implicit {alpha=} {penalty=}: {ndcg(fit, matrix, full.values[places]):.4f}")


def peer(args: argparse.Namespace) -> None:
    matrix, candidates = movielens(args.ratings, args.negatives)
    wals = replace(OURS, solver="CHOLESKY") if args.cholesky else OURS
    fits = {"shardrec": list[Fit](), "implicit": list[Fit]()}
    for seed in range(args.rounds):
        fits["shardrec"].append(fit_ours(matrix, wals, seed, args.threads))
        settings = THEIRS | {"use_cg": not args.cholesky}
        fits["implicit"].append(fit_theirs(matrix, args.python, seed, args.threads, **settings))
    times = {name: median(fit[2] for fit in own) for name, own in fits.items()}
    for name, own in fits.items():
        gains = [ndcg(fit, matrix, candidates[:, 0]) for fit in own]
        print(
            f"{name}  {times[name]:.2f} s  {times['implicit'] / times[name]:.1f}x"
            f"  NDCG@10 {mean(gains):.4f} ({min(gains):.4f} to {max(gains):.4f})"
        )


def split_evenly(side: Side, threads: int) -> None:
    order, rows = np.argsort(side.rows.numbers), side.rows
    offsets, at = Lists(rows.offsets, rows.columns).places(order)
    side.rows = Rows(
        rows.numbers[order], offsets, rows.columns[at], rows.confidences[at], rows.ridges[order]
    )
    side.tasks = list(pairwise(np.linspace(0, len(order), threads + 1).astype(int).tolist()))


def split(args: argparse.Namespace) -> None:
    matrices = {"skewed, ids by activity": skewed(False), "skewed, ids shuffled": skewed(True)}
    if args.ratings:
        matrices["MovieLens-1M"] = movielens(args.ratings, args.negatives)[0]
    with ThreadPoolExecutor(args.threads) as pool:
        for name, matrix in matrices.items():
            table, even = start(matrix, OURS, 0), start(matrix, OURS, 0)
            for side in (even.by_user, even.by_item):
                split_evenly(side, args.threads)
            times = np.empty((SWEEPS, 2))
            for sweep, (column, factors) in product(range(SWEEPS), enumerate((table, even))):
                began = time.perf_counter()
                factors.sweep(pool)
                times[sweep, column] = time.perf_counter() - began
            assert np.array_equal(table.items, even.items)
            ours, plain = np.median(times, 0) * 1e3
            print(f"{name}: a sweep {ours:.0f} ms, evenly {plain:.0f} ms, {plain / ours:.2f}x")


def main() -> None:
    parts = {part.__name__: part for part in (quality, tune, peer, split)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--ratings", type=Path, help="ratings.parquet, in the original's order")
    parser.add_argument("--negatives", type=Path, help="ml-1m.test.negative")
    parser.add_argument("--python", help="one that has implicit")
    parser.add_argument("--cholesky", action="store_true", help="peer: both exact solvers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    if args.part != "split" and not (args.ratings and args.negatives):
        parser.error("give --ratings and --negatives")
    if args.part in ("tune", "peer") and not args.python:
        parser.error("give --python")
    args.threads = use_threads(args.threads)
    parts[args.part](args)


if __name__ == "__main__":
    main()
