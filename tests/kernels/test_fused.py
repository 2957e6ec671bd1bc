"""Each fused layer against the same formula in plain float64 PyTorch, forward and backward."""

import pytest
import torch

from shardrec.layers.fused import FusedPairwiseSum
from shardrec.layers.normalization import BatchNorm


def results(function, inputs, dtype):
    inputs = [value.to(dtype).detach().requires_grad_() for value in inputs]
    out = function(*inputs)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
    return [out, *torch.autograd.grad(out, inputs, upstream.to(dtype))]


def assert_same(fused, plain, inputs):
    pairs = results(fused, inputs, torch.float32), results(plain, inputs, torch.float64)
    for mine, reference in zip(*pairs, strict=True):
        torch.testing.assert_close(mine.double(), reference, rtol=1e-4, atol=2e-4)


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
