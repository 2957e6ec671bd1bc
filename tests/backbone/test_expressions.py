"""Agreement with TensorFlow itself is checked by the parity case backbone_expressions."""

import re

import pytest
import torch

from shardrec.config.ledger import Ledger
from shardrec.config.schema.layers_pb2 import Input
from shardrec.errors import ConfigError
from shardrec.models.backbone.expressions import function_of, slice_of

X = torch.tensor([[1.0, -2.0, 3.0], [4.0, 0.0, -6.0]])


def compiled(text):
    return function_of(Ledger(Input(input_fn=text)).root, "input_fn")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("-x[1] * 2 + 1", [-7, 1, 13]),
        ("x[:, ::-2]", [[3, 1], [-6, 4]]),
        ("x[None, ..., ::-1][0, 0]", [3, -2, 1]),
        ("x @ tf.transpose(x)", [[14, -14], [-14, 52]]),
        ("x[0] * [1, 0, 2]", [1, 0, 6]),
        ("tf.compat.v1.reduce_sum(x, 0, keep_dims=True, name='total')", [[5, -2, -3]]),
        ("tf.math.reduce_mean(input_tensor=x)", 0),
        ("tf.reshape(x, [x.shape[1], x.get_shape().as_list()[0]])[2]", [0, -6]),
        ("tf.stack([a - b for a, b in zip(x[0], x[1]) if a > 0])", [-3, 9]),
        ("tf.concat([*tf.unstack(x), tf.ones([1])], 0)", [1, -2, 3, 4, 0, -6, 1]),
        ("sum(x[i] for i in range(len(x)))", [5, -2, -3]),
        ("x[0] if len(x) > 2 else x[1]", [4, 0, -6]),
        ("tf.cast((x > 0) & (x < 4), tf.int32)", [[1, 0, 1], [0, 0, 0]]),
        ("tf.squeeze(x[:1, :, None])", [[1, -2, 3]]),
        ("tf.repeat(x[0], 2)", [1, 1, -2, -2, 3, 3]),
    ],
)
def test_an_expression_computes(body, expected):
    assert compiled(f"lambda x: {body}")(X).tolist() == expected


def test_div_floors_only_whole_numbers():
    text = "lambda x: [tf.div(7, 2), tf.div(7.0, 2), tf.divide(7, 2)]"
    function = function_of(Ledger(Input(input_fn=text)).root, "input_fn")
    assert [value.item() for value in function(None)] == [3, 3.5, 3.5]


def test_a_bare_function_is_called_on_the_input():
    assert compiled("tf.nn.relu")(X).tolist() == [[1, 0, 3], [4, 0, 0]]


def test_a_slice_of_a_repeat_knows_its_index():
    config = Ledger(Input(input_slice=" [:, i + 1]")).root
    assert slice_of(config, "input_slice", 1)(X).tolist() == [3, -6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lambda x: tf.reduce_summ(x)", "Did you mean tf.reduce_sum"),
        ("lambda x: np.sum(x)", "`np.sum` is not a function"),
        ("lambda x: open('rows.csv')", "`open` is not a function"),
        ("lambda x: x.__class__", "`x.__class__` is not a name"),
        ("lambda x: x[0].numpy()", "is not allowed"),
        ("lambda x: y", "`y` is not a name"),
        ("lambda x: (lambda f: f)(x)", "is not allowed"),
        ("lambda x: tf.concat(**x)", "is not allowed"),
        ("lambda x: x +", "is not an expression"),
        ("x + 1", "Write it as `lambda x: ...`"),
        ("lambda x, y: x", "Write it as `lambda x: ...`"),
        ("lambda x=1: x", "Write it as `lambda x: ...`"),
        pytest.param("lambda x: " + "-" * 60 + "x", "nest 50 deep", id="deep"),
        pytest.param("lambda x: " + "x + " * 2000 + "x", "4,000 characters", id="long"),
    ],
)
def test_anything_else_is_refused_before_it_runs(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        compiled(text)


@pytest.mark.parametrize(
    "body",
    [
        "9 ** 9 ** 9",
        "[x] * 10 ** 9",
        "range(10 ** 12)",
        "[[[[0] * 999] * 999] * 999] * 999 == [[[[0] * 999] * 999] * 999] * 999",
        "tf.reduce_sum(tf.zeros([10 ** 11, 0]), 1)",
        "max(tf.zeros([200_000]))",
        "tf.stack(tf.zeros([200_000]))",
        "[[i for i in range(9999)] for j in range(9999)]",
        "tf.zeros([10 ** 6, 10 ** 6])",
        "tf.tile(x, [10 ** 5, 10 ** 5])",
        "tf.ones([10 ** 5, 1]) * tf.ones([10 ** 5])",
        "tf.einsum('a,b->ab', tf.ones([10 ** 5]), tf.ones([10 ** 5]))",
    ],
)
def test_a_result_beyond_reason_is_never_made(body):
    with pytest.raises(ValueError, match=r"too large|at most|more than"):
        compiled(f"lambda x: {body}")(X)
