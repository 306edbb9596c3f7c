"""What holds for every model that scores a triple from its subgraph."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from planted import family, random_graph

import kgtoolkit as kg
from kgtoolkit.errors import KGError
from kgtoolkit.graph import Vocabulary, invert
from kgtoolkit.models import MODELS
from kgtoolkit.models.compile import CoMPILE
from kgtoolkit.models.mines import MINES, GraIL
from kgtoolkit.models.subgraph import SubgraphModel, SubgraphSettings
from kgtoolkit.models.tact import TACT
from kgtoolkit.nn import GatedRelationalConv, SubgraphReadout

GRAPH = family(8).graph
TRIPLES = np.concatenate([GRAPH.triples[::7], GRAPH.triples[::9, ::-1], [[3, 1, 3], [0, 2, 30]]])
WITH_MINE = {"subgraph": "neighbour-enhanced", "intercommunication": True}
VARIANTS = {
    "mines": (MINES, {}),
    "grail": (GraIL, {}),
    "tact": (TACT, {}),
    "compile": (CoMPILE, {}),
    "tact-mine": (TACT, WITH_MINE),
    "compile-mine": (CoMPILE, WITH_MINE),
}


def created(variant, graph=GRAPH, **given):
    torch.manual_seed(0)
    model_type, own = VARIANTS[variant]
    return model_type.create(graph.num_entities, graph.num_relations, model_type.settings_type.parse(own | given))


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
class TestScores:
    def test_holding_the_triple_changes_nothing(self, variant):
        model = created(variant)
        for triple in TRIPLES[::2, None]:
            holding, lacking = GRAPH.with_triples(GRAPH.triples, triple), GRAPH.without(triple)
            assert_same(model.bind(holding).score(triple), model.bind(lacking).score(triple))

    def test_the_rest_of_the_batch_changes_nothing(self, variant):
        scorer = created(variant).bind(GRAPH)
        alone = np.concatenate([scorer.score(triple) for triple in TRIPLES[:, None]])
        assert alone.std() > 0.001
        assert_same(scorer.score(np.tile(TRIPLES, (15, 1))), np.tile(alone, 15))

    def test_equal_subgraphs_in_a_batch_tie_exactly(self, variant):
        scores = created(variant).bind(GRAPH).score(np.tile(TRIPLES[:7], (19, 1))).reshape(19, 7)
        assert (scores == scores[0]).all()

    def test_an_inverse_triple_is_the_same_triple(self, variant):
        scorer = created(variant).bind(GRAPH)
        assert_same(scorer.score(invert(TRIPLES, GRAPH.num_relations)), scorer.score(TRIPLES))

    def test_all_candidates_score_as_they_do_alone(self, variant):
        scorer, queries = created(variant).bind(GRAPH), np.array([[5, 1], [5, 1 + GRAPH.num_relations]])
        tails = range(0, GRAPH.num_entities, 5)
        alone = [[scorer.score(np.array([[*query, tail]]))[0] for tail in tails] for query in queries]
        assert_same(scorer.score_all(queries)[:, ::5], alone)

    def test_entity_ids_carry_no_information(self, variant):
        graph, order = random_graph(0, entities=30, facts=50), np.random.default_rng(0).permutation(30)
        model = created(variant, graph, max_nodes=0, max_neighbours=0)
        renamed = np.column_stack([order[graph.triples[:, 0]], graph.triples[:, 1], order[graph.triples[:, 2]]])
        assert_same(model.bind(graph.with_triples(renamed)).score(renamed), model.bind(graph).score(graph.triples))

    def test_pairs_without_a_path_and_loops_have_finite_scores_and_gradients(self, variant):
        model, graph = created(variant), GRAPH.with_triples(np.array([[0, 0, 1], [2, 0, 2]]))
        for triple in np.array([[4, 1, 5], [4, 1, 4], [2, 1, 2], [0, 1, 2]]):
            score = model(graph, triple[None])
            gradients = torch.autograd.grad(score, list(model.parameters()), materialize_grads=True)
            assert all(values.isfinite().all() for values in (score, *gradients))

    def test_double_precision_runs_the_udfs_to_the_same_scores(self, variant):
        assert_same(created(variant).double().bind(GRAPH).score(TRIPLES), created(variant).bind(GRAPH).score(TRIPLES))

    def test_evidence_is_weighed_by_taking_facts_out(self, variant):
        scorer, triple = created(variant).bind(GRAPH), TRIPLES[0]
        [path] = scorer.evidence(triple, 1)
        without = [scorer.score_without(triple, step) for step in path.steps[:, None]]
        assert_same(path.weight, scorer.score(triple[None])[0] - np.mean(without))

    def test_the_constructor_has_the_defaults_of_the_settings(self, variant):
        from_settings, (model_type, own) = created(variant), VARIANTS[variant]
        torch.manual_seed(0)
        direct = model_type(GRAPH.num_relations, **own)
        assert vars(direct.sampler) == vars(from_settings.sampler)
        scores = [(torch.manual_seed(1), model(GRAPH, TRIPLES))[1] for model in (direct, from_settings)]
        torch.testing.assert_close(*scores)


@pytest.mark.parametrize("variant", ["tact-mine", "compile-mine"])
def test_every_undirected_layer_bears_on_the_score(variant):
    model = created(variant)
    model(GRAPH, TRIPLES).sum().backward()
    assert [bool(weights.grad.any()) for weights in model.between.parameters()] in ([True] * 2, [True] * 4)


def test_a_graph_with_other_relations():
    graph = replace(GRAPH, relations=Vocabulary.of("relation", [*GRAPH.relations.names, "new"]))
    with pytest.raises(KGError, match="5 relations, and the model was trained on 4"):
        created("mines").bind(graph).score(TRIPLES)


def test_a_model_of_ones_own_trains_and_explains(monkeypatch):
    class OneLayer(SubgraphModel):
        settings_type = SubgraphSettings

        def __init__(self, num_relations, *, dim=32, **limits):
            super().__init__(num_relations, **limits)
            self.relations = torch.nn.Parameter(torch.randn(num_relations, dim))
            self.layer = GatedRelationalConv(self.label_dim, dim, num_relations, relation_dim=dim)
            self.readout = SubgraphReadout(dim, dim, dim)

        def score_subgraphs(self, batch, targets):
            states = self.layer(batch, self.labels(batch), self.relations).relu()
            return self.readout(batch, [states], self.relations[targets])

    monkeypatch.setitem(MODELS, "one-layer", OneLayer)
    run = kg.train(family(), "one-layer", epochs=3, hops=1)
    assert run.evaluate(side="tail")["mrr"] > 0.7
    assert run.explain("child0-0", "father", "father0").paths
