import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from retrieval_support import WIDTH, clubs, wals_config, write_rows
from support import ROOT, SHARED, needs_shared

import shardrec
from shardrec.config import edit
from shardrec.errors import ConfigError, DataError, ShardrecError
from shardrec.kernels.threads import Sharding
from shardrec.retrieval.ids import Lists
from shardrec.retrieval.wals import Factorization, Wals
from shardrec.sharding import RuleTable
from shardrec.workbench.checking.check import check

ITEMS = 30
WALS = Wals(WIDTH, 0.2, 0.01, confidence_scale=2, conjugate_gradient_steps=4 * WIDTH)
RANDOM = np.random.default_rng(0)
# Repeats, an empty user, an item that nobody chose, and items with more rows than one panel.
HISTORY = Lists.of([RANDOM.integers(ITEMS - 1, size=n) // 2 for n in [0, 200, *range(1, 120)]])
WEIGHTS = RANDOM.uniform(0, 3, len(HISTORY.values)).astype(np.float32)


def confidences_of(wals):
    sums = np.zeros((HISTORY.size, ITEMS))
    for user in range(HISTORY.size):
        first, last = HISTORY.offsets[user : user + 2]
        for at in range(first, last):
            boost = wals.recency_boost * 0.5 ** ((last - 1 - at) / wals.recency_half_life)
            sums[user, HISTORY.values[at]] += WEIGHTS[at] * (1 + boost)
    return wals.confidence_scale * (np.log2(1 + sums) if wals.confidence == "LOG" else sums)


def ridges_of(confidences, wals):
    mass = confidences.sum(1) + wals.unobserved_weight * confidences.shape[1]
    return wals.regularization * mass**wals.regularization_exponent


def plain_solve(confidences, other, wals):
    return np.array(
        [
            np.linalg.solve(
                other.T * (own + wals.unobserved_weight) @ other + ridge * np.eye(WIDTH),
                own @ other,
            )
            for own, ridge in zip(confidences, ridges_of(confidences, wals), strict=True)
        ]
    )


@pytest.mark.parametrize("solver", ["CONJUGATE_GRADIENT", "CHOLESKY"])
@pytest.mark.parametrize(
    "settings", [{}, {"confidence": "LOG", "regularization_exponent": 0.5, "recency_boost": 2}]
)
def test_a_sweep_and_its_loss_match_plain_algebra(solver, settings):
    wals = replace(WALS, solver=solver, initial_norm=1, **settings)
    factors, confidences = (
        Factorization(HISTORY, WEIGHTS, ITEMS, wals, 0, Sharding()),
        confidences_of(wals),
    )
    users = plain_solve(confidences, factors.items.astype(float), wals)
    items = plain_solve(confidences.T, users, wals)
    with ThreadPoolExecutor(2) as pool:
        factors.sweep(pool)
        loss = factors.loss(pool)
    scores = users @ items.T
    np.testing.assert_allclose(factors.users @ factors.items.T, scores, atol=1e-3)
    expected = (confidences * (scores - 1) ** 2 + wals.unobserved_weight * scores**2).sum()
    expected += ridges_of(confidences, wals) @ (users**2).sum(1)
    expected += ridges_of(confidences.T, wals) @ (items**2).sum(1)
    assert loss == pytest.approx(expected / np.count_nonzero(confidences), rel=1e-4)


def test_the_rule_table_changes_the_tasks_and_not_the_result():
    results = []
    for rules in (1.0, [[0, 5, 0.1], [0, 0, 0.5]]):
        sharding = Sharding({"als": RuleTable(rules)})
        results.append(Factorization(HISTORY, WEIGHTS, ITEMS, WALS, 0, sharding))
        with ThreadPoolExecutor(2) as pool:
            results[-1].sweep(pool)
    assert len(results[0].by_user.tasks) == 3  # Users have 0 or 1, 2 to 4, or 5 to 16 items.
    assert len(results[1].by_user.tasks) > 12
    np.testing.assert_array_equal(results[0].items, results[1].items)


def vectors(config):
    return shardrec.load(config.model_dir)._recommender.catalogue.item_vectors


def test_training_finds_the_clubs_and_eval_agrees(tmp_path):
    config = wals_config(tmp_path, clubs())
    result = shardrec.train(config)
    assert (result.steps, result.samples) == (6, 6 * 80 * 9)
    assert result.metrics["recall@10"] == 1 > 0.4 > result.metrics["popular/recall@10"]
    assert shardrec.evaluate(config.model_dir) == result.metrics | {"global_step": 6}
    pairs = write_rows(tmp_path / "pairs.csv", [("u0", 999), ("u0", clubs()[9][1])], "user,item")
    assert shardrec.evaluate(config.model_dir, pairs)["recall@10"] == 0.5


def test_an_interrupted_run_resumes_to_the_same_vectors(tmp_path, monkeypatch):
    config = wals_config(tmp_path, clubs())
    shardrec.train(config)
    unbroken, sweep = vectors(config), Factorization.sweep
    with monkeypatch.context() as patch, pytest.raises(ShardrecError, match="saved at step 1"):
        patch.setattr(Factorization, "sweep", lambda *a: (sweep(*a), signal.raise_signal(2)))
        shardrec.train(config, overwrite=True)
    assert shardrec.train(config, continue_train=True).samples == 5 * 80 * 9
    np.testing.assert_array_equal(vectors(config), unbroken)
    again = shardrec.train(config, continue_train=True)
    assert (again.steps, again.samples, again.metrics["recall@10"]) == (6, 0, 1)


def test_other_rows_cannot_continue_a_run_but_can_start_from_it(tmp_path):
    shardrec.train(first := wals_config(tmp_path, clubs()))
    config = wals_config(tmp_path, [("new", 5, 1, 1), *clubs()])
    with pytest.raises(DataError, match="fine_tune_checkpoint"):
        shardrec.train(config, continue_train=True)
    pairs = [{"user": user, "item": item} for user, item, *_ in clubs()]
    gaps = []
    for start in (first.model_dir, ""):
        edits = {"train_config.fine_tune_checkpoint": start, "train_config.num_steps": 1}
        shardrec.train(edit(config, edits | {"model_dir": str(tmp_path / "b")}), overwrite=True)
        old, new = (
            shardrec.load(p).predict(pairs)["score"] for p in (first.model_dir, tmp_path / "b")
        )
        gaps.append(np.abs(old.to_numpy() - new.to_numpy()).mean())
    assert gaps[0] < 0.02 < gaps[1]


def test_faulty_data_leaves_the_run_that_it_was_to_replace(tmp_path):
    shardrec.train(config := wals_config(tmp_path, clubs()))
    with pytest.raises(DataError):
        shardrec.train(wals_config(tmp_path, [("a", "", 1, 1)]), overwrite=True)
    assert shardrec.load(config.model_dir).step == 6


def test_huge_weights_are_an_error_and_not_a_model(tmp_path):
    rows = [(user, item, time, 1e29) for user, item, time, _ in clubs()]
    edits = {"retrieval.weight_field": "plays", "model_config.wals.regularization_exponent": 2}
    with pytest.raises(DataError, match="not finite"):
        shardrec.train(wals_config(tmp_path, rows, edits))


def test_a_setting_of_gradient_descent_is_refused(tmp_path):
    config = wals_config(tmp_path, clubs(), {"train_config.gradient_clipping_by_norm": 1.0})
    with pytest.raises(ConfigError, match="gradient_clipping_by_norm"):
        shardrec.train(config)


def test_check_reads_the_rows_or_makes_some_up(tmp_path):
    assert check(wals_config(tmp_path, clubs())).rows == {"train": 720, "eval": 80}
    faulty = wals_config(tmp_path, [("a", "", 1, 1)])
    assert "item is empty" in check(faulty).faults[0]
    report = check(faulty, dry_run=True)
    assert report.ok and report.dry_run.outputs == ["known", "score"]
    time = "data_config.input_fields[2]"
    dated = {f"{time}.input_type": "STRING", f"{time}.time_format": "%d/%m/%Y"}
    assert check(wals_config(tmp_path, [], dated), dry_run=True).faults == []


@needs_shared
def test_the_example_beats_the_most_popular_by_half(tmp_path):
    config = shardrec.load_config(ROOT / "examples/retrieval/wals.config")
    config.train_input_path = str(SHARED / "data/ml-latest-small/ratings.csv")
    config.model_dir = str(tmp_path)
    metrics = shardrec.train(config).metrics
    assert metrics["popular/recall@10"] == pytest.approx(29 / 671)
    assert metrics["recall@10"] >= 1.5 * metrics["popular/recall@10"]
