import pytest
import torch

from kgtoolkit.kernels.l1_distance import l1_distance


@pytest.mark.parametrize(("queries", "entities", "dim"), [(1, 1, 1), (5, 64, 8), (7, 1100, 19)])
def test_matches_broadcasting(queries, entities, dim):
    torch.manual_seed(0)
    left, right = torch.randn(queries, dim), torch.randn(entities, dim)
    right[-1] = left[0]  # where the two are equal, the gradient is zero
    inputs, upstream = (left.requires_grad_(), right.requires_grad_()), torch.randn(queries, entities)
    results = l1_distance(left, right), (left[:, None] - right).abs().sum(2)
    actual, expected = ((result, *torch.autograd.grad(result, inputs, upstream)) for result in results)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
