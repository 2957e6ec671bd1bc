"""`importance`, `explain`, `health`, and the warning of a run that learns nothing."""

import csv
import itertools
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shop
import torch
from sklearn import metrics
from support import DATA

import shardrec as library
from shardrec.config import parse_config
from shardrec.workbench.checking.dry_run import rehearse
from shardrec.workbench.insight.diagnosis import warn_of_no_learning
from shardrec.workbench.insight.subject import Subject

FEATURES = ["user", "item", "city", "price", "seen"]
RATE = "train_config.optimizer_config[0].adam_optimizer.learning_rate.constant_learning_rate"
NO_AUC = shop.CONFIG.replace("auc {}", "")
TOWERS = """
model_config {
  model_class: "SimpleMultiTask"
  feature_groups { group_name: "all" feature_names: ["user", "item", "city", "price"] }
  simple_multi_task {
    task_towers { tower_name: "ctr" label_name: "click" dnn { hidden_units: 8 use_bn: false } }
    task_towers {
      tower_name: "sort" label_name: "kind" num_class: 3 dnn { hidden_units: 8 use_bn: false }
    }
    task_towers {
      tower_name: "sum" label_name: "spend" loss_type: L2_LOSS dnn { hidden_units: 8 use_bn: false }
    }
  }
}
"""
MULTI_TASK = TOWERS + NO_AUC.partition("model_config")[0].replace(
    'label_fields: "click"',
    """label_fields: ["click", "kind", "spend"]
    input_fields { input_name: "kind" input_type: INT32 }
    input_fields { input_name: "spend" input_type: FLOAT }""",
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop.lay_out(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        library.train("shop.config", threads=1)
        library.train(parse_config(MULTI_TASK.replace('"run"', '"tasks"')), threads=1)
    return folder


@pytest.fixture(autouse=True)
def _folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "shop"))


@pytest.fixture
def retrain(shardrec):
    def run(*flags):
        outcome = shardrec("train", "shop.config", "--overwrite", "--threads", 1, *flags)
        assert outcome.status == 0, outcome.err
        return outcome.err

    return run


def predicted(model, rows, output):
    return np.array(library.load(model, threads=1).predict(rows)[output].to_pylist())


def by_name(outcome, field):
    return {feature["name"]: feature[field] for feature in outcome.json["features"]}


def test_permutation_gives_what_shuffling_the_column_gives(shardrec):
    outcome = shardrec("importance", "run", "--repeats", 8, "--json")
    falls, rows = by_name(outcome, "values"), pd.read_csv("eval.csv")
    auc = metrics.roc_auc_score(rows.click, predicted("run", rows, "probs"))
    assert outcome.json["baselines"] == {"click": pytest.approx(auc, abs=1e-5)}
    for name in FEATURES:
        shuffled = [
            rows.assign(**{name: rows[name].sample(frac=1, random_state=seed).array})
            for seed in range(8)
        ]
        aucs = [metrics.roc_auc_score(rows.click, predicted("run", it, "probs")) for it in shuffled]
        assert falls[name]["click"] == pytest.approx(auc - np.mean(aucs), rel=0.12, abs=0.002)
    assert next(iter(falls)) == "item"
    assert set(list(falls)[-2:]) == {"user", "city"}


def test_each_task_has_its_own_measure_and_ranking(shardrec):
    outcome, rows = shardrec("importance", "tasks", "--json"), pd.read_csv("eval.csv")
    by_rates = np.tile(np.bincount(rows.kind) / len(rows), (len(rows), 1))
    loss = metrics.log_loss(rows.kind, predicted("tasks", rows, "probs_sort").astype("f4"))
    assert outcome.json["baselines"] == pytest.approx(
        {
            "ctr": metrics.roc_auc_score(rows.click, predicted("tasks", rows, "probs_ctr")),
            "sort": 1 - loss / metrics.log_loss(rows.kind, by_rates),
            "sum": metrics.r2_score(rows.spend, predicted("tasks", rows, "y_sum")),
        },
        abs=1e-4,
    )
    falls = by_name(outcome, "values")
    assert falls["item"]["sort"] > 0.5 > 0.02 > falls["price"]["sort"]
    assert falls["price"]["sum"] > 0.1 > 0.02 > falls["city"]["sum"]


