"""`ev_params`, from a config to a served score."""

import csv
from collections import Counter

import numpy as np
import pytest
from whole_tables import states

import shardrec
from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.errors import ConfigError

USERS = "input_layer/user_embedding/embedding_weights"
USER, ITEM = "feature_config.features[0]", "feature_config.features[1]"
GROWING = {f"{USER}.ev_params": "filter_freq: 2 steps_to_live: 17"}
ROWS = [{"user": f"u{n}", "item": n % 40, "price": n / 1000} for n in range(1000)]


def scores(model):
    return shardrec.load(model).predict(ROWS)["logits"].to_numpy()


def users_in(path):
    return states(load_model(find_checkpoint(path)).tables)[USERS]


def test_a_table_holds_exactly_the_ids_that_occurred_often_enough(project):
    edits = {f"{USER}.hash_bucket_size": 3, "model_config.ev_params.filter_freq": 2}
    # The user is in two groups, and still counts once a row.
    config = project.config(
        "run", edits | {"data_config.num_epochs": 1, f"{USER}.embedding_name": "u"}
    )
    config.model_config.feature_groups.add(group_name="again", feature_names=["user"])
    config.model_config.multi_tower.towers.add(input="again").dnn.hidden_units.append(2)
    config.feature_config.features[1].embedding_name = "u"
    shardrec.train(config, threads=1)
    with open("train.csv") as file:  # noqa: PTH123
        rows = [dict(ROWS[0], user=row[1], item=int(row[2])) for row in csv.reader(file)]
    ids = shardrec.feature_ids(config, rows)
    counts = Counter(key for name in ("user", "item") for (key,) in ids[name])
    (table,) = states(load_model(find_checkpoint("run")).tables).values()
    assert len(counts) == len({row["user"] for row in rows}) + 20
    assert table.ids.tolist() == sorted(key for key in counts if counts[key] >= 2)


def test_without_limits_it_trains_as_a_fixed_table_without_collisions(project):
    project.train("fixed")
    project.train("grown", {f"{ITEM}.ev_params": "", f"{ITEM}.num_buckets": 2})
    is_known = np.arange(1000) % 40 < 20
    np.testing.assert_allclose(scores("grown")[is_known], scores("fixed")[is_known], atol=1e-6)
    unknown = shardrec.load("grown").predict([ROWS[0] | {"item": item} for item in (2**30, -1)])
    assert len(set(unknown["logits"].to_pylist())) == 1  # It counts as no id at all.


def test_a_resumed_run_evicts_and_admits_as_an_unbroken_one(project):
    project.train("whole", GROWING | {"save_checkpoints_steps": 1000, "num_steps": 45})
    edits = GROWING | {"save_checkpoints_steps": 7, "num_steps": 45}
    project.crash(25, "broken", edits)
    project.train("broken", edits, continue_train=True)
    whole, resumed = users_in("whole"), users_in("broken")
    assert 50 < len(whole.ids) < 390 and whole.idle.max() <= 18
    for part in ("ids", "rows", "idle"):
        np.testing.assert_array_equal(getattr(resumed, part), getattr(whole, part))


def test_fine_tuning_keeps_ages_and_counts(project):
    in_order = GROWING | {"data_config.shuffle": False, "data_config.batch_size": 25}
    project.train("whole", in_order | {"num_steps": 26})
    project.train("first", in_order | {"num_steps": 20})
    project.train("second", in_order | {"num_steps": 6, "fine_tune_checkpoint": "first"})
    whole, tuned = users_in("whole"), users_in("second")
    assert set(users_in("first").ids) - set(tuned.ids) and whole.idle.max() > 6
    assert (tuned.ids.tolist(), tuned.idle.tolist()) == (whole.ids.tolist(), whole.idle.tolist())


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_updates_carry_evictions_to_a_follower(project, precision):
    edits = GROWING | {"incr_save_config.sparse_save_steps": 4}
    edits[f"{USER}.ev_params"] = "steps_to_live: 3"
    project.train("run", edits | {"num_steps": 10})
    shardrec.export("run", "base", precision=precision)
    follower, before = shardrec.Follower("base", threads=1), set(users_in("run").ids)
    project.train("run", edits | {"num_steps": 30}, continue_train=True)
    assert follower.poll() and len(before - set(users_in("run").ids)) > 20
    followed = follower.predictor.predict(ROWS)["logits"].to_numpy()
    np.testing.assert_allclose(followed, scores("run"), atol=1e-6 if precision == "fp32" else 0.03)


def test_a_bundle_and_its_onnx_graph_score_as_the_checkpoint(project, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    runtime = pytest.importorskip("onnxruntime")
    project.train("run", GROWING | {f"{ITEM}.ev_params.filter_freq": 10**6})  # No item gets in.
    shardrec.export("run", "out", format="onnx")
    np.testing.assert_allclose(scores("out"), scores("run"), atol=1e-6)
    inputs = shardrec.load("out").onnx_inputs([*ROWS, ROWS[0] | {"user": ""}])
    [logits] = runtime.InferenceSession("out/model.onnx").run(["logits"], inputs)
    np.testing.assert_allclose(logits[:-1], scores("run"), atol=1e-5)


def test_features_that_share_a_table_need_one_ev_params(project):
    shared = {f"{feature}.embedding_name": "both" for feature in (USER, ITEM)}
    with pytest.raises(ConfigError, match="need one ev_params"):
        project.train("run", GROWING | shared)
