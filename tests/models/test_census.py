import runpy

import pyarrow.csv
import pytest
from sklearn.metrics import roc_auc_score
from support import ROOT, SHARED, needs_shared

import shardrec

EXAMPLE = ROOT / "examples" / "census"


@needs_shared
def test_mmoe_learns_both_census_tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = SHARED / "data" / "census-income" / "census-income.test.gz"
    runpy.run_path(str(EXAMPLE / "prepare.py"))["prepare"](source, tmp_path / "data" / "census")
    metrics = shardrec.train(EXAMPLE / "mmoe.config", threads=1).metrics

    rows = pyarrow.csv.read_csv("data/census/test.csv")
    assert len(rows) == 19_952
    shardrec.load("runs/census_mmoe").predict_files("data/census/test.csv", "scores.csv")
    scores = pyarrow.csv.read_csv("scores.csv")
    for task, least in ("income", 0.94), ("never_married", 0.99):
        expected = roc_auc_score(rows[task], scores[f"probs_{task}"])
        assert min(expected, metrics[f"auc_{task}"]) >= least
        assert metrics[f"auc_exact_{task}"] == pytest.approx(expected, abs=1e-6)
        assert metrics[f"auc_{task}"] == pytest.approx(expected, abs=1e-4)
