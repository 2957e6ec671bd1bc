"""Given EasyRec's weights, each model computes what EasyRec did.

A case is a folder with a config, rows, EasyRec's variables, and the results that it gave.
"""

import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from support import DATA, SHARED

from shardrec import load_config
from shardrec.config.ledger import Ledger
from shardrec.embedding.state import TableState
from shardrec.models.model import Model
from shardrec.runtime import hardware_for, use_device
from shardrec.serving.predictor import Predictor
from shardrec.training.evaluation import measure
from shardrec.training.feed import Feed
from shardrec.training.learner import Learner

BEST = hardware_for(use_device(None))
FOLDERS = (SHARED / "easyrec" / "models", DATA / "models")
CASES = {file.parent.name: file.parent for root in FOLDERS for file in root.glob("*/expected.json")}
# With this optimizer, one step changes each variable by minus its gradient.
PLAIN_DESCENT = (
    "momentum_optimizer { momentum_optimizer_value: 0"
    " learning_rate { constant_learning_rate { learning_rate: 1 } } }"
)
# What a corrected fault of EasyRec's changes, by case. The model's own tests work those by hand.
CORRECTED = {"rocket_launching": re.compile(r"similarity_|total_loss$|^loss$|^light_dnn/")}


def expected_of(name):
    return json.loads((CASES[name] / "expected.json").read_text())


def uncorrected(name, values):
    changed = CORRECTED.get(name)
    return {key: value for key, value in values.items() if not (changed and changed.search(key))}


def cases_with(key):
    return pytest.mark.parametrize("name", [n for n in sorted(CASES) if key in expected_of(n)])


def config_of(name, monkeypatch, edits=None):
    monkeypatch.chdir(CASES[name])
    return load_config("pipeline.config", edits)


def with_easyrec_weights(model):
    with np.load("variables.npz") as stored:
        assert sorted(stored) == sorted([*model.variables, *model.tables.tables])
        for name, value in model.variables.items():
            assert stored[name].shape == value.shape, name
            value.detach().copy_(torch.from_numpy(stored[name]))
        for name, table in model.tables.tables.items():
            assert stored[name].shape == (table.buckets, table.width), name
            model.tables.load(name, TableState(np.arange(table.buckets), stored[name]))
    return model


def weights_of(model):
    weights = {name: value.numpy(force=True).copy() for name, value in model.variables.items()}
    for name, table in model.tables.tables.items():
        weights[name] = model.tables.rows(name, np.arange(table.buckets))
    return weights


def numbers_in(values):
    """Text outputs hold numbers joined by `,` and `|`."""
    if isinstance(values[0], str):
        return [[float(x) for x in text.replace("|", ",").split(",")] for text in values]
    return values


@cases_with("outputs")
def test_outputs_match(name, monkeypatch, tmp_path):
    model = with_easyrec_weights(Model(Ledger(config_of(name, monkeypatch)).root, hardware=BEST))
    expected = expected_of(name)
    path = tmp_path / "scores.parquet"
    Predictor(model, threads=1).predict_files("rows.csv", path, batch_size=expected["batch_size"])
    found = pq.read_table(path).to_pydict()
    assert sorted(found) == sorted(expected["outputs"])
    for output, values in expected["outputs"].items():
        mine, theirs = np.array(numbers_in(found[output])), np.array(numbers_in(values))
        assert mine.shape == theirs.shape, output
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=1e-4, err_msg=output)


@cases_with("eval")
def test_evaluation_matches(name, monkeypatch):
    model = with_easyrec_weights(Model(Ledger(config_of(name, monkeypatch)).root, hardware=BEST))
    found = measure(model, Feed(model, "rows.csv", threads=1))
    expected = uncorrected(name, expected_of(name)["eval"])
    assert {key: found.get(key) for key in expected} == pytest.approx(expected, rel=1e-4, abs=1e-5)


@cases_with("train_first_batch")
def test_training_losses_and_gradients_match(name, monkeypatch):
    config = config_of(name, monkeypatch, {"train_config.optimizer_config[0]": PLAIN_DESCENT})
    learner = Learner(Ledger(config).root, hardware=BEST)
    before = weights_of(with_easyrec_weights(learner.model))
    terms = learner.step(next(iter(Feed(learner.model, "rows.csv", threads=1))), report=True)
    after, recorded = weights_of(learner.model), expected_of(name)["train_first_batch"]
    expected = {key: uncorrected(name, recorded[key]) for key in ("losses", "gradient_norms")}
    losses = {key: terms.get(key) for key in expected["losses"]}
    assert losses == pytest.approx(expected["losses"], rel=1e-4, abs=1e-6)
    norms = {key: np.linalg.norm(after[key] - before[key]) for key in expected["gradient_norms"]}
    assert norms == pytest.approx(expected["gradient_norms"], rel=1e-4, abs=1e-5)
