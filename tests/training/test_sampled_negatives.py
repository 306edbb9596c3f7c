from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from planted import family

from kgtoolkit.graph.triples import as_stored, no_triples
from kgtoolkit.models.mines import MINES, MINESSettings
from kgtoolkit.training.sampled_negatives import SampledNegatives

DATA = family(10).without_test()
FACTS, NEGATIVES = 20, 3


def one_step(**given):
    """The loss, and what the model was asked and answered, by fact: itself first, then its negatives."""
    torch.manual_seed(0)
    model, calls = MINES(DATA.graph.num_relations), []
    model.register_forward_hook(lambda _, inputs, scores: calls.append((*inputs[1:], scores.detach().numpy())))
    objective = SampledNegatives(model, DATA, MINESSettings(negatives=NEGATIVES, **given), 0)
    loss = objective.loss(np.arange(FACTS), np.random.default_rng(0)).item()
    [(triples, hidden, scores)] = calls
    return loss, as_stored(triples, DATA.graph.num_relations).reshape(FACTS, -1, 3), hidden, scores.reshape(FACTS, -1)


def test_a_negative_is_no_fact_and_differs_at_one_end():
    _, triples, _, _ = one_step()
    assert (triples[:, 0] == DATA.train[:FACTS]).all()
    assert not DATA.graph.answers.contains(triples[:, 1:].reshape(-1, 3)).any()
    changed = (triples[:, 1:] != triples[:, :1]).reshape(-1, 3)
    assert np.unique(changed, axis=0).tolist() == [[False, False, True], [True, False, False]]


def test_a_fact_is_hidden_from_its_negatives():
    hidden = as_stored(one_step(hide_facts=True)[2], DATA.graph.num_relations)
    assert (hidden.reshape(FACTS, -1, 3) == DATA.train[:FACTS, None]).all()
    assert one_step(hide_facts=False)[2] is None


def test_the_hinge_loss_sets_every_fact_against_every_negative():
    loss, _, _, scores = one_step(loss="hinge", margin=0.01)
    hinges = [max(0, 0.01 - true + wrong) for true, wrong in product(scores[:, 0], scores[:, 1:].ravel())]
    assert loss == pytest.approx(FACTS * np.mean(hinges), rel=1e-4)


def test_the_logistic_loss_weighs_both_classes_alike():
    loss, _, _, scores = one_step(loss="logistic")
    belief = 1 / (1 + np.exp(-scores))
    assert loss == pytest.approx(-np.log(belief[:, 0]).sum() - np.log(1 - belief[:, 1:]).sum() / NEGATIVES, rel=1e-4)


def test_validation_is_sampled_and_optional():
    model, settings = MINES(DATA.graph.num_relations), MINESSettings(valid_triples=2)
    metrics = SampledNegatives(model, DATA, settings, 0).validate(model)
    assert (metrics["protocol"], metrics["queries"]) == ("sampled", 4)
    assert SampledNegatives(model, replace(DATA, valid=no_triples()), settings, 0).validate(model) is None