def test_the_pruned_config_trains_as_it_is(shardrec):
    outcome = shardrec("importance", "run", "--output", "pruned.config", "--topk", 3, "--json")
    assert set(outcome.json["removed"]) == {"user", "city"}
    config = library.load_config("pruned.config")
    assert [it.input_names[0] for it in config.feature_config.features] == ["item", "price", "seen"]
    after = shardrec("train", "pruned.config", "--threads", 1, "--json").json["metrics"]["auc"]
    assert after > outcome.json["baselines"]["click"] - 0.03


def test_pruning_keeps_what_attention_needs(shardrec):
    outcome = shardrec("importance", "run", "--output", "pruned.config", "--topk", 1, "--json")
    assert set(outcome.json["removed"]) == {"user", "city", "price"}
    assert "seen stays" in outcome.err
    assert shardrec("check", "pruned.config").status == 0


@pytest.mark.parametrize("by_column", [False, True])
def test_variational_dropout_keeps_the_features_that_matter(shardrec, by_column):
    config = parse_config(MULTI_TASK.replace('"run"', '"dropout"'))
    config.data_config.num_epochs = 6
    config.model_config.variational_dropout.regularization_lambda = 3
    config.model_config.variational_dropout.embedding_wise_variational_dropout = by_column
    library.train(config, threads=1)
    flags = "--method", "variational_dropout", "--output", "pruned.config", "--json"
    outcome = shardrec("importance", "dropout", *flags)
    rates = {name: own["all"] for name, own in by_name(outcome, "values").items()}
    kept = (-Subject("dropout").model.variables["logit_p"].detach()).sigmoid().numpy()
    assert rates["item"] == pytest.approx(kept[4:8].mean() if by_column else kept[1])
    assert rates["price"] == pytest.approx(kept[-1])
    assert min(rates["item"], rates["price"]) > max(rates["user"], rates["city"])
    assert set(outcome.json["removed"]) == {name for name in rates if rates[name] < 0.5} != set()
    assert shardrec("check", "pruned.config").status == 0


@pytest.mark.parametrize(
    ("model", "task", "output"), [("run", "click", "probs"), ("tasks", "sum", "y_sum")]
)
def test_contributions_are_shapley_values(shardrec, model, task, output):
    rows = pd.read_csv("eval.csv")
    rows[:8].to_csv("few.csv", index=False)
    flags = "--input_path", "eval.csv", "--row", 20, "--eval_input_path", "few.csv"
    outcome = shardrec("explain", model, *flags, "--samples", 4000, "--json")
    sets = [frozenset(it) for size in range(6) for it in itertools.combinations(FEATURES, size)]
    mixes = pd.concat([rows[:8].assign(**rows.loc[19, list(own)]) for own in sets])
    worth = dict(zip(sets, predicted(model, mixes, output).reshape(-1, 8).mean(1), strict=True))
    found, errors = by_name(outcome, "contributions"), by_name(outcome, "errors")
    for name in found:
        others = (own for own in sets if name not in own)
        exact = sum(
            (worth[own | {name}] - worth[own]) / 5 / math.comb(4, len(own)) for own in others
        )
        assert found[name][task] == pytest.approx(exact, abs=3 * errors[name][task] + 1e-6)
    score, average = outcome.json["scores"][task], outcome.json["averages"][task]
    assert (average, score) == pytest.approx((worth[sets[0]], worth[sets[-1]]), abs=1e-5)
    assert sum(own[task] for own in found.values()) == pytest.approx(score - average, abs=1e-5)


def test_a_bundle_explains_a_typed_row_with_no_files(shardrec):
    for name in ("train.csv", "eval.csv"):
        Path(name).unlink()
    row = {"user": "u1", "item": 4, "city": "", "price": 0.1, "seen": "p1|sale"}
    outcome = shardrec("explain", "run/export/final", "--values", json.dumps(row), "--json")
    ids = library.feature_ids(library.load_config("shop.config"), [row])
    assert by_name(outcome, "ids") == {it: {it: ids.get(it, [[]])[0]} for it in FEATURES}
    cells = row | {"city": "unknown"}
    assert by_name(outcome, "values") == {name: {name: cells[name]} for name in FEATURES}
    assert outcome.json["scores"]["click"] == pytest.approx(predicted("run", [row], "probs")[0])
    assert "16 training rows" in outcome.json["reference"]


def test_of_many_classes_the_chosen_one_is_explained(shardrec):
    outcome, row = shardrec("explain", "tasks", "--json"), pd.read_csv("eval.csv")[:1]
    assert outcome.json["outputs"]["sort"] == f"probability of class {row.kind[0]}"
    assert outcome.json["scores"]["sort"] == pytest.approx(
        predicted("tasks", row, "probs_sort").max()
    )


