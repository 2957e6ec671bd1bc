"""Mistakes, and the wiring whose results are random, which the parity cases cannot hold."""

import pytest
import torch

from shardrec.errors import ConfigError
from shardrec.layers.dense import MLP
from shardrec.layers.group import Group

IDS = 'inputs { feature_group_name: "ids" }'
FIELDS = f'blocks {{ name: "fields" {IDS} input_layer {{ only_output_feature_list: true }} }}'


def block(body, inputs=IDS, name="mine"):
    return f'blocks {{ name: "{name}" {inputs} {body} }}'


def layer(name, settings=""):
    return f'keras_layer {{ class_name: "{name}" {settings} }}'


def number(key, value):
    return f'st_params {{ fields {{ key: "{key}" value {{ number_value: {value} }} }} }}'


def after(name):
    return f'inputs {{ block_name: "{name}" }}'


def expression(body):
    return f'lambda {{ expression: "lambda x: {body}" }}'


MISTAKES = {
    "Did you mean fields?": FIELDS + block("", after("field")),
    'No feature group is named "id"': block("", 'inputs { feature_group_name: "id" }'),
    "mine needs other needs mine": block("", after("other")) + block("", after("mine"), "other"),
    "Another one has this name": block("") + block(""),
    "inputs must be set": block("", ""),
    'There is no "tower"': block("", 'inputs { package_name: "tower" }'),
    "mine needs mine": block("", 'inputs { package_name: "loop" }', "top")
    + 'packages { name: "loop" '
    + block("", 'inputs { package_name: "loop" }')
    + "}",
    "Use it in a package": block("", "inputs { use_package_input: true }"),
    "Did you mean MLP?": block(layer("Mlp")),
    "MLP takes one tensor of 2 or more axes, but gets a list of 2 ([batch, 4], [batch, 4])": FIELDS
    + block(layer("MLP", "mlp { hidden_units: 2 }"), after("fields")),
    "FM takes [batch, fields, width], or a list": block(layer("FM")),
    "from mlp { }, not from this": block(layer("MLP", "senet {}")),
    'has no setting "unit". Did you mean units?': block(layer("Dense", number("unit", 2))),
    'Dense needs the setting "units"': block(layer("Dense")),
    "a weight of 8 x 2.5": block(layer("Dense", number("units", 2.5))),
    "a weight of 8 x 1000000000000": block(layer("Dense", number("units", 1e12))),
    "It has to divide each feature's width": FIELDS
    + block(layer("SENet", "senet { num_squeeze_group: 3 }"), after("fields")),
    "This does not work on [batch, 8]": block(expression("tf.reshape(x, [-1, 3, 3])")),
    "tf.concat: got an unexpected keyword argument 'dim'": block(expression("tf.concat(x, dim=1)")),
    "list index out of range": FIELDS
    + block("", 'inputs { block_name: "fields" input_slice: "[2]" }'),
    "It needs a list of 2 or more": block(f"recurrent {{ fixed_input_index: 0 {layer('Cross')} }}"),
    "from 1 to 1,000": block(f"repeat {{ num_repeat: 4000000000 {layer('Flatten')} }}"),
    "not both": block("input_layer { do_batch_norm: true do_layer_norm: true }"),
    "has no SequenceFeature": block("input_layer { output_seq_and_normal_feature: true }"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_one_error_that_names_the_block(build, message):
    with pytest.raises(ConfigError) as caught:
        build(MISTAKES[message])
    assert message in str(caught.value)
    assert str(caught.value).splitlines()[0].endswith('("mine")')


@pytest.mark.parametrize("body", ["x[:, None]", "tf.reshape(x, [-1, 4])", "[x, x]"])
def test_the_head_needs_one_vector_for_each_row(build, body):
    with pytest.raises(ConfigError, match=r"RankModel needs \[batch, width\]"):
        build(block(expression(body)))


def test_an_output_that_the_model_lacks_is_refused(build):
    with pytest.raises(ConfigError, match=r'no output "prob". Did you mean probs'):
        build(block(""), {"model_config.model_params.outputs": ["prob"]})


def test_a_shape_that_only_real_rows_break_also_names_the_block(build):
    steps = block(
        "input_layer { output_seq_and_normal_feature: true }",
        'inputs { feature_group_name: "history" }',
        "steps",
    )
    built = build(steps + block(expression("x[0][:, 4]"), after("steps")))
    with pytest.raises(ConfigError, match=r'"mine"\)\n.*\[40, 2, 4\]'):
        built.output()


def test_a_package_can_take_its_own_earlier_result(build):
    inner = block(layer("Dense", number("units", 8)), "inputs { use_package_input: true }")
    call = 'inputs {{ package_name: "step" package_input: "{}" }}'
    built = build(
        f'packages {{ name: "step" {inner} }}'
        + block("", name="start")
        + block("", call.format("start"), "once")
        + block("", call.format("once"), "twice")
        + 'concat_blocks: ["start", "twice"]'
    )
    start, twice = built.output().chunk(2, dim=1)
    kernel = built.model.variables["backbone/step/mine/kernel"]
    torch.testing.assert_close(twice, start @ kernel @ kernel)


def test_reset_input_replaces_the_input_layer_for_one_call(build):
    built = build(
        f'packages {{ name: "noisy" {block("input_layer { dropout_rate: 0.5 }")} }}'
        + block(
            "", 'inputs { package_name: "noisy" reset_input {} } inputs { package_name: "noisy" }'
        )
    )
    clean, noisy = built.output(training=True).chunk(2, dim=1)
    assert len(built.model.tables.tables) == 2
    assert clean.all()
    assert 0.3 < (noisy == 0).float().mean() < 0.7
    torch.testing.assert_close(noisy[noisy != 0], 2 * clean[noisy != 0])


def test_feature_dropout_takes_whole_features_from_the_whole_batch(build):
    inputs = 'inputs { feature_group_name: "uneven" }'
    built = build(block("input_layer { feature_dropout_rate: 0.5 }", inputs))
    torch.manual_seed(0)
    ratios = torch.stack([built.output(training=True) / built.output() for _ in range(8)])
    assert set(ratios.flatten().tolist()) == {0, 2}
    for feature in ratios.split([4, 2, 4], dim=-1):
        assert (feature == feature[:, :1, :1]).all()


def test_what_has_no_effect_is_reported(build):
    built = build(
        block("", name="only")
        + f'packages {{ name: "spare" {block("")} }}'
        + block(layer("FM"), after("fields"), "fm").replace(
            "keras", f"layers {{ {layer('Add')} }} keras"
        )
        + FIELDS
    )
    found = {f.path.partition("backbone.")[2]: f.text for f in built.ledger.findings()}
    assert found["packages[0]"] == "no block uses this package"
    assert found["blocks[1].keras_layer"] == "layers is set, and is used instead"


@pytest.mark.parametrize("settings", ["", "do_layer_norm: true"])
def test_an_mlp_is_given_a_group_that_reaches_it_unchanged(build, settings):
    blocks = block(f"input_layer {{ {settings} }}", name="rows")
    built = build(blocks + block(layer("MLP", "mlp { hidden_units: 3 }"), after("rows")))
    mlp, given = next(m for m in built.model.network.modules() if isinstance(m, MLP)), []
    mlp.register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    built.losses(1)
    assert [isinstance(own, Group) for own in given] == [not settings]
