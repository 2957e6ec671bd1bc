from pathlib import Path

import numpy as np
import pytest
from whole_tables import states

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError
from shardrec.training import fine_tuning

USERS = "input_layer/user_embedding/embedding_weights"
ITEMS = "input_layer/item_embedding/embedding_weights"
TUNED = {"fine_tune_checkpoint": "source"}
RENAMED = {
    "feature_config.features[0].feature_name": "member",
    "model_config.feature_groups[0].feature_names[0]": "member",
}
MEMBERS = USERS.replace("user", "member")


@pytest.fixture(autouse=True)
def source(project):
    project.train("source", seed=5)


def start_of(project, edits=None):
    """The learner of a fine-tuned run before its first step, and its weights."""
    root = Ledger(project.config("tuned", TUNED | (edits or {}))).root
    tuning = fine_tuning.FineTuning(root)
    learner = tuning.learner(root, tuning.find(may_be_missing=False))
    model = learner.model
    weights = {name: value.detach().numpy() for name, value in model.variables.items()}
    for name, table in model.tables.tables.items():
        weights[name] = model.tables.rows(name, np.arange(table.buckets))
    return learner, weights


def changed(weights, source):
    return {name for name, value in weights.items() if not np.array_equal(value, source.get(name))}


@pytest.mark.parametrize(
    "edits",
    [
        {},
        {"seed": 9},
        {"fine_tune_checkpoint": "source/checkpoints/step-000000030"},
        {"feature_config.features[0].initializer": "random_normal_initializer { stddev: 1 }"},
        {
            "optimizer_config[0]": "adagrad_optimizer"
            " { learning_rate { constant_learning_rate { learning_rate: 0.1 } } }"
        },
    ],
)
def test_it_starts_with_every_value_of_its_source_untrained_rows_too(project, edits):
    learner, weights = start_of(project, edits)
    assert learner.steps == 0
    assert not changed(weights, project.weights("source"))


def test_another_seed_costs_no_rows_and_gives_another_run(project):
    assert len(states(start_of(project, {"seed": 9})[0].model.tables)[USERS].ids) <= 500
    project.train("one", TUNED, seed=1)
    project.train("two", TUNED, seed=2)
    assert project.differing("one", "two")


def test_adams_state_carries_on_as_if_the_run_had(project):
    """Without shuffling or dropout, and with whole epochs, a second run sees the same batches."""
    same = {
        "data_config.shuffle": False,
        "data_config.batch_size": 50,
        "model_config.multi_tower.towers[0].dnn.dropout_ratio[0]": 0,
    }
    project.train("whole", same | {"num_steps": 30})
    project.train("first", same | {"num_steps": 10})
    project.train("second", same | {"num_steps": 10, "fine_tune_checkpoint": "first"})
    third = project.train("third", same | {"num_steps": 10, "fine_tune_checkpoint": "second"})
    assert third.steps == 10
    found = project.weights("third")
    for name, value in project.weights("whole").items():
        if name.endswith(("kernel", "embedding_weights", "gamma")):
            np.testing.assert_allclose(found[name], value, atol=2e-3, err_msg=name)


def test_a_resumed_run_ignores_the_source_and_ends_as_an_unbroken_one(project):
    project.train("whole", TUNED, seed=2)
    project.crash(15, "broken", TUNED, seed=2)
    Path("source").rename("gone")
    project.train("broken", TUNED, seed=2, continue_train=True)
    assert project.stored("broken") == project.stored("whole")
    assert shardrec.evaluate("broken", threads=1)["auc"] > 0.75


def test_restore_filters_leave_variables_out(project):
    _, weights = start_of(project, {"model_config.restore_filters": ["output/", "item_emb"]})
    assert changed(weights, project.weights("source")) == {"output/kernel", "output/bias", ITEMS}


def test_restore_filters_can_leave_the_optimizers_state_out(project):
    learner, weights = start_of(project, {"model_config.restore_filters": ["Adam"]})
    assert not changed(weights, project.weights("source"))
    assert not any(state.any() for state in learner.optimizer_state().values())
    assert not states(learner.model.tables)[USERS].state["v"].any()
    assert learner.adam_age == 0


def test_another_shape_is_refused_or_if_allowed_starts_afresh_like_what_is_new(project, caplog):
    edits = RENAMED | {"feature_config.features[1].num_buckets": 50}
    with pytest.raises(ConfigError, match=r"(?s)has the shape \(50, 4\).*fine_tune_allow_changes"):
        start_of(project, edits)
    _, weights = start_of(project, edits | {"fine_tune_allow_changes": True})
    assert changed(weights, project.weights("source")) == {MEMBERS, ITEMS}
    assert f"so starting afresh: {MEMBERS}" in caplog.text
    assert f"{ITEMS} has the shape (50, 4) in place of (40, 4)" in caplog.text


def worded(words):
    return {"feature_config.features[1].vocab_list": [str(word) for word in words]}


@pytest.mark.parametrize("words", [[*range(29, -1, -1)], [7, 99, 25, 3]], ids=["order", "words"])
def test_another_vocabulary_is_refused_or_if_allowed_carried_over_by_word(project, words):
    """Items from 20 on never occur, so their rows are untrained."""
    project.train("words", worded(range(30)))
    edits = {"fine_tune_checkpoint": "words"}
    with pytest.raises(ConfigError, match="has another vocabulary"):
        start_of(project, edits | worded(words))
    learner, weights = start_of(project, edits | worded(words) | {"fine_tune_allow_changes": True})
    same, source = start_of(project, edits | worded(range(30)))
    places, known = zip(*((at, word) for at, word in enumerate(words) if word < 30), strict=True)
    np.testing.assert_array_equal(weights[ITEMS][list(places)], source[ITEMS][list(known)])
    ours, theirs = (states(one.model.tables)[ITEMS] for one in (learner, same))
    moment = ours.state["v"][ours.ids == words.index(7)]
    assert moment.all() and (moment == theirs.state["v"][theirs.ids == 7]).all()


