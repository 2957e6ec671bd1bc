"""The shorter ways that training takes, against the plain forms: values and gradients."""

import copy
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn

from shardrec.embedding.optimizers import Momentum
from shardrec.embedding.spec import Column, Initializer, Output, Table
from shardrec.embedding.tables import Tables
from shardrec.features import Batch, Entries
from shardrec.features.batch import Bags
from shardrec.heads.base import Targets
from shardrec.heads.matching import BARRED, LOG_EXPECTED, ListWise, Match, Scale
from shardrec.kernels.threads import Sharding
from shardrec.layers.activations import Dice
from shardrec.layers.dense import MLP, Dense, DenseBlock, through_each
from shardrec.layers.group import Group, History, Steps, side_by_side
from shardrec.layers.interactions import pairwise_dots
from shardrec.layers.normalization import BatchNorm, counting_rows
from shardrec.layers.projection import project
from shardrec.layers.sequence import TargetAttention
from shardrec.layers.towers import Encoded, unit_length
from shardrec.sharding import RuleTable


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def outcome(module, function, inputs, dtype):
    """The result, all gradients and the moving statistics."""
    module = copy.deepcopy(module).to(dtype)
    inputs = [value.to(dtype).detach().requires_grad_() for value in inputs]
    out = function(module, *inputs)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(dtype)
    wrt = [*inputs, *module.parameters()]
    return [
        out,
        *torch.autograd.grad(out, wrt, upstream, materialize_grads=True),
        *module.buffers(),
    ]


def assert_same(module, short, inputs, plain=None):
    """Nothing is fused in float64, so by default the plain form is the same call in that type."""
    ours = outcome(module, short, inputs, torch.float32)
    expected = outcome(module, plain or short, inputs, torch.float64)
    for mine, reference in zip(ours, expected, strict=True):
        torch.testing.assert_close(mine.double(), reference, rtol=1e-3, atol=2e-4)


def mlp(widths, activation=lambda _: nn.ReLU(), last=()):
    pairs = pairwise(widths)
    blocks = [DenseBlock(Dense(a, b), BatchNorm(b), activation(b)) for a, b in pairs]
    return MLP(widths[0], [*blocks, *last])


@pytest.mark.parametrize("with_self", [False, True])
@pytest.mark.parametrize(
    "shape", [(3, 2, 1), (5, 8, 4), (9, 9, 11), (90, 27, 16), (4, 35, 40)], ids=str
)
def test_pairwise_dots(shape, with_self):
    inputs = [torch.randn(shape)]
    assert_same(nn.Module(), lambda _, x: pairwise_dots(x[:, 0], x[:, 1:], with_self), inputs)


def test_unit_length_even_of_rows_with_next_to_none():
    x = torch.randn(5, 19) * torch.tensor([[1], [100], [1e-3], [1e-8], [0]])
    assert_same(nn.Module(), lambda _, x: unit_length(x), [x])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_counted_row_is_as_good_as_its_copies(dtype):
    counts = torch.randint(1, 5, [70])

    def counted(norm, x):
        with counting_rows(counts.to(dtype)):
            return norm.to(dtype)(x.to(dtype), relu=True).repeat_interleave(counts, 0)

    def copied(norm, x):
        return norm(x.repeat_interleave(counts, 0), relu=True)

    assert_same(BatchNorm(5), counted, [torch.randn(70, 5)], copied)


@pytest.mark.parametrize("activation", [lambda _: nn.ReLU(), Dice], ids=["relu", "dice"])
@pytest.mark.parametrize("transformed", [False, True])
@pytest.mark.parametrize(("width", "units"), [(4, 8), (32, 70), (70, 33)])
def test_attention_on_the_real_steps(activation, transformed, width, units):
    lengths = torch.tensor([0, 6, 1, 3, 5, 2, 2])
    steps = torch.randn(7, 6, width) * Steps(torch.empty(7, 6), lengths).mask().unsqueeze(2)
    steps[3, 4, 2:] = 1.0  # A second feature that is longer than the first.
    steps[4, 1] = 0.0  # A real step with no id.
    transform = Dense(width, width) if transformed else None
    if transform:
        nn.init.normal_(transform.bias)
    score = mlp([4 * width, units, 5], activation, [DenseBlock(Dense(5, 1))])

    def attended(attention, key, steps, auxiliary):
        return attention(History(key, Steps(steps, lengths), [auxiliary]))

    inputs = [torch.randn(7, width), steps, torch.randn(7, 6, 3)]
    assert_same(TargetAttention(score, step_transform=transform), attended, inputs)


