from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
from planted import family

from kgtoolkit.graph.triples import as_stored, no_triples
from kgtoolkit.models.mines import MINES, MINESSettings
from kgtoolkit.training.sampled_negatives import SampledNegatives, thinned_copies, walk_ends

DATA = family(10).without_test()
FACTS, NEGATIVES = 20, 3
HOPS = nx.floyd_warshall_numpy(nx.Graph(DATA.train[:, ::2].tolist()), range(DATA.graph.num_entities))


def one_step(**given):
    """The loss, and what the model was asked and answered, by fact: itself first, then its negatives."""
    torch.manual_seed(0)
    model, calls = MINES(DATA.graph.num_relations), []
    model.register_forward_hook(lambda _, inputs, scores: calls.append((*inputs[1:], scores.detach().numpy())))
    objective = SampledNegatives(model, DATA, MINESSettings(negatives=NEGATIVES, **given), 0)
    loss = objective.loss(np.arange(FACTS), np.random.default_rng(0)).item()
    [(triples, hidden, scores)] = calls
    return loss, as_stored(triples, DATA.graph.num_relations).reshape(FACTS, -1, 3), hidden, scores.reshape(FACTS, -1)


@pytest.mark.parametrize("near_negatives", [0, 0.9])
def test_a_negative_is_no_fact_and_differs_at_one_end(near_negatives):
    _, triples, _, _ = one_step(near_negatives=near_negatives)
    assert (triples[:, 0] == DATA.train[:FACTS]).all()
    assert not DATA.graph.answers.contains(triples[:, 1:].reshape(-1, 3)).any()
    changed = (triples[:, 1:] != triples[:, :1]).reshape(-1, 3)
    assert np.unique(changed, axis=0).tolist() == [[False, False, True], [True, False, False]]


def test_near_negatives_are_nearer():
    far, near = (one_step(near_negatives=share)[1][:, 1:] for share in (0, 0.9))
    assert HOPS[near[..., 0], near[..., 2]].mean() < HOPS[far[..., 0], far[..., 2]].mean() - 0.5


def test_walks_reach_all_within_three_hops_and_no_more():
    ends = walk_ends(DATA.graph, np.full(20_000, 5), np.random.default_rng(0))
    assert np.unique(ends).tolist() == np.flatnonzero(HOPS[5] <= 3).tolist()


def test_thinned_copies_run_from_the_whole_graph_to_the_share_asked_for():
    graph = family(200).graph
    copies = thinned_copies(graph, 0.6, 0)
    assert [len(copy) / len(graph) for copy in copies] == pytest.approx(np.linspace(1, 0.4, len(copies)), abs=0.04)
    assert all(graph.answers.contains(copy.triples).all() for copy in copies)
    assert thinned_copies(graph, 0, 0) == [graph]


@pytest.mark.parametrize("thinning", [0, 0.5])
def test_steps_reason_over_thinned_graphs(thinning):
    model, sizes, rng = MINES(DATA.graph.num_relations), set(), np.random.default_rng(0)
    model.register_forward_pre_hook(lambda _, inputs: sizes.add(len(inputs[0])))
    objective = SampledNegatives(model, DATA, MINESSettings(thinning=thinning), 0)
    for _ in range(5):
        objective.loss(np.arange(2), rng)
    assert (sizes == {len(DATA.graph)}) == (thinning == 0)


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
