"""What the parity cases cannot show of the multi-task models, RocketLaunching and DummyModel."""

import json

import numpy as np
import pytest
import torch
from support import DATA

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.embedding.state import TableState
from shardrec.errors import ConfigError
from shardrec.heads import Targets
from shardrec.heads.rocket_launching import Launch
from shardrec.models.model import Model
from shardrec.training.evaluation import measure
from shardrec.training.feed import Feed

ROCKET = "model_config.rocket_launching"


def config_of(case, edits=None):
    return shardrec.load_config(DATA / "models" / case / "pipeline.config", edits)


def rocket_losses(function, light, booster, weights=None):
    config = config_of("rocket_launching", {f"{ROCKET}.feature_distillation_function": function})
    head = Model(Ledger(config).root).network.head
    raw = Launch(torch.tensor([[1.0], [2.0]]), torch.tensor([[0.0], [5.0]]), [(light, booster)])
    return head.losses(raw, Targets({"clk": torch.tensor([0.0, 1.0])}, weights))


@pytest.mark.parametrize(
    ("function", "value", "gradient"),
    [
        # The cosines are 24/25 and 0. That of a row has the gradient (b - cos * a) / |a|, for
        # a and b scaled to length 1: (0.224, -0.168) / 5 and (0, 1) / 1.
        ("COSINE", -0.1 * 0.48, [[-0.00224, 0.00168], [0, -0.05]]),
        # The differences are (-1, 1, 1, -1), of length 2.
        ("EUCLID", 0.1 * 2, [[-0.05, 0.05], [0.05, -0.05]]),
    ],
)
def test_light_layers_are_pulled_towards_the_boosters(function, value, gradient):
    light = torch.tensor([[3.0, 4.0], [1.0, 0.0]], requires_grad=True)
    booster = torch.tensor([[4.0, 3.0], [0.0, 1.0]], requires_grad=True)
    loss = rocket_losses(function, light, booster)["similarity_0"]
    loss.backward()
    assert loss.item() == pytest.approx(value)
    np.testing.assert_allclose(light.grad, gradient, atol=1e-7)
    assert booster.grad is None


@pytest.mark.parametrize("function", ["COSINE", "EUCLID"])
def test_layers_of_zeros_have_a_finite_gradient(function):
    light = torch.zeros(2, 2, requires_grad=True)
    rocket_losses(function, light, torch.zeros(2, 2))["similarity_0"].backward()
    assert light.grad.tolist() == [[0, 0], [0, 0]]


def test_the_hint_loss_takes_sample_weights():
    losses = rocket_losses("COSINE", torch.ones(2, 2), torch.ones(2, 2), torch.tensor([3.0, 1.0]))
    assert losses["hint_loss"].item() == pytest.approx((3 * 1 + 1 * 9) / 2)


def test_the_distance_is_easyrecs_with_its_sign_reversed(monkeypatch):
    monkeypatch.chdir(folder := DATA / "models" / "rocket_launching")
    edits = {f"{ROCKET}.feature_distillation_function": "EUCLID"}
    ledger = Ledger(config_of("rocket_launching", edits))
    model = Model(ledger.root)
    with np.load("variables.npz") as stored:
        for name, value in model.variables.items():
            value.detach().numpy()[...] = stored[name]
        for name, table in model.tables.tables.items():
            model.tables.load(name, TableState(np.arange(table.buckets), stored[name]))
    found = measure(model, Feed(model, "rows.csv", threads=1))
    theirs = json.loads((folder / "expected.json").read_text())["eval"]
    for name in ("loss/loss/similarity_0", "loss/loss/similarity_1"):
        assert found[name] == pytest.approx(-theirs[name], rel=1e-4)
    assert any("EasyRec pushes them apart" in finding.text for finding in ledger.findings())


def test_the_dummy_model_learns_the_labels_mean_without_tables(monkeypatch, tmp_path):
    monkeypatch.chdir(DATA / "models" / "mmoe")
    edits = {"model_dir": str(tmp_path), "train_config.num_steps": 300}
    config = config_of("mmoe", edits | {"model_config.model_class": "DummyModel"})
    config.model_config.dummy.SetInParent()
    result = shardrec.train(config, threads=1)
    shardrec.load(tmp_path).predict_files("rows.csv", tmp_path / "scores.jsonl")
    lines = (tmp_path / "scores.jsonl").read_text().splitlines()
    outputs = np.array([json.loads(line)["output"] for line in lines])[:, 0]
    labels = np.loadtxt("rows.csv", delimiter=",", usecols=0)
    assert outputs == pytest.approx(labels.mean(), abs=0.05)
    assert result.metrics["loss"] == pytest.approx(((outputs - labels) ** 2).sum() / 2, rel=1e-4)
    assert not Model(Ledger(config).root).tables.tables


@pytest.mark.parametrize(
    ("case", "edits", "message"),
    [
        ("mmoe", {"mmoe.num_expert": 0}, "num_expert.*\n.*from 1 to"),
        ("mmoe", {"mmoe.num_expert": 10**9}, "num_expert.*\n.*to 1,024"),
        (
            "mmoe_experts",
            {"mmoe.experts[1].dnn.hidden_units[0]": 7},
            "ends in 7, and the first in 5",
        ),
        (
            "dbmtl_no_experts",
            {"dbmtl.task_towers[1].relation_tower_names[0]": "spend"},
            'No tower before this one is named "spend"',
        ),
        (
            "ple",
            {"ple.extraction_networks[0].share_expert_net.hidden_units[-1]": 99},
            "must end in the same number of hidden_units",
        ),
        (
            "ple",
            {f"ple.extraction_networks[0].{f}": 0 for f in ("share_num", "expert_num_per_task")},
            "There is no expert",
        ),
    ],
)
def test_a_config_that_cannot_be_built_says_why(case, edits, message):
    config = config_of(case, {f"model_config.{path}": value for path, value in edits.items()})
    with pytest.raises(ConfigError, match=message):
        Model(Ledger(config).root)
