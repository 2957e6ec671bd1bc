import math
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from shardrec.artifacts.catalogue_file import CATALOGUE, read_catalogue, write_catalogue
from shardrec.errors import DataError
from shardrec.retrieval import search
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import Lists, Vocabulary
from shardrec.retrieval.index import Index, with_index
from shardrec.retrieval.metrics import ListMetrics
from shardrec.retrieval.search import exact_top
from shardrec.retrieval.vectors import UserVectors


@pytest.mark.parametrize("share", [1, 0.6, 0.1, 0])
@pytest.mark.parametrize("k", [1, 7, 60])
def test_exact_search_is_a_plain_sort_of_the_best_interests(monkeypatch, k, share):
    monkeypatch.setattr(search, "_USERS_AT_ONCE", 4)
    monkeypatch.setattr(search, "_SCORES_AT_ONCE", 100)
    random = np.random.default_rng(k)
    items = random.integers(-2, 3, (50, 3)).astype(np.float32)  # Whole numbers make many ties.
    interests, counts = random.integers(-2, 3, (9, 3, 3)).astype(np.float32), np.arange(9) % 3 + 1
    seen = Lists.of([random.integers(50, size=3 * user) for user in range(9)])
    allowed = random.random(50) < share
    best = exact_top(items, UserVectors(interests, counts), k, seen, allowed)
    for user in range(9):
        scores = (items @ interests[user, : counts[user]].T).max(1)
        free = [item for item in range(50) if allowed[item] and item not in seen.at(user)]
        expected = sorted(free, key=lambda item: -scores[item])[:k]
        assert best.items[user].tolist() == expected + [-1] * (k - len(expected))
        assert best.scores[user, : len(expected)].tolist() == scores[expected].tolist()


def test_metrics_match_values_worked_by_hand():
    ranked = np.array([[4, 1, 2], [0, 1, -1], [3, -1, -1]])
    wanted = Lists.of([[1, 2, 7, 8], [-1], [3]])
    second = 1 / math.log2(3)
    metrics = ListMetrics(np.ones(10, bool))
    for some in np.array([0, 1]), np.array([2]):
        metrics.add(ranked[some], wanted.take(some))
    assert metrics.result() == pytest.approx(
        {
            "recall": (2 / 4 + 0 + 1) / 3,
            "ndcg": ((second + 0.5) / (1 + second + 0.5) + 0 + 1) / 3,
            "hit_rate": 2 / 3,
            "mrr": (1 / 2 + 0 + 1) / 3,
            "coverage": 5 / 10,
        }
    )


@pytest.fixture(scope="module")
def catalogue():
    random = np.random.default_rng(0)
    centres = random.normal(size=(40, 16))

    def near(*shape):
        noise = random.normal(0, 0.5, (*shape, 16))
        return (centres[random.integers(40, size=shape)] + noise).astype(np.float32)

    items, users = near(4000), UserVectors(near(500, 2), np.arange(500) % 2 + 1)
    seen = exact_top(items, users, 3, Lists.empty(500), np.ones(4000, bool)).items
    return Catalogue(
        Vocabulary.of(pa.array([f"é{user}" for user in range(500)])),
        Vocabulary.of(pa.array(range(4000))),
        users,
        items,
        Lists.of(list(seen)),
        np.ones(1500, np.float32),
        np.bincount(seen.ravel(), minlength=4000),
        np.arange(4000) % 10 > 0,
        None,
    )


@pytest.mark.parametrize("share", [1, 0.5, 0.001])
def test_a_stored_index_finds_nearly_all_and_nothing_forbidden(catalogue, tmp_path, share):
    write_catalogue(tmp_path, with_index(catalogue, indexed_from=1000))
    stored = read_catalogue(tmp_path)
    assert stored.users.ids.equals(catalogue.users.ids)
    allowed = stored.available & (np.random.default_rng(1).random(4000) < share)
    query = stored.user_vectors, 10, stored.history, allowed
    found, exact = Index.of(stored).top(*query), exact_top(stored.item_vectors, *query)
    assert np.mean((found.items[:, :, None] == exact.items[:, None]).any(1)) > 0.95
    assert allowed[found.items[found.items >= 0]].all()
    assert not any(set(found.items[user]) & set(stored.history.at(user)) for user in range(500))
    same = found.items == exact.items
    np.testing.assert_allclose(found.scores[same], exact.scores[same], rtol=1e-4, atol=1e-5)


def test_faiss_keeps_to_the_commands_threads_on_any_thread(catalogue, monkeypatch):
    faiss = pytest.importorskip("faiss")
    index = Index.of(with_index(catalogue, indexed_from=1000))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)

    def threads_of_a_search():
        index.top(catalogue.user_vectors.take(np.arange(1)), 1, Lists.empty(1), catalogue.available)
        return faiss.omp_get_max_threads()

    with ThreadPoolExecutor(1) as server:
        assert server.submit(threads_of_a_search).result() == 3


def test_vectors_with_no_structure_get_no_index(catalogue):
    random = np.random.default_rng(0)
    items, users = (random.normal(size=(n, 128)).astype(np.float32) for n in (4000, 500))
    noise = replace(catalogue, item_vectors=items, user_vectors=UserVectors(users))
    assert with_index(noise, indexed_from=1000).index is None


def test_without_faiss_the_search_is_exact_and_says_so(catalogue, monkeypatch, caplog):
    indexed = with_index(catalogue, indexed_from=1000)
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert with_index(catalogue, indexed_from=1000).index is None and Index.of(indexed) is None
    assert "[retrieval]" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-9000] + bytes([data[-9000] ^ 1]) + data[-8999:], "damaged"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 2'), "Upgrade"),
    ],
)
def test_a_spoilt_or_newer_catalogue_is_refused(catalogue, tmp_path, spoil, cause):
    write_catalogue(tmp_path, catalogue)
    (tmp_path / CATALOGUE).write_bytes(spoil((tmp_path / CATALOGUE).read_bytes()))
    with pytest.raises(DataError, match=cause):
        read_catalogue(tmp_path)
