import pytest
import torch
from torch import nn

from kgtoolkit.nn import NormDropout


def layer_and_reference(dim, dropout):
    torch.manual_seed(0)
    layer, reference = NormDropout(dim, dropout), nn.BatchNorm1d(dim)
    nn.init.normal_(layer.weight)
    nn.init.normal_(layer.bias)
    layer(torch.randn(10, dim))  # the first batch is special
    reference.load_state_dict(layer.state_dict())
    return layer, reference


@pytest.mark.parametrize("dropout", [0, 0.3])
@pytest.mark.parametrize(("rows", "dim"), [(5, 3), (203, 37)])
def test_training_equals_batch_norm_under_the_same_mask(rows, dim, dropout):
    layer, reference = layer_and_reference(dim, dropout)
    table, upstream = torch.randn(rows, dim, requires_grad=True), torch.randn(rows, dim)
    actual = layer(table)
    expected = reference(table) * (actual != 0) / (1 - dropout)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, [table, *layer.parameters()], upstream),
        torch.autograd.grad(expected, [table, *reference.parameters()], upstream),
        rtol=1e-4,
        atol=1e-4,
    )
    torch.testing.assert_close(layer.state_dict(), reference.state_dict())
    torch.testing.assert_close(layer.eval()(table), reference.eval()(table))


def test_a_large_mean_costs_no_precision():
    layer, reference = layer_and_reference(4, 0)
    table = torch.randn(500, 4) + 1000
    torch.testing.assert_close(layer(table), reference.double()(table.double()).float(), rtol=0, atol=2e-3)


def test_masks_are_fresh_for_each_call_and_follow_the_seed():
    layer, table = layer_and_reference(50, 0.3)[0], torch.randn(400, 50)
    torch.manual_seed(1)
    first, second = layer(table) == 0, layer(table) == 0
    assert first.float().mean() == pytest.approx(0.3, abs=0.02)
    assert (first & second).float().mean() == pytest.approx(0.09, abs=0.02)
    torch.manual_seed(1)
    assert torch.equal(layer(table) == 0, first)


@pytest.mark.parametrize("fused", [True, False])
def test_the_first_batch_sets_the_running_statistics(fused):
    torch.manual_seed(0)
    layer, table = NormDropout(4, fused=fused), 1e-3 * torch.randn(50, 4)
    layer(table)
    torch.testing.assert_close((layer.running_var, layer.running_mean), torch.var_mean(table, 0), rtol=1e-4, atol=0)
