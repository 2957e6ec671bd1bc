"""Search spaces in each of their forms, and the choice of a metric."""

import json

import optuna
import pytest
from support import ROOT

from shardrec.config import edit, load_config, parse_config
from shardrec.errors import InputError
from shardrec.workbench.tuning.default_space import default_space
from shardrec.workbench.tuning.goal import Goal
from shardrec.workbench.tuning.space import read_space

COUPON = ROOT / "examples" / "coupon" / "deepfm.config"
SIZE, UNITS = "data_config.batch_size", "model_config.deepfm.dnn.hidden_units"
L2 = "model_config.embedding_regularization"


def drawn(space, count=40):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    trials = (study.ask() for _ in range(count))
    return [{dimension.key: dimension.draw(trial) for dimension in space} for trial in trials]


def values_of(given):
    space = read_space(json.dumps(given), load_config(COUPON))
    return [value for edits in drawn(space) for value in edits.values()]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ([{"type": "Categorical", "name": SIZE, "candidates": ["16", "32"]}], ["16", "32"]),
        ([{"type": "Integer", "name": SIZE, "min_value": 2, "max_value": 4}], [2, 3, 4]),
        ({SIZE: {"_type": "randint", "_value": [2, 4]}}, [2, 3]),
        ({SIZE: {"_type": "quniform", "_value": [2, 10, 5]}}, [2, 5, 10]),
        ({UNITS: {"_type": "choice", "_value": [[8], [8, 4]]}}, [[8], [8, 4]]),
        ({SIZE: {"low": 1.5, "high": 3}}, [2, 3]),
        ({L2: {"low": 0.1, "high": 0.3, "step": 0.1}}, [0.1, 0.2, 0.3]),
        ({f"{UNITS}[0];{UNITS}[1]": ["8;4", "6;2"]}, ["8;4", "6;2"]),
        ({f"{UNITS}[0];{UNITS}[1]": {"low": 1, "high": 2}}, ["1;1", "2;2"]),
    ],
    ids=str,
)
def test_each_form_gives_exactly_its_values(given, wanted):
    assert set(map(repr, values_of(given))) == set(map(repr, wanted))


@pytest.mark.parametrize(
    ("given", "middle"),
    [
        ([{"type": "Real", "name": L2, "min_value": 1e-6, "max_value": 1}], 0.5),
        ({L2: {"_type": "uniform", "_value": [1e-6, 1]}}, 0.5),
        ({L2: {"_type": "loguniform", "_value": [1e-6, 1]}}, 1e-3),
        ({L2: {"low": 1e-6, "high": 1, "log": True}}, 1e-3),
    ],
    ids=str,
)
def test_a_range_has_its_scale(given, middle):
    values = values_of(given)
    assert 10 < sum(value < middle for value in values) < 30
    assert min(values) >= 1e-6 and max(values) <= 1


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"data_config.batchsize": [1]}, "Did you mean batch_size"),
        (
            {"feature_config.features[input_names[0]=x].embedding_dim": {"low": 1, "high": 2}},
            "nothing",
        ),
        ({SIZE: [1, "many", 2]}, "whole number"),
        ({f"{SIZE};{L2}": ["1;0", "2"]}, "2 paths and 1 values"),
        ({SIZE: []}, "list of values"),
        ({L2: {"low": 0, "high": 1, "log": True}}, "log scale"),
        ({L2: {"low": 2, "high": 1}}, "No value lies"),
        ({L2: {"low": 0, "high": 1, "lg": True}}, '"lg"'),
        ({L2: {"_type": "normal", "_value": [0, 1]}}, "not a supported _type"),
        ([{"type": "Real", "name": L2, "min": 0}], "min_value and max_value"),
        ({L2: {"_type": "uniform", "_value": [0, 1], "log": True}}, 'no "log"'),
        ({"model_config.deepfm.dnn.activation": {"low": 0, "high": 5}}, "takes no number"),
        ({"model_dir": ["a"]}, "cannot be searched"),
        ({}, "JSON object"),
    ],
    ids=str,
)
def test_a_faulty_space_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        read_space(json.dumps(given), load_config(COUPON))


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/*/*.config")), ids=lambda f: f.name)
def test_each_derived_setting_changes_the_config(file):
    config = load_config(file, expand=False)
    space = default_space(config)
    assert len(space) >= 3
    for dimension in space:
        ends = (dimension.extremes()[end] for end in (0, -1))
        low, high = (edit(parse_config(str(config)), {dimension.key: end}) for end in ends)
        assert low != high


TOWERS = "model_config {{ mmoe {{ task_towers {{ tower_name: 'a' metrics_set {{ auc {{}} }} }}" + (
    " task_towers {{ tower_name: 'b' metrics_set {{ {} {{}} }} }} }} }}"
)


@pytest.mark.parametrize(
    ("text", "metric", "direction"),
    [
        ("eval_config { metrics_set { gauc {} } metrics_set { auc {} } }", "gauc", "maximize"),
        ("eval_config { metrics_set { mean_squared_error {} } }", "mean_squared_error", "minimize"),
        ("", "loss", "minimize"),
        ("retrieval { k: [50, 5] }", "ndcg@5", "maximize"),
        ("export_config { exporter_type: 'best' best_exporter_metric: 'x' }", "x", "maximize"),
        (TOWERS.format("auc"), "auc_a,auc_b", "maximize"),
        (TOWERS.format("mean_absolute_error"), "loss", "minimize"),
    ],
)
def test_the_metric_follows_from_the_config(text, metric, direction):
    assert Goal.of(parse_config(text), None, None) == Goal(metric, direction)
