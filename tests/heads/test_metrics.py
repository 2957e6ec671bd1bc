import tempfile
import tracemalloc

import numpy as np
import pytest
import torch
from sklearn import metrics as reference

from shardrec.errors import RetryableError
from shardrec.heads.metrics import exact, tally

EXACT = ["auc {}", "max_f1 {}", 'gauc { uid_field: "group" reduction: "mean_by_sample_num" }']


@pytest.fixture
def evaluate(build, targets):
    def evaluate(metrics, logits, labels, groups=None, model="", batch=64):
        running = build(model, metrics).metrics()
        logits = torch.tensor(logits, dtype=torch.float32).reshape(len(labels), -1)
        for start in range(0, len(labels), batch):
            rows = slice(start, start + batch)
            keys = None if groups is None else groups[rows]
            running.update(logits[rows], targets(labels[rows], group=keys))
        assert running.result() == running.result()
        return running.result()

    return evaluate


@pytest.mark.parametrize("rows_in_memory", [200, 700, 10**6])
@pytest.mark.parametrize(("decimals", "groups"), [(0, 1), (0, 300), (5, 4), (5, 300)])
def test_exact_metrics_equal_scikit_learn(rows_in_memory, decimals, groups, evaluate, monkeypatch):
    monkeypatch.setattr(tally, "ROWS_IN_MEMORY", rows_in_memory)
    random = np.random.default_rng(0)
    labels = random.random(1500) < 0.3
    logits = (random.normal(size=1500) + labels - 2).round(decimals).astype(np.float32)
    keys = random.choice(random.integers(-(2**63), 2**63, groups), 1500)
    result = evaluate(EXACT, logits, labels, keys)

    probs = torch.tensor(logits).sigmoid().numpy()
    assert result["auc_exact"] == pytest.approx(reference.roc_auc_score(labels, probs))
    precision, recall, _ = reference.precision_recall_curve(labels, probs)
    f1 = 2 * precision * recall / (precision + recall + 1e-15)
    assert result["max_f1_exact"] == pytest.approx(f1.max())
    mixed = [rows for key in set(keys) if len(set(labels[rows := keys == key])) == 2]
    aucs = [reference.roc_auc_score(labels[rows], probs[rows]) for rows in mixed]
    assert result["gauc"] == pytest.approx(np.average(aucs, weights=[r.sum() for r in mixed]))


def test_memory_does_not_grow_with_the_rows_even_in_one_group(monkeypatch):
    monkeypatch.setattr(tally, "ROWS_IN_MEMORY", 10_000)
    random = np.random.default_rng(0)

    def peak(batches):
        metric = exact.GroupedAuc("mean")
        tracemalloc.start()
        for _ in range(batches):
            scores = random.random(5000, np.float32)
            metric.add(scores, random.random(5000) < scores, np.full(5000, 7))
        assert metric.result() == (pytest.approx(5 / 6, abs=0.01), None)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(100) < 1.5 * peak(10)


def test_a_temporary_folder_that_cannot_be_written_is_named(evaluate, monkeypatch, tmp_path):
    monkeypatch.setattr(tally, "ROWS_IN_MEMORY", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(RetryableError, match=r"gone: .*TMPDIR"):
        evaluate(["auc {}"], [0, 1], [0, 1])


def test_precision_recall_and_accuracy_are_taken_at_one_half(evaluate):
    result = evaluate(
        ["precision {}", "recall {}", "accuracy {}"], [2, 1, 0, -1, -3, 3], [1, 0, 1, 1, 0, 1]
    )
    assert result == pytest.approx({"precision": 2 / 3, "recall": 2 / 4, "accuracy": 3 / 6})


def test_an_undefined_metric_warns_and_its_exact_twin_is_left_out(evaluate, caplog):
    result = evaluate(EXACT, [0, 1], [0, 0], [1, 1])
    assert result == {"auc": pytest.approx(1), "max_f1": 0, "gauc": 0}
    assert "auc is undefined: no evaluated row has a positive label" in caplog.text
    assert "auc_exact is undefined" in caplog.text
    assert "gauc is undefined: no group has both" in caplog.text


def test_scores_that_are_not_numbers_give_no_metric(evaluate, caplog):
    assert evaluate(["auc {}", "mean_squared_error {}"], [0, np.nan], [0, 1]) == {}
    assert "not a finite number" in caplog.text


def test_esmm_scores_conversion_jointly_and_on_clicked_rows(build, targets):
    head = build(
        'esmm { ctr_tower { tower_name: "ctr" metrics_set { recall {} } } cvr_tower {'
        ' tower_name: "cvr" metrics_set { gauc { uid_field: "group" } }'
        " metrics_set { max_f1 {} } } }"
    )
    metrics = head.metrics()
    raw = {
        "ctr": torch.tensor([[9.0], [-9], [9], [9]]),
        "cvr": torch.tensor([[1.0], [2], [3], [4]]),
    }
    metrics.update(raw, targets([1, 0, 0, 0], second=[0, 0, 0, 0], group=[1] * 4))
    metrics.update(raw, targets([0, 1, 0, 1], second=[1, 1, 1, 0], group=[2] * 4))
    assert metrics.result() == pytest.approx(
        {
            "recall_ctr": 2 / 3,
            "gauc_ctcvr": 0,
            "max_f1_ctcvr": 0,
            "max_f1_exact_ctcvr": 2 / 9,
            "gauc_cvr_masked": 1 / 2,
            "max_f1_cvr_masked": 2 / 3,
            "max_f1_exact_cvr_masked": 2 / 3,
        }
    )
