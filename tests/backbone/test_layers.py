"""The layers and settings that EasyRec cannot run here, against values worked by hand."""

import itertools
import sys
from importlib.metadata import EntryPoint, EntryPoints

import pytest
import torch
from torch import nn

from shardrec.errors import ConfigError, InputError
from shardrec.layers.number_embeddings import DigitEmbedding
from shardrec.models.backbone import registry

UNEVEN = """
blocks { name: "fields" inputs { feature_group_name: "uneven" }
         input_layer { only_output_feature_list: true } }
"""


def with_inputs(build, layer):
    """The model, with spread-out weights; the layer's inputs; and its result."""
    built = build(
        UNEVEN
        + f'blocks {{ name: "it" inputs {{ block_name: "fields" }} {layer} }}'
        + 'blocks { name: "joined" inputs { block_name: "fields" }'
        + '  lambda { expression: "lambda x: tf.concat(x, 1)" } }'
        + 'concat_blocks: ["joined", "it"]'
    )
    built.losses(10)
    output = built.output()
    return built.model.variables, output[:, :10].split([4, 2, 4], dim=1), output[:, 10:]


@pytest.mark.parametrize(("pooling", "counts"), [("sum", 1), ("mean", [[4, 2], [2, 2], [5, 3]])])
def test_a_number_picks_a_row_for_its_sign_and_for_each_digit(pooling, counts):
    layer = DigitEmbedding(1, [2, 9], 1, multiplier=10, pooling=pooling)
    layer.embed_table.data = torch.arange(64 + 99.0)[:, None]
    found = layer(torch.tensor([[0.69], [0.0], [-1.0]])).reshape(3, 2)
    # 6 is 110 in base 2. 10 is 1010, and 11 in base 9, whose rows start at 64.
    sums = [[0 + 2 + 5 + 7, 64 + 72], [0 + 2, 64 + 66], [1 + 2 + 5 + 6 + 9, 65 + 67 + 76]]
    torch.testing.assert_close(found, torch.tensor(sums) / torch.tensor(counts))


@pytest.mark.parametrize("base", [2, 3, 4, 5, 16, 256])
def test_the_largest_numbers_stay_within_the_rows_of_their_base(base):
    layer = DigitEmbedding(1, [base], 1, multiplier=1e6, pooling="mean")
    layer.embed_table.data.fill_(1)
    assert layer(torch.tensor([[1e30], [-1e30]])).flatten().tolist() == pytest.approx([1, 1])


def test_each_replica_of_digit_embeddings_has_its_own_columns(build):
    built = build("""
      blocks { name: "digits" inputs { feature_group_name: "numbers" }
               keras_layer { class_name: "NaryDisEmbedding" nary_dis_embedding {
                 embedding_dim: 2 carries: 50 num_replicas: 2 output_tensor_list: true } } }
      blocks { name: "picked" inputs { block_name: "digits" input_slice: "[0]" }
               inputs { block_name: "digits" input_slice: "[3][0]" } }
    """)
    table = built.model.variables["backbone/digits/embed_table"]
    assert sorted(built.output().tolist()) == sorted((table[0] + table[2:42]).tolist())


def test_bilinear_interaction_has_a_map_for_each_pair(build):
    weights, fields, result = with_inputs(
        build, 'keras_layer { class_name: "BiLinear" bilinear { num_output_units: 3 } }'
    )
    kernels, biases = (weights[f"backbone/it/interaction/{n}"][0] for n in ("weights", "bias"))
    dots = [
        ((a @ kernel[: a.shape[1]] + bias)[:, : b.shape[1]] * b).sum(1)
        for (a, b), kernel, bias in zip(
            itertools.combinations(fields, 2), kernels, biases, strict=True
        )
    ]
    expected = torch.stack(dots, 1) @ weights["backbone/it/output/kernel"]
    torch.testing.assert_close(result, expected + weights["backbone/it/output/bias"])