def test_rows_of_another_kind_are_not_carried_over(project):
    edits = worded(range(40))
    with pytest.raises(ConfigError, match="has a vocabulary in place of plain ids"):
        start_of(project, edits)
    weights = start_of(project, edits | {"fine_tune_allow_changes": True})[1]
    assert changed(weights, project.weights("source")) == {ITEMS}


def test_resuming_refuses_one_changed_label_or_word(project):
    project.train("words", worded(range(30)))
    with pytest.raises(ConfigError, match="the order differs"):
        project.train("words", worded(range(29, -1, -1)), continue_train=True)
    rows = Path("train.csv").read_text() * 5
    Path("train.csv").write_text(rows)
    project.train("long")
    at = rows.index("\n0,", 6000)
    Path("train.csv").write_text(f"{rows[:at]}\n1{rows[at + 2 :]}")
    with pytest.raises(DataError, match="not the input that the run was reading"):
        project.train("long", continue_train=True)


@pytest.mark.parametrize(
    "text",
    [
        f"{MEMBERS} {USERS}",
        f"\ufeff{MEMBERS}\t {USERS} \r\n\r\n{MEMBERS}/Adam_1 {USERS}/Adam_1\r\n",
    ],
    ids=["plain", "untidy"],
)
def test_a_map_renames_a_table_with_its_untrained_rows_and_state(project, text):
    Path("map.txt").write_text(text, encoding="utf-8")
    learner, weights = start_of(project, RENAMED | {"fine_tune_ckpt_var_map": "map.txt"})
    np.testing.assert_array_equal(weights[MEMBERS], project.weights("source")[USERS])
    theirs = states(start_of(project)[0].model.tables)[USERS]
    moments = states(learner.model.tables)[MEMBERS].state["v"]
    np.testing.assert_array_equal(moments[theirs.ids], theirs.state["v"])


def test_a_renamed_table_too_large_to_copy_keeps_its_trained_rows(project, monkeypatch, caplog):
    monkeypatch.setattr(fine_tuning, "MAX_SPELLED_OUT_WEIGHTS", 1000)
    Path("map.txt").write_text(f"{MEMBERS} {USERS}")
    learner, weights = start_of(project, RENAMED | {"fine_tune_ckpt_var_map": "map.txt"})
    ids = states(learner.model.tables)[MEMBERS].ids
    assert 300 < len(ids) <= 500
    np.testing.assert_array_equal(weights[MEMBERS][ids], project.weights("source")[USERS][ids])
    assert "untrained rows are drawn anew" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\noutput/kernel", "line 2: write a variable's name"),
        ("output/kernal output/kernel", "line 1: the model has no.*Did you mean output/kernel"),
        ("output/kernel top/kernel", 'the checkpoint has no variable "top/kernel"'),
        ("output/bias output/bias\noutput/bias output/kernel", "line 2: .* is mapped twice"),
    ],
)
def test_a_faulty_map_names_its_line(project, text, message):
    Path("map.txt").write_text(text)
    with pytest.raises(DataError, match=message):
        start_of(project, {"fine_tune_ckpt_var_map": "map.txt"})


def test_forced_shapes_are_cut_or_padded_with_zeros_and_train_on(project):
    edits = {
        "force_restore_shape_compatible": True,
        "feature_config.features[0].hash_bucket_size": 3000,
        "feature_config.features[1].embedding_dim": 6,
        "model_config.multi_tower.final_dnn.hidden_units[0]": 3,
    }
    weights, source = start_of(project, edits)[1], project.weights("source")
    np.testing.assert_array_equal(weights[USERS], source[USERS][:3000])
    np.testing.assert_array_equal(weights[ITEMS], np.pad(source[ITEMS], [(0, 0), (0, 2)]))
    np.testing.assert_array_equal(weights["output/kernel"], source["output/kernel"][:3])
    kernel = "all_dnn/dnn_0/kernel"
    np.testing.assert_array_equal(weights[kernel], np.pad(source[kernel], [(0, 2), (0, 0)]))
    assert project.train("tuned", TUNED | edits).metrics["auc"] > 0.7


def test_a_source_that_shares_nothing_is_refused(project):
    with pytest.raises(ConfigError, match=r"No variable of .* fits this model"):
        project.train("tuned", TUNED | {"model_config.restore_filters": ["/"]})


@pytest.mark.parametrize("path", ["absent", "source/checkpoints/step-000000007"])
def test_a_missing_source_is_an_error_unless_that_is_waived(project, path):
    edits = {"fine_tune_checkpoint": path}
    with pytest.raises(ConfigError, match=r"does not exist.*\n.*--ignore_finetune_ckpt_error"):
        project.train("tuned", edits)
    project.train("tuned", edits, seed=5, ignore_finetune_ckpt_error=True)
    assert project.stored("tuned") == project.stored("source")


@pytest.mark.parametrize("path", ["old", "old/model.ckpt-20", "old/model.ckpt-20.index"])
def test_a_tensorflow_source_points_to_the_importer(project, path):
    Path("old").mkdir()
    Path("old/model.ckpt-20.index").touch()
    with pytest.raises(DataError, match="shardrec import-checkpoint"):
        project.train("tuned", {"fine_tune_checkpoint": path}, ignore_finetune_ckpt_error=True)