@pytest.mark.parametrize(
    "family",
    [
        "esmm",
        "rocket_launching",
        "feature_types",
        "sequence_features",
        "backbone_raw_inputs",
        "backbone_text_encoder",
        "dssm_regression",
    ],
)
def test_other_families_are_explained_ranked_and_reported(shardrec, monkeypatch, family):
    monkeypatch.chdir(folder := shutil.copytree(DATA / "models" / family, Path.cwd() / family))
    rehearse(library.load_config("pipeline.config"), folder, 1)
    found = shardrec("explain", "model", "--samples", 4, "--json").json
    outputs = library.load("model").predict(list(itertools.islice(_rows(folder), 1))).to_pylist()[0]
    for task, score in found["scores"].items():
        assert pytest.approx(score, abs=1e-5) in outputs.values()
        total = sum(feature["contributions"][task] for feature in found["features"])
        assert total == pytest.approx(score - found["averages"][task], abs=1e-5)
    assert shardrec("importance", "model", "--output", "pruned.config", "--topk", 1).status == 0
    assert shardrec("check", "pruned.config").status == 0
    assert shardrec("report", "model").status == 0


def _rows(folder):
    data = library.load(folder / "model").config.data_config
    names = None if data.with_header else [field.input_name for field in data.input_fields]
    lines = (folder / "rows.csv").read_text(encoding="utf-8").split("\n")
    return csv.DictReader(lines, names, delimiter=data.separator)


