import pytest
import torch

from kgtoolkit.nn import RelationReasoning


def gelu(x):
    return x * (1 + torch.erf(x / 2**0.5)) / 2


def standardised(z):
    return (z - z.mean(1, keepdim=True)) / (z.var(1, correction=0, keepdim=True) + 1e-5).sqrt()


def equation_13(block, z, visible):
    w1, b1, w2, b2, w3, b3, w4, b4 = block.parameters()
    z = z + (gelu((visible * standardised(z)).T @ w1.T + b1) @ w2.T + b2).T
    return z + gelu(standardised(z) @ w3.T + b3) @ w4.T + b4


def test_evaluation_is_equation_13_with_nothing_masked():
    torch.manual_seed(0)
    block, z = RelationReasoning(7, 5, hidden=11, mask_ratio=0.5, channel_dropout=0.5).eval(), torch.randn(7, 5)
    torch.testing.assert_close(block(z), equation_13(block, z, 1))


def test_masking_hides_whole_relations_from_the_mixing_but_not_from_the_skip():
    torch.manual_seed(0)
    block, z, seen = RelationReasoning(1000, 5, hidden=11, mask_ratio=0.3), torch.randn(1000, 5), []
    block.inter.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].T))
    actual, _ = block(z), block(z)
    visible, visible_next = ((rows != 0).any(1, keepdim=True) for rows in seen)
    assert visible.float().mean() == pytest.approx(0.7, abs=0.05)
    assert not torch.equal(visible, visible_next)
    torch.testing.assert_close(actual, equation_13(block, z, visible))


def test_channel_dropout_acts_on_the_second_input():
    torch.manual_seed(0)
    block, seen = RelationReasoning(100, 50, channel_dropout=0.2), []
    block.intra.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    assert block(torch.randn(100, 50)).all()
    assert (seen[0] == 0).float().mean() == pytest.approx(0.2, abs=0.03)
