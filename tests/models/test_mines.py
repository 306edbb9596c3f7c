from dataclasses import replace

import numpy as np
import pytest
import torch
from planted import family, inductive_family

from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import evaluate
from kgtoolkit.graph import invert
from kgtoolkit.graph.triples import as_stored, no_triples
from kgtoolkit.models.mines import MINES, GraIL, MINESSettings
from kgtoolkit.nn import UndirectedConv
from kgtoolkit.training.deadline import Deadline
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.sampled_negatives import SampledNegatives

PATTERNS = ["RGR", "RRR", "GGG", "GRR", "RRG", "Bi-RRR"]
GRAPH = family(8).graph
TRIPLES = np.concatenate([GRAPH.triples[::7], GRAPH.triples[::9, ::-1], [[3, 1, 3], [0, 2, 30]]])


def created(model_type=MINES, graph=GRAPH, **given):
    torch.manual_seed(0)
    return model_type.create(graph.num_entities, graph.num_relations, model_type.settings_type.parse(given))


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_each_pattern_builds_its_layers_and_needs_no_kernel(pattern):
    fused, plain = created(pattern=pattern), created(pattern=pattern, fused=False)
    assert "".join("G" if isinstance(layer, UndirectedConv) else "R" for layer in fused.layers) == pattern[-3:]
    assert_same(fused.bind(GRAPH).score(TRIPLES), plain.bind(GRAPH).score(TRIPLES))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_head_hears_along_its_outgoing_facts_in_all_patterns_but_rrr(pattern):
    model, heads = created(pattern=pattern).eval(), []
    model.layers[-1].register_forward_hook(lambda layer, inputs, states: heads.append(states[0].clone()))
    for facts in ([[3, 0, 4]], [[0, 0, 2]]):
        model(GRAPH.with_triples(np.array(facts)), np.array([[0, 1, 1]]))
    assert torch.allclose(*heads, atol=1e-5) == (pattern == "RRR")


@pytest.mark.parametrize("pattern", ["", "rgr", "Bi-", "RXR", "RGR\n"])
def test_a_bad_pattern(pattern):
    for build in (lambda: MINESSettings.parse({"pattern": pattern}), lambda: MINES(4, pattern=pattern)):
        with pytest.raises(KGError, match="RGR or Bi-RRR"):
            build()


@pytest.fixture(scope="module", params=[(MINES, "hinge"), (MINES, "logistic"), (GraIL, "hinge")], ids=str)
def trained(request):
    """A scorer over people that training never saw, and their held-out `father` facts."""
    (model_type, loss), data = request.param, inductive_family()
    given = {"epochs": 10, "batch_size": 16, "loss": loss, "hops": 2, "near_negatives": 0.5, "edge_dropout": 0}
    seen, settings = replace(data.without_test(), valid=no_triples()), model_type.settings_type.parse(given)
    model = created(model_type, seen.graph, **given)
    Trainer(model, SampledNegatives(model, seen, settings, 0), settings, 0).fit(Deadline())
    return model.bind(data.inference.graph), data.inference


def test_a_rule_carries_over_to_new_entities(trained):
    scorer, data = trained
    assert evaluate(scorer, data.test, data.known, side="tail")["mrr"] > 0.9


def test_the_strongest_path_is_a_rule_of_kinship(trained):
    rules = ["mother", "husband"], ["mother", "mother", "father"]
    scorer, data = trained
    for triple in data.test:
        [best] = scorer.evidence(triple, 1)
        assert data.graph.relations.readable(best.steps[:, 1] % data.graph.num_relations) in rules


@pytest.mark.parametrize("inverse", [False, True])
def test_evidence_is_paths_of_facts_weighed_by_taking_them_out(inverse):
    scorer, triple = created().bind(GRAPH), invert(TRIPLES, GRAPH.num_relations)[0] if inverse else TRIPLES[0]
    evidence, score = scorer.evidence(triple, 6), scorer.score(triple[None])[0]
    weights = [path.weight for path in evidence]
    assert len(evidence) == 6
    assert weights == sorted(weights, reverse=True)
    for path in evidence:
        facts = as_stored(path.steps, GRAPH.num_relations)
        assert [*path.steps[:, 0], triple[2]] == [triple[0], *path.steps[:, 2]]
        assert GRAPH.answers.contains(facts).all()
        assert TRIPLES[0].tolist() not in facts.tolist()
        assert_same(path.weight, np.mean([score - scorer.score_without(triple, fact) for fact in facts[:, None]]))


@pytest.mark.parametrize("triple", [[0, 0, 1], [0, 1, 2], [0, 1, 0]])
def test_no_path_gives_no_evidence(triple):
    scorer = created(hops=1).bind(GRAPH.with_triples(np.array([[0, 0, 1], [2, 0, 3]])))
    assert scorer.evidence(np.array(triple), 5) == []