def test_a_model_that_retrieves_has_health_but_no_importance(shardrec):
    rehearse(library.load_config(DATA / "models" / "dssm_in_batch"), Path.cwd(), 1)
    for command in ("importance", "explain"):
        outcome = shardrec(command, "model")
        assert outcome.status == 2
        assert "this one retrieves items" in outcome.err
    assert by_name(shardrec("health", "model", "--json"), "buckets")["brand"] == 10


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["importance", "run", "--method", "variational_dropout"], "trained without variational"),
        (["importance", "run", "--topk", 2], "--topk needs --output"),
        (["importance", "run", "--eval_input_path", "zeros.csv"], "the same in all 50"),
        (["importance", "run", "--eval_input_path", "bad.csv"], "bad.csv, line 4: field price"),
        (["importance", "run", "--eval-input-path", "three.csv"], "three.csv, line 2: label"),
        (["explain", "run", "--row", 1501], "has 1,500 rows"),
        (["explain", "run", "--values", "[1]"], "one JSON object"),
        (["explain", "run", "--values", '{"user": "u1"}'], "no column item"),
        (["explain", "run", "--eval_input_path", "gone.csv"], "gone.csv: no file"),
        (["health", "run", "--eval_input_path", "gone.csv"], "gone.csv: no file"),
        (["health", "run", "--data_config.batch_size=1"], "takes no edits"),
        (["report", "run", "--slice_by", "town"], "no column town"),
        (["report", "run", "--output", "tasks"], "is a folder"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(shardrec, command, said):
    shop.write("zeros.csv", 50, click=lambda made: made["click"] * 0)
    shop.write("three.csv", 50, click=lambda made: made["click"] + 3)
    shop.write("bad.csv", 50, price=lambda made: [1, 1, "dear", *made["price"][3:]])
    outcome = shardrec(*command)
    assert outcome.status == 2
    assert said in outcome.err


def test_health_gives_each_figure_and_names_drift_and_unseen_ids(shardrec):
    assert shardrec("health", "run").status == 0
    shop.write(
        "later.csv",
        1000,
        seed=3,
        price=lambda made: made["price"] + 0.4,
        user=lambda made: [f"new{at}" if at % 2 else it for at, it in enumerate(made["user"])],
        city=lambda made: ["Oslo"] * 900 + [""] * 100,
    )
    outcome = shardrec("health", "run", "--eval_input_path", "later.csv", "--json")
    assert by_name(outcome, "empty_in_eval")["city"] == 0.1
    assert by_name(outcome, "unseen") == dict.fromkeys(FEATURES, 0) | {"user": 0.5, "price": None}
    drift = by_name(outcome, "drift")
    assert (drift["price"], drift["city"]) == pytest.approx((0.4, 0.75), abs=0.04)
    found = {(it["kind"], it["name"]) for it in outcome.json["findings"]}
    assert found == {("unseen", "user"), ("drift", "price"), ("drift", "city")}
    assert outcome.status == 1


def test_the_tables_tell_what_a_sample_of_large_data_cannot(shardrec, retrain):
    users = np.random.default_rng(0).integers(60_000, size=90_000)
    shop.write("train.csv", 90_000, user=lambda _: users)
    shop.write("eval.csv", 2000, seed=2, user=lambda _: np.arange(2000))
    size, found = "--feature_config.features[0].hash_bucket_size", {}
    for buckets in (30_000, 10**9):
        retrain(f"{size}={buckets}", "--data_config.batch_size=4096", "--data_config.num_epochs=1")
        found[buckets] = shardrec("health", "run", "--json").json
    small, large = (found[buckets]["features"][0] for buckets in found)
    distinct = len(set(users))
    assert (small["distinct"], large["distinct"]) == pytest.approx((distinct, distinct), rel=0.02)
    assert large["unseen"] == pytest.approx(1 - np.isin(np.arange(2000), users).mean(), abs=0.002)
    assert [it["kind"] for own in found.values() for it in own["findings"]] == ["collisions"]


def test_runs_that_learn_get_no_warning(retrain):
    assert "warning" not in retrain()
    Path("shop.config").write_text(MULTI_TASK)
    assert "warning" not in retrain()


def shuffled(name):
    return lambda made: np.random.default_rng(0).permutation(made[name])


@pytest.mark.parametrize(
    ("train", "evaluation", "flags", "said"),
    [
        ({"click": lambda m: m["click"] * 0}, {}, [], ['"click" is 0 in every training row']),
        ({}, {"click": lambda m: m["click"] * 0}, [], ["cannot be judged"]),
        (
            {"click": shuffled("click")},
            {"click": shuffled("click")},
            ["--data_config.num_epochs=1", "--data_config.batch_size=64"],
            ["no better than a guess", "say nothing of the label"],
        ),
        ({}, {"click": lambda m: 1 - m["click"]}, [], ["AUC is 0.1", "does not carry over"]),
        ({}, {}, [f"--{RATE}.learning_rate=30"], ["the same score", "Lower the learning_rate"]),
        ({}, {}, [f"--{RATE}.learning_rate=1e-9", "--train_config.num_steps=2"], ["only 2 steps"]),
        (
            {name: lambda _: [""] * 4000 for name in FEATURES},
            {name: lambda _: [""] * 4000 for name in FEATURES},
            [],
            ["the same score", "no feature varies"],
        ),
    ],
)
def test_a_run_that_learns_nothing_says_why(retrain, train, evaluation, flags, said):
    shop.write("train.csv", **train)
    shop.write("eval.csv", seed=2, **evaluation)
    warnings = retrain(*flags)
    assert [part for part in said if part not in warnings] == []


def test_only_the_tasks_that_learned_nothing_are_named(retrain):
    for path, seed in (("train.csv", 1), ("eval.csv", 2)):
        shop.write(path, seed=seed, spend=shuffled("spend"), kind=shuffled("kind"))
    Path("shop.config").write_text(MULTI_TASK)
    warnings = retrain()
    assert 'about "sum": its R²' in warnings and 'about "sort": its pseudo-R²' in warnings
    assert '"ctr"' not in warnings


def test_a_number_that_drowns_the_others_is_named(retrain):
    for path, seed in (("train.csv", 1), ("eval.csv", 2)):
        shop.write(path, seed=seed, price=lambda made: 1e9 * shuffled("price")(made))
    Path("shop.config").write_text(MULTI_TASK)
    assert 'Likely cause: "price" goes in unscaled' in retrain()


def test_training_from_python_warns_too_and_leaves_the_generator_alone(caplog):
    shop.write("train.csv", click=lambda made: made["click"] * 0)
    rows, before = pd.read_csv("train.csv"), torch.get_rng_state()
    library.train("shop.config", train_data=rows, eval_data=rows, overwrite=True, threads=1)
    assert caplog.text.count('learned nothing about "click"') == 1
    assert torch.equal(before, torch.get_rng_state())


def test_one_class_is_named_even_if_chance_gives_a_fair_auc(caplog):
    shop.write("train.csv", click=lambda made: made["click"] * 0)
    library.train("shop.config", overwrite=True, threads=1, progress=False)
    warn_of_no_learning(library.load_config("shop.config"), {"auc_exact": 0.7}, 1)
    assert '"click" is 0 in every training row' in caplog.text
