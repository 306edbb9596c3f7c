import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from kgtoolkit.nn import hinge_loss, one_against_all_loss, relational_contrastive_loss


def problem(queries=21, entities=77, spread=3.0):
    torch.manual_seed(0)
    labels = (torch.rand(queries, entities) < 0.05).float()
    labels[0] = 0
    return (spread * torch.randn(queries, entities)).requires_grad_(), torch.randn(entities, requires_grad=True), labels


def dense_loss(logits, labels, kind, smoothing):
    if kind == "softmax":
        return functional.cross_entropy(logits, (1 - smoothing) * labels + smoothing / labels.shape[1])
    targets = (1 - smoothing) * labels + 1 / labels.shape[1] if smoothing else labels
    return functional.binary_cross_entropy_with_logits(logits, targets)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("kind", ["binary", "softmax"])
@pytest.mark.parametrize(("smoothing", "spread", "factor"), [(0, 3, 1), (0.1, 3, 2.5), (0.1, 300, 1)])
def test_one_against_all_equals_the_loss_on_dense_labels(fused, kind, smoothing, spread, factor):
    scores, bias, labels = problem(spread=spread)
    losses = (
        one_against_all_loss(scores.clone(), bias, *np.nonzero(labels.numpy()), kind, smoothing, fused),
        dense_loss(scores + bias, labels, kind, smoothing),
    )
    actual, expected = ((loss, *torch.autograd.grad(factor * loss, (scores, bias))) for loss in losses)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("kind", ["binary", "softmax"])
def test_bfloat16_scores_lose_only_their_rounding(kind):
    scores, bias, labels = problem()
    narrow = scores.bfloat16()
    losses = (
        one_against_all_loss(narrow.clone(), bias, *np.nonzero(labels.numpy()), kind, 0.1),
        dense_loss(narrow.float() + bias, labels, kind, 0.1),
    )
    actual, expected = ((loss, *torch.autograd.grad(loss, (scores, bias), retain_graph=True)) for loss in losses)
    torch.testing.assert_close(actual, expected, rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("kind", ["binary", "softmax"])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_diverged_score_shows_in_the_loss(kind, value):
    scores, bias, labels = problem()
    scores.data[0, 5] = value
    assert not one_against_all_loss(scores.clone(), bias, *np.nonzero(labels.numpy()), kind, 0.1).isfinite()


@pytest.mark.parametrize(("rows", "answers"), [([0], [77]), ([0], [-1]), ([21], [0]), ([1, 0], [0, 0]), ([0, 1], [0])])
def test_answers_that_the_kernel_cannot_index_are_refused(rows, answers):
    scores, bias, _ = problem()
    with pytest.raises(ValueError, match="answers"):
        one_against_all_loss(scores.clone(), bias, np.array(rows), np.array(answers))


def test_contrastive_loss_is_equation_15():
    torch.manual_seed(0)
    relations, temperature = torch.randn(6, 5), 0.4

    def affinity(first, second):
        return math.exp(first @ second / (first.norm() * second.norm()) / temperature)

    expected = -sum(math.log(affinity(z, z) / sum(affinity(z, other) for other in relations)) for z in relations)
    assert relational_contrastive_loss(relations, temperature).item() == pytest.approx(expected, rel=1e-5)


def test_hinge_loss_averages_over_negatives_and_sums_over_facts():
    positive, negative = torch.tensor([5.0, 1.0]), torch.tensor([[0.0, 2.0], [4.0, 1.0]])
    assert hinge_loss(positive, negative, margin=2).item() == (0 + 1) / 2 + (3 + 2) / 2