@pytest.mark.parametrize("other", [Dense(6, 2), MLP(6, [])], ids=["gate", "identity"])
def test_layers_that_share_their_first_product(other):
    assert_same(
        nn.ModuleList([mlp([6, 5, 3]), mlp([6, 4]), other]),
        lambda layers, x: torch.cat(through_each(layers, Group(x, [6]), True), 1),
        [torch.randn(9, 6)],
        lambda layers, x: torch.cat([layer(x) for layer in layers], 1),
    )


def test_parts_that_are_never_joined():
    assert_same(
        mlp([9, 5]),
        lambda top, a, b, c: top(side_by_side([a, Group(b, [3]), c], True)),
        [torch.randn(8, width) for width in (2, 3, 4)],
        lambda top, *parts: top(torch.cat(parts, 1)),
    )


@pytest.mark.parametrize("in_batch", [False, True])
@pytest.mark.parametrize("temperature", [1.0, 0.05])  # The colder one takes shares to the floor.
def test_the_softmax_over_items_in_blocks(in_batch, temperature):
    weights, keys = torch.rand(150), {"item": torch.randint(40, [150])}
    draws = {BARRED: torch.rand(150, 170) < 0.2, LOG_EXPECTED: torch.randn(170)}

    def loss(head, users, items):
        targets = Targets({}, weights.to(users.dtype), keys, {}, draws)
        losses = head.losses(Match(users, Encoded(users), Encoded(items)), targets)
        return losses["cross_entropy_loss"]

    head = ListWise(Scale(temperature, learned=True), [], "item", in_batch)
    assert_same(head, loss, [torch.randn(150, 4), torch.randn(170, 4)])


@pytest.mark.parametrize("shape", [(1, 1, 3), (301, 1003, 70)], ids=str)
def test_the_softmax_with_nothing_left_out(shape):
    users, items, width = shape

    def loss(head, users, items):
        match = Match(users, Encoded(users), Encoded(items))
        return 100 * head.losses(match, Targets({}, None, {}, {}, {}))["cross_entropy_loss"]

    head = ListWise(Scale(4.0, learned=False), [], None, True)
    assert_same(head, loss, [torch.randn(users, width), torch.randn(items, width)])


def test_attention_shared_among_threads():
    lengths = torch.randint(40, [300])
    steps = torch.randn(300, 40, 32) * Steps(torch.empty(300, 40), lengths).mask().unsqueeze(2)
    attention = TargetAttention(mlp([128, 64], lambda _: nn.Tanh(), [DenseBlock(Dense(64, 1))]))

    def attended(attention, key, steps):
        return attention(History(key, Steps(steps, lengths)))

    assert_same(attention, attended, [torch.randn(300, 32), steps])


@pytest.mark.parametrize("fraction", [1.0, 0.3])
@pytest.mark.parametrize("width", [5, 19])
def test_projecting_several_groups_of_columns(width, fraction, monkeypatch):
    monkeypatch.setattr("shardrec.layers.projection.MIN_SPARED", 0)
    monkeypatch.setattr("shardrec.embedding.deferred.MIN_NUMBERS", 0)
    random, first = np.random.default_rng(0), Initializer("normal", 0.0, 1.0)
    # A lone row, three groups of picks, and one that is not picked.
    sizes = [1, *range(2, 21), 500]
    columns = [
        Column(Table(f"{n}", n, width, first), i, i * width, 0.0) for i, n in enumerate(sizes)
    ]
    batch = Batch(120, Entries.pack([Bags(random.integers(-1, n, 120)) for n in sizes]), {}, {})
    kernel, found = torch.randn(len(sizes) * width, 70, requires_grad=True), []
    for is_projected in (True, False):
        outputs, descent = [Output(width=len(kernel), columns=columns)], Momentum(np.ones_like, 0.0)
        tables = Tables(outputs, lambda _, own=descent: own, 0, Sharding())
        lookup, kernel.grad = tables.lookup(batch), None
        with Sharding({"project": RuleTable(fraction)}).in_force():
            product = (
                project(lookup.outputs[0], kernel) if is_projected else lookup.values(0) @ kernel
            )
        assert (type(product.grad_fn).__name__ == "_SpreadBackward") == is_projected
        product.backward(torch.arange(120 * 70.0).sin().view(120, 70))
        found.append([product, kernel.grad, *(rows.values for rows in tables.gradients(lookup))])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-3)
