"""Each fused layer against the same formula in plain float64 PyTorch, forward and backward."""

import pytest
import torch

from shardrec.kernels.threads import Sharding
from shardrec.layers.fused import FusedBatchNorm, FusedPairwiseSum
from shardrec.layers.normalization import BatchNorm
from shardrec.sharding import RuleTable


def results(function, inputs, dtype):
    inputs = [value.to(dtype).detach().requires_grad_() for value in inputs]
    out = function(*inputs)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
    return [out, *torch.autograd.grad(out, inputs, upstream.to(dtype))]


def assert_same(fused, plain, inputs):
    pairs = results(fused, inputs, torch.float32), results(plain, inputs, torch.float64)
    for mine, reference in zip(*pairs, strict=True):
        torch.testing.assert_close(mine.double(), reference, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("shape", [(1, 3), (7, 1), (200, 37), (1100, 32)], ids=str)
def test_batch_norm_matches_plain_torch(shape, relu):
    def plain(x, gamma, beta):
        out = (x - x.mean(0)) / (x.var(0, correction=0) + 1e-3).sqrt() * gamma + beta
        return out.relu() if relu else out

    torch.manual_seed(0)
    inputs = torch.randn(shape) + 3, torch.randn(shape[1]), torch.randn(shape[1])
    assert_same(lambda *own: FusedBatchNorm.apply(*own, 1e-3, relu)[0], plain, inputs)


def test_batch_norm_keeps_a_small_variance_beside_a_large_mean():
    x = 1e4 + torch.tensor([[-1.0], [1.0]]).repeat(100, 1)
    _, mean, variance = FusedBatchNorm.apply(x, torch.ones(1), torch.zeros(1), 1e-3, False)
    assert (mean.item(), variance.item()) == (1e4, 1.0)


def test_batch_norm_does_not_hide_nan_behind_relu():
    x = torch.tensor([[1.0], [float("nan")]])
    assert FusedBatchNorm.apply(x, torch.ones(1), torch.zeros(1), 1e-3, True)[0].isnan().all()


@pytest.mark.parametrize("fused", [True, False])
def test_moving_statistics_take_the_biased_variance_and_the_shift(fused):
    norm = BatchNorm(1)
    with torch.set_grad_enabled(fused):
        norm(torch.tensor([[1.0], [5.0]]), shift=torch.tensor([7.0]))
    assert norm.moving_mean.item() == pytest.approx(0.01 * 10)
    assert norm.moving_variance.item() == pytest.approx(0.99 + 0.01 * 4)


@pytest.mark.parametrize("shape", [(3, 1, 4), (5, 4, 1), (9, 6, 11), (300, 9, 16)], ids=str)
def test_pairwise_sum_matches_a_loop_over_pairs(shape):
    def plain(x):
        pairs = [x[:, i] * x[:, j] for i in range(shape[1]) for j in range(i)]
        return sum(pairs, 0 * x[:, 0])

    torch.manual_seed(0)
    assert_same(FusedPairwiseSum.apply, plain, [torch.randn(shape)])


def test_results_do_not_depend_on_the_rule_table():
    def normalised(x):
        return FusedBatchNorm.apply(x, torch.ones(20), torch.zeros(20), 1e-3, True)[0]

    x, found = torch.randn(700, 20), []
    for fraction in (1.0, 0.3, 0.001):
        with Sharding({"batch_norm": RuleTable(fraction)}).in_force():
            found.append(torch.cat(results(normalised, [x], torch.float32)))
    assert torch.equal(found[0], found[1])
    assert torch.equal(found[0], found[2])
