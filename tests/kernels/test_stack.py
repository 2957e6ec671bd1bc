"""Fused dense layers against the same formula in plain float64 PyTorch, forward and backward."""

import pytest
import torch

from shardrec.kernels.threads import Sharding
from shardrec.layers.stack import Layer, through_stack
from shardrec.runtime import use_threads
from shardrec.sharding import RuleTable

# For each layer: a kernel, gamma, beta, a norm, ReLU.
STACKS = {
    "towers": ["kgbnr", "kgbnr", "kgbnr"],
    "after another product": ["gbnr", "kgbn"],
    "a norm alone": ["n"],
    "biases": ["kbr", "kbr", "kb"],
    "frozen norms": ["gbr", "kgbr", "k"],
    "products alone": ["k", "k"],
}


def random_layers(kinds, widths, dtype):
    torch.manual_seed(0)
    layers, width = [], widths[0]
    for kind, wanted in zip(kinds, widths[1:], strict=False):
        depth, width = width, wanted if "k" in kind else width
        tensors = torch.randn(depth, width) / depth**0.5, *torch.randn(2, width)
        tensors = [
            tensor.to(dtype).requires_grad_() if letter in kind else None
            for letter, tensor in zip("kgb", tensors, strict=True)
        ]
        layers.append(Layer(*tensors, None, 1e-3 if "n" in kind else None, "r" in kind))
    return layers


def plain(x, layers):
    for kernel, gamma, beta, addend, epsilon, relu, _ in layers:
        x = (x if kernel is None else x @ kernel) + (0 if addend is None else addend)
        if epsilon:
            x = (x - x.mean(0)) / (x.var(0, correction=0) + epsilon).sqrt()
        x = x * (1 if gamma is None else gamma) + (0 if beta is None else beta)
        x = x.relu() if relu else x
    return x


def fused(x, layers, counts=None):
    return through_stack(x, layers, counts)


def results(function, kinds, rows, widths, dtype=torch.float32, wants_input=True):
    layers = random_layers(kinds, widths, dtype)
    x = (torch.randn(rows, widths[0]) + 1).to(dtype).requires_grad_(wants_input)
    out = function(x, layers)
    weights = [tensor for layer in layers for tensor in layer[:3] if tensor is not None]
    upstream = torch.randn(out.shape).to(dtype)
    return [out, *torch.autograd.grad(out, [x] * wants_input + weights, upstream)]


def assert_same(found, expected):
    for mine, reference in zip(found, expected, strict=True):
        scale = max(reference.abs().max().item(), 1)
        torch.testing.assert_close(mine.double(), reference, rtol=1e-4, atol=1e-4 * scale)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("rows", "widths"),
    [(1, (3, 2, 1, 2)), (7, (1, 5, 17, 1)), (301, (81, 130, 64, 37)), (1201, (81, 130, 64, 37))],
    ids=str,
)
@pytest.mark.parametrize("name", STACKS)
def test_a_stack_matches_plain_torch(name, rows, widths, threads):
    use_threads(threads)
    case = STACKS[name], rows, widths
    assert_same(results(fused, *case), results(plain, *case, torch.float64))


def test_an_input_may_need_no_gradient():
    case = STACKS["towers"], 100, (9, 8, 7, 6)
    assert_same(
        results(fused, *case, wants_input=False), results(plain, *case, torch.float64, False)
    )


def test_a_counted_row_is_as_good_as_its_copies():
    counts = torch.arange(200) % 4 + 1

    def repeated(x, layers):
        return plain(x.repeat_interleave(counts, 0), layers)[counts.cumsum(0) - 1]

    case = STACKS["towers"], 200, (9, 8, 7, 6)
    found = results(lambda *own: fused(*own, counts.float()), *case)
    assert_same(found, results(repeated, *case, torch.float64))


def test_a_small_variance_survives_beside_a_large_mean():
    x = 1e4 + torch.tensor([[-1.0], [1.0], [1.0], [-1.0], [0.0]]).repeat(100, 1)
    through_stack(x, [Layer(epsilon=1e-3, moving=(*(moving := torch.zeros(2, 1)), None))])
    assert moving.ravel().tolist() == pytest.approx([0.01 * 1e4, 0.01 * 0.8])


@pytest.mark.parametrize("name", ["towers", "products alone"])
def test_an_addend_joins_the_first_product(name):
    def adding(function):
        return lambda x, layers: function(x, [layers[0]._replace(addend=x.sin()), *layers[1:]])

    case = STACKS[name], 200, (19, 19, 7, 6)
    assert_same(results(adding(fused), *case), results(adding(plain), *case, torch.float64))


def test_relu_does_not_hide_nan():
    x = torch.tensor([[1.0], [float("nan")]])
    assert fused(x, [Layer(epsilon=1e-3, relu=True)]).isnan().all()


def test_results_do_not_depend_on_the_rule_table():
    found = []
    for fraction in (1.0, 0.3, 0.001):
        with Sharding({"batch_norm": RuleTable(fraction)}).in_force():
            found.append(results(fused, STACKS["after another product"], 700, (64, 64, 64)))
    assert all(torch.equal(a, b) and torch.equal(a, c) for a, b, c in zip(*found, strict=True))


def test_an_input_of_another_width_is_refused():
    layers = random_layers(STACKS["towers"], (9, 8, 7, 6), torch.float32)
    with pytest.raises(RuntimeError, match=r"\(9, 8\) where its input needs float32 \(12, 8\)"):
        fused(torch.ones(5, 12), layers)
