import pytest
import torch

from kgtoolkit.kernels.distances import distances


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("queries", "entities", "dim"), [(1, 1, 2), (5, 64, 8), (7, 1100, 14)])
def test_values_and_gradients_equal_broadcasting(queries, entities, dim, paired):
    torch.manual_seed(0)
    left, right = torch.randn(queries, dim), torch.randn(entities, dim)
    right[0, :: dim // 2] = left[0, :: dim // 2]  # where the slope is taken as zero
    inputs, upstream = (left.requires_grad_(), right.requires_grad_()), torch.randn(queries, entities)
    differences = left[:, None] - right
    expected = (torch.complex(*differences.chunk(2, 2)) if paired else differences).abs().sum(2)
    results = ((out, *torch.autograd.grad(out, inputs, upstream)) for out in (distances(*inputs, paired), expected))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
