"""Which variables a step changes, and by how much."""

import numpy as np
import pytest

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError
from shardrec.training.feed import Feed
from shardrec.training.learner import Learner
from shardrec.training.optimizers import Assignment

TABLES = {f"input_layer/{name}_embedding/embedding_weights" for name in ("user", "item")}
AVERAGED = {"optimizer_config[0].use_moving_average": True}


def descents(*rates):
    return {
        f"optimizer_config[{index}]": "momentum_optimizer { momentum_optimizer_value: 0"
        f" learning_rate {{ constant_learning_rate {{ learning_rate: {rate} }} }} }}"
        for index, rate in enumerate(rates)
    }


def changes(project, edits=None, rates=(1,)):
    """What one step of plain descent adds to each variable that it can train."""
    learner = Learner(Ledger(project.config("run", descents(*rates) | (edits or {}))).root)
    model = learner.model

    def values():
        dense = {name: value.detach().numpy().copy() for name, value in model.variables.items()}
        return dense | {name: model.tables.rows(name, np.arange(5000)) for name in TABLES}

    before = values()
    learner.step(next(iter(Feed(model, "train.csv", threads=1))))
    return {name: new - before[name] for name, new in values().items() if "moving_" not in name}


def norm(values):
    return np.sqrt(sum(np.square(value).sum() for value in values.values()))


def assert_scaled(found, plain, factor_of):
    for name, change in plain.items():
        np.testing.assert_allclose(found[name], change * factor_of(name), atol=1e-6, err_msg=name)


def test_clipping_scales_all_gradients_by_one_norm(project):
    plain = changes(project)
    limit = float(norm(plain)) / 4
    assert_scaled(changes(project, {"gradient_clipping_by_norm": limit}), plain, lambda _: 1 / 4)
    assert_scaled(changes(project, {"gradient_clipping_by_norm": limit * 5}), plain, lambda _: 1)


def test_the_tables_multiplier_comes_before_clipping(project):
    edits = {"optimizer_config[0].embedding_learning_rate_multiplier": 3}
    scaled = changes(project, edits)
    assert_scaled(scaled, changes(project), lambda name: 3 if name in TABLES else 1)
    clipped = changes(project, edits | {"gradient_clipping_by_norm": float(norm(scaled)) / 2})
    assert_scaled(clipped, scaled, lambda _: 1 / 2)


def test_the_first_of_two_optimizers_takes_the_tables(project):
    found = changes(project, rates=(0.5, 2))
    assert_scaled(found, changes(project), lambda name: 0.5 if name in TABLES else 2)


@pytest.mark.parametrize(("count", "expected"), [(2, [0, 1, 1]), (3, [0, 1, 2])])
def test_wide_and_deep_gives_the_first_optimizer_the_wide_part(project, count, expected):
    edits = descents(*[1] * count) | {"model_config.model_class": "WideAndDeep"}
    assignment = Assignment(Ledger(project.config("run", edits)).root)
    names = [f"{scope}/a/embedding_weights" for scope in ("input_layer", "input_layer_1")]
    found = map(assignment.optimizer_of, [*names, "output/kernel"])
    assert list(map(assignment.optimizers.index, found)) == expected


def test_frozen_variables_stay_and_the_others_train_as_before(project):
    found = changes(project, {"freeze_gradient": ["user_emb", "^final_dnn/.*kernel:0"]})
    frozen = {"input_layer/user_embedding/embedding_weights", "final_dnn/dnn_0/kernel"}
    plain = changes(project)
    assert all(plain[name].any() for name in frozen)
    assert_scaled(found, plain, lambda name: name not in frozen)


def test_a_pattern_that_freezes_nothing_is_reported(project, caplog):
    project.train("run", {"num_steps": 1, "freeze_gradient": ["usr"]})
    assert '"usr" matches no variable' in caplog.text


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"freeze_gradient": ["."]}, "nothing to train"),
        ({"freeze_gradient": ["("]}, "not a regular expression"),
        (descents(1, 1, 1), "Give one, or two"),
        (AVERAGED | {"optimizer_config[0].moving_average_decay": 1}, "from 0 to below 1"),
    ],
)
def test_impossible_settings_are_refused(project, edits, message):
    with pytest.raises(ConfigError, match=message):
        project.train("run", edits)


def test_checkpoints_and_metrics_use_the_moving_average_of_a_plain_run(project):
    edits = {"num_steps": 12, "save_checkpoints_steps": 1, "keep_checkpoint_max": 0}
    project.train("plain", edits)
    averaging = AVERAGED | {"optimizer_config[0].moving_average_decay": 0.5}
    result = project.train("averaged", edits | averaging)

    first = Learner(Ledger(project.config("plain")).root).model.variables
    expected = {name: value.detach().numpy() for name, value in first.items()}
    for step in range(1, 13):
        decay = min(0.5, (1 + step) / (10 + step))
        now = project.weights(f"plain/checkpoints/step-{step:09}")
        expected = {name: decay * old + (1 - decay) * now[name] for name, old in expected.items()}
    found = project.weights("averaged")
    for name, value in (now | expected).items():
        np.testing.assert_allclose(found[name], value, atol=1e-6, err_msg=name)
    assert shardrec.evaluate("averaged", threads=1)["loss"] == result.metrics["loss"]


def test_moving_averages_resume_exactly(project):
    project.train("whole", AVERAGED)
    project.crash(15, "broken", AVERAGED)
    project.train("broken", AVERAGED, continue_train=True)
    assert project.stored("broken") == project.stored("whole")
