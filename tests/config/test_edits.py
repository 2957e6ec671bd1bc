import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, golden

from shardrec.config import edit, load_config, to_json
from shardrec.config.edits import edits_from_flags
from shardrec.errors import ConfigError, InputError

BASE = DATA / "golden" / "base.config"


@pytest.fixture
def config():
    return load_config(BASE)


@pytest.mark.parametrize("case", golden("config_edits"), ids=lambda case: str(case["edits"])[:70])
def test_edit_gives_easyrecs_result(case, config):
    right = case.get("upstream_bug", case)
    # Where a condition matches nothing, EasyRec silently changes nothing.
    selects_nothing = "[embedding_dim=777]" in str(case["edits"])
    if "error" in right or selects_nothing:
        with pytest.raises(ConfigError):
            edit(config, case["edits"])
    else:
        assert json.loads(to_json(edit(config, case["edits"]))) == right["expected"]


def test_failed_edit_leaves_the_config_unchanged(config):
    with pytest.raises(ConfigError):
        edit(config, {"model_dir": "new", "model_config.multi_tower.final_dnn": "{oops: 1}"})
    assert config == load_config(BASE)


def test_parts_held_by_the_caller_see_the_edit(config):
    train_config = config.train_config
    assert edit(config, {"train_config.num_steps": "1e3"}) is config
    assert train_config.num_steps == 1000


def test_values_take_the_fields_type(config):
    edits = {
        "model_dir": Path("runs/a"),
        "train_config.seed": str(2**64 - 1),
        "data_config.label_fields": "clicked",
        "eval_config.metrics_set[0].max_f1": "{}",
    }
    edit(config, edits)
    assert (config.model_dir, config.train_config.seed) == ("runs/a", 2**64 - 1)
    assert config.data_config.label_fields == ["clicked"]
    assert config.eval_config.metrics_set[0].WhichOneof("metric") == "max_f1"


def test_condition_on_a_float_matches_the_stored_value(config):
    edit(config, {"feature_config.features[1].max_val": 0.1})
    rate = "adam_optimizer.learning_rate.constant_learning_rate.learning_rate"
    edit(config, {f"train_config.optimizer_config[{rate}=0.008].{rate}": 0.5})
    edit(config, {"feature_config.features[max_val=0.1].embedding_dim": 3})
    assert [one.embedding_dim for one in config.feature_config.features] == [16, 3, 8, 4]


def test_condition_passes_over_elements_that_lack_the_index(config):
    edit(config, {"model_config.feature_groups[feature_names[1]=tags].group_name": "x"})
    assert [group.group_name for group in config.model_config.feature_groups] == ["who", "x"]


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("train_config.num_step", 1, "Did you mean num_steps"),
        ("model_config.loss_type", "L2LOSS", "Did you mean L2_LOSS"),
        ("feature_config.features[input_names[0]=skew].combiner", 1, "buyer, sku, tags, price"),
        ("feature_config.features[7:].embedding_dim", 1, "numbered 0 to 3"),
        ("feature_config.features.embedding_dim", 1, "is a list"),
        ("train_config[0].num_steps", 1, "not a list"),
        ("model_dir.name", 1, "no fields"),
        ("model_dir", None, "takes text"),
        ("train_config.num_steps", 2**32, "from 0 to 4294967295"),
        ("train_config.gradient_clipping_by_norm", "nan", "takes a number"),
        ("data_config.label_fields", '["a"] batch_size: 1', "one list"),
    ],
)
def test_bad_edit_names_its_path_and_cause(config, path, value, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        edit(config, {path: value})
    assert path in str(raised.value)


PIECES = ["feature_config.features", "input_names", "boundaries", "max_val", *".[]:;=<-01 "]
VALUES = st.one_of(st.none(), st.text(max_size=5), st.floats(), st.lists(st.integers(), max_size=2))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7), VALUES)
def test_malformed_edit_is_a_config_error_that_changes_nothing(pieces, value):
    config = load_config(BASE)
    try:
        edit(config, {"feature_config.features[" + "".join(pieces): value})
    except ConfigError:
        assert config == load_config(BASE)


def test_a_condition_sees_the_edits_before_it(config):
    features = "feature_config.features"
    first, second = (feature.input_names[0] for feature in config.feature_config.features[:2])
    edits = {
        f"{features}[input_names[0]={first}].embedding_dim": 1,
        f"{features}[input_names[0]={first}].input_names": "renamed",
        f"{features}[input_names[0]=renamed].embedding_dim": 2,
        f"{features}[input_names[0]={second}]": "input_names: 'replaced'",
        f"{features}[input_names[0]=replaced].embedding_dim": 3,
    }
    assert [it.embedding_dim for it in edit(config, edits).feature_config.features[:2]] == [2, 3]


def test_flags_become_edits():
    flags = [
        *("--train_config.num_steps=5", "--data_config.batch_size", " '64' "),
        *("--feature_config.features[input_names[0]=sku].min_val", "-1"),
        "--model_config.feature_groups[group_name=who].group_name=a=b",
        '--model_config.multi_tower.final_dnn=activation: "relu"',
        "--data_config.separator= ",
        "--kafka_train_input.topic=clicks",
        "--feature-configs[feature_name=a-b].input-names[-1]=c-d",
    ]
    assert edits_from_flags(flags) == {
        "train_config.num_steps": "5",
        "data_config.batch_size": "64",
        "feature_config.features[input_names[0]=sku].min_val": "-1",
        "model_config.feature_groups[group_name=who].group_name": "a=b",
        "model_config.multi_tower.final_dnn": 'activation: "relu"',
        "data_config.separator": " ",
        "kafka_train_input.topic": "clicks",
        "feature_configs[feature_name=a-b].input_names[-1]": "c-d",
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--steps=5"], "Unknown argument --steps"),
        (["--train_config.num_steps"], "needs a value"),
        (["--train_config.num_steps", "--data_config.batch_size=1"], "needs a value"),
    ],
)
def test_bad_flag_is_refused(flags, cause):
    with pytest.raises(InputError, match=cause):
        edits_from_flags(flags)
