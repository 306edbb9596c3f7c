import pytest
import torch

from kgtoolkit.kernels.dot_products import dot_products


@pytest.mark.parametrize(("queries", "entities", "dim"), [(3, 5, 4), (130, 2001, 70)], ids=["torch", "onednn"])
def test_matches_double_precision(queries, entities, dim):
    torch.manual_seed(0)
    left, right = torch.randn(dim, queries).T.requires_grad_(), torch.randn(entities, dim, requires_grad=True)
    upstream = torch.randn(entities, queries).T
    results = dot_products(left, right), (left.double() @ right.double().T).float()
    actual, expected = ((result, *torch.autograd.grad(result, (left, right), upstream)) for result in results)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-3)