def test_mmoe_without_expert_mlp_mixes_its_inputs(build):
    weights, (first, guide, second), result = with_inputs(
        build,
        """extra_input_fn: "lambda x: [x[0], x[2], x[1]]"
           layers { keras_layer { class_name: "MMoE" mmoe { num_expert: 2 num_task: 1 } } }
           layers { lambda { expression: "lambda x: x[0]" } }""",
    )
    gate = guide @ weights["backbone/it_l0/gate_0/kernel"] + weights["backbone/it_l0/gate_0/bias"]
    share = gate.softmax(1)[:, :1]
    torch.testing.assert_close(result, share * first + (1 - share) * second)


def test_low_rank_cross_goes_through_its_projection(build):
    weights, (x, _, _), result = with_inputs(
        build,
        """extra_input_fn: "lambda x: x[0]" keras_layer { class_name: "Cross"
           st_params { fields { key: "projection_dim" value { number_value: 2 } } } }""",
    )
    u, v, b = (weights[f"backbone/it/dense{n}"] for n in ("/kernel", "_1/kernel", "_1/bias"))
    assert u.shape == (4, 2)
    torch.testing.assert_close(result, x * (x @ u @ v + b) + x)


def test_reshape_and_permute_leave_the_batch_axis(build):
    def shaped(name, key, sizes):
        values = " ".join(f"values {{ number_value: {size} }}" for size in sizes)
        setting = f'fields {{ key: "{key}" value {{ list_value {{ {values} }} }} }}'
        return f'layers {{ keras_layer {{ class_name: "{name}" st_params {{ {setting} }} }} }}'

    _, (x, _, _), result = with_inputs(
        build,
        'extra_input_fn: "lambda x: x[0]"'
        + shaped("Reshape", "target_shape", [2, -1])
        + shaped("Permute", "dims", [2, 1])
        + 'layers { keras_layer { class_name: "Flatten" } }',
    )
    assert torch.equal(result, x[:, [0, 2, 1, 3]])


class Residual(nn.Module):
    def __init__(self, example, units):
        super().__init__()
        self.up, self.down = nn.LazyLinear(units), nn.Linear(units, example.shape[1])

    def forward(self, x):
        return x + self.down(self.up(x).relu())


OWN = """blocks { name: "own" inputs { feature_group_name: "ids" } keras_layer {
  class_name: "Residual" st_params { fields { key: "units" value { number_value: 16 } } } } }"""


@pytest.fixture(autouse=True)
def no_registered_layers(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def test_a_registered_module_is_a_layer_that_learns(build):
    registry.register_layer("Residual", Residual)
    built = build(OWN)
    weight = built.model.variables["backbone/own/up/weight"]
    before, losses = weight.detach().clone(), built.losses(40)
    assert weight.shape == (16, 8)
    assert not torch.equal(weight, before)
    assert losses[-1] < losses[0] / 2


def test_an_entry_point_gives_a_layer(build, monkeypatch):
    monkeypatch.setitem(sys.modules, "my_layers", sys.modules[__name__])
    installed = EntryPoints([EntryPoint("Residual", "my_layers:Residual", "shardrec.layers")])
    monkeypatch.setattr(registry, "entry_points", installed.select)
    assert build(OWN).model.variables["backbone/own/down/weight"].shape == (8, 16)


def test_wrong_settings_for_an_own_layer_name_the_block(build):
    registry.register_layer("Residual", Residual)
    with pytest.raises(ConfigError, match=r'"own"\)\n.*missing a required argument: .units'):
        build(OWN.replace('"units"', '"size"'))


@pytest.mark.parametrize(("name", "factory"), [("MLP", Residual), ("Mine", nn.ReLU())])
def test_a_built_in_name_or_a_made_module_cannot_be_registered(name, factory):
    with pytest.raises(InputError, match="Register"):
        registry.register_layer(name, factory)
